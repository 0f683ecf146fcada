//! The command line that the examples share.

use std::process::Output;

use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    example::{example, picture},
};

on_every_backend!(odd_sizes_work);

fn odd_sizes_work(backend: Backend) {
    for (name, size) in [
        ("fluid", [1, 1]),
        ("fractal", [37, 3]),
        ("lenia", [5, 35]),
        ("mip_blur", [3, 37]),
        ("particles", [1, 7]),
        ("volume", [37, 35]),
    ] {
        assert_eq!(picture(name, backend, size, 2).dimensions(), size.into());
    }
}

#[track_caller]
fn assert_ends(output: std::io::Result<Output>, status: i32, words: &str) {
    let output = output.unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && said.contains(words), "{}:\n{said}", output.status);
}

#[test]
fn bad_flags_are_named() {
    let folder = tempfile::tempdir().unwrap();
    for (flags, status, words) in [
        ("--size 640", 2, "such as 1280x720"),
        ("--frames 0", 2, "--frames"),
        ("--backend metal", 2, "metal"),
        ("--backend cpu --size 0x9 --output a.png", 1, "0x9"),
        ("--backend cpu --size 9x9 --frames 1 --output missing/a.png", 1, "cannot save missing/a.png"),
    ] {
        assert_ends(example("fractal").args(flags.split(' ')).current_dir(&folder).output(), status, words);
    }
}

#[test]
fn without_a_gpu_an_example_says_that_it_uses_the_cpu() {
    let folder = tempfile::tempdir().unwrap();
    let mut fractal = example("fractal");
    fractal.args(["--size", "9x9", "--output", "a.png"]).env("CUDA_VISIBLE_DEVICES", "").current_dir(&folder);
    assert_ends(fractal.output(), 0, "Using the CPU back end: ");
    assert_eq!(image::image_dimensions(folder.path().join("a.png")).unwrap(), (9, 9));
}

#[test]
fn a_validation_message_fails_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let mut fractal = example("fractal");
    fractal.args("--validate --backend cpu --size 9x9 --frames 1 --output a.png".split(' ')).current_dir(&folder);
    // These checks warn about things that are allowed, such as small allocations.
    assert_ends(fractal.env("VK_LAYER_VALIDATE_BEST_PRACTICES", "1").output(), 1, "the validation layer gave");
}
