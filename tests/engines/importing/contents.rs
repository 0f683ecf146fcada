//! What is imported keeps its contents, and those of its neighbours.

use vkcuda::{
    Backend, EngineMemory, ErrorKind, Format, Image, ImageDesc, Result, Shape,
    ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage},
};

use super::{DESC, Importer, buffer_info};
use crate::{
    common::{assert_fails, on_every_backend},
    stir::{Stir, noise, read_words, stirred, texel_count},
};

on_every_backend!(
    images_in_one_allocation_keep_their_contents,
    buffers_in_one_allocation_keep_their_contents,
    a_dedicated_allocation_is_imported_where_it_can_be,
    contents_that_a_gpu_can_compress_are_exact,
);

impl Importer {
    /// Has the engine fill an image before it is imported, and a kernel stir it after.
    fn round_trip(
        &mut self,
        stir: &Stir,
        raw: vk::Image,
        desc: &ImageDesc,
        at: EngineMemory,
        seed: u32,
    ) -> Result<Image> {
        for level in 0..desc.levels() {
            let staged = self.engine.staging(&noise(texel_count(desc, level), seed + level));
            self.engine.run(|commands| commands.upload(&staged, raw, desc, level));
        }
        let image = self.import(raw, &self.gpu.image_create_info(desc)?, desc, at)?;
        let mut stream = self.gpu.stream()?;
        assert_fails(stream.scope(|cuda| stir.image(cuda, &image)), ErrorKind::OutOfTurn, &["release"]);
        self.queue.release(&[&image])?;
        stream.scope(|cuda| stir.image(cuda, &image)).map(|()| image)
    }
}

fn assert_stirred(image: &Image, seed: u32) -> Result<()> {
    for level in 0..image.desc().levels() {
        let expected = stirred(&noise(texel_count(image.desc(), level), seed + level));
        assert!(read_words(image, level)? == expected, "level {level} of {image:?}");
    }
    Ok(())
}

/// Each lies at the least offset that Vulkan allows after the one before, so an overrun spoils a neighbour.
fn images_in_one_allocation_keep_their_contents(backend: Backend) -> Result<()> {
    let mut it = Importer::new(backend)?;
    let stir = Stir::new(&it.gpu)?;
    let descs = [
        DESC,
        DESC.with_usage(Usage::COLOR_ATTACHMENT).with_resting_layout(Layout::COLOR_ATTACHMENT_OPTIMAL),
        ImageDesc::new_2d(Format::Bgra8Srgb, 193, 97).with_levels(3),
        ImageDesc::new_2d(Format::R32Float, 1, 1),
        ImageDesc::new_2d(Format::R32Uint, 640, 360).with_usage(Usage::STORAGE),
        ImageDesc::new_2d(Format::D32Float, 129, 127).with_usage(Usage::DEPTH_STENCIL_ATTACHMENT),
        ImageDesc::new(Shape::D2Array, Format::Rgba8Unorm, [37, 11, 2]).with_levels(2),
        ImageDesc::new(Shape::Cube, Format::R32Float, [14, 14, 6]).with_all_levels(),
        ImageDesc::new(Shape::D3, Format::R32Uint, [9, 7, 5]).with_levels(2),
        ImageDesc::new(Shape::D2Array, Format::D32Float, [70, 33, 3]).with_levels(3),
        ImageDesc::new(Shape::D1, Format::R32Uint, [100, 1, 1]),
    ];
    let (mut all, mut placed) = (vk::MemoryRequirements { size: 1, alignment: 1, memory_type_bits: !0 }, Vec::new());
    for desc in descs {
        let (raw, needs) = it.unbound_image(&it.gpu.image_create_info(&desc)?)?;
        let offset = all.size.next_multiple_of(needs.alignment);
        all = all.size(offset + needs.size).memory_type_bits(all.memory_type_bits & needs.memory_type_bits);
        placed.push((raw, desc, offset));
    }
    let (block, mut images) = (it.allocate(all, None)?, Vec::new());
    for (seed, (raw, desc, offset)) in (0..).step_by(16).zip(placed) {
        it.bind(raw, &desc, block, offset)?;
        images.push((it.round_trip(&stir, raw, &desc, block.at(offset), seed)?, seed));
    }
    images.iter().try_for_each(|(image, seed)| assert_stirred(image, *seed))
}

