//! Images and buffers that the engine has allocated itself.

use std::sync::{Arc, Mutex};

use vkcuda::{
    Backend, Buffer, EngineMemory, ErrorKind, Format, Gpu, Image, ImageDesc, Queue, QueueKind, Result, Shape,
    ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage},
};

use crate::{
    common::{assert_fails, on_every_backend},
    engine::Engine,
    stir::{Stir, noise, read_words, stirred, texel_count},
};

on_every_backend!(
    images_in_one_allocation_keep_their_contents,
    buffers_in_one_allocation_keep_their_contents,
    a_dedicated_allocation_is_imported_where_it_can_be,
    an_image_that_would_not_map_exactly_is_refused,
    memory_that_does_not_fit_is_refused,
    the_owner_is_dropped_once_after_the_last_use,
);

const OPAQUE_FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
const DESC: ImageDesc = ImageDesc::new_2d(Format::Rgba8Unorm, 33, 17);

/// The engine, and its exportable resources, which live as long as it does.
struct Importer {
    queue: Queue,
    gpu: Gpu,
    engine: Arc<Engine>,
}

#[derive(Clone, Copy)]
struct Block {
    raw: vk::DeviceMemory,
    info: vk::MemoryAllocateInfo<'static>,
}

impl Block {
    fn at(self, offset: u64) -> EngineMemory {
        EngineMemory::new(self.raw, &self.info).with_offset(offset)
    }
}

impl Importer {
    fn new(backend: Backend) -> Result<Self> {
        let engine = Engine::new(backend);
        let gpu = engine.lend();
        Ok(Self { queue: gpu.queue(QueueKind::Graphics)?, gpu, engine })
    }

    fn allocate(&self, needs: vk::MemoryRequirements, dedicated: Option<vk::Image>) -> Result<Block> {
        let index = self.engine.memory_type(needs.memory_type_bits, vk::MemoryPropertyFlags::DEVICE_LOCAL);
        let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(OPAQUE_FD);
        let mut only_for = vk::MemoryDedicatedAllocateInfo::default().image(dedicated.unwrap_or_default());
        // SAFETY: the memory is freed once, when the engine is idle.
        unsafe {
            let raw =
                self.engine.device.allocate_memory(&info.push_next(&mut export).push_next(&mut only_for), None)?;
            self.engine.at_exit(move |device| device.free_memory(raw, None));
            Ok(Block { raw, info })
        }
    }

    fn unbound_image(&self, info: &vk::ImageCreateInfo) -> Result<(vk::Image, vk::MemoryRequirements)> {
        let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(OPAQUE_FD);
        // SAFETY: the image is destroyed once, when the engine is idle.
        unsafe {
            let raw = self.engine.device.create_image(&info.push_next(&mut external), None)?;
            self.engine.at_exit(move |device| device.destroy_image(raw, None));
            Ok((raw, self.engine.device.get_image_memory_requirements(raw)))
        }
    }

    fn unbound_buffer(&self, info: &vk::BufferCreateInfo) -> Result<(vk::Buffer, vk::MemoryRequirements)> {
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(OPAQUE_FD);
        // SAFETY: the buffer is destroyed once, when the engine is idle.
        unsafe {
            let raw = self.engine.device.create_buffer(&info.push_next(&mut external), None)?;
            self.engine.at_exit(move |device| device.destroy_buffer(raw, None));
            Ok((raw, self.engine.device.get_buffer_memory_requirements(raw)))
        }
    }

    /// Binds an image, and puts it in its resting layout.
    fn bind(&self, image: vk::Image, desc: &ImageDesc, block: Block, offset: u64) -> Result<()> {
        // SAFETY: callers leave room, at the image's alignment.
        unsafe { self.engine.device.bind_image_memory(image, block.raw, offset) }?;
        self.engine.run(|commands| commands.transition(image, desc, Layout::UNDEFINED, desc.resting_layout()));
        Ok(())
    }

    /// An image at the start of an allocation that has room for two.
    fn image(&self, info: &vk::ImageCreateInfo, desc: &ImageDesc) -> Result<(vk::Image, Block)> {
        let (raw, needs) = self.unbound_image(info)?;
        let block = self.allocate(needs.size(2 * needs.size), None)?;
        self.bind(raw, desc, block, 0).map(|()| (raw, block))
    }

