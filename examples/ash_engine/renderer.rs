//! An ordinary renderer. All that it knows of sharing is the `Handoff` in [`Renderer::draw`].

use std::{
    f32::consts::{PI, TAU},
    io::Cursor,
    sync::Arc,
};

use gpu_allocator::{
    MemoryLocation,
    vulkan::{Allocation, AllocationCreateDesc, AllocationScheme, Allocator, AllocatorCreateDesc},
};
use vkcuda::{
    Error, Handoff, Result,
    ash::{self, vk},
};

use crate::{COLOUR, DEPTH, common::orbit::Camera, device::Device};

const FRAMES_IN_FLIGHT: usize = 2;
/// The marbles of `shaders/examples/marbles.glsl`, and the floor.
const INSTANCES: u32 = 19 * 19 + 1;
const STAGES: vk::ShaderStageFlags = vk::ShaderStageFlags::ALL_GRAPHICS;

pub struct Renderer {
    objects: Objects,
    allocator: Allocator,
    device: Arc<Device>,
}

#[derive(Default)]
struct Objects {
    mesh: vk::Buffer,
    mesh_memory: Allocation,
    vertices: u32,
    shaders: [vk::ShaderModule; 2],
    layout: vk::PipelineLayout,
    pipeline: vk::Pipeline,
    pool: vk::CommandPool,
    /// The one that has rested longest is first.
    frames: [(vk::CommandBuffer, vk::Fence); FRAMES_IN_FLIGHT],
}

impl Renderer {
    pub fn new(device: Arc<Device>) -> Result<Self> {
        let allocator = Allocator::new(&AllocatorCreateDesc {
            instance: device.instance.raw.clone(),
            device: device.raw.clone(),
            physical_device: device.physical,
            debug_settings: Default::default(),
            buffer_device_address: false,
            allocation_sizes: Default::default(),
        });
        // If a step fails, dropping this destroys what has been made.
        let mut this = Self { objects: Objects::default(), allocator: allocator.map_err(Error::other)?, device };
        this.create_mesh(&sphere(32))?;
        this.create_pipeline()?;
        this.create_frames()?;
        Ok(this)
    }

    /// Draws a frame in one submit, into a colour and a depth view of `size` that the hand-off takes and gives back.
    /// `post_process` may add commands after the scene.
    pub fn draw(
        &mut self,
        handoff: &Handoff,
        (views, size): ([vk::ImageView; 2], [u32; 2]),
        camera: Camera,
        post_process: impl FnOnce(vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        self.objects.frames.rotate_left(1);
        let (device, (commands, fence)) = (&self.device.raw, self.objects.frames[FRAMES_IN_FLIGHT - 1]);
        let (waits, signals): (Vec<_>, Vec<_>) = (handoff.wait_infos().collect(), handoff.signal_infos().collect());
        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(commands)];
        let submit = vk::SubmitInfo2::default().command_buffer_infos(&buffers);
        let submit = submit.wait_semaphore_infos(&waits).signal_semaphore_infos(&signals);
        // SAFETY: the fence says that the command buffer is free, and the queue is locked for the submit.
        unsafe {
            device.wait_for_fences(&[fence], true, u64::MAX)?;
            device.begin_command_buffer(commands, &Default::default())?;
            handoff.record_acquire(device, commands);
            self.record_scene(commands, views, size, camera);
            post_process(commands)?;
            handoff.record_release(device, commands);
            device.end_command_buffer(commands)?;
            device.reset_fences(&[fence])?;
            Ok(device.queue_submit2(*self.device.queue.lock().unwrap(), &[submit], fence)?)
        }
    }

