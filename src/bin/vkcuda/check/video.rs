//! Checks video frames, which are right only where a GPU lays a plane out as it does an ordinary image.
#![allow(unsafe_code)]

use std::iter::zip;

use anyhow::{Result, ensure};
use vkcuda::{Gpu, Grid, Module, Presenter, Sampler, Source, VideoEncoding, VideoFormat, VideoFrame};

use super::suite::random::NOISE;

/// The least, two at which NVIDIA garbles a disjoint image, tiles with a ragged edge, and one above the largest tile.
const SIZES: [[u32; 2]; 5] = [[2, 2], [66, 34], [66, 64], [334, 130], [640, 360]];
/// What 8 bits of limited range can lose of a colour, in steps of 1/255.
const TOLERANCE: u8 = 2;

pub fn check(gpu: &Gpu) -> Result<String> {
    let module = gpu.compile(Source::new("video.cu", include_str!("video.cu")))?;
    let (mut wrong, mut is_one_image) = (Vec::new(), true);
    for &format in VideoFormat::ALL {
        for size @ [width, height] in SIZES {
            let frame = gpu.video_frame(VideoEncoding::new(format), size)?;
            is_one_image &= frame.raw().is_ok();
            if !has_exact_planes(gpu, &module, &frame)? {
                wrong.push(format!("the planes of {format:?} at {width}x{height}"));
            } else if !is_presented(gpu, &module, &frame)? {
                wrong.push(format!("the presented colours of {format:?} at {width}x{height}"));
            }
        }
    }
    ensure!(wrong.is_empty(), "video frames are wrong in {}", wrong.join(", "));
    Ok(format!("NV12 and P010 exact, as {}", if is_one_image { "one image" } else { "an image for each plane" }))
}

/// Noise that differs for each `seed`. The bits that P010 leaves unused are zero.
fn noise(format: VideoFormat, bytes: u64, seed: usize) -> Vec<u8> {
    let used = if format == VideoFormat::P010 { [0xc0, 0xff] } else { [0xff; 2] };
    let noise = NOISE.iter().cycle().skip(1024 + 4096 * seed).take(bytes as usize);
    zip(noise, used.iter().cycle()).map(|(byte, used)| byte & used).collect()
}

/// Vulkan writes both planes, a kernel changes each texel by its place, and Vulkan reads both.
fn has_exact_planes(gpu: &Gpu, module: &Module, frame: &VideoFrame) -> Result<bool> {
    let (kernel, mut stream) = (module.function("flip_bits")?, gpu.stream()?);
    let (planes, disagreements) = ([frame.luma(), frame.chroma()], gpu.buffer::<u32>(1, Default::default())?);
    let noise =
        |plane: usize, seed| noise(frame.encoding().format(), planes[plane].desc().level_bytes(0), seed + plane);
    (0..2).try_for_each(|index| planes[index].write(0, &noise(index, 0)))?;
    for (index, plane) in planes.into_iter().enumerate() {
        let (flips, size @ [width, height]) = (noise(index, 2), plane.size());
        let buffer = gpu.buffer::<u8>(flips.len(), Default::default())?;
        buffer.write(0, &flips)?;
        stream.scope(|cuda| {
            let (image, format) = (cuda.image(plane)?, plane.desc().format());
            let (flips, count) = (cuda.buffer(&buffer)?.pointer(), cuda.buffer(&disagreements)?.pointer());
            let arguments = (image.surface(0)?, image.texture(&Sampler::POINT)?, format, size, flips, count);
            // SAFETY: the kernel takes these arguments and checks its bounds, and the buffer holds every row.
            unsafe { cuda.launch(&kernel, Grid::cover(width, height), arguments) }
        })?;
    }
    let mut is_exact = disagreements.read(..)? == [0];
    for (index, plane) in planes.into_iter().enumerate() {
        is_exact &= zip(noise(index, 0), noise(index, 2)).map(|(old, flip)| old ^ flip).eq(plane.read(0)?);
    }
    Ok(is_exact)
}

/// A kernel stores colours, and the presenter's shader samples the planes and gives the colours back.
fn is_presented(gpu: &Gpu, module: &Module, frame: &VideoFrame) -> Result<bool> {
    let (kernel, blocks @ [across, down]) = (module.function("paint")?, frame.chroma().size());
    let colours = noise(VideoFormat::Nv12, (3 * across * down).into(), 4);
    let buffer = gpu.buffer::<u8>(colours.len(), Default::default())?;
    buffer.write(0, &colours)?;
    gpu.stream()?.scope(|cuda| {
        let (luma, chroma) = (cuda.image(frame.luma())?.surface(0)?, cuda.image(frame.chroma())?.surface(0)?);
        let arguments = (luma, chroma, frame.encoding(), blocks, cuda.buffer(&buffer)?.pointer());
        // SAFETY: the kernel takes these arguments and checks its bounds, and the buffer has each block's colour.
        unsafe { cuda.launch(&kernel, Grid::cover(across, down), arguments) }
    })?;
    let mut presenter = Presenter::offscreen(gpu, frame.size())?;
    presenter.present(frame.picture())?;
    Ok(zip(0.., presenter.read_pixels()?.chunks(4)).all(|(index, pixel): (u32, _)| {
        let block = index / (4 * across) * across + index / 2 % across;
        zip(&pixel[..3], &colours[3 * block as usize..]).all(|(found, given)| found.abs_diff(*given) <= TOLERANCE)
    }))
}
