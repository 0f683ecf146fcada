//! Mip generation, against a reference that cuts texels into equal parts.

use vkcuda::{Backend, ErrorKind, Format, Gpu, ImageDesc, Numeric, Result, Shape};

use crate::{
    common::{assert_fails, on_every_backend, open},
    desc_of,
    suite::random::{NOISE, Random},
    texel::{channels, texel_of},
};

on_every_backend!(
    a_texel_is_the_mean_of_the_area_it_covers,
    colours_can_be_weighted_by_alpha,
    ties_round_as_decode_and_encode_do
);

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
    for desc in images(&gpu) {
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

/// A quarter of all means lie halfway between two codes, where the last bit of each float decides.
fn ties_round_as_decode_and_encode_do(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let image = gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, 64, 64).with_all_levels())?;
    image.write(0, &NOISE[Random::new(4, 0).pattern(Format::Rgba8Unorm, true)..][..64 * 64 * 4])?;
    gpu.stream()?.scope(|cuda| cuda.generate_mips(&image))?;
    for level in 1..7 {
        let (above, row) = (image.read(level - 1)?, 256 >> (level - 1));
        let expected = (0..above.len() / 4).map(|at| {
            let corner = at / (row / 2) * 2 * row + at % (row / 2) / 4 * 8 + at % 4;
            let mean: f32 = [0, 4, row, row + 4].iter().map(|step| f32::from(above[corner + step]) / 255.0 / 4.0).sum();
            (f64::from(mean) * 255.0).round_ties_even() as u8
        });
        assert!(expected.eq(image.read(level)?), "level {level}");
    }
    Ok(())
}

fn colours_can_be_weighted_by_alpha(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let generate = |width, height, top: &[[u8; 4]]| {
        let image = gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, width, height).with_all_levels())?;
        image.write(0, top.as_flattened())?;
        gpu.stream()?.scope(|cuda| cuda.generate_mips_by_alpha(&image))?;
        (1..image.desc().levels()).map(|level| image.read(level)).collect::<Result<Vec<_>>>()
    };
    assert_eq!(generate(3, 1, &[[200, 0, 0, 180], [0, 100, 0, 60], [9, 9, 255, 0]])?, [[150, 25, 0, 80]]);
    let mut cut_out = [[0, 0, 40, 0]; 16];
    cut_out[5] = [255, 128, 0, 240];
    let half = [[255, 128, 0, 60], [0, 0, 40, 0], [0, 0, 40, 0], [0, 0, 40, 0]];
    assert_eq!(generate(4, 4, &cut_out)?, [half.as_flattened(), &[255, 128, 0, 15]]);
    Ok(())
}

#[test]
fn the_ptx_was_made_from_this_source() {
    let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("shaders/runtime");
    let source = std::fs::read(folder.join("mips.cu")).unwrap();
    let checksum = source.iter().fold(0_u32, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into()));
    for name in ["unorm-1", "unorm-2", "srgb-1", "srgb-2", "half-1", "half-2", "float-1", "float-2"] {
        let ptx = std::fs::read_to_string(folder.join(format!("mips/{name}.ptx"))).unwrap();
        assert!(ptx.contains(&format!("checksum is {checksum:08x}")), "run scripts/mip-ptx: {name}.ptx is out of date");
    }
}

/// Every shape, and every format that can be averaged. Sides that are multiples of four lose two levels in one launch.
fn images(gpu: &Gpu) -> Vec<ImageDesc> {
    let formats = Format::ALL.iter().filter(|format| !format.is_integer() && !format.is_compressed());
    let by_format = formats.map(|&format| ImageDesc::new_2d(format, 13, 6).with_all_levels());
    use Format::*;
    let by_texel_size = [R8Snorm, Rg8Unorm, Rgba8Srgb, Bgra8Unorm, Rgb10A2Unorm, Rgba16Float, Rgba32Float]
        .map(|format| ImageDesc::new_2d(format, 52, 24).with_levels(3));
    let by_shape = Shape::ALL.iter().map(|&shape| desc_of(shape, Format::Rgba8Unorm, [76, 28, 3]).with_levels(6));
    let tall = desc_of(Shape::D3, Format::R32Float, [2, 21, 11]).with_all_levels();
    let cut_short = ImageDesc::new_2d(Format::Rgba8Unorm, 144, 80).with_levels(4);
    by_format
        .filter(|desc| gpu.supports(desc).is_ok())
        .chain(by_texel_size)
        .chain(by_shape)
        .chain([tall, cut_short])
        .collect()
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
