//! Runs the program in a folder of its own.

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use image::RgbaImage;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::{NamedTempFile, TempDir};
use vkcuda::Backend;

use crate::isolation::eventually;

/// The built program or, where the tests were copied to another machine, the one beside them.
pub fn program() -> PathBuf {
    let built = Path::new(env!("CARGO_BIN_EXE_vkcuda"));
    if built.exists() { built.into() } else { env::current_exe().unwrap().with_file_name("vkcuda") }
}

/// A kernel that runs `body` for each pixel, where `put` writes the pixel's four bytes.
pub fn kernel(body: &str) -> String {
    format!(
        r#"#include <vkcuda.cuh>
#define put(word) surf2Dwrite(unsigned(word), target, 4 * x, y)
extern "C" __global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame) {{
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= frame.width || y >= frame.height) return;
    [[maybe_unused]] const float u = (x + 0.5f) / frame.width, v = (y + 0.5f) / frame.height;
    {body}
}}
"#
    )
}

/// The same for a demo whose `declarations` start in line 4. Its other `kernels` come before `render`.
pub fn demo(declarations: &str, kernels: &str, body: &str) -> String {
    let render = kernel(body).replace("vkcuda::Frame frame)", "vkcuda::Frame frame, Demo demo)");
    format!(
        "#include <vkcuda_demo.cuh>\n\nstruct Demo {{\n{declarations}\n}};\nVKCUDA_DEMO(Demo);\n{kernels}\n{render}"
    )
}

pub fn words(picture: &RgbaImage) -> Vec<u32> {
    picture.pixels().map(|pixel| u32::from_le_bytes(pixel.0)).collect()
}

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `body` as the kernel in `k.cu`.
    pub fn with_kernel(body: &str) -> Self {
        let folder = Self::new();
        folder.write("k.cu", kernel(body));
        folder
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn picture(&self, name: impl AsRef<Path>) -> RgbaImage {
        image::load_from_memory(&self.read(name)).unwrap().into_rgba8()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().to_string_lossy().into()).collect();
        names.sort();
        names
    }

    /// The program, with `line` split at its spaces.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(program());
        command.args(line.split_whitespace()).current_dir(&self.0).stdin(Stdio::null());
        command
    }

    /// `vkcuda run` under validation.
    pub fn run(&self, backend: Backend, line: &str) -> Command {
        self.command(&format!("run --validate --backend {backend} {line}"))
    }
}

/// Starts a command, with what it prints kept for the test.
pub trait Start {
    fn start(&mut self) -> Running;

    /// Asserts that it ends with `status`, and gives what it printed.
    #[track_caller]
    fn ends_with(&mut self, status: i32) -> Printed {
        self.start().ends_with(status)
    }

    /// Asserts also that the error has each of `words`, and that nothing else is printed.
    #[track_caller]
    fn fails(&mut self, status: i32, words: &[&str]) {
        let Printed { stdout, stderr } = self.ends_with(status);
        for word in words {
            assert!(stderr.contains(word), "{word:?} is not in: {stderr}");
        }
        assert_eq!(stdout, "");
    }
}

impl Start for Command {
    fn start(&mut self) -> Running {
        let logs = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let [stdout, stderr] = logs.each_ref().map(|log| File::create(log).unwrap());
        Running { child: self.stdout(stdout).stderr(stderr).spawn().unwrap(), logs }
    }
}

pub struct Running {
    child: Child,
    logs: [NamedTempFile; 2],
}

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Running {
    pub fn printed(&self) -> Printed {
        let [stdout, stderr] = self.logs.each_ref().map(|log| String::from_utf8_lossy(&fs::read(log).unwrap()).into());
        Printed { stdout, stderr }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn ends_with(mut self, status: i32) -> Printed {
        let ended = eventually("the program ended", || self.child.try_wait().unwrap());
        assert_eq!(ended.code(), Some(status), "{ended}");
        self.printed()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        // The harness shows this for a test that fails.
        eprint!("{}", self.printed().stderr);
    }
}
