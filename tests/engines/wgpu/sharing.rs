//! Contents going back and forth.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Instant,
};

use vkcuda::{Backend, Presenter, Result, Shape};
use wgpu::{BufferUsages, StoreOp, TextureDimension, TextureFormat, TextureUsages as Usages};

use super::{FORGIVES_A_DISCARD, Interop, Readback, handles, open, open_on, texture_desc, wgpu, write};
use crate::{
    common::{on_every_backend, ran_in_child},
    stir::{Stir, noise, read_words, stirred, texel_count},
};

on_every_backend!(
    every_shape_and_level_is_exact,
    attachments_are_shared_even_after_a_discard,
    a_kernel_and_a_shader_take_turns_on_a_buffer,
    frames_are_exact_while_another_thread_submits,
    the_gpu_itself_submits_through_wgpu,
);

fn every_shape_and_level_is_exact(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let (stir, mut stream) = (Stir::new(interop.gpu())?, interop.gpu().stream()?);
    for (shape, format, extent, mip_level_count) in [
        (Shape::D1, TextureFormat::R32Uint, [100, 1, 1], 1),
        (Shape::D2, TextureFormat::Rgba8UnormSrgb, [193, 97, 1], 8),
        (Shape::D2, TextureFormat::Bgra8Unorm, [193, 97, 1], 3),
        (Shape::D2Array, TextureFormat::Rgba8Unorm, [37, 11, 6], 2),
        (Shape::Cube, TextureFormat::R32Float, [14, 14, 6], 2),
        (Shape::CubeArray, TextureFormat::Rg16Uint, [5, 5, 12], 1),
        (Shape::D3, TextureFormat::Rgb10a2Unorm, [9, 7, 5], 3),
    ] {
        let dimension = match shape {
            Shape::D1 => TextureDimension::D1,
            Shape::D3 => TextureDimension::D3,
            _ => TextureDimension::D2,
        };
        let desc = wgpu::TextureDescriptor { dimension, mip_level_count, ..texture_desc(format, extent) };
        let shared = interop.create_texture(&desc)?;
        let (texture, words) = (shared.texture(), |level| noise(texel_count(shared.desc(), level), level));
        assert_eq!(shared.desc().shape(), shape);
        if shape.is_cube() {
            let cubes = Some(wgpu::TextureViewDimension::CubeArray);
            _ = texture.create_view(&wgpu::TextureViewDescriptor { dimension: cubes, ..Default::default() });
        }
        assert!(Readback::of_texture(&handles(&interop), texture, 0).words().iter().all(|&word| word == 0));

        // The last level is never written, and wgpu must not clear what the kernel makes of it.
        let last = mip_level_count - 1;
        (0..last.max(1)).for_each(|level| write(interop.queue(), texture, level, &words(level)));
        interop.lend(&[&shared], || stream.scope(|cuda| stir.image(cuda, &shared)))?;
        for level in 0..=last {
            let before = if level < last.max(1) { words(level) } else { vec![0; words(level).len()] };
            let found = Readback::of_texture(&handles(&interop), texture, level).words();
            assert!(found == stirred(&before), "level {level} of {desc:?}");
        }
    }
    Ok(())
}

fn clear_in_a_pass(interop: &Interop, colour: &wgpu::Texture, depth: &wgpu::Texture, store: StoreOp) {
    let [colour, depth] = [colour, depth].map(|texture| texture.create_view(&Default::default()));
    let mut encoder = interop.device().create_command_encoder(&Default::default());
    encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
        color_attachments: &[Some(wgpu::RenderPassColorAttachment {
            view: &colour,
            depth_slice: None,
            resolve_target: None,
            ops: wgpu::Operations { load: wgpu::LoadOp::Clear(wgpu::Color::GREEN), store },
        })],
        depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
            view: &depth,
            depth_ops: Some(wgpu::Operations { load: wgpu::LoadOp::Clear(0.375), store }),
            stencil_ops: None,
        }),
        ..Default::default()
    });
    interop.queue().submit([encoder.finish()]);
}

