//! A million particles: CUDA moves them in a shared buffer, and Vulkan draws the same memory as vertices.
//!
//! Drag to turn, and use the wheel to move in and out. Hold Space to blow them outwards.

mod common;

use common::{
    orbit::Orbit,
    pipeline::{Pipeline, PipelineDesc, Targets},
};
use vkcuda::{
    Backend, Grid, PresentOptions, QueueKind,
    ash::vk,
    window::{Frame, Key, Window},
};

/// As in `shaders/examples/particles.cu`: position and age, then light.
type Particle = [[f32; 4]; 2];

fn main() -> anyhow::Result<()> {
    let window = Window::builder("particles").present_options(PresentOptions::new().with_linear_light(true));
    common::run(window, |gpu, [width, height]| {
        let drift = common::compile(gpu, "particles.cu", include_str!("../shaders/examples/particles.cu"))?
            .function("drift")?;
        let count = (8 * width * height).min(if gpu.backend() == Backend::Cpu { 1 << 17 } else { 1 << 20 });
        let particles = gpu.buffer::<Particle>(count as usize, vk::BufferUsageFlags::VERTEX_BUFFER)?;
        let pipeline = Pipeline::new(
            gpu,
            &PipelineDesc {
                shaders: [
                    include_bytes!("../shaders/examples/particles.vert.spv"),
                    include_bytes!("../shaders/examples/particles.frag.spv"),
                ],
                topology: vk::PrimitiveTopology::POINT_LIST,
                attributes: 2,
                texture: None,
            },
        )?;
        let (mut queue, mut targets) = (gpu.queue(QueueKind::Graphics)?, Targets::default());
        let mut orbit = Orbit { yaw: 0.0, pitch: 0.7, distance: 1.85 };

        Ok(move |frame: &mut Frame| {
            let (time, blast) = (frame.seconds(), if frame.held(Key::Space) { 0.8f32 } else { 0.0 });
            frame.scope(|cuda| {
                let arguments = (cuda.buffer(&particles)?.pointer(), count, time, blast);
                // SAFETY: the kernel takes these arguments, and the buffer has `count` particles.
                unsafe { cuda.launch(&drift, Grid::cover_1d(count), arguments) }
            })?;

            // Naming the buffer is all it takes for the draw to wait for the kernel, and the next kernel for the draw.
            let (camera, target) = (orbit.update(frame), targets.advance(frame.gpu(), frame.size())?);
            // SAFETY: the turn holds the target and the buffer, which has `count` vertices.
            queue.record(&[&particles, target], |device, commands| unsafe {
                device.cmd_bind_vertex_buffers(commands, 0, &[particles.raw()], &[0]);
                pipeline.draw(commands, target, camera, count)
            })?;
            frame.set_status(format!("{count} particles"));
            frame.show(target)
        })
    })
}
