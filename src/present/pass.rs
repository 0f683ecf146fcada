//! The compute pass that scales a frame and converts it to 8 bits.
#![allow(unsafe_code)]

use std::{
    io::Cursor,
    sync::{Arc, OnceLock},
};

use ash::vk;

use crate::{
    error::{Call, Error, Result},
    vulkan::{Commands, Device, Owned},
};

const RGBA8_SHADER: &[u8] = include_bytes!("../../shaders/runtime/present.comp.spv");
const UNFORMATTED_SHADER: &[u8] = include_bytes!("../../shaders/runtime/present.comp.unformatted.spv");
/// The pixels that one workgroup of the shader draws.
const TILE: [u32; 2] = [16, 32];
const CONSTANTS: usize = 6;
const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
const BINDINGS: [vk::DescriptorType; 2] =
    [vk::DescriptorType::COMBINED_IMAGE_SAMPLER, vk::DescriptorType::STORAGE_IMAGE];

/// What the pass does beyond copying. Each combination is a pipeline of its own, so a step left out costs nothing.
#[derive(Clone, Copy)]
pub(super) struct Steps {
    pub scale: bool,
    pub interpolate: bool,
    pub grey: bool,
    pub encode_srgb: bool,
    pub swap_red_and_blue: bool,
    pub opaque: bool,
    /// The target need not be RGBA8. The device must write without a format.
    pub unformatted: bool,
}

impl Steps {
    fn constants(self) -> [vk::Bool32; CONSTANTS] {
        [self.scale, self.interpolate, self.grey, self.encode_srgb, self.swap_red_and_blue, self.opaque].map(u32::from)
    }

    fn index(self) -> usize {
        self.constants().iter().fold(usize::from(self.unformatted), |index, &bit| index << 1 | bit as usize)
    }
}

pub(super) struct Pass {
    pipelines: [OnceLock<Owned<vk::Pipeline>>; 2 << CONSTANTS],
    layout: Owned<vk::PipelineLayout>,
    /// One for each frame in flight.
    sets: Vec<vk::DescriptorSet>,
    _pool: Owned<vk::DescriptorPool>,
    _set_layout: Owned<vk::DescriptorSetLayout>,
    _sampler: Owned<vk::Sampler>,
}

impl Pass {
    pub fn new(device: &Arc<Device>, slots: u32) -> Result<Self> {
        // SAFETY: the default sampler is valid on any device.
        let sampler = device.own("vkCreateSampler", unsafe { device.raw.create_sampler(&Default::default(), None) })?;
        let samplers = [sampler.raw];
        let [source, target] = [0, 1].map(|index| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(index)
                .descriptor_type(BINDINGS[index as usize])
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        });
        let bindings = [source.immutable_samplers(&samplers), target];
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: everything that `info` points to outlives the call.
        let set_layout = unsafe { device.raw.create_descriptor_set_layout(&info, None) };
        let set_layout = device.own("vkCreateDescriptorSetLayout", set_layout)?;

        let sizes = BINDINGS.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: slots });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(slots).pool_sizes(&sizes);
        // SAFETY: as above, and callers ask for at least one slot.
        let pool = device.own("vkCreateDescriptorPool", unsafe { device.raw.create_descriptor_pool(&info, None) })?;
        let set_layouts = vec![set_layout.raw; slots as usize];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw).set_layouts(&set_layouts);
        // SAFETY: the pool is new, and was sized for these sets.
        let sets = unsafe { device.raw.allocate_descriptor_sets(&info) }.call("vkAllocateDescriptorSets")?;

        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts[..1]);
        // SAFETY: everything that `info` points to outlives the call.
        let layout = device.own("vkCreatePipelineLayout", unsafe { device.raw.create_pipeline_layout(&info, None) })?;
        let pipelines = std::array::from_fn(|_| OnceLock::new());
        Ok(Self { pipelines, layout, sets, _pool: pool, _set_layout: set_layout, _sampler: sampler })
    }

    /// Compiles the pipeline on its first use.
    pub fn pipeline(&self, steps: Steps) -> Result<vk::Pipeline> {
        let cached = &self.pipelines[steps.index()];
        if let Some(pipeline) = cached.get() {
            return Ok(pipeline.raw);
        }
        let pipeline = self.compile(steps)?;
        Ok(cached.get_or_init(|| pipeline).raw)
    }

    fn compile(&self, steps: Steps) -> Result<Owned<vk::Pipeline>> {
        let device = &self.layout.device;
        let code =
            ash::util::read_spv(&mut Cursor::new(if steps.unformatted { UNFORMATTED_SHADER } else { RGBA8_SHADER }))
                .map_err(|error| Error::io("read the present shader", error))?;
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        // SAFETY: the code is the crate's own, and the device has the one feature that a variant needs.
        let module = device.own("vkCreateShaderModule", unsafe { device.raw.create_shader_module(&info, None) })?;

        let constants = steps.constants();
        let entries: [_; CONSTANTS] = std::array::from_fn(|index| vk::SpecializationMapEntry {
            constant_id: index as u32,
            offset: (index * size_of::<vk::Bool32>()) as u32,
            size: size_of::<vk::Bool32>(),
        });
        let specialization =
            vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::bytes_of(&constants));
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module.raw)
            .name(c"main")
            .specialization_info(&specialization);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout.raw);
        // SAFETY: the layout matches the shader, and everything that `info` points to outlives the call.
        let created = unsafe { device.raw.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) };
        device.own("vkCreateComputePipelines", created.map(|pipelines| pipelines[0]).map_err(|(_, status)| status))
    }

    /// Records a draw from the first of `views` over the second, which is of `size`.
    ///
    /// No pending work may use `slot`. The views suit the pipeline's steps, and follow the rule of [`Commands`].
    pub fn record(
        &self,
        commands: Commands<'_>,
        slot: usize,
        pipeline: vk::Pipeline,
        views: [vk::ImageView; 2],
        size: [u32; 2],
    ) {
        let set = self.sets[slot];
        let images = views
            .map(|view| [vk::DescriptorImageInfo::default().image_view(view).image_layout(vk::ImageLayout::GENERAL)]);
        let writes = [0, 1].map(|index| {
            vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(index as u32)
                .descriptor_type(BINDINGS[index])
                .image_info(&images[index])
        });
        let Commands { device, raw } = commands;
        // SAFETY: as documented above. The shader checks its bounds.
        unsafe {
            device.update_descriptor_sets(&writes, &[]);
            device.cmd_bind_pipeline(raw, COMPUTE, pipeline);
            device.cmd_bind_descriptor_sets(raw, COMPUTE, self.layout.raw, 0, &[set], &[]);
            device.cmd_dispatch(raw, size[0].div_ceil(TILE[0]), size[1].div_ceil(TILE[1]), 1);
        }
    }
}

/// Copies the bytes of one 32-bit image to another of the same size. Unlike a blit, this applies no sRGB curve.
pub(super) fn copy_image(commands: Commands<'_>, from: vk::Image, to: vk::Image, whole: vk::BufferImageCopy) {
    let region = vk::ImageCopy::default()
        .src_subresource(whole.image_subresource)
        .dst_subresource(whole.image_subresource)
        .extent(whole.image_extent);
    let layout = vk::ImageLayout::GENERAL;
    // SAFETY: the rule of `Commands`, and callers pass images as documented above.
    unsafe { commands.device.cmd_copy_image(commands.raw, from, layout, to, layout, &[region]) }
}
