//! What cannot be shared or sampled is refused by name.

use vkcuda::{AddressMode, Backend, ErrorKind, Format, ImageDesc, Result, Sampler, Shape, ash::vk};

use crate::common::{assert_fails, on_every_backend, open};

on_every_backend!(images_are_refused_before_they_are_made, textures_are_refused, compressed_formats_are_only_sampled);

fn images_are_refused_before_they_are_made(backend: Backend) {
    use ErrorKind::{InvalidInput, Unsupported};
    let (gpu, plain) = (open(backend), ImageDesc::new_2d(Format::Rgba8Unorm, 8, 8));
    let shaped = |shape, extent| ImageDesc::new(shape, Format::R8Unorm, extent);
    for (desc, kind, words) in [
        (plain.with_samples(4), Unsupported, &["multisampled", "resolve"][..]),
        (plain.with_levels(2).with_linear_tiling(), Unsupported, &["linear tiling"]),
        (plain.with_usage(vk::ImageUsageFlags::DEPTH_STENCIL_ATTACHMENT), Unsupported, &["DEPTH_STENCIL_ATTACHMENT"]),
        (plain.with_usage(vk::ImageUsageFlags::TRANSIENT_ATTACHMENT), Unsupported, &["TRANSIENT_ATTACHMENT"]),
        (plain.with_resting_layout(vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL), InvalidInput, &["usage"]),
        (shaped(Shape::D2, [0, 1, 1]), InvalidInput, &["at least 1"]),
        (shaped(Shape::D1, [4, 2, 1]), InvalidInput, &["height"]),
        (shaped(Shape::CubeArray, [4, 4, 8]), InvalidInput, &["multiple of 6"]),
        (shaped(Shape::D2, [u32::MAX, u32::MAX, 1]), InvalidInput, &["limit"]),
        (shaped(Shape::D2Array, [1, 1, 1 << 20]), InvalidInput, &["limit"]),
    ] {
        assert_fails(gpu.supports(&desc), kind, words);
        assert_fails(gpu.image(&desc), kind, words);
    }
    if backend == Backend::Cuda {
        assert_fails(gpu.image(&ImageDesc::new(Shape::D3, Format::D32Float, [4; 3])), Unsupported, &["3D", "depth"]);
    }
}

fn textures_are_refused(backend: Backend) -> Result<()> {
    use ErrorKind::{InvalidInput, Unsupported};
    let gpu = open(backend);
    let image = |format| gpu.image(&ImageDesc::new_2d(format, 8, 8).with_levels(2));
    let (colour, integers, packed) = (image(Format::R8Unorm)?, image(Format::R8Uint)?, image(Format::Rgb10A2Unorm)?);
    let buffer = gpu.buffer::<u8>(1024, Default::default())?;
    let cube = gpu.image(&ImageDesc::new(Shape::Cube, Format::R8Unorm, [8, 8, 6]).with_levels(2))?;
    let in_texels = Sampler::POINT.with_normalized_coordinates(false);
    gpu.stream()?.scope(|cuda| {
        let (colour, buffer) = (cuda.image(&colour)?, cuda.buffer(&buffer)?);
        for (texture, kind, words) in [
            (cuda.image(&integers)?.texture(&Sampler::LINEAR), Unsupported, &["R8Uint", "filtered"][..]),
            (cuda.image(&packed)?.texture(&Sampler::LINEAR), Unsupported, &["Rgb10A2Unorm", "filtered"]),
            (colour.texture(&in_texels), InvalidInput, &["mipmapped", "level_texture"]),
            (colour.level_texture(0, &in_texels.with_address(AddressMode::Wrap)), InvalidInput, &["normalised"]),
            (cuda.image(&cube)?.level_texture(1, &in_texels), Unsupported, &["layers", "normalised"]),
            (buffer.linear_texture(Format::Rg8Srgb, ..), Unsupported, &["Rg8Srgb", "first channel"]),
            (colour.level_texture(2, &Sampler::POINT), InvalidInput, &["level 2"]),
            (colour.texture(&Sampler::LINEAR.with_anisotropy(17)), InvalidInput, &["anisotropy"]),
            (colour.texture(&Sampler::POINT.with_border([f32::NAN; 4])), InvalidInput, &["border"]),
            (buffer.linear_texture(Format::R32Float, 4..), InvalidInput, &["offset 4", "alignment"]),
            (buffer.linear_texture(Format::R32Float, ..6), InvalidInput, &["whole number"]),
            (buffer.linear_texture(Format::R32Float, ..0), InvalidInput, &["limit"]),
            (buffer.linear_texture(Format::Bc1Unorm, ..), Unsupported, &["Bc1Unorm"]),
        ] {
            assert_fails(texture, kind, words);
        }
        Ok(())
    })
}

fn compressed_formats_are_only_sampled(backend: Backend) -> Result<()> {
    let (gpu, desc) = (open(backend), ImageDesc::new_2d(Format::Bc7Srgb, 16, 16).with_levels(2));
    if backend != Backend::Cuda {
        assert_fails(gpu.image(&desc), ErrorKind::Unsupported, &["Bc7Srgb", "block-compressed"]);
        return Ok(());
    }
    let image = gpu.image(&desc)?;
    gpu.stream()?.scope(|cuda| {
        assert_fails(cuda.image(&image)?.surface(0), ErrorKind::Unsupported, &["Bc7Srgb", "texture"]);
        assert_fails(cuda.generate_mips(&image), ErrorKind::Unsupported, &["Bc7Srgb"]);
        assert_fails(cuda.image(&image)?.region(0)?.crop([2, 0, 0], [4, 4, 1]), ErrorKind::InvalidInput, &["blocks"]);
        Ok(())
    })
}
