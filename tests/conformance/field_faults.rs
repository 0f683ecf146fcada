//! Kinds of fault that Vulkan and CUDA interop is known for, each with a small case.

use vkcuda::{
    Backend, ErrorKind, Format, Gpu, Grid, Image, ImageDesc, Numeric, PitchedLayout, QueueKind, Result, Sampler, Shape,
    ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage},
    bytemuck,
};

use crate::{
    common::{assert_fails, on_every_backend, open},
    suite::{
        case::{BufferDesc, Case, Subject},
        kernels::Kernels,
        random::{NOISE, Random},
        rig::{Outcome, Rig},
    },
    texel::{channels, texel_of},
};

on_every_backend!(
    awkward_resources_cross_exactly,
    what_a_render_pass_leaves_is_seen,
    neighbours_keep_their_patterns,
    one_write_outlasts_three_turns,
    stores_convert,
    a_bad_pitch_is_refused,
);

/// Layout disagreement, size taken from width x height, mip rounding, layers that collapse, and pitch.
fn awkward_resources_cross_exactly(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let kernels = Kernels::compile(&gpu)?;
    let mut rig = Rig::new(&gpu, &kernels)?;
    let mut run = |subject| {
        rig.run(&Case { in_queue: None, subject, queue: Some(QueueKind::Graphics), random: Random::new(5, 0) })
    };
    let (colour, floats) = (Format::Rgba8Unorm, Format::R32Float);
    let (full_hd, odd) = (ImageDesc::new_2d(colour, 1920, 1080), ImageDesc::new_2d(colour, 193, 97));
    let images = [
        full_hd,
        full_hd.with_usage(Usage::COLOR_ATTACHMENT),
        ImageDesc::new_2d(floats, 129, 127),
        odd.with_levels(8),
        odd.with_levels(3),
        ImageDesc::new(Shape::D2Array, floats, [32, 32, 6]),
        ImageDesc::new(Shape::Cube, floats, [32, 32, 6]),
        ImageDesc::new(Shape::D3, floats, [32, 32, 6]),
        ImageDesc::new(Shape::D2Array, floats, [64, 32, 6]),
        ImageDesc::new(Shape::D2Array, floats, [64, 32, 1]),
        ImageDesc::new(Shape::D2Array, floats, [63, 248, 1]).with_all_levels(),
        ImageDesc::new_2d(Format::D32Float, 129, 127),
        ImageDesc::new(Shape::D2Array, colour, [37, 11, 2]).with_levels(2),
        ImageDesc::new(Shape::Cube, colour, [98, 98, 6]).with_levels(2),
        ImageDesc::new_2d(floats, 101, 7).with_linear_tiling(),
    ];
    let rows = BufferDesc { usage: Default::default(), from_cuda: false, format: floats, size: [101, 7] };
    for subject in images.map(Subject::Image).into_iter().chain([Subject::Buffer(rows)]) {
        let outcome = run(subject);
        assert!(matches!(outcome, Outcome::Exact), "{subject:?}: {outcome:#?}");
    }

    assert_eq!([1, 2, 7].map(|level| odd.level_extent(level)), [[96, 48, 1], [48, 24, 1], [1, 1, 1]]);
    for levels in [0, 9] {
        assert_fails(gpu.image(&odd.with_levels(levels)), ErrorKind::InvalidInput, &["1 to 8 mip levels"]);
    }
    assert_fails(gpu.image(&ImageDesc::new(Shape::Cube, floats, [64, 32, 6])), ErrorKind::InvalidInput, &["square"]);
    let stencil = Format::try_from(vk::Format::D24_UNORM_S8_UINT);
    assert_fails(stencil, ErrorKind::Unsupported, &["D24_UNORM_S8_UINT", "stencil", "D32Float"]);
    let optimal = gpu.image(&odd)?;
    let pointer = gpu.stream()?.scope(|cuda| cuda.image(&optimal)?.pointer_and_pitch().map(drop));
    assert_fails(pointer, ErrorKind::Unsupported, &["optimal tiling"]);
    Ok(())
}

