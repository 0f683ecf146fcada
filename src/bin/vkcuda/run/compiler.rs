//! The options of `vkcuda run` that go to the compiler.

use std::path::PathBuf;

use clap::Args;
use vkcuda::Source;

#[derive(Args, Clone)]
#[command(next_help_heading = "Compiler options")]
pub struct CompilerOptions {
    /// Also look for headers in this folder
    #[arg(short = 'I', long = "include-dir", value_name = "FOLDER")]
    pub include_dirs: Vec<PathBuf>,

    /// Define a macro, as 1 if no value is given
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,

    /// Trade the last bits of floating-point results for speed
    #[arg(long)]
    fast_math: bool,
}

impl CompilerOptions {
    pub fn apply(&self, source: Source) -> Source {
        let source = self.include_dirs.iter().fold(source, Source::with_include_dir).with_fast_math(self.fast_math);
        let defines = self.defines.iter().map(|define| define.split_once('=').unwrap_or((define, "1")));
        defines.fold(source, |source, (name, value)| source.with_define(name, value))
    }
}
