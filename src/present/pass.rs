//! The compute pass that scales a frame and converts it for its target.
#![allow(unsafe_code)]

use std::{
    io::Cursor,
    sync::{Arc, Mutex},
};

use ash::vk;

use super::steps::{Draw, Parameters, Sampling, Steps, Store};
use crate::{
    error::{Call, Error, Result},
    os::lock,
    vulkan::{Commands, Device, Owned},
};

/// A variant of the shader, and the same for video frames.
macro_rules! shaders {
    ($plain:literal, $video:literal) => {
        [
            include_bytes!(concat!("../../shaders/runtime/present.comp.", $plain)),
            include_bytes!(concat!("../../shaders/runtime/present.comp.", $video)),
        ]
    };
}

const RGBA8_SHADERS: [&[u8]; 2] = shaders!("spv", "video.spv");
const UNFORMATTED_SHADERS: [&[u8]; 2] = shaders!("unformatted.spv", "unformatted_video.spv");
const FLOATS_SHADERS: [&[u8]; 2] = shaders!("floats.spv", "floats_video.spv");
const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
const SAMPLED: vk::DescriptorType = vk::DescriptorType::COMBINED_IMAGE_SAMPLER;
const BINDINGS: [vk::DescriptorType; 3] = [SAMPLED, vk::DescriptorType::STORAGE_IMAGE, SAMPLED];

/// A draw with all that it needs to be recorded.
pub(super) struct Dispatch {
    draw: Draw,
    pipeline: vk::Pipeline,
    set: vk::DescriptorSet,
    /// The source, the target, and the chroma where the steps are for video.
    views: [vk::ImageView; 3],
}

impl Dispatch {
    pub fn with_chroma(mut self, chroma: Option<vk::ImageView>) -> Self {
        self.views[2] = chroma.unwrap_or_default();
        self
    }
}

pub(super) struct Pass {
    /// A presenter uses only a few.
    pipelines: Mutex<Vec<(Steps, Owned<vk::Pipeline>)>>,
    layout: Owned<vk::PipelineLayout>,
    sets: Vec<vk::DescriptorSet>,
    _pool: Owned<vk::DescriptorPool>,
    _set_layout: Owned<vk::DescriptorSetLayout>,
    _sampler: Owned<vk::Sampler>,
}