/// Level 0 of an image, as the back end's copy finds it.
fn copied_out(gpu: &Gpu, image: &Image) -> Result<Vec<u8>> {
    let buffer = gpu.buffer(image.desc().level_bytes(0) as usize, Default::default())?;
    gpu.stream()?.scope(|cuda| cuda.copy(cuda.image(image)?.region(0)?, cuda.buffer(&buffer)?.region(..)?))?;
    buffer.read(..)
}

/// A driver may keep cleared and drawn attachments compressed, in a form that only it can read.
fn what_a_render_pass_leaves_is_seen(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let colour = (Usage::COLOR_ATTACHMENT, Layout::COLOR_ATTACHMENT_OPTIMAL);
    let depth = (Usage::DEPTH_STENCIL_ATTACHMENT, Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL);
    let targets = [
        (Format::Rgba8Unorm, colour, [&[64; 4][..], &[255; 4]]),
        (Format::D32Float, depth, [&0.25f32.to_le_bytes(), &1f32.to_le_bytes()]),
        (Format::D16Unorm, depth, [&[0, 64], &[255; 2]]),
    ];
    for (format, (usage, layout), [background, foreground]) in targets {
        let image = gpu.image(&ImageDesc::new_2d(format, 1920, 1080).with_usage(usage).with_resting_layout(layout))?;
        draw_rectangle(&gpu, &image)?;
        let plain = background.repeat(1920);
        let crossed = [background.repeat(101), foreground.repeat(700), background.repeat(1119)].concat();
        let expected = [plain.repeat(53), crossed.repeat(500), plain.repeat(527)].concat();
        assert!(copied_out(&gpu, &image)? == expected, "{format}");
    }
    Ok(())
}

/// Clears to 0.25, and then 700x500 pixels at 101, 53 to 1.
fn draw_rectangle(gpu: &Gpu, image: &Image) -> Result<()> {
    let (desc, [width, height]) = (image.desc(), image.size());
    // The first float is also the depth.
    let value = |value| vk::ClearValue { color: vk::ClearColorValue { float32: [value; 4] } };
    let attachment = [vk::RenderingAttachmentInfo::default()
        .image_view(image.view()?)
        .image_layout(desc.resting_layout())
        .load_op(vk::AttachmentLoadOp::CLEAR)
        .clear_value(value(0.25))];
    let pass = vk::RenderingInfo::default().render_area(vk::Extent2D { width, height }.into()).layer_count(1);
    let pass = if desc.format().is_depth() {
        pass.depth_attachment(&attachment[0])
    } else {
        pass.color_attachments(&attachment)
    };
    let clear =
        vk::ClearAttachment { aspect_mask: desc.format().aspect(), color_attachment: 0, clear_value: value(1.0) };
    let rect = vk::Rect2D { offset: vk::Offset2D { x: 101, y: 53 }, extent: vk::Extent2D { width: 700, height: 500 } };
    gpu.queue(QueueKind::Graphics)?.record(&[image], |device, commands| {
        // SAFETY: the queue holds the image, which rests in its attachment layout and contains the rectangle.
        unsafe {
            device.cmd_begin_rendering(commands, &pass);
            device.cmd_clear_attachments(
                commands,
                &[clear],
                &[vk::ClearRect { rect, base_array_layer: 0, layer_count: 1 }],
            );
            device.cmd_end_rendering(commands);
        }
        Ok(())
    })
}

fn neighbours_keep_their_patterns(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (desc, usage) = (ImageDesc::new_2d(Format::Rgba8Unorm, 33, 17), Default::default());
    let (buffers, images) =
        ([gpu.buffer::<u8>(100, usage)?, gpu.buffer(4097, usage)?], [gpu.image(&desc)?, gpu.image(&desc)?]);
    let ranges = [0..100, 1000..5097, 6000..8244, 9000..11244];
    let source = gpu.buffer(12000, usage)?;
    source.write(0, &NOISE[..12000])?;
    gpu.stream()?.scope(|cuda| {
        let buffers = buffers.iter().map(|buffer| cuda.buffer(buffer)?.region(..));
        let targets = buffers.chain(images.iter().map(|image| cuda.image(image)?.region(0)));
        targets.zip(ranges.clone()).try_for_each(|(to, range)| cuda.copy(cuda.buffer(&source)?.region(range)?, to?))
    })?;
    let found = [buffers[0].read(..)?, buffers[1].read(..)?, images[0].read(0)?, images[1].read(0)?];
    assert!(found == ranges.map(|range| &NOISE[range]));
    Ok(())
}

