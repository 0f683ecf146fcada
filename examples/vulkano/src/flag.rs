//! The scene: CUDA moves a flag's vertices and paints its texture, and vulkano draws it.

use std::sync::Arc;

use anyhow::Result;
use vkcuda::{Function, Gpu, Grid, ImageDesc, QueueKind, ash::vk};
use vulkano::{
    buffer::{BufferUsage, Subbuffer},
    command_buffer::{allocator::StandardCommandBufferAllocator, *},
    descriptor_set::{DescriptorSet, WriteDescriptorSet, allocator::StandardDescriptorSetAllocator},
    device::{Device, Queue},
    format::Format,
    image::{Image, sampler::*, view::ImageView},
    pipeline::{
        graphics::{color_blend::ColorBlendState, vertex_input::*, viewport::Viewport, *},
        layout::PipelineDescriptorSetLayoutCreateInfo,
        *,
    },
    render_pass::{Framebuffer, FramebufferCreateInfo, RenderPass, Subpass},
    shader::{ShaderModule, ShaderModuleCreateInfo, spirv::bytes_to_words},
};

use crate::sharing;

const QUADS_A_SIDE: u32 = 64;
const VERTICES: u32 = 6 * QUADS_A_SIDE * QUADS_A_SIDE;
const TEXELS_A_SIDE: u32 = 256;

/// As in `flag.cu`.
type Vertex = [[f32; 4]; 2];

pub struct Flag {
    queue: Arc<Queue>,
    pub allocator: Arc<StandardCommandBufferAllocator>,
    pass: Arc<RenderPass>,
    pipeline: Arc<GraphicsPipeline>,
    wrapped: (Subbuffer<[u8]>, Arc<DescriptorSet>),
    vertices: vkcuda::Buffer<Vertex>,
    texture: vkcuda::Image,
    kernels: [Function; 2],
    stream: vkcuda::Stream,
    turns: vkcuda::Queue,
    signals_from_host: bool,
}

impl Flag {
    pub fn new(queue: Arc<Queue>, gpu: &Gpu, format: Format) -> Result<Self> {
        let (device, module) = (queue.device(), gpu.compile(include_str!("flag.cu"))?);
        let allocator = Arc::new(StandardCommandBufferAllocator::new(device.clone(), Default::default()));
        let vertices = gpu.buffer::<Vertex>(VERTICES as usize, vk::BufferUsageFlags::VERTEX_BUFFER)?;
        let desc = ImageDesc::new_2d(vkcuda::Format::Rgba8Unorm, TEXELS_A_SIDE, TEXELS_A_SIDE);
        let texture = gpu.image(&desc.with_resting_layout(vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL))?;
        // SAFETY: both are as the wrappers ask, and `draw` uses them in a turn, which vkcuda keeps them for.
        let (buffer, image) = unsafe {
            let buffer = sharing::wrap_buffer(device, &vertices, BufferUsage::VERTEX_BUFFER);
            (buffer, sharing::wrap_texture(&queue, allocator.clone(), &texture)?)
        };

        let pass = vulkano::single_pass_renderpass!(device.clone(),
            attachments: { colour: { format: format, samples: 1, load_op: Clear, store_op: Store } },
            pass: { color: [colour], depth_stencil: {} },
        )?;
        let pipeline = create_pipeline(device, &pass)?;
        let sampler =
            SamplerCreateInfo { mag_filter: Filter::Linear, min_filter: Filter::Linear, ..Default::default() };
        let (view, sampler) = (ImageView::new_default(image)?, Sampler::new(device.clone(), sampler)?);
        let sets = Arc::new(StandardDescriptorSetAllocator::new(device.clone(), Default::default()));
        let writes = [WriteDescriptorSet::image_view_sampler(0, view, sampler)];
        let wrapped = (buffer, DescriptorSet::new(sets, pipeline.layout().set_layouts()[0].clone(), writes, [])?);
        let kernels = [module.function("wave")?, module.function("paint")?];
        let (stream, turns) = (gpu.stream()?, gpu.queue(QueueKind::Graphics)?);
        let signals_from_host = gpu.backend() != vkcuda::Backend::Cuda;
        Ok(Self {
            queue,
            allocator,
            pass,
            pipeline,
            wrapped,
            vertices,
            texture,
            kernels,
            stream,
            turns,
            signals_from_host,
        })
    }