    /// # Safety
    /// `commands` is recording, and the views are in their attachment layouts.
    unsafe fn record_scene(
        &self,
        commands: vk::CommandBuffer,
        views: [vk::ImageView; 2],
        size: [u32; 2],
        camera: Camera,
    ) {
        let (device, objects, [width, height]) = (&self.device.raw, &self.objects, size);
        // Both are cleared to zero: black, and infinitely far.
        let cleared = vk::RenderingAttachmentInfo::default().load_op(vk::AttachmentLoadOp::CLEAR);
        let colour = [cleared.image_view(views[0]).image_layout(vk::ImageLayout::COLOR_ATTACHMENT_OPTIMAL)];
        let depth = cleared.image_view(views[1]).image_layout(vk::ImageLayout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL);
        let area = vk::Extent2D { width, height }.into();
        let pass = vk::RenderingInfo::default().render_area(area).layer_count(1);
        let viewport = vk::Viewport::default().width(width as f32).height(height as f32).max_depth(1.0);
        // SAFETY: the caller's promise, and dropping the renderer waits for this work.
        unsafe {
            device.cmd_begin_rendering(commands, &pass.color_attachments(&colour).depth_attachment(&depth));
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, objects.pipeline);
            device.cmd_push_constants(commands, objects.layout, STAGES, 0, bytemuck::bytes_of(&camera));
            device.cmd_set_viewport(commands, 0, &[viewport]);
            device.cmd_set_scissor(commands, 0, &[area]);
            device.cmd_bind_vertex_buffers(commands, 0, &[objects.mesh], &[0]);
            device.cmd_draw(commands, objects.vertices, INSTANCES, 0, 0);
            device.cmd_end_rendering(commands);
        }
    }

    fn create_mesh(&mut self, vertices: &[[f32; 3]]) -> Result<()> {
        let (device, objects, bytes) = (&self.device.raw, &mut self.objects, bytemuck::cast_slice(vertices));
        let info = vk::BufferCreateInfo::default().size(bytes.len() as u64).usage(vk::BufferUsageFlags::VERTEX_BUFFER);
        // SAFETY: the allocation meets the buffer's requirements.
        unsafe {
            objects.mesh = device.create_buffer(&info, None)?;
            let allocation = self.allocator.allocate(&AllocationCreateDesc {
                name: "sphere",
                requirements: device.get_buffer_memory_requirements(objects.mesh),
                location: MemoryLocation::CpuToGpu,
                linear: true,
                allocation_scheme: AllocationScheme::GpuAllocatorManaged,
            });
            objects.mesh_memory = allocation.map_err(Error::other)?;
            device.bind_buffer_memory(objects.mesh, objects.mesh_memory.memory(), objects.mesh_memory.offset())?;
        }
        objects.mesh_memory.mapped_slice_mut().expect("CpuToGpu is mapped")[..bytes.len()].copy_from_slice(bytes);
        objects.vertices = vertices.len() as u32;
        Ok(())
    }

    fn create_pipeline(&mut self) -> Result<()> {
        let (device, objects) = (&self.device.raw, &mut self.objects);
        let code: [&[u8]; 2] = [
            include_bytes!("../../shaders/examples/marbles.vert.spv"),
            include_bytes!("../../shaders/examples/marbles.frag.spv"),
        ];
        for (module, bytes) in objects.shaders.iter_mut().zip(code) {
            let code = ash::util::read_spv(&mut Cursor::new(bytes)).map_err(Error::other)?;
            // SAFETY: this is valid SPIR-V.
            *module = unsafe { device.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None) }?;
        }
        let constants = [vk::PushConstantRange::default().stage_flags(STAGES).size(size_of::<Camera>() as u32)];
        let layout = vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&constants);
        // SAFETY: the description is complete.
        objects.layout = unsafe { device.create_pipeline_layout(&layout, None) }?;

        let stage = vk::PipelineShaderStageCreateInfo::default().name(c"main");
        let stages = [
            stage.stage(vk::ShaderStageFlags::VERTEX).module(objects.shaders[0]),
            stage.stage(vk::ShaderStageFlags::FRAGMENT).module(objects.shaders[1]),
        ];
        let bindings = [vk::VertexInputBindingDescription::default().stride(12)];
        let attributes = [vk::VertexInputAttributeDescription::default().format(vk::Format::R32G32B32_SFLOAT)];
        let input = vk::PipelineVertexInputStateCreateInfo::default()
            .vertex_binding_descriptions(&bindings)
            .vertex_attribute_descriptions(&attributes);
        let assembly =
            vk::PipelineInputAssemblyStateCreateInfo::default().topology(vk::PrimitiveTopology::TRIANGLE_LIST);
        let viewport = vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
        let raster =
            vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0).cull_mode(vk::CullModeFlags::BACK);
        let samples =
            vk::PipelineMultisampleStateCreateInfo::default().rasterization_samples(vk::SampleCountFlags::TYPE_1);
        let depth = vk::PipelineDepthStencilStateCreateInfo::default().depth_test_enable(true).depth_write_enable(true);
        let depth = depth.depth_compare_op(vk::CompareOp::GREATER);
        let blends = [vk::PipelineColorBlendAttachmentState::default().color_write_mask(vk::ColorComponentFlags::RGBA)];
        let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&blends);
        let dynamic = vk::PipelineDynamicStateCreateInfo::default()
            .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
        let colour = [COLOUR.to_vk()];
        let formats = vk::PipelineRenderingCreateInfo::default().color_attachment_formats(&colour);
        let mut formats = formats.depth_attachment_format(DEPTH.to_vk());
        let info = vk::GraphicsPipelineCreateInfo::default()
            .stages(&stages)
            .vertex_input_state(&input)
            .input_assembly_state(&assembly)
            .viewport_state(&viewport)
            .rasterization_state(&raster)
            .multisample_state(&samples)
            .depth_stencil_state(&depth)
            .color_blend_state(&blend)
            .dynamic_state(&dynamic)
            .layout(objects.layout)
            .push_next(&mut formats);
        // SAFETY: the description is complete.
        let made = unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) };
        objects.pipeline = made.map_err(|(_, error)| error)?[0];
        Ok(())
    }

    fn create_frames(&mut self) -> Result<()> {
        let (device, objects) = (&self.device.raw, &mut self.objects);
        let pool = vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        // SAFETY: the descriptions are complete.
        unsafe {
            objects.pool = device.create_command_pool(&pool.queue_family_index(self.device.family), None)?;
            let one = vk::CommandBufferAllocateInfo::default().command_pool(objects.pool).command_buffer_count(1);
            let signalled = vk::FenceCreateInfo::default().flags(vk::FenceCreateFlags::SIGNALED);
            for frame in &mut objects.frames {
                *frame = (device.allocate_command_buffers(&one)?[0], device.create_fence(&signalled, None)?);
            }
        }
        Ok(())
    }
}

