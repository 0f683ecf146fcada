//! A compute pass of the program's own, as offline work would record for a whole ring in one turn.

use std::io::Cursor;

use anyhow::Result;
use vkcuda::{
    Gpu, Image,
    ash::{self, vk},
};

/// With its constants at their defaults it is a plain copy, in tiles of `TILE`.
const SHADER: &[u8] = include_bytes!("../../shaders/runtime/present.comp.spv");
const TILE: [u32; 2] = [16, 32];
/// A plain copy does not read its push constants.
const PARAMETERS: [u8; 36] = [0; 36];
const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
const BINDINGS: [vk::DescriptorType; 2] =
    [vk::DescriptorType::COMBINED_IMAGE_SAMPLER, vk::DescriptorType::STORAGE_IMAGE];

pub struct Pass {
    sampler: vk::Sampler,
    set_layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
    /// One for each source.
    sets: Vec<vk::DescriptorSet>,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    size: [u32; 2],
    gpu: Gpu,
}

impl Pass {
    pub fn new(gpu: &Gpu, sources: &[Image], target: &Image) -> Result<Self> {
        let (device, count, stage) = (gpu.device(), sources.len() as u32, vk::ShaderStageFlags::COMPUTE);
        let bindings = [0, 1].map(|index| {
            let binding = vk::DescriptorSetLayoutBinding::default().binding(index).descriptor_count(1);
            binding.descriptor_type(BINDINGS[index as usize]).stage_flags(stage)
        });
        let sizes = BINDINGS.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: count });
        let code = ash::util::read_spv(&mut Cursor::new(SHADER))?;
        // SAFETY: the layouts match the shader, and what each `info` points to outlives its call.
        unsafe {
            let sampler = device.create_sampler(&Default::default(), None)?;
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            let set_layout = device.create_descriptor_set_layout(&info, None)?;
            let info = vk::DescriptorPoolCreateInfo::default().max_sets(count).pool_sizes(&sizes);
            let (pool, set_layouts) = (device.create_descriptor_pool(&info, None)?, vec![set_layout; sources.len()]);
            let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&set_layouts);
            let sets = device.allocate_descriptor_sets(&info)?;
            for (&set, source) in sets.iter().zip(sources) {
                for (index, image_view) in [source.view()?, target.view()?].into_iter().enumerate() {
                    let image =
                        [vk::DescriptorImageInfo { sampler, image_view, image_layout: vk::ImageLayout::GENERAL }];
                    let write = vk::WriteDescriptorSet::default().dst_set(set).dst_binding(index as u32);
                    device.update_descriptor_sets(&[write.descriptor_type(BINDINGS[index]).image_info(&image)], &[]);
                }
            }
            let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&set_layouts[..1]);
            let ranges = [vk::PushConstantRange { stage_flags: stage, offset: 0, size: PARAMETERS.len() as u32 }];
            let layout = device.create_pipeline_layout(&info.push_constant_ranges(&ranges), None)?;
            let module = device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)?;
            let shader = vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main");
            let info = vk::ComputePipelineCreateInfo::default().stage(shader).layout(layout);
            let created = device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            device.destroy_shader_module(module, None);
            let pipeline = created.map_err(|(_, status)| status)?[0];
            Ok(Self { sampler, set_layout, pool, sets, layout, pipeline, size: target.size(), gpu: gpu.clone() })
        }
    }

    /// Draws the first `count` sources over the target, one after another.
    ///
    /// # Safety
    /// `commands` is recording, for a queue that holds those images and the target.
    pub unsafe fn record(&self, commands: vk::CommandBuffer, count: usize) {
        let device = self.gpu.device();
        let (stage, write) = (vk::PipelineStageFlags::COMPUTE_SHADER, vk::AccessFlags::SHADER_WRITE);
        let after_last_pass = [vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(write)];
        // SAFETY: the caller's promise.
        unsafe {
            self.bind(commands);
            for source in 0..count {
                device.cmd_pipeline_barrier(commands, stage, stage, Default::default(), &after_last_pass, &[], &[]);
                self.dispatch(commands, source);
            }
        }
    }

    /// Draws one source, with no barrier.
    ///
    /// # Safety
    /// As for [`Pass::record`], and a barrier has put it after the writes to both.
    pub unsafe fn draw(&self, commands: vk::CommandBuffer, source: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            self.bind(commands);
            self.dispatch(commands, source);
        }
    }

    /// # Safety
    /// `commands` is recording.
    unsafe fn bind(&self, commands: vk::CommandBuffer) {
        let device = self.gpu.device();
        // SAFETY: the caller's promise.
        unsafe {
            device.cmd_bind_pipeline(commands, COMPUTE, self.pipeline);
            device.cmd_push_constants(commands, self.layout, vk::ShaderStageFlags::COMPUTE, 0, &PARAMETERS);
        }
    }

    /// # Safety
    /// As for [`Pass::draw`], after [`Pass::bind`].
    unsafe fn dispatch(&self, commands: vk::CommandBuffer, source: usize) {
        let device = self.gpu.device();
        // SAFETY: the caller's promise. The shader checks its bounds.
        unsafe {
            device.cmd_bind_descriptor_sets(commands, COMPUTE, self.layout, 0, &[self.sets[source]], &[]);
            device.cmd_dispatch(commands, self.size[0].div_ceil(TILE[0]), self.size[1].div_ceil(TILE[1]), 1);
        }
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let device = self.gpu.device();
        if self.gpu.wait_idle().is_ok() {
            // SAFETY: they are ours, and no work is pending.
            unsafe {
                device.destroy_pipeline(self.pipeline, None);
                device.destroy_pipeline_layout(self.layout, None);
                device.destroy_descriptor_pool(self.pool, None);
                device.destroy_descriptor_set_layout(self.set_layout, None);
                device.destroy_sampler(self.sampler, None);
            }
        }
    }
}