/// The first frame is lost where a turn starts from the layout `UNDEFINED`.
fn one_write_outlasts_three_turns(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let desc = ImageDesc::new_2d(Format::Rgba8Unorm, 256, 256).with_usage(Usage::COLOR_ATTACHMENT);
    let (image, pattern) = (gpu.image(&desc.with_resting_layout(Layout::COLOR_ATTACHMENT_OPTIMAL))?, &NOISE[..1 << 18]);
    let source = gpu.buffer(pattern.len(), Default::default())?;
    source.write(0, pattern)?;
    gpu.stream()?.scope(|cuda| cuda.copy(cuda.buffer(&source)?.region(..)?, cuda.image(&image)?.region(0)?))?;
    for kind in [QueueKind::Graphics, QueueKind::Compute, QueueKind::Transfer] {
        gpu.queue(kind)?.record(&[&image], |_, _| Ok(()))?;
        assert!(image.read(0)? == pattern, "after a turn of the {kind:?} queue");
    }
    Ok(())
}

const STORE: &str = r#"
#include <vkcuda.cuh>
extern "C" __global__ void store(cudaSurfaceObject_t surface, vkcuda::Format format, float4 colour) {
    vkcuda::store2D(surface, format, 0, 0, colour);
}"#;

/// Vulkan's own blit says what the stored texel means.
fn stores_convert(backend: Backend) -> Result<()> {
    use Format::*;
    let (gpu, colour) = (open(backend), [0.5f32, 0.25, 1.0, 1.0]);
    let (kernel, floats) = (gpu.compile(STORE)?.function("store")?, gpu.image(&ImageDesc::new_2d(Rgba32Float, 1, 1))?);
    for format in [Rgba8Unorm, Bgra8Unorm, Rgba8Srgb, Rg16Unorm, Rgba16Float, Rgb10A2Unorm, Rg11B10Ufloat] {
        let image = gpu.image(&ImageDesc::new_2d(format, 1, 1))?;
        gpu.stream()?.scope(|cuda| {
            // SAFETY: the kernel takes these arguments, and stores one texel.
            unsafe {
                cuda.launch(&kernel, Grid::new([1; 3], [1; 3]), (cuda.image(&image)?.surface(0)?, format, colour))
            }
        })?;
        gpu.queue(QueueKind::Graphics)?.record(&[&image, &floats], |device, raw| {
            crate::suite::commands::Commands(device, raw).convert(&image, &floats);
            Ok(())
        })?;
        let (seen, texel): ([f32; 4], _) = (bytemuck::pod_read_unaligned(&floats.read(0)?), texel_of(&image.read(0)?));
        // Near 0.5 an sRGB code spans 0.006.
        let step = if format.numeric() == Numeric::Srgb { 0.006 } else { 1.0 / 255.0 };
        for channel in channels(format) {
            assert!(channel.is_nearest(channel.code(texel), colour[channel.colour].into()), "{format}: {texel:#x}");
            assert!((seen[channel.colour] - colour[channel.colour]).abs() <= step, "{format}: {seen:?}");
        }
    }
    assert_fails(Format::try_from(vk::Format::R8G8B8_UNORM), ErrorKind::Unsupported, &["R8G8B8_UNORM", "Rgba8Unorm"]);
    Ok(())
}

fn a_bad_pitch_is_refused(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let good = gpu.pitched_layout(Format::R32Float, 101, 7)?;
    let buffer = gpu.buffer::<u8>(good.end() as usize, Default::default())?;
    gpu.stream()?.scope(|cuda| {
        let texture = |layout| cuda.buffer(&buffer)?.pitched_texture(&layout, &Sampler::POINT);
        for (layout, words) in [
            (PitchedLayout::new(Format::R32Float, 101, 7, 404), ["pitch 404", "alignment"]),
            (good.with_offset(4), ["offset 4", "alignment"]),
            (good.with_offset(gpu.texture_alignment()), ["past", "size"]),
            (PitchedLayout::new(Format::R32Float, 101, 8, good.row_pitch()), ["past", "size"]),
        ] {
            assert_fails(texture(layout), ErrorKind::InvalidInput, &words);
        }
        texture(good).map(drop)
    })
}
