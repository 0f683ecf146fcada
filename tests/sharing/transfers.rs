//! Writes and reads while kernels are at work.

use std::{thread, time::Duration};

use vkcuda::{Backend, ErrorKind::Timeout, Format, Image, ImageDesc, Result, Shape, trace::EventKind};

use crate::{
    common::{assert_fails, open, open_with, patiently, ran_in_child, with_and_without_validation},
    kernels::{Kernels, assert_filled, words},
};

with_and_without_validation!(
    unrelated_work_does_not_wait,
    a_write_to_a_busy_image_follows_its_kernels,
    writes_behind_a_slow_kernel_are_bounded_in_bytes,
    a_transfer_may_be_larger_than_the_bound,
    an_image_larger_than_the_bound_goes_in_pieces,
);

fn unrelated_work_does_not_wait(backend: Backend) -> Result<()> {
    // Another test's frees would wait for this one's kernel, and hold up its other stream meanwhile.
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open_with(backend, |builder| builder.timeout(Duration::from_millis(1000)));
    let (busy, other) = (gpu.buffer(3, Default::default())?, gpu.image(&words(8, 8))?);
    let (kernels, mut slow, mut quick) = (Kernels::compile(&gpu)?, gpu.stream()?, gpu.stream()?);
    quick.scope(|cuda| kernels.fill(cuda, &other, 1))?;
    gpu.wait_idle()?;

    slow.scope(|cuda| kernels.stamp(cuda, &busy, 1, 7, 5_000_000))?;
    busy.write(0, &[8])?;
    assert_fails(busy.read(..), Timeout, &[]);
    assert_filled(&other, 1);
    quick.scope(|cuda| kernels.fill(cuda, &other, 2))?;
    other.write(0, &[3; 256])?;
    let create = || Vec::from_iter((0..36).map(|_| gpu.buffer::<u8>(1, Default::default()).unwrap()));
    let made = thread::scope(|threads| {
        let creators = [(); 8].map(|()| threads.spawn(create));
        assert_eq!(other.read(0).unwrap(), [3; 256]);
        creators.map(|creator| creator.join().unwrap())
    });
    assert_eq!(made[7][35].read(..)?, [0]);
    assert_eq!(patiently(|| busy.read(..))?, [8, 0, 0]);
    Ok(())
}

fn a_write_to_a_busy_image_follows_its_kernels(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open(backend);
    let mut descs = vec![
        words(33, 17).with_levels(3),
        ImageDesc::new_2d(Format::Rgba8Unorm, 33, 17).with_linear_tiling(),
        ImageDesc::new(Shape::D1Array, Format::R8Unorm, [7, 1, 3]),
        ImageDesc::new(Shape::D2Array, Format::Rg8Unorm, [9, 5, 3]).with_levels(2),
        ImageDesc::new(Shape::D3, Format::Rgba16Uint, [9, 5, 4]).with_levels(2),
        ImageDesc::new(Shape::Cube, Format::Rgba8Unorm, [6, 6, 6]).with_levels(2),
        ImageDesc::new_2d(Format::D16Unorm, 9, 5),
    ];
    if backend == Backend::Cuda {
        descs.push(ImageDesc::new_2d(Format::Bc1Unorm, 20, 12).with_levels(2));
    }
    let images: Vec<Image> = descs.iter().map(|desc| gpu.image(desc)).collect::<Result<_>>()?;
    let (pause, kernels, mut stream) = (gpu.buffer(4, Default::default())?, Kernels::compile(&gpu)?, gpu.stream()?);
    let levels = || images.iter().flat_map(|image| (0..image.desc().levels()).map(move |level| (image, level)));
    let bytes = |image: &Image, level: u32| {
        Vec::from_iter((0..image.desc().level_bytes(level)).map(|at| (at % 251) as u8 ^ level as u8))
    };

    // CUDA loads a kernel when it is first used, and waits for running ones to do that.
    stream.scope(|cuda| kernels.fill(cuda, &images[0], 0))?;
    let recorder = gpu.record_trace(1000)?;
    stream.scope(|cuda| {
        images.iter().try_for_each(|image| cuda.image(image).map(drop))?;
        kernels.stamp(cuda, &pause, 1, 7, 2_000_000)?;
        kernels.fill(cuda, &images[0], 1)
    })?;
    levels().try_for_each(|(image, level)| image.write(level, &bytes(image, level)))?;
    pause.write(1, &[8, 9])?;
    let trace = recorder.finish()?;

    for (image, level) in levels() {
        assert_eq!(image.read(level)?, bytes(image, level), "level {level} of {image:?}");
    }
    assert_eq!(pause.read(..)?, [7, 8, 9, 0]);
    let on_streams = trace.events().iter().filter(|event| (event.kind(), event.name()) == (EventKind::Copy, "write"));
    assert_eq!(on_streams.count(), levels().count() + 1);
    Ok(())
}

fn writes_behind_a_slow_kernel_are_bounded_in_bytes(backend: Backend) -> Result<()> {
    const WORDS: usize = (32 << 20) / 4;
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open_with(backend, |builder| builder.timeout(Duration::from_millis(500)));
    let (buffer, kernels, mut stream) =
        (gpu.buffer(WORDS, Default::default())?, Kernels::compile(&gpu)?, gpu.stream()?);
    let (mut values, mut accepted) = (vec![0; WORDS], 0);
    patiently(|| gpu.wait_idle())?;
    stream.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 0, 5_000_000))?;
    let flood = (1..20).try_for_each(|value| {
        (values[0], values[WORDS - 1]) = (value, value);
        buffer.write(0, &values).map(|()| accepted = value)
    });
    assert_fails(flood, Timeout, &["500ms"]);
    assert_eq!(accepted, 256 / 32);
    assert_eq!([patiently(|| buffer.read(..1))?, buffer.read(WORDS - 1..)?], [[accepted]; 2]);
    Ok(())
}

fn a_transfer_may_be_larger_than_the_bound(backend: Backend) -> Result<()> {
    let (gpu, mut bytes) = (open(backend), vec![1_u8; (256 << 20) + 3]);
    let buffer = gpu.buffer(bytes.len(), Default::default())?;
    bytes[256 << 20] = 2;
    buffer.write(0, &bytes)?;
    assert_eq!(buffer.read(256 << 20..)?, [2, 1, 1]);
    assert!(buffer.read(..)? == bytes);
    Ok(())
}

fn an_image_larger_than_the_bound_goes_in_pieces(backend: Backend) -> Result<()> {
    let ([width, height], row_pitch) = ([8200, 8190], 4 * 8200 + 12);
    let (gpu, mut bytes) = (open(backend), vec![0_u8; row_pitch * height]);
    let image = gpu.image(&words(width as u32, height as u32))?;
    (0_u32..)
        .zip(bytes.chunks_mut(row_pitch))
        .for_each(|(y, row)| row[4 * y as usize..][..4].copy_from_slice(&(!y).to_ne_bytes()));
    image.region(0)?.write_pitched(&bytes, row_pitch)?;
    assert_eq!(image.region(0)?.crop([8189, 8189, 0], [1, 1, 1])?.read()?, (!8189_u32).to_ne_bytes());
    assert!(image.read(0)?.chunks(4 * width).eq(bytes.chunks(row_pitch).map(|row| &row[..4 * width])));
    Ok(())
}
