//! A ring of cloud: CUDA writes and lights a 3D image, and a Vulkan shader marches rays through it.
//!
//! Drag to turn, and use the wheel to move in and out. Space stops or starts the cloud.

mod common;

use common::{
    orbit::Orbit,
    pipeline::{Pipeline, PipelineDesc, Targets},
};
use vkcuda::{
    Backend, Format, Grid, ImageDesc, PresentOptions, QueueKind, Sampler, Shape,
    ash::vk,
    window::{Frame, Key, Window},
};

fn main() -> anyhow::Result<()> {
    let window = Window::builder("volume").present_options(PresentOptions::new().with_linear_light(true));
    common::run(window, |gpu, [_, height]| {
        let kernels = common::compile(gpu, "volume.cu", include_str!("../shaders/examples/volume.cu"))?;
        let (billow, illuminate) = (kernels.function("billow")?, kernels.function("illuminate")?);
        let side = (height / 2).clamp(16, if gpu.backend() == Backend::Cpu { 64 } else { 320 });
        let extent = [side, side / 2, side];
        let density = gpu.image(&ImageDesc::new(Shape::D3, Format::R16Float, extent))?;
        let volume = gpu.image(&ImageDesc::new(Shape::D3, Format::Rgba16Float, extent))?;
        let pipeline = Pipeline::new(
            gpu,
            &PipelineDesc {
                shaders: [
                    include_bytes!("../shaders/examples/volume.vert.spv"),
                    include_bytes!("../shaders/examples/volume.frag.spv"),
                ],
                topology: vk::PrimitiveTopology::TRIANGLE_LIST,
                attributes: 0,
                texture: Some(&volume),
            },
        )?;
        let (mut queue, mut targets) = (gpu.queue(QueueKind::Graphics)?, Targets::default());
        let (mut orbit, mut time, mut rolls) = (Orbit { yaw: 0.0, pitch: 0.6, distance: 2.0 }, 0.0f32, true);

        Ok(move |frame: &mut Frame| {
            rolls ^= frame.pressed(Key::Space);
            if rolls || frame.index() == 0 {
                time += frame.delta();
                frame.scope(|cuda| {
                    let (density, volume, grid) = (cuda.image(&density)?, cuda.image(&volume)?, Grid::cover_3d(extent));
                    // SAFETY: each kernel takes these arguments and checks its bounds.
                    unsafe {
                        cuda.launch(&billow, grid, (density.surface(0)?, extent, time))?;
                        cuda.launch(&illuminate, grid, (volume.surface(0)?, extent, density.texture(&Sampler::LINEAR)?))
                    }
                })?;
            }

            let (camera, target) = (orbit.update(frame), targets.advance(frame.gpu(), frame.size())?);
            // SAFETY: the turn holds the target and the volume.
            queue.record(&[&volume, target], |_, commands| unsafe { pipeline.draw(commands, target, camera, 3) })?;
            frame.set_status(format!("{side}x{}x{side} voxels", side / 2));
            frame.show(target)
        })
    })
}
