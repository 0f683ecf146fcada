//! Whatever safe code does, and in whatever order, the layer stays silent.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
    time::Duration,
};

use vkcuda::{Backend, Error, ErrorKind, Gpu, Result, ash::vk};
use wgpu::{BufferUsages, TextureFormat, hal::api::Vulkan};

use super::{Interop, Readback, Validated, api::find_adapter, handles, open, texture_desc, wgpu, write};
use crate::{
    common::{assert_fails, on_every_backend, ran_in_child},
    stir::{Stir, noise, read_words, stirred},
};

on_every_backend!(
    wgpus_half_outlives_ours,
    anything_can_be_dropped_last,
    a_destroyed_texture_or_buffer_still_takes_turns,
    a_destroyed_device_is_an_error,
    a_destroyed_device_that_never_finishes_is_not_waited_for,
    turns_are_checked_and_survive_failures,
    a_callbacks_refused_submit_does_not_fail_the_hand_off,
    use_out_of_turn_leaves_the_layouts_right,
    dropped_textures_are_freed,
);

const COUNT: usize = 37 * 19;

fn desc() -> wgpu::TextureDescriptor<'static> {
    texture_desc(TextureFormat::Rgba8Unorm, [37, 19, 1])
}

fn wgpus_half_outlives_ours(backend: Backend) -> Result<()> {
    let validated = Validated::new();
    let mut interop = validated.open(backend)?;
    let (gpu, device, queue) = (interop.gpu().clone(), handles(&interop), interop.queue().clone());
    let (texture, buffer) = {
        let (stir, mut stream) = (Stir::new(&gpu)?, gpu.stream()?);
        let (image, words) = (interop.create_texture(&desc())?, interop.create_buffer(COUNT, BufferUsages::COPY_SRC)?);
        interop
            .lend(&[&image, &words], || stream.scope(|cuda| stir.image(cuda, &image).and(stir.buffer(cuda, &words))))?;
        (image.texture().clone(), words.buffer().clone())
    };
    interop.release(&[])?;
    gpu.wait_idle()?;
    assert_eq!(Readback::of_texture(&device, &texture, 0).words(), stirred(&[0; COUNT]));

    drop(interop);
    gpu.close()?;
    assert_eq!(Readback::of_buffer(&device, &buffer).words(), stirred(&[0; COUNT]));
    write(&queue, &texture, 0, &noise(COUNT, 1));
    assert_eq!(Readback::of_texture(&device, &texture, 0).words(), noise(COUNT, 1));
    Ok(())
}

fn anything_can_be_dropped_last(backend: Backend) -> Result<()> {
    let validated = Validated::new();
    for last in 0..7 {
        let mut interop = validated.open(backend)?;
        let (shared, words) =
            (interop.create_texture(&desc())?, interop.create_buffer::<u32>(COUNT, BufferUsages::STORAGE)?);
        let (mut stream, witness) = (interop.gpu().stream()?, Arc::new(()));
        let alive = Arc::downgrade(&witness);
        // The device keeps its callback until it goes.
        interop.device().set_device_lost_callback(move |_, _| drop(witness.clone()));
        interop.lend(&[&shared, &words], || {
            stream.scope(|cuda| cuda.copy(cuda.buffer(&words)?.region(..)?, cuda.image(&shared)?.region(0)?))
        })?;
        // Both work in flight and a pending write hold the texture.
        drop(Readback::of_texture(&handles(&interop), shared.texture(), 0));
        write(interop.queue(), shared.texture(), 0, &[0; COUNT]);

        let mut all: Vec<Box<dyn Send>> = vec![
            Box::new(interop.device().clone()),
            Box::new(interop.queue().clone()),
            Box::new(shared.texture().create_view(&Default::default())),
            Box::new(words.buffer().clone()),
            Box::new(shared),
            Box::new(interop),
            Box::new(stream),
        ];
        all.rotate_left((last + 1) % 7);
        drop((words, all));
        assert!(alive.upgrade().is_none(), "the device has leaked with object {last} dropped last");
    }
    Ok(())
}

