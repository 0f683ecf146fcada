//! The `vkcuda` program.
#![deny(unsafe_code)]

mod check;
mod console;
mod device;
mod interrupt;
mod run;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, error::ErrorKind};
use vkcuda::Survey;

/// Runs CUDA kernels on Vulkan images, and checks what this machine can do.
#[derive(Parser)]
#[command(name = "vkcuda", version)]
enum Command {
    /// Shows a kernel's picture in a window and reloads it when it is saved, or saves the picture
    Run(Box<run::Options>),
    /// Lists devices, their pairing and library versions, and says how to fix what is missing
    Info {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Shares random images and buffers both ways on this machine's drivers, checks every byte, and presents
    Check(check::Options),
}

fn main() -> ExitCode {
    quieten_mesa();
    let outcome = match Command::parse() {
        Command::Run(options) => match options.check() {
            Ok(()) => run::run(&options),
            Err(conflict) => Command::command().error(ErrorKind::ArgumentConflict, conflict).exit(),
        },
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

/// Mesa's layer for ordering devices looks for Wayland, which prints errors on a machine with no desktop.
#[allow(unsafe_code)]
fn quieten_mesa() {
    if std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: the program has started no thread yet.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

fn info(json: bool) -> Result<()> {
    let survey = Survey::take();
    if json { console::print(serde_json::to_string_pretty(&survey)?) } else { console::print(survey) }
}