    /// Runs the kernels, and gives `submit` the commands that draw to `target`. It executes and flushes them.
    pub fn draw<R>(
        &mut self,
        target: Arc<Image>,
        seconds: f32,
        submit: impl FnOnce(Arc<PrimaryAutoCommandBuffer>) -> Result<R>,
    ) -> Result<R> {
        let ([wave, paint], side) = (&self.kernels, TEXELS_A_SIDE);
        self.stream.scope(|cuda| {
            let (vertices, texture) = (cuda.buffer(&self.vertices)?.pointer(), cuda.image(&self.texture)?.surface(0)?);
            // SAFETY: each kernel takes these arguments and checks its bounds.
            unsafe {
                cuda.launch(wave, Grid::cover_1d(VERTICES), (vertices, QUADS_A_SIDE, seconds))?;
                cuda.launch(paint, Grid::cover(side, side), (texture, side, seconds))
            }
        })?;
        let commands = self.record(target)?;
        if self.signals_from_host {
            // A present may not depend on a signal that a thread has yet to give.
            self.stream.wait()?;
        }

        self.turns.acquire(&[&self.vertices, &self.texture])?;
        let submitted = submit(commands);
        self.turns.release(&[&self.vertices, &self.texture])?;
        submitted
    }

    /// Plain vulkano, which does not know that anything is shared.
    fn record(&self, target: Arc<Image>) -> Result<Arc<PrimaryAutoCommandBuffer>> {
        let ([width, height, _], (vertices, set)) = (target.extent(), self.wrapped.clone());
        let info = FramebufferCreateInfo { attachments: vec![ImageView::new_default(target)?], ..Default::default() };
        let begin = RenderPassBeginInfo {
            clear_values: vec![Some([0.05, 0.06, 0.1, 1.0].into())],
            ..RenderPassBeginInfo::framebuffer(Framebuffer::new(self.pass.clone(), info)?)
        };
        let viewport = Viewport { extent: [width as f32, height as f32], ..Default::default() };
        let (family, usage) = (self.queue.queue_family_index(), CommandBufferUsage::OneTimeSubmit);
        let mut commands = AutoCommandBufferBuilder::primary(self.allocator.clone(), family, usage)?;
        (commands.begin_render_pass(begin, Default::default())?.set_viewport(0, [viewport].into_iter().collect())?)
            .bind_pipeline_graphics(self.pipeline.clone())?
            .bind_descriptor_sets(PipelineBindPoint::Graphics, self.pipeline.layout().clone(), 0, set)?
            .bind_vertex_buffers(0, vertices)?;
        // SAFETY: the shaders read only the vertices and the texture.
        unsafe { commands.draw(VERTICES, 1, 0, 0) }?.end_render_pass(Default::default())?;
        Ok(commands.build()?)
    }
}

fn create_pipeline(device: &Arc<Device>, pass: &Arc<RenderPass>) -> Result<Arc<GraphicsPipeline>> {
    let stage = |code: &[u8]| -> Result<_> {
        // SAFETY: the code is valid SPIR-V.
        let module = unsafe { ShaderModule::new(device.clone(), ShaderModuleCreateInfo::new(&bytes_to_words(code)?)) }?;
        Ok(PipelineShaderStageCreateInfo::new(module.entry_point("main").expect("GLSL starts at main")))
    };
    let stages = [stage(include_bytes!("flag.vert.spv"))?, stage(include_bytes!("flag.frag.spv"))?];
    let layout = PipelineDescriptorSetLayoutCreateInfo::from_stages(&stages);
    let layout = PipelineLayout::new(device.clone(), layout.into_pipeline_layout_create_info(device.clone())?)?;
    let binding = VertexInputBindingDescription { stride: size_of::<Vertex>() as u32, ..Default::default() };
    let attribute =
        |offset| VertexInputAttributeDescription { format: Format::R32G32B32A32_SFLOAT, offset, ..Default::default() };
    let vertex = VertexInputState::new().binding(0, binding).attribute(0, attribute(0)).attribute(1, attribute(16));
    let info = GraphicsPipelineCreateInfo {
        stages: stages.into_iter().collect(),
        vertex_input_state: Some(vertex),
        input_assembly_state: Some(Default::default()),
        viewport_state: Some(Default::default()),
        rasterization_state: Some(Default::default()),
        multisample_state: Some(Default::default()),
        color_blend_state: Some(ColorBlendState::with_attachment_states(1, Default::default())),
        dynamic_state: [DynamicState::Viewport].into_iter().collect(),
        subpass: Subpass::from(pass.clone(), 0).map(Into::into),
        ..GraphicsPipelineCreateInfo::layout(layout)
    };
    Ok(GraphicsPipeline::new(device.clone(), None, info)?)
}
