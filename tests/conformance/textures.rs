//! What each setting of a sampler does, against values worked out from its definition.

use vkcuda::{
    AddressMode, Backend, ErrorKind, Filter, Format, Function, Gpu, Image, ImageDesc, Result, Sampler, Shape, bytemuck,
};

use crate::{
    common::{assert_fails, on_every_backend, open},
    probe::{self, Call, Probe, Probes},
};

on_every_backend!(samplers_do_what_they_say);

struct Bench<'a> {
    gpu: &'a Gpu,
    kernel: Function,
}

impl Bench<'_> {
    fn image<T: bytemuck::Pod>(&self, desc: ImageDesc, levels: &[&[T]]) -> Result<Image> {
        let image = self.gpu.image(&desc.with_levels(levels.len() as u32))?;
        (0..).zip(levels).try_for_each(|(level, texels)| image.write(level, bytemuck::cast_slice(texels)))?;
        Ok(image)
    }

    fn read<T: bytemuck::Pod>(&self, image: &Image, sampler: Sampler, all: &[Probe]) -> Result<Vec<[T; 4]>> {
        let (probes, desc) = (Probes::new(self.gpu, &self.kernel, all)?, image.desc());
        self.gpu.stream()?.scope(|cuda| {
            probes.run(cuda, cuda.image(image)?.texture(&sampler)?, (desc.shape(), desc.format()), 0..all.len())
        })?;
        Ok(bytemuck::cast_vec(probes.results.read(..)?))
    }

    /// The first channel of each result.
    fn reds<const N: usize>(&self, image: &Image, sampler: Sampler, probes: [Probe; N]) -> Result<[f32; N]> {
        let results = self.read::<f32>(image, sampler, &probes)?;
        Ok(std::array::from_fn(|i| results[i][0]))
    }
}

fn samplers_do_what_they_say(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let bench = &Bench { gpu: &gpu, kernel: probe::compile(&gpu)? };
    filters_and_coordinates(bench)?;
    address_modes(bench)?;
    borders(bench)?;
    mip_filters(bench)?;
    srgb(bench)?;
    anisotropy(bench)
}

fn square(bench: &Bench<'_>) -> Result<Image> {
    bench.image(ImageDesc::new_2d(Format::R32Float, 2, 2), &[&[0.0f32, 256.0, 512.0, 1024.0]])
}

fn filters_and_coordinates(bench: &Bench<'_>) -> Result<()> {
    let (image, places) = (square(bench)?, [[0.25, 0.25], [0.375, 0.25], [0.5, 0.5], [0.75, 0.625]]);
    for (is_normalised, scale) in [(true, 1.0), (false, 2.0)] {
        let probes = places.map(|[x, y]| Probe::at(x * scale, y * scale));
        let read = |sampler: Sampler| bench.reds(&image, sampler.with_normalized_coordinates(is_normalised), probes);
        assert_eq!(read(Sampler::POINT)?, [0.0, 0.0, 1024.0, 1024.0]);
        assert_eq!(read(Sampler::LINEAR)?, [0.0, 64.0, 448.0, 832.0]);
    }
    let gather = Probe { call: Call::Gather as u32, ..Probe::at(0.5, 0.5) };
    assert_eq!(bench.read::<f32>(&image, Sampler::POINT, &[gather])?, [[512.0, 1024.0, 256.0, 0.0]]);
    Ok(())
}

fn address_modes(bench: &Bench<'_>) -> Result<()> {
    use AddressMode::*;
    let (image, probes) = (square(bench)?, [0.0, -0.25, 1.25, 1.75].map(|x| Probe::at(x, 0.25)));
    for (mode, expected) in [
        (Wrap, [128.0, 256.0, 0.0, 256.0]),
        (Clamp, [0.0, 0.0, 256.0, 256.0]),
        (Mirror, [0.0, 0.0, 256.0, 0.0]),
        (Border, [4.0, 8.0, 8.0, 8.0]),
    ] {
        let sampler = Sampler::LINEAR.with_address(mode).with_border([8.0; 4]);
        assert_eq!(bench.reds(&image, sampler, probes)?, expected, "{mode:?}");
    }
    let sampler = Sampler::POINT.with_address_per_axis([Wrap, Clamp, Clamp]);
    assert_eq!(bench.reds(&image, sampler, [Probe::at(1.25, 1.25)])?, [512.0]);
    Ok(())
}