fn buffers_in_one_allocation_keep_their_contents(backend: Backend) -> Result<()> {
    let mut it = Importer::new(backend)?;
    let (stir, mut stream) = (Stir::new(&it.gpu)?, it.gpu.stream()?);
    let (mut all, mut placed) = (vk::MemoryRequirements { size: 1, alignment: 1, memory_type_bits: !0 }, Vec::new());
    for bytes in [100, 4097, 4, 70_000, 12] {
        let (raw, needs) = it.unbound_buffer(&buffer_info(bytes))?;
        let offset = all.size.next_multiple_of(needs.alignment.max(4));
        all = all.size(offset + needs.size).memory_type_bits(needs.memory_type_bits);
        placed.push((raw, bytes, offset));
    }
    let (block, mut buffers) = (it.allocate(all, None)?, Vec::new());
    for (seed, (raw, bytes, offset)) in (0..).zip(placed) {
        // SAFETY: there is room, at the buffer's alignment.
        unsafe { it.engine.device.bind_buffer_memory(raw, block.raw, offset) }?;
        let words = noise(bytes as usize / 4, seed);
        let staged = it.engine.staging(&words);
        it.engine.run(|commands| commands.copy(staged.raw, raw, words.len()));
        let buffer = it.import_words(raw, &buffer_info(bytes), block.at(offset))?;
        it.queue.release(&[&buffer])?;
        buffers.push((buffer, words));
    }
    stream.scope(|cuda| buffers.iter().try_for_each(|(buffer, _)| stir.buffer(cuda, buffer)))?;
    for (buffer, words) in &buffers {
        assert!(buffer.read(..)? == stirred(words), "{buffer:?}");
    }
    Ok(())
}

fn a_dedicated_allocation_is_imported_where_it_can_be(backend: Backend) -> Result<()> {
    let mut it = Importer::new(backend)?;
    let (stir, desc) =
        (Stir::new(&it.gpu)?, ImageDesc::new_2d(Format::Rgba8Unorm, 301, 203).with_usage(Usage::COLOR_ATTACHMENT));
    let (raw, needs) = it.unbound_image(&it.gpu.image_create_info(&desc)?)?;
    let block = it.allocate(needs, Some(raw))?;
    it.bind(raw, &desc, block, 0)?;
    let imported = it.round_trip(&stir, raw, &desc, block.at(0).with_dedicated(true), 5);
    if backend == Backend::Cpu {
        assert_fails(imported, ErrorKind::Unsupported, &["dedicated"]);
        return Ok(());
    }
    assert_stirred(&imported?, 5)?;

    for (desc, word) in
        [(ImageDesc::new_2d(Format::D16Unorm, 64, 64), "D16Unorm"), (DESC.with_linear_tiling(), "linear")]
    {
        let info = it.gpu.image_create_info(&desc)?;
        let (raw, block) = it.image(&info, &desc)?;
        assert_fails(it.import(raw, &info, &desc, block.at(0)), ErrorKind::Unsupported, &[word, "dedicated"]);
    }
    Ok(())
}

/// Noise cannot be compressed, so it hides any disagreement about compression. A cleared attachment and a ramp do not.
fn contents_that_a_gpu_can_compress_are_exact(backend: Backend) -> Result<()> {
    const GRAIN: u64 = 1 << 17;
    let mut it = Importer::new(backend)?;
    let (mut stream, clear) = (it.gpu.stream()?, 96.0f32 / 255.0);
    for (format, usage, cleared) in [
        (Format::Rgba8Unorm, Usage::COLOR_ATTACHMENT, 0x6060_6060),
        (Format::D32Float, Usage::DEPTH_STENCIL_ATTACHMENT, clear.to_bits()),
    ] {
        let desc = ImageDesc::new_2d(format, 1000, 500).with_usage(usage);
        let (image_info, info, count) =
            (it.gpu.image_create_info(&desc)?, buffer_info(desc.level_bytes(0)), texel_count(&desc, 0));
        let ((raw_image, needs), (raw_buffer, buffer_needs)) =
            (it.unbound_image(&image_info)?, it.unbound_buffer(&info)?);
        let buffer_at = (needs.alignment + needs.size).next_multiple_of(GRAIN);
        let types = needs.memory_type_bits & buffer_needs.memory_type_bits;
        let block = it.allocate(needs.size(buffer_at + buffer_needs.size).memory_type_bits(types), None)?;
        it.bind(raw_image, &desc, block, needs.alignment)?;
        // SAFETY: there is room, and the offset is a multiple of any device's alignment and granularity.
        unsafe { it.engine.device.bind_buffer_memory(raw_buffer, block.raw, buffer_at) }?;
        let image = it.import(raw_image, &image_info, &desc, block.at(needs.alignment))?;
        let (buffer, view) = (it.import_words(raw_buffer, &info, block.at(buffer_at))?, image.view()?);

        let value = vk::ClearValue { color: vk::ClearColorValue { float32: [clear; 4] } };
        it.engine.run(|commands| commands.clear_in_a_pass(view, &desc, value));
        it.queue.release(&[&image, &buffer])?;
        stream.scope(|cuda| cuda.copy(cuda.image(&image)?.region(0)?, cuda.buffer(&buffer)?.region(..)?))?;
        assert!(buffer.read(..)? == vec![cleared; count], "a cleared {format} image");

        let ramp: Vec<_> = (0..count as u32).map(|index| 0x3e00_0000 + index / 64).collect();
        buffer.write(0, &ramp)?;
        stream.scope(|cuda| cuda.copy(cuda.buffer(&buffer)?.region(..)?, cuda.image(&image)?.region(0)?))?;
        assert!(read_words(&image, 0)? == ramp, "a ramp in a {format} image");
    }
    Ok(())
}
