//! Images and buffers that the engine has allocated itself.

mod contents;
mod owner;
mod refusals;

use std::sync::Arc;

use vkcuda::{
    Backend, Buffer, EngineMemory, Format, Gpu, Image, ImageDesc, Queue, QueueKind, Result,
    ash::vk::{self, ImageLayout as Layout},
};

use crate::engine::Engine;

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
}

fn buffer_info(bytes: u64) -> vk::BufferCreateInfo<'static> {
    vk::BufferCreateInfo::default()
        .size(bytes)
        .usage(vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST)
}
