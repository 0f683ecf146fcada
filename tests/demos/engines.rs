//! The examples that bring their own Vulkan device or CUDA context.

use image::{GenericImageView, RgbaImage};
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    example::{example, picture},
    input::drive,
    pictures::{Difference, assert_golden},
};

on_every_backend!(ash_engine, space_turns_the_engines_blur_off);
#[cfg(feature = "wgpu")]
on_every_backend!(wgpu_texture, the_knot_spins_and_follows_the_window);

const SIZE: [u32; 2] = [320, 180];

/// Rasterisers also differ in the pixels that an edge covers, and in their choice of mip level.
const RASTERISING: Difference = Difference { mean: 1.0, worst_square: 8 };

fn ash_engine(backend: Backend) {
    assert_golden(&picture("ash_engine", backend, SIZE, 3), include_bytes!("../golden/ash_engine.png"), RASTERISING);
}

#[cfg(feature = "wgpu")]
fn wgpu_texture(backend: Backend) {
    assert_golden(
        &picture("wgpu_texture", backend, SIZE, 3),
        include_bytes!("../golden/wgpu_texture.png"),
        RASTERISING,
    );
}

/// The bright pixels in the top third. The blur spreads each distant lamp there from a point to a disc.
fn glare(picture: &RgbaImage) -> usize {
    picture.view(0, 0, picture.width(), picture.height() / 3).pixels().filter(|(.., pixel)| pixel[1] > 180).count()
}

fn space_turns_the_engines_blur_off(backend: Backend) {
    drive("ash_engine", backend, |engine| {
        engine.window.resize(SIZE)?;
        let is_filled = |picture: &RgbaImage| picture[(SIZE[0] - 1, SIZE[1] - 1)].0[..3] != [0; 3];
        let blurred = glare(&engine.await_picture(SIZE, "the scene filled the larger window", is_filled));
        engine.window.xdotool("keydown space")?;
        engine.await_picture(SIZE, "the distance became sharp", |picture| (1..blurred / 2).contains(&glare(picture)));
        engine.window.xdotool("keyup space")
    });
}

#[cfg(feature = "wgpu")]
fn the_knot_spins_and_follows_the_window(backend: Backend) {
    use crate::input::SIZE as WINDOW;
    drive("wgpu_texture", backend, |knot| {
        let bright = |picture: &RgbaImage, left| {
            picture.enumerate_pixels().filter(|(x, _, it)| *x >= left && it[0] > 150).count()
        };
        let first = knot.await_picture(WINDOW, "the knot appeared", |picture| bright(picture, 0) > 100);
        knot.await_picture(WINDOW, "the knot moved", |picture| *picture != first && bright(picture, 0) > 100);
        knot.window.resize(SIZE)?;
        knot.await_picture(SIZE, "the knot grew", |picture| bright(picture, WINDOW[0]) > 200);
        Ok(())
    });
}

/// Runs the automaton of `shaders/examples/spirals.cu` again, here.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cudarc_stream_is_exact() {
    const COLOURS: [u32; 8] = [0x30100c, 0x601838, 0x702888, 0x5848d8, 0x5098f8, 0xb0e8f8, 0xa8a048, 0x684818];
    let ([width, height], steps) = ([640, 360], 5);
    let noise =
        |seed: u32| (0..3).fold(seed, |noise, _| (noise ^ noise >> 15).wrapping_mul(0x9e37_79b1).wrapping_add(1));
    let mut cells: Vec<_> = (0..width * height).map(|index| (noise(index as u32) >> 16) as usize % 8).collect();
    for _ in 0..steps {
        let step = |index: usize| {
            let (x, y, following) = (index % width + width - 3, index / width + height - 3, (cells[index] + 1) % 8);
            let ahead = (0..49).filter(|n| cells[(y + n / 7) % height * width + (x + n % 7) % width] == following);
            if ahead.count() >= 5 { following } else { cells[index] }
        };
        cells = (0..cells.len()).map(step).collect();
    }
    let drawn = picture("cudarc_stream", Backend::Cuda, [width as u32, height as u32], steps);
    assert!(drawn.pixels().zip(cells).all(|(pixel, state)| pixel.0 == COLOURS[state].to_le_bytes()[..3]));
}

#[test]
fn without_a_gpu_cudarc_stream_fails_cleanly() {
    let output = example("cudarc_stream").env("CUDA_VISIBLE_DEVICES", "").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(1) && ["NVIDIA's driver", "NO_DEVICE"].iter().any(|it| said.contains(it)),
        "{said}"
    );
}
