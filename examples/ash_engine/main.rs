//! A renderer with its own Vulkan device, queue, allocator and frames in flight lends that device to vkcuda. It draws
//! marbles into shared colour and depth images, and CUDA adds depth of field. The hand-off adds no submit. With
//! `--in-queue` the kernel goes into the renderer's own command buffer, where the GPU allows that.
//!
//! Drag to turn, and use the wheel to move in and out. Hold Space to see the picture without the blur.

#[path = "../common/mod.rs"]
mod common;
mod device;
#[path = "../common/messenger.rs"]
mod messenger;
mod renderer;

use clap::Parser;
use common::{Options, orbit::Orbit};
use device::Device;
use renderer::Renderer;
use vkcuda::{
    Backend, Format, Gpu, Grid, Image, ImageDesc, QueueKind, Result, Sampler, Scope,
    ash::vk::{ImageLayout as Layout, ImageUsageFlags as Usage},
    window::{Frame, Key, Window},
};

const COLOUR: Format = Format::Rgba16Float;
const DEPTH: Format = Format::D32Float;

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let (device, gpu) = Device::open(&options)?;
    let window = Window::builder("ash_engine");
    // The blur's cost grows with the square of the number of pixels.
    let window = if gpu.backend() == Backend::Cpu { window.size([384, 216]) } else { window };
    options.show(window, &gpu, |gpu, size| {
        let module =
            common::compile(gpu, "depth_of_field.cu", include_str!("../../shaders/examples/depth_of_field.cu"))?;
        let (focus, mut queue) = (module.function("focus")?, gpu.queue(QueueKind::Graphics)?);
        let (mut renderer, mut targets) = (Renderer::new(device)?, create_targets(gpu, size)?);
        let mut orbit = Orbit { yaw: 0.5, pitch: 0.36, distance: 2.2 };
        let mut encoder = gpu.supports_in_queue().is_ok().then(|| gpu.encoder()).transpose()?;

        Ok(move |frame: &mut Frame| {
            if targets[0].size() != frame.size() {
                targets = create_targets(frame.gpu(), frame.size())?;
            }
            let ([colour, depth, picture], camera) = (&targets, orbit.update(frame));
            let attachments = ([colour.view()?, depth.view()?], frame.size());
            let aperture = if frame.held(Key::Space) { 0.0f32 } else { 1.0 };
            let add_blur = |cuda: &Scope| {
                let colour = cuda.image(colour)?.texture(&Sampler::LINEAR.with_normalized_coordinates(false))?;
                let depth = cuda.image(depth)?.texture(&Sampler::POINT.with_normalized_coordinates(false))?;
                let (target, [width, height]) = (cuda.image(picture)?.surface(0)?, picture.size());
                let arguments = (colour, depth, target, [width, height], orbit.distance, aperture);
                // SAFETY: the kernel takes these arguments and checks its bounds.
                unsafe { cuda.launch(&focus, Grid::cover(width, height), arguments) }
            };

            // SAFETY: the renderer puts all of the hand-off in its one submit, and changes no layout. That turn holds
            // the images for the encoder too, and the kernel outlives it.
            unsafe {
                if let Some(encoder) = &mut encoder {
                    queue.turn_with(&[colour, depth, picture], |handoff| {
                        renderer.draw(handoff, attachments, camera, |commands| encoder.scope(commands, add_blur))
                    })?;
                } else {
                    queue.turn_with(&[colour, depth], |handoff| {
                        renderer.draw(handoff, attachments, camera, |_| Ok(()))
                    })?;
                    frame.scope(add_blur)?;
                }
            }
            frame.show(picture)
        })
    })?;
    gpu.close()?;
    common::check_validation()
}

/// The attachments rest in the layouts that the renderer draws in, so it needs no barrier. The last is the kernel's.
fn create_targets(gpu: &Gpu, [width, height]: [u32; 2]) -> Result<[Image; 3]> {
    let create = |format, usage, layout| {
        gpu.image(&ImageDesc::new_2d(format, width, height).with_usage(usage).with_resting_layout(layout))
    };
    Ok([
        create(COLOUR, Usage::COLOR_ATTACHMENT, Layout::COLOR_ATTACHMENT_OPTIMAL)?,
        create(DEPTH, Usage::DEPTH_STENCIL_ATTACHMENT, Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL)?,
        create(Format::Rgba8Unorm, Usage::SAMPLED, Layout::GENERAL)?,
    ])
}