    /// A buffer at the start of an allocation of its size.
    fn buffer(&self, info: &vk::BufferCreateInfo) -> Result<(vk::Buffer, Block)> {
        let (raw, needs) = self.unbound_buffer(info)?;
        let block = self.allocate(needs, None)?;
        // SAFETY: the memory meets the requirements.
        unsafe { self.engine.device.bind_buffer_memory(raw, block.raw, 0) }?;
        Ok((raw, block))
    }

    fn import(
        &mut self,
        raw: vk::Image,
        info: &vk::ImageCreateInfo,
        desc: &ImageDesc,
        at: EngineMemory,
    ) -> Result<Image> {
        // SAFETY: callers describe the image truly, or so that it is refused.
        unsafe { self.queue.import_image(raw, info, desc, at) }
    }

    fn import_words(&mut self, raw: vk::Buffer, info: &vk::BufferCreateInfo, at: EngineMemory) -> Result<Buffer<u32>> {
        // SAFETY: callers describe the buffer truly, or so that it is refused.
        unsafe { self.queue.import_buffer(raw, info, at) }
    }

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

fn buffer_info(bytes: u64) -> vk::BufferCreateInfo<'static> {
    vk::BufferCreateInfo::default()
        .size(bytes)
        .usage(vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST)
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

    let desc = ImageDesc::new_2d(Format::D16Unorm, 64, 64);
    let info = it.gpu.image_create_info(&desc)?;
    let (raw, block) = it.image(&info, &desc)?;
    assert_fails(it.import(raw, &info, &desc, block.at(0)), ErrorKind::Unsupported, &["D16Unorm", "dedicated"]);
    Ok(())
}

fn an_image_that_would_not_map_exactly_is_refused(backend: Backend) -> Result<()> {
    let mut it = Importer::new(backend)?;
    let info = it.gpu.image_create_info(&DESC)?;
    let (raw, block) = it.image(&info, &DESC)?;
    let other_tiling = if backend == Backend::Cpu { vk::ImageTiling::OPTIMAL } else { vk::ImageTiling::LINEAR };
    for (given, word) in [
        (info.image_type(vk::ImageType::TYPE_3D), "image_type"),
        (info.format(vk::Format::B8G8R8A8_UNORM), "format"),
        (info.extent(info.extent.width(32)), "extent"),
        (info.array_layers(2), "array_layers"),
        (info.mip_levels(2), "mip_levels"),
        (info.tiling(other_tiling), "tiling"),
        (info.flags(vk::ImageCreateFlags::MUTABLE_FORMAT), "flags"),
        (info.sharing_mode(vk::SharingMode::CONCURRENT), "sharing_mode"),
        (info.samples(vk::SampleCountFlags::TYPE_4), "multisampled"),
        (info.usage(info.usage | Usage::TRANSIENT_ATTACHMENT), "TRANSIENT_ATTACHMENT"),
    ] {
        assert_fails(it.import(raw, &given, &DESC, block.at(0)), ErrorKind::Unsupported, &[word]);
    }
    let layered = ImageDesc::new(Shape::D2Array, Format::Rgba8Unorm, [37, 11, 2]).with_levels(2);
    let partial_chain = it.gpu.image_create_info(&layered)?.mip_levels(2);
    assert_fails(
        it.import(raw, &partial_chain, &layered, block.at(0)),
        ErrorKind::Unsupported,
        &["one mip level or all"],
    );

    let sampled = info.usage(Usage::SAMPLED);
    let (raw, block) = it.image(&sampled, &DESC)?;
    for layout in [Layout::TRANSFER_SRC_OPTIMAL, Layout::TRANSFER_DST_OPTIMAL, Layout::COLOR_ATTACHMENT_OPTIMAL] {
        let refused = it.import(raw, &sampled, &DESC.with_resting_layout(layout), block.at(0));
        assert_fails(refused, ErrorKind::InvalidInput, &["usage"]);
    }
    let image = it.import(raw, &sampled, &DESC, block.at(0))?;
    it.queue.release(&[&image])?;
    assert_fails(image.read(0), ErrorKind::InvalidInput, &["TRANSFER_SRC"]);
    assert_fails(image.write(0, &[0; 4 * 33 * 17]), ErrorKind::InvalidInput, &["TRANSFER_DST"]);
    Ok(())
}

