//! The `vkcuda` program.

mod console;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use vkcuda::Survey;

/// Runs CUDA kernels on Vulkan images, and checks what this machine can do.
#[derive(Parser)]
#[command(name = "vkcuda", version)]
enum Command {
    /// Lists devices, their pairing and library versions, and says how to mend what is missing
    Info {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Info { json } => info(json),
    };
    outcome.map_or_else(console::fail, |()| ExitCode::SUCCESS)
}

fn info(json: bool) -> Result<()> {
    let survey = Survey::take();
    if json { console::print(serde_json::to_string_pretty(&survey)?) } else { console::print(survey) }
}
