//! The standard streams. Unlike `println!`, nothing here panics when one is closed.

use std::{
    fmt::Display,
    io::{self, ErrorKind, Write},
};

use anyhow::{Context, Result};

/// Prints a result. A reader that has seen enough, such as `head`, is no error.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.context("cannot write to standard output"),
    }
}

/// Tells the user something that is not the result.
pub fn note(text: impl Display) {
    // There is nowhere else to say that this failed.
    let _ = io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// Prints an error, and gives what it printed.
pub fn report(error: &anyhow::Error) -> String {
    // The library's messages already quote their sources.
    let text = error.chain().map(ToString::to_string).reduce(|text, cause| match text.contains(&cause) {
        true => text,
        false => format!("{text}: {cause}"),
    });
    // The library's remedy for a timeout names its builder, and here the same choice is an option.
    let text = format!("error: {}", text.unwrap_or_default().replace("GpuBuilder::timeout", "--timeout"));
    note(&text);
    text
}
