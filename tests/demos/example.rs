//! Finds and runs the examples' programs.

use std::{env, path::PathBuf, process::Command};

use image::RgbImage;
use vkcuda::Backend;

/// An example, with a deadline. It is where Cargo builds it, or in the folder `VKCUDA_TEST_EXAMPLES`.
pub fn example(name: &str) -> Command {
    let built = env::current_exe().unwrap().with_file_name("../examples");
    let program = env::var_os("VKCUDA_TEST_EXAMPLES").map_or(built, PathBuf::from).join(name);
    assert!(program.exists(), "{} is missing: run cargo build --examples", program.display());
    let mut command = Command::new("timeout");
    command.args(["--foreground", "120"]).arg(program);
    command
}

pub fn validated(name: &str, backend: Backend, [width, height]: [u32; 2]) -> Command {
    let mut command = example(name);
    command.args(["--validate", "--backend", &backend.to_string(), "--size", &format!("{width}x{height}")]);
    command
}

/// The last frame of a run that has no display, and that validation is silent about.
pub fn picture(name: &str, backend: Backend, size: [u32; 2], frames: u32) -> RgbImage {
    let (picture, complaints) = picture_with(name, backend, size, frames, &[]);
    assert_eq!(complaints, "");
    picture
}

/// The same with further flags, and with what the program said on its standard error.
pub fn picture_with(name: &str, backend: Backend, size: [u32; 2], frames: u32, flags: &[&str]) -> (RgbImage, String) {
    let file = tempfile::Builder::new().suffix(" picture.png").tempfile().unwrap();
    let mut command = validated(name, backend, size);
    command.args(flags).args(["--frames", &frames.to_string(), "--output"]).arg(file.path());
    let output = command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").output().unwrap();
    let (said, complaints) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{name} ended with {}:\n{complaints}", output.status);
    assert!(said.starts_with(&format!("{frames} frames of {}x{} at ", size[0], size[1])), "{said}");

    let picture = image::open(file.path()).unwrap();
    assert!(picture.to_rgba8().pixels().all(|pixel| pixel[3] == 255), "{name} is not opaque");
    (picture.into_rgb8(), complaints.into())
}