impl Pass {
    pub fn new(device: &Arc<Device>, sets: usize) -> Result<Self> {
        let count = sets.max(1) as u32;
        // SAFETY: the default sampler is valid on any device.
        let sampler = unsafe { device.own("vkCreateSampler", device.raw.create_sampler(&Default::default(), None)) }?;
        let samplers = [sampler.raw];
        let [source, target, chroma] = [0, 1, 2].map(|index| {
            vk::DescriptorSetLayoutBinding::default()
                .binding(index)
                .descriptor_type(BINDINGS[index as usize])
                .descriptor_count(1)
                .stage_flags(vk::ShaderStageFlags::COMPUTE)
        });
        let bindings = [source.immutable_samplers(&samplers), target, chroma.immutable_samplers(&samplers)];
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: everything that `info` points to outlives the call.
        let set_layout =
            unsafe { device.own("vkCreateDescriptorSetLayout", device.raw.create_descriptor_set_layout(&info, None)) }?;

        let sizes = BINDINGS.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: count });
        let info = vk::DescriptorPoolCreateInfo::default().max_sets(count).pool_sizes(&sizes);
        // SAFETY: as above, and the pool is not empty.
        let pool = unsafe { device.own("vkCreateDescriptorPool", device.raw.create_descriptor_pool(&info, None)) }?;
        let set_layouts = vec![set_layout.raw; count as usize];
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool.raw).set_layouts(&set_layouts);
        // SAFETY: the pool is new, and was sized for these sets.
        let sets = unsafe { device.raw.allocate_descriptor_sets(&info) }.call("vkAllocateDescriptorSets")?;

        let size = size_of::<Parameters>() as u32;
        let ranges = [vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::COMPUTE, offset: 0, size }];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts[..1]).push_constant_ranges(&ranges);
        // SAFETY: everything that `info` points to outlives the call.
        let layout = unsafe { device.own("vkCreatePipelineLayout", device.raw.create_pipeline_layout(&info, None)) }?;
        let pipelines = Mutex::default();
        Ok(Self { pipelines, layout, sets, _pool: pool, _set_layout: set_layout, _sampler: sampler })
    }

    /// Readies a draw through the descriptor set of this index. Its pipeline is compiled on first use.
    pub fn dispatch(&self, draw: Draw, set: usize, views: [vk::ImageView; 2]) -> Result<Dispatch> {
        let mut pipelines = lock(&self.pipelines);
        let pipeline = match pipelines.iter().find(|(steps, _)| *steps == draw.steps) {
            Some((_, pipeline)) => pipeline.raw,
            None => {
                let pipeline = self.compile(draw.steps)?;
                let raw = pipeline.raw;
                pipelines.push((draw.steps, pipeline));
                raw
            }
        };
        Ok(Dispatch { draw, pipeline, set: self.sets[set], views: [views[0], views[1], vk::ImageView::null()] })
    }

    fn compile(&self, steps: Steps) -> Result<Owned<vk::Pipeline>> {
        let device = &self.layout.device;
        let shaders = match steps.store {
            Store::Rgba8 => RGBA8_SHADERS,
            Store::Rgba32Float => FLOATS_SHADERS,
            Store::Unformatted if device.writes_without_format() => UNFORMATTED_SHADERS,
            Store::Unformatted => return Err(Error::unsupported("the device cannot write an image without a format")),
        };
        let code = ash::util::read_spv(&mut Cursor::new(shaders[usize::from(steps.video)]))
            .map_err(|error| Error::io("read the present shader", error))?;
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        // SAFETY: the code is the crate's own, and the device has the one feature that a variant needs.
        let module = unsafe { device.own("vkCreateShaderModule", device.raw.create_shader_module(&info, None)) }?;

        let constants = steps.constants();
        let entry = |index| vk::SpecializationMapEntry { constant_id: index, offset: 4 * index, size: 4 };
        let entries: Vec<_> = (0..constants.len() as u32).map(entry).collect();
        let specialization =
            vk::SpecializationInfo::default().map_entries(&entries).data(bytemuck::bytes_of(&constants));
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(module.raw)
            .name(c"main")
            .specialization_info(&specialization);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(self.layout.raw);
        // SAFETY: the layout matches the shader, and everything that `info` points to outlives the call.
        unsafe { device.compute_pipeline(info) }
    }

    /// # Safety
    /// The dispatch is of this pass, and no pending work uses its descriptor set. Its views suit its steps and size,
    /// are of images in `GENERAL`, and live, like the pass, until the commands have finished.
    pub unsafe fn record(&self, commands: Commands<'_>, dispatch: &Dispatch) {
        let &Dispatch { draw: Draw { steps, parameters, size }, pipeline, set, views } = dispatch;
        // The pixels that one workgroup of the shader draws.
        let tile = if steps.sampling == Sampling::Average { [8, 8] } else { [16, 32] };
        let images = views
            .map(|view| [vk::DescriptorImageInfo::default().image_view(view).image_layout(vk::ImageLayout::GENERAL)]);
        let writes = [0, 1, 2].map(|index| {
            vk::WriteDescriptorSet::default()
                .dst_set(set)
                .dst_binding(index as u32)
                .descriptor_type(BINDINGS[index])
                .image_info(&images[index])
        });
        let Commands { device, raw, .. } = commands;
        // SAFETY: the caller's promise. The shader checks its bounds.
        unsafe {
            device.update_descriptor_sets(&writes[..2 + usize::from(steps.video)], &[]);
            device.cmd_bind_pipeline(raw, COMPUTE, pipeline);
            device.cmd_bind_descriptor_sets(raw, COMPUTE, self.layout.raw, 0, &[set], &[]);
            let parameters = bytemuck::bytes_of(&parameters);
            device.cmd_push_constants(raw, self.layout.raw, vk::ShaderStageFlags::COMPUTE, 0, parameters);
            device.cmd_dispatch(raw, size[0].div_ceil(tile[0]), size[1].div_ceil(tile[1]), 1);
        }
    }
}
