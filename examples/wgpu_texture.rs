//! CUDA paints a texture and its mip levels in every frame, and wgpu draws it on a spinning knot.

mod common;
#[path = "common/messenger.rs"]
mod messenger;

use clap::Parser;
use common::Options;
use messenger::Messenger;
use vkcuda::{
    Grid, Result,
    wgpu::{Interop, SharedTexture},
    window::{Frame, Window},
};
use wgpu::{TextureFormat, TextureUsages as Usages};

const COLOUR: TextureFormat = TextureFormat::Rgba8UnormSrgb;
const DEPTH: TextureFormat = TextureFormat::Depth32Float;
const SAMPLES: u32 = 4;
/// The knot's quads in `shaders/examples/knot.wgsl`, and one for the floor.
const QUADS: u32 = 320 * 32 + 1;

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let flags = if options.validate { wgpu::InstanceFlags::debugging() } else { wgpu::InstanceFlags::empty() };
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags,
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapter = vkcuda::wgpu::find_adapter(&instance, &options.gpu_builder())?;
    let _messenger = options.validate.then(|| listen(&instance)).transpose()?;

    let mut interop = Interop::open(&adapter, &wgpu::DeviceDescriptor::default(), &options.gpu_builder())?;
    let gpu = interop.gpu().clone();
    options.show(Window::builder("wgpu_texture"), &gpu, |gpu, size| {
        let paint =
            common::compile(gpu, "cells.cu", include_str!("../shaders/examples/cells.cu"))?.function("paint")?;
        let desc =
            wgpu::TextureDescriptor { mip_level_count: 10, ..describe([512, 512], COLOUR, Usages::TEXTURE_BINDING) };
        let cells = interop.create_texture(&desc)?;
        let (scene, mut targets) = (Scene::new(interop.device(), cells.texture()), Targets::new(&mut interop, size)?);
        interop.release(&[&targets.shown])?;

        Ok(move |frame: &mut Frame| {
            let (time, [width, height]) = (frame.seconds(), cells.size());
            interop.lend(&[&cells], || {
                frame.scope(|cuda| {
                    let arguments = (cuda.image(&cells)?.surface(0)?, [width, height], time);
                    // SAFETY: the kernel takes these arguments and checks its bounds.
                    unsafe { cuda.launch(&paint, Grid::cover(width, height), arguments) }?;
                    cuda.generate_mips(&cells)
                })
            })?;

            // A wgpu program would draw to its own surface. This one shares its target, for vkcuda's window to show.
            if targets.shown.size() == frame.size() {
                interop.acquire(&[&targets.shown])?;
            } else {
                targets = Targets::new(&mut interop, frame.size())?;
            }
            scene.draw(interop.device(), &targets, time);
            interop.release(&[&targets.shown])?;
            frame.show(&targets.shown)
        })
    })?;
    gpu.close()?;
    common::check_validation()
}

fn describe([width, height]: [u32; 2], format: TextureFormat, usage: Usages) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    }
}

struct Targets {
    colour: wgpu::TextureView,
    depth: wgpu::TextureView,
    shown: SharedTexture,
}

impl Targets {
    fn new(interop: &mut Interop, size: [u32; 2]) -> Result<Self> {
        let shown = interop.create_texture(&describe(size, COLOUR, Usages::RENDER_ATTACHMENT))?;
        let [colour, depth] = [COLOUR, DEPTH].map(|format| {
            let desc =
                wgpu::TextureDescriptor { sample_count: SAMPLES, ..describe(size, format, Usages::RENDER_ATTACHMENT) };
            interop.device().create_texture(&desc).create_view(&Default::default())
        });
        Ok(Self { colour, depth, shown })
    }
}

/// Plain wgpu, which does not know that its texture is shared.
struct Scene {
    pipeline: wgpu::RenderPipeline,
    uniforms: wgpu::Buffer,
    bindings: wgpu::BindGroup,
}

impl Scene {
    fn new(device: &wgpu::Device, texture: &wgpu::Texture) -> Self {
        let module = &device.create_shader_module(wgpu::include_wgsl!("../shaders/examples/knot.wgsl"));
        let pipeline = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            label: None,
            layout: None,
            vertex: wgpu::VertexState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                buffers: &[],
            },
            primitive: Default::default(),
            depth_stencil: Some(wgpu::DepthStencilState {
                format: DEPTH,
                depth_write_enabled: Some(true),
                depth_compare: Some(wgpu::CompareFunction::Greater),
                stencil: Default::default(),
                bias: Default::default(),
            }),
            multisample: wgpu::MultisampleState { count: SAMPLES, ..Default::default() },
            fragment: Some(wgpu::FragmentState {
                module,
                entry_point: None,
                compilation_options: Default::default(),
                targets: &[Some(COLOUR.into())],
            }),
            multiview_mask: None,
            cache: None,
        });
        let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
        let uniforms =
            device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 8, usage, mapped_at_creation: false });
        let sampler = device.create_sampler(&wgpu::SamplerDescriptor {
            address_mode_u: wgpu::AddressMode::Repeat,
            address_mode_v: wgpu::AddressMode::Repeat,
            mag_filter: wgpu::FilterMode::Linear,
            min_filter: wgpu::FilterMode::Linear,
            mipmap_filter: wgpu::MipmapFilterMode::Linear,
            ..Default::default()
        });
        let view = texture.create_view(&Default::default());
        let entries = &[
            wgpu::BindGroupEntry { binding: 0, resource: uniforms.as_entire_binding() },
            wgpu::BindGroupEntry { binding: 1, resource: wgpu::BindingResource::TextureView(&view) },
            wgpu::BindGroupEntry { binding: 2, resource: wgpu::BindingResource::Sampler(&sampler) },
        ];
        let layout = &pipeline.get_bind_group_layout(0);
        let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });
        Self { pipeline, uniforms, bindings }
    }

    fn draw(&self, device: &wgpu::Device, targets: &Targets, time: f32) {
        let [width, height] = targets.shown.size().map(|side| side as f32);
        device.queue().write_buffer(&self.uniforms, 0, bytemuck::bytes_of(&[time, width / height]));
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: &targets.colour,
                depth_slice: None,
                resolve_target: Some(&targets.shown.texture().create_view(&Default::default())),
                ops: wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::BLACK), store: wgpu::StoreOp::Discard },
            })],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: &targets.depth,
                depth_ops: Some(wgpu::Operations { load: wgpu::LoadOp::Clear(0.0), store: wgpu::StoreOp::Discard }),
                stencil_ops: None,
            }),
            ..Default::default()
        });
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &self.bindings, &[]);
        pass.draw(0..6 * QUADS, 0..1);
        drop(pass);
        device.queue().submit([encoder.finish()]);
    }
}

/// For `--validate`: wgpu itself sends the layer's messages only to its log.
fn listen(instance: &wgpu::Instance) -> Result<Messenger> {
    // SAFETY: the debugging flags enable the extension, and `main` drops the messenger before the instance.
    unsafe {
        let vulkan = instance.as_hal::<wgpu::hal::api::Vulkan>().expect("it has an adapter").shared_instance();
        Ok(Messenger::new(vulkan.entry(), vulkan.raw_instance(), common::report_validation)?)
    }
}
