//! The plain Vulkan of `particles` and `volume`: one graphics pipeline, and the images that it draws in.

use std::io::Cursor;

use vkcuda::{
    Error, Format, Gpu, Image, ImageDesc, Result, Ring,
    ash::{self, vk},
};

use super::orbit::Camera;

const TARGET_FORMAT: Format = Format::Rgba16Float;
const BOTH_STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::ALL_GRAPHICS;

/// What differs between the examples' pipelines.
pub struct PipelineDesc<'a> {
    /// SPIR-V of the vertex and the fragment shader. Both get a [`Camera`] as push constants.
    pub shaders: [&'a [u8]; 2],
    pub topology: vk::PrimitiveTopology,
    /// The `vec4` attributes in each vertex of the buffer at binding 0.
    pub attributes: u32,
    /// An image to sample at binding 0, which outlives the pipeline's work.
    pub texture: Option<&'a Image>,
}

#[derive(Default)]
struct Objects {
    shaders: [vk::ShaderModule; 2],
    sampler: vk::Sampler,
    set_layout: vk::DescriptorSetLayout,
    pool: vk::DescriptorPool,
    set: Option<vk::DescriptorSet>,
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
}

/// Adds light to a black target, with a blend that approaches white and never clips.
pub struct Pipeline {
    objects: Objects,
    gpu: Gpu,
}

impl Pipeline {
    pub fn new(gpu: &Gpu, desc: &PipelineDesc) -> Result<Self> {
        // If a step fails, dropping this destroys what has been made.
        let mut this = Self { objects: Objects::default(), gpu: gpu.clone() };
        if let Some(texture) = desc.texture {
            this.objects.describe_texture(gpu.device(), texture)?;
        }
        this.objects.create_pipeline(gpu.device(), desc)?;
        Ok(this)
    }

    /// Records a pass that clears `target` and draws `vertices` vertices.
    ///
    /// # Safety
    /// `commands` is being recorded in a turn that holds `target`, which is from [`Targets`], and all that the shaders
    /// read. If the pipeline has attributes, a buffer with that many vertices is bound.
    pub unsafe fn draw(
        &self,
        commands: vk::CommandBuffer,
        target: &Image,
        camera: Camera,
        vertices: u32,
    ) -> Result<()> {
        let (device, objects, [width, height]) = (self.gpu.device(), &self.objects, target.size());
        let (area, graphics) = (vk::Extent2D { width, height }.into(), vk::PipelineBindPoint::GRAPHICS);
        let viewport = vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0);
        let attachments = [vk::RenderingAttachmentInfo::default()
            .image_view(target.view()?)
            .image_layout(target.desc().resting_layout())
            .load_op(vk::AttachmentLoadOp::CLEAR)
            .clear_value(vk::ClearValue { color: vk::ClearColorValue { float32: [0.0, 0.0, 0.0, 1.0] } })];
        let rendering = vk::RenderingInfo::default().render_area(area).layer_count(1).color_attachments(&attachments);
        // SAFETY: the caller's promise, and dropping the pipeline waits for this work.
        unsafe {
            device.cmd_begin_rendering(commands, &rendering);
            device.cmd_bind_pipeline(commands, graphics, objects.pipeline);
            if let Some(set) = objects.set {
                device.cmd_bind_descriptor_sets(commands, graphics, objects.layout, 0, &[set], &[]);
            }
            device.cmd_push_constants(commands, objects.layout, BOTH_STAGES, 0, bytemuck::bytes_of(&camera));
            device.cmd_set_viewport(commands, 0, &[viewport]);
            device.cmd_set_scissor(commands, 0, &[area]);
            device.cmd_draw(commands, vertices, 1, 0, 0);
            device.cmd_end_rendering(commands);
        }
        Ok(())
    }
}