impl Drop for Renderer {
    fn drop(&mut self) {
        let (device, objects) = (&self.device.raw, std::mem::take(&mut self.objects));
        // SAFETY: no work uses them after the wait, and those that were never made are null.
        unsafe {
            _ = device.queue_wait_idle(*self.device.queue.lock().unwrap());
            objects.frames.iter().for_each(|&(_, fence)| device.destroy_fence(fence, None));
            device.destroy_command_pool(objects.pool, None);
            device.destroy_pipeline(objects.pipeline, None);
            device.destroy_pipeline_layout(objects.layout, None);
            objects.shaders.iter().for_each(|&shader| device.destroy_shader_module(shader, None));
            device.destroy_buffer(objects.mesh, None);
        }
        _ = self.allocator.free(objects.mesh_memory);
    }
}

/// The triangles of a sphere of radius 1.
fn sphere(sides: u32) -> Vec<[f32; 3]> {
    let point = |around: u32, down: u32| {
        let (turn, tilt) = (TAU * around as f32 / sides as f32, PI * down as f32 / (sides / 2) as f32);
        [tilt.sin() * turn.sin(), tilt.cos(), tilt.sin() * turn.cos()]
    };
    let quad = |x, y| [(0, 0), (0, 1), (1, 1), (0, 0), (1, 1), (1, 0)].map(|(dx, dy)| point(x + dx, y + dy));
    (0..sides * sides / 2).flat_map(|index| quad(index % sides, index / sides)).collect()
}
