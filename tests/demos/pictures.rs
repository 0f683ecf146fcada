//! Each example's picture against a golden one, whose making `tests/golden/README.md` describes.

use image::{RgbImage, imageops::thumbnail};
use vkcuda::Backend;

use crate::{common::on_every_backend, example::picture};

on_every_backend!(fluid, fractal, lenia, mip_blur, particles, volume, the_fractal_has_the_sets_area_and_converges);

const SIZE: [u32; 2] = [160, 90];

/// How far two pictures are apart, out of 255.
#[derive(Debug)]
pub struct Difference {
    /// Over all pixels.
    pub mean: f32,
    /// Between the averages of the most different square of 10 pixels a side, which catches a small, wrong area.
    pub worst_square: u8,
}

fn difference(a: &RgbImage, b: &RgbImage) -> Difference {
    assert_eq!(a.dimensions(), b.dimensions());
    let each = |a: &RgbImage, b: &RgbImage| Vec::from_iter(a.iter().zip(b.iter()).map(|(a, b)| a.abs_diff(*b)));
    let squares = |picture| thumbnail(picture, a.width() / 10, a.height() / 10);
    Difference {
        mean: each(a, b).into_iter().map(f32::from).sum::<f32>() / a.len() as f32,
        worst_square: each(&squares(a), &squares(b)).into_iter().max().unwrap(),
    }
}

/// Compilers, processors and GPUs all round in their own ways.
const ROUNDING: Difference = Difference { mean: 0.5, worst_square: 4 };

#[track_caller]
pub fn assert_golden(drawn: &RgbImage, golden: &[u8], most: Difference) {
    let found = difference(drawn, &image::load_from_memory(golden).unwrap().into_rgb8());
    println!("{found:?}");
    assert!(found.mean <= most.mean && found.worst_square <= most.worst_square, "{found:?} is over {most:?}");
}

fn fluid(backend: Backend) {
    assert_golden(&picture("fluid", backend, SIZE, 45), include_bytes!("../golden/fluid.png"), ROUNDING);
}

fn fractal(backend: Backend) {
    assert_golden(&picture("fractal", backend, SIZE, 70), include_bytes!("../golden/fractal.png"), ROUNDING);
}

fn lenia(backend: Backend) {
    assert_golden(&picture("lenia", backend, SIZE, 20), include_bytes!("../golden/lenia.png"), ROUNDING);
}

fn mip_blur(backend: Backend) {
    assert_golden(&picture("mip_blur", backend, SIZE, 10), include_bytes!("../golden/mip_blur.png"), ROUNDING);
}

fn particles(backend: Backend) {
    assert_golden(&picture("particles", backend, SIZE, 10), include_bytes!("../golden/particles.png"), ROUNDING);
}

fn volume(backend: Backend) {
    assert_golden(&picture("volume", backend, SIZE, 10), include_bytes!("../golden/volume.png"), ROUNDING);
}

fn the_fractal_has_the_sets_area_and_converges(backend: Backend) {
    // The first full-size sample, the eighth, and the last.
    let coarse_passes = if backend == Backend::Cpu { 2 } else { 0 };
    let [first, eighth, last] = [1, 8, 64].map(|samples| picture("fractal", backend, SIZE, coarse_passes + samples));

    let pixel_area = (2.4 / SIZE[1] as f32).powi(2);
    let area = first.pixels().filter(|pixel| pixel.0 == [0; 3]).count() as f32 * pixel_area;
    assert!((area - 1.5066).abs() < 0.05, "the Mandelbrot set's area is about 1.5066, not {area}");

    let (early, late) = (difference(&first, &last).mean, difference(&eighth, &last).mean);
    assert!(late > 0.0 && late < early / 2.5, "the error went from {early} to {late}");
}
