//! The examples that are crates of their own, and the one that calls cuFFT.
//!
//! `scripts/test` builds the crates, and runs these tests with `--ignored`. The crates choose their back end themselves.

use std::{
    env,
    iter::zip,
    path::{Path, PathBuf},
    process::Command,
};

use image::{RgbImage, imageops::thumbnail};

/// Runs a program with no display, under the validation layer, and gives its 300th frame.
fn picture(program: &Path, flags: &[&str]) -> RgbImage {
    assert!(program.exists(), "{} is missing: scripts/test builds it", program.display());
    let file = tempfile::Builder::new().suffix(" picture.png").tempfile().unwrap();
    let mut command = Command::new("timeout");
    command.arg("900").arg(program).args(flags).args(["--frames", "300", "--output"]).arg(file.path());
    command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env("RUST_LOG", "error");
    let output = command.env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation").output().unwrap();
    let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    let complains = ["VUID", "SYNC-", "Validation", "VALIDATION", "ERROR"].iter().any(|word| said.contains(word));
    assert!(output.status.success() && !complains, "{} ended with {}:\n{said}", program.display(), output.status);
    image::open(file.path()).unwrap().into_rgb8()
}

/// A program is in the folder `VKCUDA_TEST_EXAMPLES`, or else in `built`.
fn program(built: PathBuf, name: &str) -> PathBuf {
    env::var_os("VKCUDA_TEST_EXAMPLES").map_or(built, PathBuf::from).join(name)
}

fn mean_difference(a: &RgbImage, b: &RgbImage) -> f32 {
    assert_eq!(a.dimensions(), b.dimensions());
    zip(a.iter(), b.iter()).map(|(a, b)| f32::from(a.abs_diff(*b))).sum::<f32>() / a.len() as f32
}

/// A golden picture is the example's own on the CPU back end, shrunk to a quarter of its width with a box filter. That
/// hides how rasterisers treat an edge.
fn assert_draws(name: &str, golden: &[u8]) {
    let built = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/target/debug");
    let (drawn, golden) = (picture(&program(built, name), &[]), image::load_from_memory(golden).unwrap());
    let difference = mean_difference(&thumbnail(&drawn, drawn.width() / 4, drawn.height() / 4), &golden.into_rgb8());
    assert!(difference < 1.0, "{name} differs from its golden picture by {difference} of 255");
}

#[test]
#[ignore = "needs the example crates"]
fn crate_eframe() {
    assert_draws("vkcuda-eframe", include_bytes!("golden/eframe.png"));
}

#[test]
#[ignore = "needs the example crates"]
fn crate_vulkano() {
    assert_draws("vkcuda-vulkano", include_bytes!("golden/vulkano.png"));
}

#[test]
#[ignore = "needs the example crates, with Bevy"]
fn crate_bevy() {
    assert_draws("vkcuda-bevy", include_bytes!("golden/bevy.png"));
}

/// Convolves the picture of `particles` with the glare of `shaders/examples/fft_bloom.cu` here, term by term.
#[test]
#[ignore = "needs an NVIDIA GPU and cuFFT"]
fn cufft_adds_the_glare() {
    let ([width, height], [plane_width, plane_height]) = ([128, 72], [256, 256]);
    let built = env::current_exe().unwrap().with_file_name("../examples");
    let [plain, bloomed] = ["particles", "fft_bloom"]
        .map(|name| picture(&program(built.clone(), name), &["--validate", "--backend", "cuda", "--size", "128x72"]));
    let glare = |x: u32, y: u32| {
        let [x, y] = [x.min(plane_width - x), y.min(plane_height - y)].map(|far| far as f32 * 100.0 / height as f32);
        (1.0 + (x * x + y * y) / 9.0).powi(-2) + 0.4 * (-x / 40.0 - y * y).exp()
    };
    let glare =
        Vec::from_iter((0..plane_width * plane_height).map(|index| glare(index % plane_width, index / plane_width)));
    let decode = |byte: &u8| match f32::from(*byte) / 255.0 {
        value @ ..=0.04045 => value / 12.92,
        value => ((value + 0.055) / 1.055).powf(2.4),
    };
    let encode = |light: f32| if light <= 0.0031308 { 12.92 * light } else { 1.055 * light.powf(1.0 / 2.4) - 0.055 };
    let (light, gain) = (Vec::from_iter(plain.iter().map(decode)), 2.0 / glare.iter().sum::<f32>());
    let expected = RgbImage::from_fn(width, height, |x, y| {
        let mut sum: [f32; 3] = light.as_chunks().0[(y * width + x) as usize];
        for (index, [red, green, blue]) in zip(0.., light.as_chunks().0) {
            let weight = gain * glare[(y.abs_diff(index / width) * plane_width + x.abs_diff(index % width)) as usize];
            sum = [sum[0] + weight * red * red, sum[1] + weight * green * green, sum[2] + weight * blue * blue];
        }
        sum.map(|light| (255.0 * encode(light)).round() as u8).into()
    });
    let (error, effect) = (mean_difference(&bloomed, &expected), mean_difference(&plain, &expected));
    println!("the bloom changes the picture by {effect} of 255, and cuFFT's is {error} from it");
    assert!(error < 0.5 && effect > 10.0 * error);
}