fn memory_that_does_not_fit_is_refused(backend: Backend) -> Result<()> {
    let mut it = Importer::new(backend)?;
    let (info, invalid) = (it.gpu.image_create_info(&DESC)?, ErrorKind::InvalidInput);
    let (raw, block) = it.image(&info, &DESC)?;
    let (size, alignment) = (block.info.allocation_size, it.unbound_image(&info)?.1.alignment);
    let of_type = |index| Block { info: block.info.memory_type_index(index), ..block }.at(0);
    let mut cases = vec![
        (block.at(size), invalid, "size"),
        (block.at(u64::MAX), invalid, "size"),
        (block.at(1), invalid, "alignment"),
        (block.at(alignment).with_dedicated(true), invalid, "offset 0"),
        (of_type(99), ErrorKind::Unsupported, "device-local"),
    ];
    let types = (0..).zip(it.engine.memory_types());
    let on_host = types.filter(|(_, flags)| !flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL));
    cases.extend(on_host.map(|(index, _)| (of_type(index), ErrorKind::Unsupported, "device-local")));
    for (memory, kind, word) in cases {
        let owner = Arc::new(());
        assert_fails(it.import(raw, &info, &DESC, memory.with_owner(owner.clone())), kind, &[word]);
        assert_eq!(Arc::strong_count(&owner), 1);
    }

    let info = buffer_info(3);
    let (raw, block) = it.buffer(&info)?;
    assert_fails(it.import_words(raw, &info, block.at(0)), invalid, &["0 elements"]);
    assert_fails(it.import_words(raw, &info, block.at(block.info.allocation_size)), invalid, &["size"]);
    for given in [info.flags(vk::BufferCreateFlags::SPARSE_BINDING), info.sharing_mode(vk::SharingMode::CONCURRENT)] {
        assert_fails(it.import_words(raw, &given, block.at(0)), ErrorKind::Unsupported, &["EXCLUSIVE"]);
    }
    Ok(())
}

/// Notes, each time it is dropped, whether the fence of the resource's last use had been signalled.
struct Witness {
    engine: Arc<Engine>,
    last_use: Arc<Mutex<vk::Fence>>,
    seen: Arc<Mutex<Vec<bool>>>,
}

impl Drop for Witness {
    fn drop(&mut self) {
        // A fence may lag a little behind the semaphore of the same submit.
        // SAFETY: the fence is of this device.
        let waited = unsafe { self.engine.device.wait_for_fences(&[*self.last_use.lock().unwrap()], true, 50_000_000) };
        self.seen.lock().unwrap().push(waited.is_ok());
    }
}

fn the_owner_is_dropped_once_after_the_last_use(backend: Backend) -> Result<()> {
    // With the layer anywhere in the process, nothing is freed in the background.
    if crate::common::ran_in_child(60, &[]) {
        return Ok(());
    }
    let engine = Engine::with_validation(backend, false);
    let gpu = engine.lend();
    let mut it = Importer { queue: gpu.queue(QueueKind::Graphics)?, gpu, engine: engine.clone() };
    let (mut stir, mut stream, info) = (Stir::new(&it.gpu)?, it.gpu.stream()?, buffer_info(400));
    stir.ticks = 500_000_000;

    for is_released in [true, false] {
        let ((raw, block), found) = (it.buffer(&info)?, engine.staging(&[0; 100]));
        let (last_use, seen) = (Arc::<Mutex<_>>::default(), Arc::<Mutex<_>>::default());
        let owner = Witness { engine: engine.clone(), last_use: last_use.clone(), seen: seen.clone() };
        let buffer = it.import_words(raw, &info, block.at(0).with_owner(owner))?;
        it.queue.release(&[&buffer])?;
        buffer.write(0, &noise(100, 6))?;
        stream.scope(|cuda| stir.buffer(cuda, &buffer))?;
        it.queue.acquire(&[&buffer])?;
        let fence = engine.run(|commands| commands.copy(raw, found.raw, 100));
        *last_use.lock().unwrap() = fence;
        if is_released {
            it.queue.release(&[&buffer])?;
        }
        drop(buffer);
        assert_eq!(engine.read(&found, fence), stirred(&noise(100, 6)));
        if !is_released {
            it.gpu.wait_idle()?;
            assert!(seen.lock().unwrap().is_empty(), "the engine may go on using what its queue holds");
            it.queue.release(&[])?;
        }
        it.gpu.wait_idle()?;
        assert_eq!(*seen.lock().unwrap(), [true]);
    }
    Ok(())
}
