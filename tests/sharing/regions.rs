//! Boxes, row pitches, and writes in place.

use vkcuda::{Backend, Error, ErrorKind, Format, ImageDesc, Result, Shape};

use crate::{
    common::{assert_fails, on_every_backend, open, ran_in_child},
    kernels::{Kernels, words},
};

on_every_backend!(a_box_changes_only_its_own_texels, a_write_in_place_is_all_or_nothing, bad_regions_are_refused);

/// On an idle image Vulkan copies the box, and on a busy one a stream does.
fn a_box_changes_only_its_own_texels(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open(backend);
    let mut cases = vec![
        (words(1200, 900), 0, [3, 2, 0], [1100, 801, 1]),
        (words(33, 17).with_levels(3), 1, [5, 1, 0], [11, 7, 1]),
        (ImageDesc::new_2d(Format::R8Unorm, 33, 17).with_linear_tiling(), 0, [1, 2, 0], [3, 5, 1]),
        (ImageDesc::new(Shape::D1Array, Format::R8Unorm, [7, 1, 3]), 0, [2, 0, 1], [3, 1, 2]),
        (ImageDesc::new(Shape::D3, Format::Rgba16Uint, [9, 5, 4]), 0, [2, 1, 1], [7, 3, 2]),
        (ImageDesc::new(Shape::Cube, Format::Rg8Unorm, [6, 6, 6]).with_levels(2), 1, [1, 0, 2], [2, 2, 3]),
        (ImageDesc::new_2d(Format::D16Unorm, 9, 5), 0, [4, 1, 0], [3, 3, 1]),
    ];
    if backend == Backend::Cuda {
        cases.push((ImageDesc::new_2d(Format::Bc1Unorm, 20, 12).with_levels(2), 1, [4, 4, 0], [6, 2, 1]));
    }
    let (pause, kernels, mut stream) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?, gpu.stream()?);
    for ((desc, level, origin, extent), is_busy) in cases.into_iter().flat_map(|case| [(case, false), (case, true)]) {
        let (block, side) = (desc.format().block_bytes() as usize, if desc.format().is_compressed() { 4 } else { 1 });
        let in_blocks = |[x, y, z]: [u32; 3]| [x.div_ceil(side), y.div_ceil(side), z].map(|count| count as usize);
        let ([x, y, z], [width, height, depth]) = (in_blocks(origin), in_blocks(extent));
        let (whole, row_bytes, pitch) = (in_blocks(desc.level_extent(level)), width * block, width * block + 5);
        let pitched = Vec::from_iter((0..pitch * height * depth - 5).map(|at| match at % pitch < row_bytes {
            true => (at % 251) as u8,
            false => 255,
        }));
        let mut expected = vec![0; desc.level_bytes(level) as usize];
        for (nth, row) in pitched.chunks(pitch).enumerate() {
            let start = (((z + nth / height) * whole[1] + y + nth % height) * whole[0] + x) * block;
            expected[start..][..row_bytes].copy_from_slice(&row[..row_bytes]);
        }

        let image = gpu.image(&desc)?;
        if is_busy {
            stream.scope(|cuda| cuda.image(&image).and_then(|_| kernels.stamp(cuda, &pause, 1, 7, 150_000)))?;
        }
        let (region, mut found) = (image.region(level)?.crop(origin, extent)?, vec![255; pitched.len()]);
        region.write_pitched(&pitched, pitch)?;
        let mut started = region.start_read()?;
        region.read_pitched(&mut found, pitch)?;
        assert!(image.read(level)? == expected && found == pitched, "{desc:?}, busy: {is_busy}");
        assert!(started.wait()?.chunks(row_bytes).eq(pitched.chunks(pitch).map(|row| &row[..row_bytes])), "{desc:?}");
    }
    Ok(())
}

fn a_write_in_place_is_all_or_nothing(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (buffer, mut found) = (gpu.buffer::<u16>(5, Default::default())?, [1; 3]);
    let fill = |values: &mut [u16]| {
        values.copy_from_slice(&[7, 8]);
        Ok(())
    };
    buffer.write_in_place(1..3, fill)?;
    let failed = buffer.write_in_place(3.., |values| fill(values).and(Err(Error::other("no frame"))));
    assert_fails(failed, ErrorKind::Other, &["own code"]);
    buffer.read_into(1, &mut found)?;
    assert_eq!((found, buffer.read(..)?), ([7, 8, 0], vec![0, 7, 8, 0, 0]));

    let image = gpu.image(&ImageDesc::new_2d(Format::D32Float, 2, 1))?;
    let write = |depth: f32| {
        image.region(0)?.crop([1, 0, 0], [1, 1, 1])?.write_in_place(|bytes| {
            bytes.copy_from_slice(&depth.to_ne_bytes());
            Ok(())
        })
    };
    write(0.5)?;
    assert_fails(write(1.5), ErrorKind::InvalidInput, &["depth 1.5"]);
    assert_eq!(image.read(0)?, [0.0, 0.5].map(f32::to_ne_bytes).concat());
    Ok(())
}

fn bad_regions_are_refused(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (image, buffer) = (gpu.image(&words(4, 3))?, gpu.buffer::<u8>(2, Default::default())?);
    let (whole, refused) = (image.region(0)?, |result, words| assert_fails(result, ErrorKind::InvalidInput, &[words]));
    refused(image.region(1).map(drop), "level");
    refused(whole.crop([1, 0, 0], [4, 1, 1]).map(drop), "not within [4, 3, 1]");
    refused(whole.crop([u32::MAX, 0, 0], [2, 1, 1]).map(drop), "not within");
    refused(whole.crop([0; 3], [1, 0, 1]).map(drop), "empty");
    refused(whole.crop([0; 3], [2, 2, 1])?.write(&[1; 48]), "16 bytes, not 48");
    refused(whole.read_into(&mut [0; 47]), "48 bytes, not 47");
    refused(whole.write_pitched(&[1; 48], 15), "less than a row's 16");
    refused(whole.write_pitched(&[1; 55], 20), "need 56 bytes, not 55");
    refused(whole.read_pitched(&mut [0; 48], usize::MAX), "not 48");
    refused(buffer.read_into(usize::MAX, &mut [0]), "2 elements");
    refused(buffer.start_read(1..3).map(drop), "2 elements");
    assert_eq!(image.read(0)?, [0; 48]);
    Ok(())
}
