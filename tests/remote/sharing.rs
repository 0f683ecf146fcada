//! What one process writes, the other reads.

use std::{fs, panic, process::Command, ptr, time::Duration};

use vkcuda::{
    Backend, Buffer, Error, ErrorKind, Format, Gpu, ImageDesc, QueueKind, Result, Ring, Shape, Shared,
    ash::vk,
    remote::{Export, Importer},
};

use crate::{
    common::{assert_fails, open},
    kernels::{Kernels, Texels, WORDS, add_in_exporter, read_and_invert},
    process::{Peer, TIMEOUT, import},
};

pub fn words(gpu: &Gpu) -> Result<Buffer<u32>> {
    gpu.buffer(WORDS, vk::BufferUsageFlags::empty())
}

/// Runs `script` with `importer` open.
pub fn python(script: &str) -> Peer {
    let module = include_str!("../../python/vkcuda/importer.py");
    let script = format!("{module}\nwith socket.socket(fileno=0) as test, Importer(test) as importer:\n{script}");
    Peer::running(Command::new("python3").args(["-c", &script]))
}

/// The other process adds 1 in each of 300 turns on a ring of 3, and closes.
fn drive_ring(peer: Peer) -> Result<()> {
    let gpu = open(Backend::Cuda);
    let mut ring = Ring::new(3, || words(&gpu))?;
    let (mut link, export) = gpu.export(&ring.items().iter().map(|buffer| buffer as _).collect::<Vec<_>>())?;
    export.send(&peer.socket, TIMEOUT)?;
    let pattern = |turn: u32, added| (0..WORDS as u32).map(|word| turn * 1000 + word + added).collect::<Vec<_>>();
    // A late write in the exporter shows whether the importer waits.
    let is_late = |turn| turn % 100 == 50;
    let mut late = Vec::new();
    for turn in 0..303 {
        let buffer = ring.advance();
        if turn >= 3 {
            link.take(&[buffer], TIMEOUT)?;
            assert_eq!(buffer.read(..)?, pattern(turn - 3, 1 + u32::from(is_late(turn - 3))), "turn {}", turn - 3);
        }
        if turn < 300 {
            buffer.write(0, &pattern(turn, 0))?;
            if is_late(turn) {
                late.push(add_in_exporter(&gpu, buffer, 100)?);
            }
            link.give(&[buffer])?;
        }
    }
    peer.assert_succeeds();
    link.wait()?;
    assert_fails(link.health(), ErrorKind::PeerLost, &["closed"]);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_ring_goes_round_with_a_process_that_never_loads_vulkan() -> Result<()> {
    drive_ring(Peer::playing(|socket| {
        let mut importer = import(&socket)?;
        let kernels = Kernels::load(importer.raw_cuda_context());
        for turn in 0..300 {
            let delay = if turn % 100 == 99 { 100 } else { 0 };
            importer.turn(&[turn % 3], TIMEOUT, |cuda| {
                kernels.add(cuda.raw_stream(), cuda.raw_pointer(turn % 3)?, delay)
            })?;
        }
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libvulkan"));
        Ok(())
    }))
}

#[test]
#[ignore = "needs an NVIDIA GPU and PyTorch"]
fn a_ring_goes_round_with_pytorch() -> Result<()> {
    drive_ring(python(
        "
    for turn in range(300):
        with importer.turn(turn % 3) as (tensor,):
            torch.cuda._sleep(10**8 * (turn % 100 == 99))
            tensor.view(torch.int32).add_(1)",
    ))
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn every_level_of_every_shape_is_exact_both_ways() -> Result<()> {
    let descs = [
        ImageDesc::new_2d(Format::Rgba8Unorm, 193, 97).with_levels(3),
        ImageDesc::new_2d(Format::Rgba16Float, 640, 360).with_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT),
        ImageDesc::new_2d(Format::R32Uint, 101, 7).with_linear_tiling(),
        ImageDesc::new_2d(Format::D16Unorm, 129, 127),
        ImageDesc::new(Shape::D1, Format::R8Uint, [301, 1, 1]).with_all_levels(),
        ImageDesc::new(Shape::D3, Format::Rg16Uint, [33, 17, 9]).with_levels(2),
        ImageDesc::new(Shape::D1Array, Format::Rgba32Uint, [37, 1, 3]).with_levels(2),
        ImageDesc::new(Shape::D2Array, Format::Rgba8Unorm, [37, 11, 2]).with_levels(2),
        ImageDesc::new(Shape::Cube, Format::Rgba8Srgb, [98, 98, 6]).with_levels(2),
        ImageDesc::new(Shape::CubeArray, Format::R16Uint, [19, 19, 12]),
    ];
    let levels =
        || descs.iter().enumerate().flat_map(|(index, desc)| (0..desc.levels()).map(move |level| (index, level)));
    let pattern = |index: usize, level| -> Vec<u8> {
        (0..descs[index].level_bytes(level))
            .map(|at| (at % 251 + at / 251 + index as u64 + 31 * level as u64) as u8)
            .collect()
    };

    let peer = Peer::playing(|socket| {
        let mut importer = import(&socket)?;
        let (kernels, described) = (Kernels::load(importer.raw_cuda_context()), importer.description().clone());
        importer.turn(&Vec::from_iter(0..descs.len()), TIMEOUT, |cuda| {
            for (index, level) in levels() {
                let (resource, desc) = (&described.resources()[index], described.resources()[index].image().unwrap());
                let texels = match resource.row_pitch() {
                    Some(pitch) => Texels::Pitched(cuda.raw_pointer(index)?, pitch),
                    None => Texels::Array(cuda.raw_array(index, level)?),
                };
                let [width, height, depth] = desc.level_extent(level).map(|side| side as usize);
                let extent = [width * desc.format().block_bytes() as usize, height, depth];
                assert!(
                    read_and_invert(cuda.raw_stream(), texels, extent) == pattern(index, level),
                    "{desc:?} {level}"
                );
            }
            kernels.mark(cuda.raw_stream(), cuda.raw_surface(0, 1)?)?;
            assert_fails(cuda.raw_surface(0, 3), ErrorKind::InvalidInput, &["3 levels"]);
            assert_fails(cuda.raw_pointer(0), ErrorKind::Unsupported, &["tiling"]);
            assert_fails(cuda.raw_array(2, 0), ErrorKind::Unsupported, &["array"]);
            Ok(())
        })
    });

    let gpu = open(Backend::Cuda);
    let images = descs.iter().map(|desc| gpu.image(desc)).collect::<Result<Vec<_>>>()?;
    levels().try_for_each(|(index, level)| images[index].write(level, &pattern(index, level)))?;
    let all: Vec<_> = images.iter().map(|image| image as &dyn Shared).collect();
    let (mut link, export) = gpu.export(&all)?;
    export.send(&peer.socket, TIMEOUT)?;
    link.give(&all)?;
    link.take(&all, TIMEOUT)?;
    for (index, level) in levels() {
        let mut expected: Vec<_> = pattern(index, level).iter().map(|byte| !byte).collect();
        if (index, level) == (0, 1) {
            expected[4..8].copy_from_slice(&7u32.to_le_bytes());
        }
        assert!(images[index].read(level)? == expected, "{:?} {level}", descs[index]);
    }
    peer.assert_succeeds();
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn misuse_is_an_error_that_changes_nothing() -> Result<()> {
    let gpu = open(Backend::Cuda);
    let (a, b, stranger, mut queue) = (words(&gpu)?, words(&gpu)?, words(&gpu)?, gpu.queue(QueueKind::Graphics)?);
    assert_fails(gpu.export(&[&a, &a]), ErrorKind::InvalidInput, &["twice"]);
    assert_fails(
        gpu.export(&[&gpu.cuda_buffer::<u8>(4, Default::default())?]),
        ErrorKind::Unsupported,
        &["Gpu::buffer"],
    );
    let (mut link, export): (_, Export) = gpu.export(&[&a, &b])?;
    // SAFETY: the Gpu keeps its context, and the null stream is of every context.
    let mut importer = unsafe { Importer::borrowing(export, gpu.raw_cuda_context().unwrap(), ptr::null_mut()) }?;

    assert_fails(link.give(&[&a, &stranger]), ErrorKind::InvalidInput, &["not among"]);
    assert_fails(link.give(&[]), ErrorKind::InvalidInput, &["at least one"]);
    assert_fails(link.take(&[&a], TIMEOUT), ErrorKind::OutOfTurn, &["not lent"]);
    queue.acquire(&[&b])?;
    assert_fails(link.give(&[&a, &b]), ErrorKind::OutOfTurn, &["queue holds it"]);
    queue.release(&[&b])?;
    assert_fails(importer.turn(&[0], Duration::ZERO, |_| Ok(())), ErrorKind::Timeout, &["handed"]);

    link.give(&[&a])?;
    assert_fails(link.give(&[&a]), ErrorKind::OutOfTurn, &["another process"]);
    assert_fails(queue.acquire(&[&a]), ErrorKind::OutOfTurn, &["another process", "take"]);
    assert_fails(link.take(&[&a], Duration::ZERO), ErrorKind::Timeout, &["handed"]);
    assert_fails(importer.turn(&[2], TIMEOUT, |_| Ok(())), ErrorKind::InvalidInput, &["not among the 2"]);
    assert_fails(importer.turn(&[0], TIMEOUT, |cuda| cuda.raw_pointer(1)), ErrorKind::OutOfTurn, &["not part"]);
    link.take(&[&a], Duration::ZERO)?;

    link.give(&[&a])?;
    let panics = || importer.turn(&[0], TIMEOUT, |_| -> Result<(), Error> { panic!("on purpose") });
    assert!(panic::catch_unwind(panic::AssertUnwindSafe(panics)).is_err());
    link.take(&[&a], Duration::ZERO)?;
    link.wait()?;

    link.give(&[&a, &b])?;
    drop((b, link));
    assert_eq!(a.read(..)?, [0; WORDS]);
    importer.wait(TIMEOUT)?;
    assert_fails(importer.health(), ErrorKind::PeerLost, &["closed"]);
    Ok(())
}
