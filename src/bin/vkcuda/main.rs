//! The `vkcuda` program.
#![deny(unsafe_code)]

mod check;
mod console;
mod device;
mod interrupt;
mod run;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use vkcuda::Survey;

/// Runs CUDA kernels on Vulkan images, and checks what this machine can do.
#[derive(Parser)]
#[command(name = "vkcuda", version)]
enum Command {
    /// Shows a kernel's picture in a window and reloads it when it is saved, or saves the picture
    Run(run::Options),
    /// Lists devices, their pairing and library versions, and says how to mend what is missing
    Info {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Shares random images and buffers both ways on this machine's drivers, and checks every byte
    Check(check::Options),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(options) => run::run(&options),
        Command::Info { json } => info(json),
        Command::Check(options) => check::run(&options),
    };
    // Ctrl-C also reaches a compiler that is running, whose failure is then no news.
    interrupt::exit_status().map(ExitCode::from).unwrap_or_else(|| match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            console::report(&error);
            ExitCode::FAILURE
        }
    })
}

fn info(json: bool) -> Result<()> {
    let survey = Survey::take();
    if json { console::print(serde_json::to_string_pretty(&survey)?) } else { console::print(survey) }
}