impl Objects {
    fn describe_texture(&mut self, device: &ash::Device, texture: &Image) -> Result<()> {
        let (kind, clamp) = (vk::DescriptorType::COMBINED_IMAGE_SAMPLER, vk::SamplerAddressMode::CLAMP_TO_EDGE);
        let sampler = (vk::SamplerCreateInfo::default().mag_filter(vk::Filter::LINEAR).min_filter(vk::Filter::LINEAR))
            .address_mode_u(clamp)
            .address_mode_v(clamp)
            .address_mode_w(clamp);
        let binding = vk::DescriptorSetLayoutBinding::default().descriptor_type(kind).descriptor_count(1);
        let bindings = [binding.stage_flags(BOTH_STAGES)];
        let sizes = [vk::DescriptorPoolSize { ty: kind, descriptor_count: 1 }];
        // SAFETY: each description is complete, and names only objects of this device.
        unsafe {
            self.sampler = device.create_sampler(&sampler, None)?;
            let layout = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
            self.set_layout = device.create_descriptor_set_layout(&layout, None)?;
            let pool = vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes);
            self.pool = device.create_descriptor_pool(&pool, None)?;
            let layouts = [self.set_layout];
            let sets = vk::DescriptorSetAllocateInfo::default().descriptor_pool(self.pool).set_layouts(&layouts);
            let set = *self.set.insert(device.allocate_descriptor_sets(&sets)?[0]);
            let (image_view, image_layout) = (texture.view()?, texture.desc().resting_layout());
            let images = [vk::DescriptorImageInfo { sampler: self.sampler, image_view, image_layout }];
            let write = vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(kind).image_info(&images);
            device.update_descriptor_sets(&[write], &[]);
        }
        Ok(())
    }

    fn create_pipeline(&mut self, device: &ash::Device, desc: &PipelineDesc) -> Result<()> {
        for (module, bytes) in self.shaders.iter_mut().zip(desc.shaders) {
            let code = ash::util::read_spv(&mut Cursor::new(bytes)).map_err(Error::other)?;
            // SAFETY: the examples embed valid SPIR-V.
            *module = unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None) }?;
        }
        let constants = [vk::PushConstantRange::default().stage_flags(BOTH_STAGES).size(size_of::<Camera>() as u32)];
        let set_layout = self.set.map(|_| self.set_layout);
        let layout = vk::PipelineLayoutCreateInfo::default().set_layouts(set_layout.as_slice());
        // SAFETY: the set's layout is of this device.
        self.layout = unsafe { device.create_pipeline_layout(&layout.push_constant_ranges(&constants), None) }?;

        let stage =
            |stage, module| vk::PipelineShaderStageCreateInfo::default().stage(stage).module(module).name(c"main");
        let stages = [
            stage(vk::ShaderStageFlags::VERTEX, self.shaders[0]),
            stage(vk::ShaderStageFlags::FRAGMENT, self.shaders[1]),
        ];
        let attribute = vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32B32A32_SFLOAT);
        let attributes: Vec<_> =
            (0..desc.attributes).map(|index| attribute.location(index).offset(16 * index)).collect();
        let binding =
            (desc.attributes > 0).then(|| vk::VertexInputBindingDescription::default().stride(16 * desc.attributes));
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(binding.as_slice())
            .vertex_attribute_descriptions(&attributes);
        let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(desc.topology);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let blends = [vk::PipelineColorBlendAttachmentState::default()
            .blend_enable(true)
            .src_color_blend_factor(vk::BlendFactor::ONE)
            .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_COLOR)
            .dst_alpha_blend_factor(vk::BlendFactor::ONE)
            .color_write_mask(vk::ColorComponentFlags::RGBA)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let formats = [TARGET_FORMAT.to_vk()];
        let mut rendering = vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&formats);
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(self.layout)
            .push_next(&mut rendering);
        // SAFETY: the description is complete, and vkcuda has turned dynamic rendering on.
        let made = unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) };
        self.pipeline = made.map_err(|(_, error)| error)?[0];
        Ok(())
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        // The frame loop has reported any fault, and Vulkan's work ends after one too.
        _ = self.gpu.wait_idle();
        let (device, objects) = (self.gpu.device(), &self.objects);
        // SAFETY: no work uses them any more, and those that were never made are null.
        unsafe {
            device.destroy_pipeline(objects.pipeline, None);
            device.destroy_pipeline_layout(objects.layout, None);
            device.destroy_descriptor_pool(objects.pool, None);
            device.destroy_descriptor_set_layout(objects.set_layout, None);
            device.destroy_sampler(objects.sampler, None);
            objects.shaders.iter().for_each(|&shader| device.destroy_shader_module(shader, None));
        }
    }
}

/// Images of linear light for a [`Pipeline`] to draw in, which follow the window's size.
#[derive(Default)]
pub struct Targets(Option<Ring<Image>>);

impl Targets {
    pub fn advance(&mut self, gpu: &Gpu, size: [u32; 2]) -> Result<&Image> {
        let usage = vk::ImageUsageFlags::COLOR_ATTACHMENT | vk::ImageUsageFlags::SAMPLED;
        let desc = ImageDesc::new_2d(TARGET_FORMAT, size[0], size[1]).with_usage(usage);
        let ring = match self.0.take().filter(|ring| ring.current().size() == size) {
            Some(ring) => ring,
            None => Ring::new(2, || gpu.image(&desc))?,
        };
        Ok(self.0.insert(ring).advance())
    }
}
