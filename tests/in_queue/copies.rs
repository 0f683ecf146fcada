//! Copies give a stream's bytes, and run in order.

use vkcuda::{Backend, Format, Gpu, Result, Shape};

use crate::{
    common::on_every_backend,
    rig::{PICTURE, Rig, contents, filled, painted, small},
};

on_every_backend!(boxes_between_every_two_shapes, rows_with_a_pitch, copies_and_kernels_keep_their_order);

fn boxes_between_every_two_shapes(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let is_1d = |shape| matches!(shape, Shape::D1 | Shape::D1Array);
    for (&from, &to) in Shape::ALL.iter().flat_map(|from| Shape::ALL.iter().map(move |to| (from, to))) {
        if is_1d(from) != is_1d(to) {
            continue;
        }
        let [from, to] = [small(from, Format::R32Uint), small(to, Format::Rgba8Srgb)];
        let (rooms, source) = ([from.level_extent(1), to.level_extent(0)], filled(&rig, &from)?);
        let extent = [0, 1, 2].map(|axis| rooms[0][axis].min(rooms[1][axis]).min(3));
        let [start, end] = rooms.map(|room| [0, 1, 2].map(|axis| room[axis] - extent[axis]));
        let targets = rig.both_ways(
            |gpu| gpu.image(&to),
            |cuda, target| {
                let (source, target) = (cuda.image(&source)?, cuda.image(target)?);
                cuda.copy(source.region(1)?.crop(start, extent)?, target.region(0)?.crop(end, extent)?)?;
                // Within one level, which is at least twice as wide.
                cuda.copy(target.region(0)?.crop(end, extent)?, target.region(0)?.crop([0; 3], extent)?)
            },
        )?;
        assert!(contents(&targets[0])? == contents(&targets[1])?, "{from:?} to {to:?}");
        assert_ne!(targets[1].read(0)?[..4], [0; 4]);
    }
    Ok(())
}

fn rows_with_a_pitch(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let compressed = (backend == Backend::Cuda).then_some(Format::Bc1Unorm);
    for format in [Format::R8Unorm, Format::Rgba16Float].into_iter().chain(compressed) {
        for shape in [Shape::D2Array, Shape::D3] {
            let (desc, texel) = (small(shape, format), format.block_bytes() as usize);
            let source = filled(&rig, &desc)?;
            let make = |gpu: &Gpu| Ok((gpu.buffer::<u8>(4096, Default::default())?, gpu.image(&desc)?));
            let [on_stream, in_queue] = rig.both_ways(make, |cuda, (buffer, target)| {
                let rows = cuda.buffer(buffer)?.region(3 * texel..)?.with_row_pitch(19 * texel as u64)?;
                cuda.copy(cuda.image(&source)?.region(0)?.crop([4, 4, 1], [17, 6, 2])?, rows)?;
                cuda.copy(rows, cuda.image(target)?.region(0)?.crop([4, 4, 3], [17, 6, 2])?)?;
                cuda.copy(cuda.buffer(buffer)?.region(25..30)?, cuda.buffer(buffer)?.region(4001..4006)?)
            })?;
            assert!(on_stream.0.read(..)? == in_queue.0.read(..)?, "{desc:?}");
            assert!(contents(&on_stream.1)? == contents(&in_queue.1)?, "{desc:?}");
            assert!(in_queue.1.read(0)?.iter().any(|&byte| byte != 0));
        }
    }
    Ok(())
}

fn copies_and_kernels_keep_their_order(backend: Backend) -> Result<()> {
    let Rig { queue, kernels, gpu, .. } = &mut Rig::new(backend)?;
    let (word, other, image) =
        (gpu.buffer(1, Default::default())?, gpu.buffer(1, Default::default())?, gpu.image(&PICTURE)?);
    queue.scope(|cuda| {
        for round in 0..200 {
            kernels.step(cuda, &word, round)?;
            cuda.copy(cuda.buffer(&word)?.region(..)?, cuda.buffer(&other)?.region(..)?)?;
            kernels.paint(cuda, &image, &other)?;
            cuda.copy(cuda.image(&image)?.region(0)?.crop([5, 0, 0], [1; 3])?, cuda.buffer(&word)?.region(..)?)?;
        }
        Ok(())
    })?;
    let next = |(_, word): (u32, u32), round| {
        let first = word.wrapping_mul(3).wrapping_add(round);
        (first, first.wrapping_add(5) | 0xff00_0000)
    };
    let (first, last) = (0..200).fold((0, 0), next);
    assert_eq!(word.read(..)?, [last]);
    assert!(image.read(0)? == painted(first & 0xff_ffff));
    Ok(())
}