fn attachments_are_shared_even_after_a_discard(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let (stir, mut stream, count) = (Stir::new(interop.gpu())?, interop.gpu().stream()?, 129 * 127);
    let usage = Usages::RENDER_ATTACHMENT | Usages::COPY_SRC;
    let mut create =
        |format| interop.create_texture(&wgpu::TextureDescriptor { usage, ..texture_desc(format, [129, 127, 1]) });
    let (colour, depth) = (create(TextureFormat::Rgba8Unorm)?, create(TextureFormat::Depth32Float)?);

    for store in [StoreOp::Store, StoreOp::Discard, StoreOp::Store] {
        clear_in_a_pass(&interop, colour.texture(), depth.texture(), store);
        let mut before = [vec![0xff00_ff00; count], vec![0.375f32.to_bits(); count]];
        interop.lend(&[&colour, &depth], || {
            if store == StoreOp::Discard {
                before = [noise(count, 1), noise(count, 2)];
                colour.write(0, bytemuck::cast_slice(&before[0]))?;
                depth.write(0, bytemuck::cast_slice(&before[1]))?;
            }
            stream.scope(|cuda| stir.image(cuda, &colour).and_then(|()| stir.image(cuda, &depth)))
        })?;
        for (shared, before) in [&colour, &depth].into_iter().zip(before) {
            let found = match store == StoreOp::Store || FORGIVES_A_DISCARD {
                true => Readback::of_texture(&handles(&interop), shared.texture(), 0).words(),
                false => interop.lend(&[shared], || read_words(shared, 0))?,
            };
            assert!(found == stirred(&before), "{:?} after {store:?}", shared.desc().format());
        }
    }
    Ok(())
}

/// The shader's grid comes from a second shared buffer, so wgpu's own check of indirect arguments reads one too.
fn a_kernel_and_a_shader_take_turns_on_a_buffer(backend: Backend) -> Result<()> {
    const SHADER: &str = "@group(0) @binding(0) var<storage, read_write> words: array<u32>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) { words[id.x] ^= id.x << 3; }";
    let mut interop = open(backend)?;
    let (stir, mut stream, device) = (Stir::new(interop.gpu())?, interop.gpu().stream()?, interop.device().clone());
    let words =
        interop.create_buffer::<u32>(1025, BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST)?;
    let grid = interop.create_buffer::<u32>(3, BufferUsages::INDIRECT)?;
    let bytes = interop.create_buffer::<u8>(5, BufferUsages::VERTEX | BufferUsages::COPY_SRC)?;
    assert_eq!((words.len(), bytes.len(), bytes.buffer().size()), (1025, 5, 8));
    interop.lend(&[&grid, &bytes], || grid.write(0, &[1025, 1, 1]).and_then(|()| bytes.write(1, &[1, 2, 3, 4])))?;
    assert_eq!(Readback::of_buffer(&handles(&interop), bytes.buffer()).words(), [0x0302_0100, 4]);

    let source = wgpu::ShaderSource::Wgsl(SHADER.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: None,
        compilation_options: Default::default(),
        cache: None,
    });
    let entries = &[wgpu::BindGroupEntry { binding: 0, resource: words.buffer().as_entire_binding() }];
    let layout = &pipeline.get_bind_group_layout(0);
    let group = device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries });

    let mut expected = noise(1025, 4);
    interop.queue().write_buffer(words.buffer(), 0, bytemuck::cast_slice(&expected));
    for _ in 0..50 {
        interop.lend(&[&words], || stream.scope(|cuda| stir.buffer(cuda, &words)))?;
        let mut encoder = device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &group, &[]);
        pass.dispatch_workgroups_indirect(grid.buffer(), 0);
        drop(pass);
        interop.queue().submit([encoder.finish()]);
        expected = (0..).zip(stirred(&expected)).map(|(index, word): (u32, _)| word ^ index << 3).collect();
    }
    assert_eq!(Readback::of_buffer(&handles(&interop), words.buffer()).words(), expected);
    Ok(())
}