fn a_destroyed_texture_or_buffer_still_takes_turns(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let (stir, mut stream) = (Stir::new(interop.gpu())?, interop.gpu().stream()?);
    for is_lent in [false, true] {
        let (shared, words) = (interop.create_texture(&desc())?, interop.create_buffer(COUNT, BufferUsages::COPY_SRC)?);
        // This leaves it in a layout for copies.
        drop(Readback::of_texture(&handles(&interop), shared.texture(), 0));
        if is_lent {
            interop.release(&[&shared, &words])?;
        }
        shared.texture().destroy();
        words.buffer().destroy();
        interop.device().poll(wgpu::PollType::wait_indefinitely()).unwrap();
        if !is_lent {
            interop.release(&[&shared, &words])?;
        }
        shared.write(0, bytemuck::cast_slice(&noise(COUNT, 2)))?;
        stream.scope(|cuda| stir.image(cuda, &shared).and(stir.buffer(cuda, &words)))?;
        assert_eq!((read_words(&shared, 0)?, words.read(..)?), (stirred(&noise(COUNT, 2)), stirred(&[0; COUNT])));
    }
    Ok(())
}

fn a_destroyed_device_is_an_error(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let (mut stir, mut stream, shared) =
        (Stir::new(interop.gpu())?, interop.gpu().stream()?, interop.create_texture(&desc())?);
    stir.ticks = 100_000_000;
    interop.lend(&[&shared], || stream.scope(|cuda| stir.image(cuda, &shared)))?;
    interop.device().destroy();

    let lost = ErrorKind::VulkanLost;
    assert_fails(interop.release(&[&shared]), lost, &["destroyed"]);
    assert_fails(interop.create_texture(&desc()), lost, &["destroyed"]);
    assert_fails(interop.create_buffer::<u8>(4, BufferUsages::STORAGE), lost, &["destroyed"]);
    assert_fails(interop.gpu().buffer::<u8>(4, Default::default()), lost, &["destroyed"]);
    Ok(())
}

fn a_destroyed_device_that_never_finishes_is_not_waited_for(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let (validated, builder) = (Validated::new(), Gpu::builder().backend(backend).timeout(Duration::from_secs(1)));
    let mut interop = Interop::open(&find_adapter(&validated.instance, &builder)?, &Default::default(), &builder)?;
    let (gpu, shared) = (interop.gpu().clone(), interop.create_texture(&desc())?);
    let device = gpu.device().clone();
    let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    // SAFETY: the semaphore is never destroyed.
    let gate = unsafe {
        let gate = device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut timeline), None)?;
        let queue = interop.queue().as_hal::<Vulkan>().unwrap();
        queue.add_wait_semaphore(gate, Some(1), vk::PipelineStageFlags::ALL_COMMANDS);
        gate
    };
    interop.queue().submit([]);
    interop.device().destroy();

    assert_fails(interop.release(&[&shared]), ErrorKind::VulkanLost, &["destroyed"]);
    drop((shared, interop));
    assert_fails(gpu.close(), ErrorKind::Timeout, &["wgpu's queue", "1s"]);
    // SAFETY: a Gpu that has timed out leaks its device.
    Ok(unsafe { device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(gate).value(1)) }?)
}