fn borders(bench: &Bench<'_>) -> Result<()> {
    let (sampler, outside) = (Sampler::POINT.with_address(AddressMode::Border), [Probe::at(-1.0, 0.5)]);
    let image = |format| bench.gpu.image(&ImageDesc::new_2d(format, 3, 3));
    let (colour, numbers) = ([0.2, 0.4, 0.0, 1.0], sampler.with_border([7.0, -3.0, 0.0, 100.0]));
    assert_eq!(bench.read::<f32>(&image(Format::Rgba32Float)?, sampler.with_border(colour), &outside)?, [colour]);
    assert_eq!(bench.read::<f32>(&image(Format::Rgba8Unorm)?, sampler.with_border(colour), &outside)?, [colour]);
    assert_eq!(bench.read::<i32>(&image(Format::Rgba16Sint)?, numbers, &outside)?, [[7, -3, 0, 100]]);
    assert_eq!(bench.read::<u32>(&image(Format::Rgba8Uint)?, numbers, &outside)?, [[7, 0, 0, 100]]);
    let beyond = sampler.with_border([300.0, -300.0, 1.0, 0.0]);
    assert_eq!(bench.read::<i32>(&image(Format::Rgba8Sint)?, beyond, &outside)?, [[127, -128, 1, 0]]);
    assert_eq!(bench.read::<f32>(&image(Format::Rgba8Snorm)?, beyond, &outside)?, [[1.0, -1.0, 1.0, 0.0]]);

    let row = bench.image(ImageDesc::new(Shape::D1, Format::R32Float, [2, 1, 1]), &[&[2.0f32, 4.0]])?;
    let blending = Sampler::LINEAR.with_address(AddressMode::Border);
    assert_eq!(bench.reds(&row, blending, [Probe::at(0.5, 0.0), Probe::at(1.0, 0.0)])?, [3.0, 2.0]);
    Ok(())
}

/// The chain is partial and the image layered, so there are further levels that no read may reach.
fn mip_filters(bench: &Bench<'_>) -> Result<()> {
    let desc = ImageDesc::new(Shape::D2Array, Format::R32Float, [16, 16, 1]);
    let image = bench.image(desc, &[&[100.0f32; 256], &[200.0; 64], &[400.0; 16]])?;
    let centre = Probe::at(0.5, 0.5);
    let probes = [-1.0, 0.125, 0.75, 1.25, 2.0, 4.0].map(|lod| centre.lod(lod));
    assert_eq!(bench.reds(&image, Sampler::LINEAR, probes)?, [100.0, 112.5, 175.0, 250.0, 400.0, 400.0]);
    let nearest = Sampler::LINEAR.with_mip_filter(Filter::Point);
    assert_eq!(bench.reds(&image, nearest, probes)?, [100.0, 100.0, 200.0, 200.0, 400.0, 400.0]);
    let steps = [1.0, 2.0, 4.0].map(|texels| centre.gradients([texels / 16.0, 0.0], [0.0, 1.0 / 16.0]));
    assert_eq!(bench.reds(&image, nearest, steps)?, [100.0, 200.0, 400.0]);
    Ok(())
}

fn srgb(bench: &Bench<'_>) -> Result<()> {
    let image =
        bench.image(ImageDesc::new_2d(Format::Rgba8Srgb, 2, 1), &[&[[188u8, 0, 255, 51], [188, 255, 255, 51]]])?;
    let between = [Probe::at(0.5, 0.5)];
    // Blending comes after decoding, and alpha has no curve.
    for (decodes, expected) in [(true, [0.5029, 0.5, 1.0, 0.2]), (false, [0.7373, 0.5, 1.0, 0.2])] {
        let found = bench.read::<f32>(&image, Sampler::LINEAR.with_srgb_decoding(decodes), &between)?[0];
        assert!((0..4).all(|i| (found[i] - expected[i]).abs() < 0.003), "{found:?} is not {expected:?}");
    }
    Ok(())
}

/// Stripes that are seen at a grazing angle along their length blur to grey, unless the filter is anisotropic.
fn anisotropy(bench: &Bench<'_>) -> Result<()> {
    let stripes = [[1.0f32; 16], [0.0; 16]].repeat(8).concat();
    let image = bench.image(ImageDesc::new_2d(Format::R32Float, 16, 16), &[&stripes, &[0.5; 64], &[0.5; 16]])?;
    let grazing = [Probe::at(0.5, 8.5 / 16.0).gradients([4.0 / 16.0, 0.0], [0.0, 0.5 / 16.0])];
    assert_eq!(bench.reds(&image, Sampler::LINEAR, grazing)?, [0.5]);
    let sharp = bench.reds(&image, Sampler::LINEAR.with_anisotropy(16), grazing);
    match bench.gpu.backend() {
        Backend::Cpu => assert_fails(sharp, ErrorKind::Unsupported, &["anisotropic"]),
        _ => assert_eq!(sharp?, [1.0]),
    }
    Ok(())
}