fn unvalidated(backend: Backend) -> Result<Interop> {
    crate::common::load_drivers();
    let desc = wgpu::InstanceDescriptor::new_without_display_handle();
    open_on(&wgpu::Instance::new(wgpu::InstanceDescriptor { flags: wgpu::InstanceFlags::empty(), ..desc }), backend)
}

/// The other thread's submits take some of the semaphores that a hand-off has staged. The layer cannot stand two
/// threads, and with it anywhere in the process the CPU back end is not asynchronous.
fn frames_are_exact_while_another_thread_submits(backend: Backend) -> Result<()> {
    if ran_in_child(100, &[]) {
        return Ok(());
    }
    let mut interop = unvalidated(backend)?;
    let (mut stir, mut stream, queue) = (Stir::new(interop.gpu())?, interop.gpu().stream()?, interop.queue().clone());
    let shared = interop.create_texture(&texture_desc(TextureFormat::R32Uint, [37, 19, 1]))?;
    let (is_done, mut frames) = (AtomicBool::new(false), Vec::new());
    stir.ticks = 200_000;
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                queue.submit([]);
                thread::sleep(std::time::Duration::from_micros(20));
            }
        });
        let drawn = (0..300).try_for_each(|frame| {
            write(&queue, shared.texture(), 0, &noise(37 * 19, frame));
            interop.lend(&[&shared], || stream.scope(|cuda| stir.image(cuda, &shared)))?;
            frames.push(Readback::of_texture(&handles(&interop), shared.texture(), 0));
            Result::<()>::Ok(())
        });
        is_done.store(true, Ordering::Relaxed);
        drawn
    })?;
    let wrong = (0..).zip(&frames).filter(|(frame, found)| found.words() != stirred(&noise(37 * 19, *frame))).count();
    assert_eq!(wrong, 0);
    Ok(())
}

/// The kernel is still running when the hand-offs on both sides of it, and wgpu's next submit, have returned.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_host_does_not_wait() -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let mut interop = unvalidated(Backend::Cuda)?;
    let (mut stir, mut stream) = (Stir::new(interop.gpu())?, interop.gpu().stream()?);
    let shared = interop.create_texture(&texture_desc(TextureFormat::R32Uint, [37, 19, 1]))?;
    let mut expected = vec![0; 37 * 19];
    for ticks in [0, 2_000_000_000] {
        stir.ticks = ticks;
        let start = Instant::now();
        interop.lend(&[&shared], || stream.scope(|cuda| stir.image(cuda, &shared)))?;
        let found = Readback::of_texture(&handles(&interop), shared.texture(), 0);
        let (returned, status) = (start.elapsed(), interop.device().poll(wgpu::PollType::Poll).unwrap());
        assert!(ticks == 0 || !status.is_queue_empty());
        expected = stirred(&expected);
        assert_eq!(found.words(), expected);
        println!("the calls returned after {returned:?}, and the result came after {:?}", start.elapsed());
    }
    Ok(())
}

fn the_gpu_itself_submits_through_wgpu(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let shared = interop.create_texture(&texture_desc(TextureFormat::Rgba8Unorm, [37, 19, 1]))?;
    let words: Vec<_> = noise(37 * 19, 5).iter().map(|word| word | 0xff00_0000).collect();
    write(interop.queue(), shared.texture(), 0, &words);
    let recorder = interop.gpu().record_trace(16)?;
    interop.release(&[&shared])?;
    assert_eq!(read_words(&shared, 0)?, words);
    assert_eq!(Vec::from_iter(recorder.finish()?.events().iter().map(|event| event.name())), ["release", "read"]);

    let mut presenter = Presenter::offscreen(interop.gpu(), [37, 19])?;
    presenter.present(&shared)?;
    assert_eq!(presenter.read_pixels()?, bytemuck::cast_slice::<_, u8>(&words));
    Ok(())
}
