//! The hand-written designs, which run in a child process. `baseline/main.cu` describes its requests.

use std::{
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::design::{Case, Design, Kind, Run};

/// Builds the program for this machine's GPU.
pub fn build() -> Result<PathBuf> {
    let program = Path::new(env!("CARGO_TARGET_TMPDIR")).join("frame-baseline");
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/baseline/build");
    let status = Command::new("sh").arg(script).arg(&program).arg("-arch=native").status()?;
    ensure!(status.success(), "{script} failed: it needs nvcc, glslangValidator and Vulkan's headers");
    Ok(program)
}

pub struct Baseline {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
}

impl Baseline {
    pub fn start(program: &Path) -> Result<Self> {
        let spawned = Command::new(program).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child = spawned.with_context(|| format!("cannot start {}", program.display()))?;
        let requests = child.stdin.take().expect("stdin is piped");
        let replies = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Ok(Self { child, requests, replies })
    }

    /// Replaces the design that the child runs.
    pub fn open(&mut self, kind: Kind, case: Case) -> Result<()> {
        let [width, height] = case.size;
        self.ask(&format!("open {} {width} {height} {} {}", kind.name(), case.format_name(), case.ring)).map(drop)
    }

    fn ask(&mut self, request: &str) -> Result<Value> {
        let failed = || format!("the baseline program failed on `{request}`");
        writeln!(self.requests, "{request}").with_context(failed)?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        let reply: Value = serde_json::from_str(&line).with_context(failed)?;
        ensure!(reply["version"] == 1, "the baseline program is of another version: build it again");
        Ok(reply)
    }

    fn runs(&mut self, request: &str) -> Result<Vec<Run>> {
        let runs: Vec<[f64; 2]> = serde_json::from_value(self.ask(request)?["runs"].take())?;
        Ok(runs.into_iter().map(|[enqueued, finished]| Run { enqueued, finished }).collect())
    }
}

impl Design for Baseline {
    fn run(&mut self, frames: u32) -> Result<Run> {
        self.runs(&format!("run {frames}"))?.pop().context("the baseline program timed nothing")
    }

    fn trips(&mut self, count: u32) -> Result<Vec<Run>> {
        self.runs(&format!("trips {count}"))
    }

    fn wrong_pixels(&mut self) -> Result<u64> {
        Ok(serde_json::from_value(self.ask("check")?["wrong_pixels"].take())?)
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        // Both fail only if the child has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
