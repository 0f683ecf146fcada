//! Creating and dropping, many times over.

use std::{fs::File, io::Read, iter};

use vkcuda::{Backend, ErrorKind, Format, Gpu, ImageDesc, Result, Sampler};

use crate::{
    common::{open, with_and_without_validation},
    kernels::{Kernels, assert_filled, words},
    ran_alone,
    usage::Usage,
};

with_and_without_validation!(descriptors_are_closed_exactly_once, mappings_go_with_their_image);

/// A queue keeps a command buffer for each submit of its longest backlog, which would count as growth.
fn repeat(gpu: &Gpu, cycles: u32, mut body: impl FnMut(u32) -> Result<()>) -> Result<()> {
    (0..cycles).try_for_each(|cycle| body(cycle).and_then(|()| if cycle % 50 == 0 { gpu.wait_idle() } else { Ok(()) }))
}

fn descriptors_are_closed_exactly_once(backend: Backend) -> Result<()> {
    if ran_alone(120) {
        return Ok(());
    }
    let gpu = open(backend);
    let import = || Result::<_>::Ok((gpu.image(&words(8, 8))?, gpu.buffer::<u8>(8, Default::default())?));

    // The files take over the numbers that the imports had, and a second close would hit them.
    let imports = (import()?, gpu.cuda_buffer::<u8>(8, Default::default())?);
    let files = Vec::from_iter(iter::repeat_with(|| File::open("/dev/zero").unwrap()).take(64));
    drop(imports);
    gpu.wait_idle()?;
    assert!(files.into_iter().all(|mut file| file.read(&mut [1]).is_ok_and(|count| count == 1)));

    let before = Usage::once_idle(&gpu);
    repeat(&gpu, 2000, |cycle| match cycle % 3 {
        0 => gpu.image(&words(8, 8)).map(drop),
        1 => gpu.buffer::<u8>(8, Default::default()).map(drop),
        _ => gpu.cuda_buffer::<u8>(8, Default::default()).map(drop),
    })?;
    Usage::once_idle(&gpu).assert_no_more_than(before);
    Ok(())
}

fn mappings_go_with_their_image(backend: Backend) -> Result<()> {
    if ran_alone(120) {
        return Ok(());
    }
    let gpu = open(backend);
    let mut stream = gpu.stream()?;
    let [width, height] = if backend == Backend::Cpu { [192, 108] } else { [1920, 1080] };
    let mut resize = |step: u32| {
        let image = gpu.image(&ImageDesc::new_2d(Format::Rgba32Float, width - step % 7, height))?;
        stream.scope(|cuda| {
            cuda.image(&image)?.surface(0)?;
            cuda.image(&image)?.texture(&Sampler::LINEAR).map(drop)
        })
    };
    (0..10).try_for_each(&mut resize)?;
    let before = Usage::once_idle(&gpu);
    repeat(&gpu, 500, resize)?;
    Usage::once_idle(&gpu).assert_no_more_than(before);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn running_out_of_memory_is_recoverable() -> Result<()> {
    if ran_alone(120) {
        return Ok(());
    }
    let gpu = open(Backend::Cuda);
    let (kernels, mut stream) = (Kernels::compile(&gpu)?, gpu.stream()?);
    let one_gib = ImageDesc::new_2d(Format::Rgba32Float, 8192, 8192);
    let mut images = Vec::new();
    let error =
        iter::repeat_with(|| gpu.image(&one_gib)).take(512).find_map(|made| made.map(|image| images.push(image)).err());
    println!("after {} GiB: {error:?}", images.len());
    assert_eq!(error.map(|error| error.kind()), Some(ErrorKind::OutOfMemory));
    assert_eq!(gpu.cuda_buffer::<u8>(2 << 30, Default::default()).unwrap_err().kind(), ErrorKind::OutOfMemory);

    // Nothing is said to the library but the drop: it finds the retired memory by itself.
    images.pop();
    images.push(gpu.image(&one_gib)?);
    images.clear();
    let image = gpu.image(&words(640, 360))?;
    stream.scope(|cuda| kernels.fill(cuda, &image, 1))?;
    assert_filled(&image, 1);
    Ok(())
}
