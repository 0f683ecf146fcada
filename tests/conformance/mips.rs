//! Mip generation, against a reference that cuts texels into equal parts.

use vkcuda::{Backend, ErrorKind, Format, Gpu, ImageDesc, Numeric, Result, Shape};

use crate::{
    common::{assert_fails, on_every_backend, open},
    desc_of,
    suite::random::{NOISE, Random},
    texel::{channels, texel_of},
};

on_every_backend!(a_texel_is_the_mean_of_the_area_it_covers);

fn a_texel_is_the_mean_of_the_area_it_covers(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let generate = |desc: ImageDesc, top: &[u8]| {
        let image = gpu.image(&desc)?;
        image.write(0, top)?;
        gpu.stream()?.scope(|cuda| cuda.generate_mips(&image))?;
        (0..desc.levels()).map(|level| image.read(level)).collect::<Result<Vec<_>>>()
    };
    let line = |format, width| ImageDesc::new(Shape::D1, format, [width, 1, 1]).with_all_levels();
    assert_eq!(generate(line(Format::R8Unorm, 5), &[0, 50, 100, 150, 250])?[1..], [&[40, 180][..], &[110]]);
    assert_eq!(generate(line(Format::Rgba8Srgb, 2), &[0, 0, 0, 0, 255, 0, 0, 254])?[1], [188, 0, 0, 127]);
    assert_fails(generate(line(Format::R8Uint, 2), &[0, 0]), ErrorKind::Unsupported, &["R8Uint", "averaged"]);

    let mut random = Random::new(3, 0);
    for desc in odd_images(&gpu) {
        // Floats must be finite, and close enough together that their mean loses nothing.
        let is_float = matches!(desc.format().numeric(), Numeric::Float | Numeric::Ufloat);
        let top = NOISE[random.pattern(desc.format(), true)..][..desc.level_bytes(0) as usize].iter();
        let top: Vec<_> = top.map(|&byte| if is_float { byte & 0x3b | 0x38 } else { byte }).collect();
        let levels = generate(desc, &top)?;
        assert_eq!(levels[0], top);
        (1..).zip(levels.windows(2)).for_each(|(level, pair)| check_level(&desc, level, &pair[0], &pair[1]));
    }
    Ok(())
}

/// Every shape, and every format that can be averaged.
fn odd_images(gpu: &Gpu) -> Vec<ImageDesc> {
    let formats = Format::ALL.iter().filter(|format| !format.is_integer() && !format.is_compressed());
    let by_format = formats.map(|&format| ImageDesc::new_2d(format, 13, 6).with_all_levels());
    let by_shape = Shape::ALL.iter().map(|&shape| desc_of(shape, Format::Rgba8Unorm, [19, 7, 3]).with_levels(4));
    let tall = desc_of(Shape::D3, Format::R32Float, [2, 21, 11]).with_all_levels();
    by_format.filter(|desc| gpu.supports(desc).is_ok()).chain(by_shape).chain([tall]).collect()
}

fn check_level(desc: &ImageDesc, level: u32, above: &[u8], found: &[u8]) {
    let (format, size) = (desc.format(), desc.format().block_bytes() as usize);
    let [from, to] = [level - 1, level].map(|level| desc.level_extent(level).map(|side| side as usize));
    // With each texel above cut into `to` parts along an axis, one texel of this level covers `from` of the parts.
    let weights = |axis: usize, index: usize| {
        let parts: Vec<_> = (index * from[axis]..(index + 1) * from[axis]).map(|part| part / to[axis]).collect();
        parts.chunk_by(PartialEq::eq).map(|run| (run[0], run.len() as f64 / from[axis] as f64)).collect::<Vec<_>>()
    };
    let channels = channels(format);
    for (i, texel) in found.chunks(size).map(texel_of).enumerate() {
        let (columns, rows, slices) =
            (weights(0, i % to[0]), weights(1, i / to[0] % to[1]), weights(2, i / to[0] / to[1]));
        for channel in &channels {
            let value = |x, y, z| {
                channel.value(channel.code(texel_of(&above[((z * from[1] + y) * from[0] + x) * size..][..size])))
            };
            let row = |y, z| columns.iter().map(|&(x, weight)| weight * value(x, y, z)).sum::<f64>();
            let slice = |z| rows.iter().map(|&(y, weight)| weight * row(y, z)).sum::<f64>();
            let (mean, code) = (slices.iter().map(|&(z, weight)| weight * slice(z)).sum::<f64>(), channel.code(texel));
            // The kernel sums in single precision, which may tip a mean that lies between two codes.
            let is_right = (channel.value(code) - mean).abs() < 1e-6
                || [mean - 1e-6, mean + 1e-6].iter().any(|&near| channel.is_nearest(code, near));
            assert!(is_right, "{desc:?}: texel {i} of level {level} has {code:#x} for {mean} in {channel:?}");
        }
    }
}
