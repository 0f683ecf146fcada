//! The Vulkan objects of the pass that draws an overlay.
#![allow(unsafe_code)]

use std::{io::Cursor, sync::Arc};

use ash::vk::{self, DescriptorType as Type};

use crate::{
    error::{Call, Error, Result},
    types::Format,
    vulkan::{COPIES, Commands, Device, Memory, Owned},
};

const RGBA8_SHADER: &[u8] = include_bytes!("../../../shaders/runtime/overlay.comp.spv");
const FLOATS_SHADER: &[u8] = include_bytes!("../../../shaders/runtime/overlay.comp.floats.spv");
const BINDINGS: [Type; 4] = [Type::STORAGE_IMAGE, Type::STORAGE_BUFFER, Type::STORAGE_BUFFER, Type::STORAGE_BUFFER];
const STAGE: vk::ShaderStageFlags = vk::ShaderStageFlags::COMPUTE;
/// Every device allows this many workgroups along an axis.
const MOST_GROUPS: u32 = 65_535;

/// A storage buffer in the device's own memory.
pub(super) struct Storage {
    pub buffer: Owned<vk::Buffer>,
    _memory: Memory,
    pub bytes: usize,
}

impl Storage {
    /// `bytes` is at least 1.
    pub fn new(device: &Arc<Device>, bytes: usize) -> Result<Self> {
        device.check_allocation(bytes as u64)?;
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | COPIES;
        let info = vk::BufferCreateInfo::default().size(bytes as u64).usage(usage);
        // SAFETY: every device has such buffers, and the size is checked.
        let buffer = unsafe { device.own("vkCreateBuffer", device.raw.create_buffer(&info, None)) }?;
        // SAFETY: the buffer was just made.
        let needs = unsafe { device.raw.get_buffer_memory_requirements(buffer.raw) };
        let kind =
            device.memory_type(needs.memory_type_bits, Default::default(), vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
        let memory = Memory::private(device, needs.size, kind)?;
        // SAFETY: the memory was allocated for this buffer, and goes with it.
        unsafe { device.raw.bind_buffer_memory(buffer.raw, memory.raw(), 0) }.call("vkBindBufferMemory")?;
        Ok(Self { buffer, _memory: memory, bytes })
    }
}

/// What one dispatch works on.
#[derive(Clone, Copy)]
pub(super) struct Bindings {
    pub slot: usize,
    pub target: vk::ImageView,
    pub scene: vk::Buffer,
    pub texels: vk::Buffer,
    pub first_tile: u32,
    pub tiles: u32,
}

pub(super) struct Pass {
    pipeline: Owned<vk::Pipeline>,
    layout: Owned<vk::PipelineLayout>,
    sets: Vec<vk::DescriptorSet>,
    _pool: Owned<vk::DescriptorPool>,
    _set_layout: Owned<vk::DescriptorSetLayout>,
}

impl Pass {
    /// For targets of `format`, which is RGBA8 or RGBA32F, and at least one slot.
    pub fn new(device: &Arc<Device>, format: Format, slots: usize) -> Result<Self> {
        let bindings = [0, 1, 2, 3].map(|index| {
            (vk::DescriptorSetLayoutBinding::default().binding(index).descriptor_type(BINDINGS[index as usize]))
                .descriptor_count(1)
                .stage_flags(STAGE)
        });
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: everything that `info` points to outlives the call.
        let set_layout =
            unsafe { device.own("vkCreateDescriptorSetLayout", device.raw.create_descriptor_set_layout(&info, None)) }?;

        let sizes = BINDINGS.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: slots as u32 });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(slots as u32).pool_sizes(&sizes);
        // SAFETY: as above, and the pool is not empty.
        let pool = unsafe { device.own("vkCreateDescriptorPool", device.raw.create_descriptor_pool(&info, None)) }?;
        let set_layouts = vec![set_layout.raw; slots];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw).set_layouts(&set_layouts);
        // SAFETY: the pool is new, and was sized for these sets.
        let sets = unsafe { device.raw.allocate_descriptor_sets(&info) }.call("vkAllocateDescriptorSets")?;

        let ranges = [vk::PushConstantRange { stage_flags: STAGE, offset: 0, size: 8 }];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts[..1]).push_constant_ranges(&ranges);
        // SAFETY: everything that `info` points to outlives the call.
        let layout = unsafe { device.own("vkCreatePipelineLayout", device.raw.create_pipeline_layout(&info, None)) }?;

        let shader = if format == Format::Rgba8Unorm { RGBA8_SHADER } else { FLOATS_SHADER };
        let code = ash::util::read_spv(&mut Cursor::new(shader))
            .map_err(|error| Error::io("read the overlay's shader", error))?;
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        // SAFETY: the code is the crate's own, and needs no feature.
        let module = unsafe { device.own("vkCreateShaderModule", device.raw.create_shader_module(&info, None)) }?;
        let stage = vk::PipelineShaderStageCreateInfo::default().stage(STAGE).module(module.raw).name(c"main");
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout.raw);
        // SAFETY: the layout matches the shader, and everything that `info` points to outlives the call.
        let pipeline = unsafe { device.compute_pipeline(info) }?;
        Ok(Self { pipeline, layout, sets, _pool: pool, _set_layout: set_layout })
    }

    /// # Safety
    /// No pending work uses the slot. The target has this pass's format and is in `GENERAL`, and the buffers hold a
    /// scene of at least one tile and its textures. All live, like the pass, until the commands have finished.
    pub unsafe fn record(&self, Commands { device, raw, .. }: Commands<'_>, bindings: Bindings) {
        let Bindings { slot, target, scene, texels, first_tile, tiles } = bindings;
        let (set, compute) = (self.sets[slot], vk::PipelineBindPoint::COMPUTE);
        let image = [vk::DescriptorImageInfo::default().image_view(target).image_layout(vk::ImageLayout::GENERAL)];
        let buffers = [scene, scene, texels]
            .map(|buffer| [vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE }]);
        let writes = [0, 1, 2, 3].map(|index| {
            let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(index as u32);
            let write = write.descriptor_type(BINDINGS[index]);
            if index == 0 { write.image_info(&image) } else { write.buffer_info(&buffers[index - 1]) }
        });
        // SAFETY: the caller's promise. The shader checks its bounds.
        unsafe {
            device.update_descriptor_sets(&writes, &[]);
            device.cmd_bind_pipeline(raw, compute, self.pipeline.raw);
            device.cmd_bind_descriptor_sets(raw, compute, self.layout.raw, 0, &[set], &[]);
            device.cmd_push_constants(raw, self.layout.raw, STAGE, 0, bytemuck::bytes_of(&[first_tile, tiles]));
            device.cmd_dispatch(raw, tiles.min(MOST_GROUPS), tiles.div_ceil(MOST_GROUPS), 1);
        }
    }
}