fn turns_are_checked_and_survive_failures(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let (shared, mut stream, queue) =
        (interop.create_texture(&desc())?, interop.gpu().stream()?, interop.queue().clone());
    assert_fails(stream.scope(|cuda| cuda.image(&shared).map(drop)), ErrorKind::OutOfTurn, &["release"]);
    assert_fails(interop.acquire(&[&shared]), ErrorKind::OutOfTurn, &["already holds"]);
    assert_fails(interop.lend(&[&shared, &shared], || -> Result<()> { unreachable!() }), ErrorKind::OutOfTurn, &[]);
    assert_fails(open(backend)?.release(&[&shared]), ErrorKind::InvalidInput, &["another Gpu"]);

    // Each of these finds that the one before has left the texture with wgpu.
    assert_fails(interop.lend(&[&shared], || Err::<(), _>(Error::other("mine"))), ErrorKind::Other, &[]);
    catch_unwind(AssertUnwindSafe(|| interop.lend(&[&shared], || -> Result<()> { panic!("while lent") }))).unwrap_err();
    interop.device().poll(wgpu::PollType::wait_indefinitely()).unwrap();
    write(&queue, shared.texture(), 0, &noise(COUNT, 3));
    let has_run = Arc::new(());
    let witness = has_run.clone();
    queue.on_submitted_work_done(move || panic!("in a callback that holds {witness:?}"));
    while Arc::strong_count(&has_run) > 1 {
        interop.lend(&[&shared], || Ok(()))?;
    }
    assert_eq!(interop.lend(&[&shared], || read_words(&shared, 0))?, noise(COUNT, 3));
    Ok(())
}

fn a_callbacks_refused_submit_does_not_fail_the_hand_off(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let (shared, (device, queue)) = (interop.create_texture(&desc())?, handles(&interop));
    let usage = BufferUsages::COPY_DST;
    let mapped =
        device.create_buffer(&wgpu::BufferDescriptor { label: None, size: 4, usage, mapped_at_creation: true });
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.clear_buffer(&mapped, 0, None);
    let (refused, has_run) = (encoder.finish(), Arc::new(()));
    let (witness, same_queue) = (has_run.clone(), queue.clone());
    write(&queue, shared.texture(), 0, &noise(COUNT, 5));
    queue.on_submitted_work_done(move || drop((same_queue.submit([refused]), witness)));
    while Arc::strong_count(&has_run) > 1 {
        interop.lend(&[&shared], || Ok(()))?;
    }
    assert_eq!(interop.lend(&[&shared], || read_words(&shared, 0))?, noise(COUNT, 5));
    Ok(())
}

fn use_out_of_turn_leaves_the_layouts_right(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let (stir, mut stream, device) = (Stir::new(interop.gpu())?, interop.gpu().stream()?, handles(&interop));
    for format in [TextureFormat::Rgba8Unorm, TextureFormat::Depth32Float] {
        let shared = interop.create_texture(&wgpu::TextureDescriptor { format, ..desc() })?;
        let misuse = || drop(Readback::of_texture(&device, shared.texture(), 0).words());
        interop.lend(&[&shared], || {
            misuse();
            shared.write(0, bytemuck::cast_slice(&noise(COUNT, 4)))?;
            stream.scope(|cuda| stir.image(cuda, &shared))?;
            stream.wait()?;
            misuse();
            Ok(())
        })?;
        assert_eq!(Readback::of_texture(&device, shared.texture(), 0).words(), stirred(&noise(COUNT, 4)));
    }
    Ok(())
}

fn dropped_textures_are_freed(backend: Backend) -> Result<()> {
    if ran_in_child(100, &[]) {
        return Ok(());
    }
    let mut interop = open(backend)?;
    let mut descriptors_after = |cycles| {
        for _ in 0..cycles {
            let shared = interop.create_texture(&desc())?;
            drop(Readback::of_texture(&handles(&interop), shared.texture(), 0).words());
            drop(interop.create_buffer::<u32>(COUNT, BufferUsages::STORAGE)?);
            interop.gpu().wait_idle()?;
        }
        Result::<_>::Ok(std::fs::read_dir("/proc/self/fd").unwrap().count())
    };
    // Each allocation that is alive holds a descriptor.
    let (warm, later) = (descriptors_after(10)?, descriptors_after(60)?);
    assert!(later <= warm + 8, "{warm} descriptors have become {later}");
    Ok(())
}
