//! A `Gpu` on the engine's device.

use std::{ptr, sync::Arc};

use vkcuda::{
    Backend, BorrowedQueue, ErrorKind, Format, Gpu, ImageDesc, Presenter, QueueKind, Result, Shared,
    ash::vk::{self, Handle},
};

use crate::{
    common::{assert_fails, on_every_backend, open},
    engine::Engine,
    spy::Call,
    stir::{Stir, noise, read_words, stirred, texel_count},
};

on_every_backend!(
    the_device_is_never_idled_or_destroyed_and_only_the_hook_submits,
    close_says_when_the_device_may_be_destroyed,
    the_owner_outlives_everything_whatever_goes_last,
    queues_and_streams_share_resources,
    what_cannot_be_borrowed_is_refused,
);

const DESC: ImageDesc = ImageDesc::new_2d(Format::Rgba8Unorm, 37, 19);

fn the_device_is_never_idled_or_destroyed_and_only_the_hook_submits(backend: Backend) -> Result<()> {
    let engine = Engine::new(backend);
    let (gpu, words) = (engine.lend(), noise(texel_count(&DESC, 0), 1));
    let (found, own) = (engine.staging(&vec![0; words.len()]), engine.staging(&words));
    {
        let (stir, mut stream, mut queue) = (Stir::new(&gpu)?, gpu.stream()?, gpu.queue(QueueKind::Graphics)?);
        let (image, buffer) = (gpu.image(&DESC)?, gpu.buffer::<u32>(5, Default::default())?);
        image.write(0, bytemuck::cast_slice(&words))?;
        stream.scope(|cuda| stir.image(cuda, &image))?;
        queue.acquire(&[&image])?;
        let fence = engine.run(|commands| commands.download(image.raw(), &DESC, 0, &found));
        queue.release(&[&image])?;
        assert_eq!(engine.read(&found, fence), stirred(&words));
        assert_eq!(read_words(&image, 0)?, stirred(&words));

        let mut presenter = Presenter::offscreen(&gpu, DESC.size())?;
        presenter.present(&image)?;
        assert_eq!(presenter.read_pixels()?.len(), 4 * words.len());
        queue.record(&[&image], |_, _| Ok(()))?;
        assert_eq!(queue.with_raw(|raw| raw)?, *engine.queues[0].raw.lock().unwrap());
        gpu.wait_idle()?;
        // Dropping the queue has to release this.
        queue.acquire(&[&buffer])?;
    }
    gpu.close()?;

    let calls = engine.spy.take();
    assert!(calls.len() >= 10 && calls.iter().all(|&call| call == Call::SubmitInHook), "{calls:?}");
    let fence = engine.run(|commands| commands.copy(own.raw, found.raw, words.len()));
    assert_eq!(engine.read(&found, fence), words);
    Ok(())
}

fn close_says_when_the_device_may_be_destroyed(backend: Backend) -> Result<()> {
    let engine = Engine::new(backend);
    // SAFETY: the engine is dropped only once `close` has succeeded.
    let gpu = unsafe { engine.requirements().borrow(&engine.spied, engine.hook(0)) }?;
    let (mut stir, mut stream, image) = (Stir::new(&gpu)?, gpu.stream()?, gpu.image(&DESC)?);
    assert_fails(gpu.clone().close(), ErrorKind::InvalidInput, &["still alive"]);

    stir.ticks = 200_000_000;
    stream.scope(|cuda| stir.image(cuda, &image))?;
    gpu.queue(QueueKind::Compute)?.acquire(&[&image])?;
    drop((stir, stream, image));
    gpu.close()?;
    // The layer now reports any object of ours that is left.
    drop(Arc::into_inner(engine).unwrap());
    Ok(())
}

fn the_owner_outlives_everything_whatever_goes_last(backend: Backend) -> Result<()> {
    for last in 0..5 {
        let engine = Engine::new(backend);
        let (gpu, alive) = (engine.lend(), Arc::downgrade(&engine));
        let (image, mut stream, mut queue) = (gpu.image(&DESC)?, gpu.stream()?, gpu.queue(QueueKind::Graphics)?);
        let buffer = gpu.buffer::<u32>(texel_count(&DESC, 0), Default::default())?;
        stream.scope(|cuda| cuda.copy(cuda.buffer(&buffer)?.region(..)?, cuda.image(&image)?.region(0)?))?;
        queue.acquire(&[&image])?;

        let mut all: Vec<Box<dyn Send>> =
            vec![Box::new(engine), Box::new(gpu), Box::new(image), Box::new(stream), Box::new(queue)];
        let last = all.remove(last);
        drop((all, buffer));
        assert!(alive.upgrade().is_some());
        drop(last);
        assert!(alive.upgrade().is_none());
    }
    Ok(())
}

/// Two resources go round two streams and a queue of each family, in different orders, with no wait on the host.
fn queues_and_streams_share_resources(backend: Backend) -> Result<()> {
    let engine = Engine::new(backend);
    let gpu = engine.lend();
    let (stir, mut streams) = (Stir::new(&gpu)?, [gpu.stream()?, gpu.stream()?]);
    let mut queues = vec![(0, gpu.queue(QueueKind::Graphics)?)];
    for index in 0..engine.queues.len() {
        // SAFETY: the hook locks that queue.
        queues.push((index, unsafe { gpu.borrow_queue(engine.hook(index)) }?));
        assert_eq!(queues[index + 1].1.family(), engine.queues[index].family);
    }
    let count = texel_count(&DESC, 0);
    let (image, buffer) = (gpu.image(&DESC)?, gpu.buffer::<u32>(count, Default::default())?);
    let (mut texels, mut words, mut checks) = (vec![0; count], vec![0; count], Vec::new());

    for round in 0..24 {
        streams[round % 2].scope(|cuda| stir.image(cuda, &image))?;
        streams[round / 2 % 2].scope(|cuda| stir.buffer(cuda, &buffer))?;
        streams[round / 3 % 2].scope(|cuda| stir.buffer(cuda, &buffer))?;
        (texels, words) = (stirred(&texels), stirred(&stirred(&words)));

        for step in 0..2 {
            let turn = (round + step) % queues.len();
            let ((index, queue), found) = (&mut queues[turn], engine.staging(&vec![0; count]));
            let shared: &[&dyn Shared] = &[&image, &buffer];
            let submit = |handoff: &_| {
                engine.submit(*index, handoff, |commands| match step {
                    0 => commands.download(image.raw(), &DESC, 0, &found),
                    _ => commands.copy(buffer.raw(), found.raw, count),
                })
            };
            // SAFETY: the engine submits all of the hand-off, to that queue.
            let fence = unsafe { queue.turn_with(shared, submit) }?;
            checks.push((found, fence, if step == 0 { texels.clone() } else { words.clone() }));
        }
    }
    for (turn, (found, fence, expected)) in checks.iter().enumerate() {
        assert!(engine.read(found, *fence) == *expected, "turn {turn} saw the wrong words");
    }
    Ok(())
}

fn what_cannot_be_borrowed_is_refused(backend: Backend) -> Result<()> {
    let (engine, builder) = (Engine::new(backend), Gpu::builder().backend(backend));
    let invalid = ErrorKind::InvalidInput;
    // SAFETY: each of these is refused before anything is done with it, or has a hook that gives no queue.
    unsafe {
        let stranger = vk::PhysicalDevice::from_raw(8);
        assert_fails(builder.requirements_for(&engine.entry, &engine.instance, stranger), invalid, &["not of this"]);
        let absent = builder.clone().device_index(99).requirements(&engine.entry, &engine.instance);
        assert_fails(absent, ErrorKind::NoDevice, &["device 99"]);
        assert_fails(builder.clone().cuda_context(ptr::null_mut()), invalid, &["null"]);

        let (owner, no_family) = (Arc::new(()), || BorrowedQueue::new(99, |_| ()));
        let refused = engine.requirements().with_owner(owner.clone()).borrow(&engine.spied, no_family());
        assert_fails(refused, invalid, &["family 99"]);
        assert_eq!(Arc::strong_count(&owner), 1);
        assert_fails(engine.lend().borrow_queue(no_family()), invalid, &["family 99"]);
        assert_fails(open(backend).borrow_queue(engine.hook(0)), invalid, &["its own device"]);

        let gpu = engine.requirements().borrow(&engine.spied, BorrowedQueue::new(0, |_| ()))?;
        assert_fails(gpu.image(&DESC), invalid, &["hook"]);
        gpu.close()?;
    }
    Ok(())
}

#[test]
fn the_cpu_back_end_has_no_stream_to_borrow() -> Result<()> {
    let gpu = open(Backend::Cpu);
    assert!(gpu.raw_cuda_context().is_none());
    // SAFETY: it is refused.
    assert_fails(unsafe { gpu.borrow_stream(ptr::null_mut()) }, ErrorKind::Unsupported, &["CUDA"]);
    assert_fails(gpu.stream()?.scope(|cuda| cuda.raw_stream()), ErrorKind::Unsupported, &["no CUDA stream"]);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_lesser_queue_is_refused_for_what_it_cannot_do() -> Result<()> {
    let engine = Engine::new(Backend::Cuda);
    let both = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
    let borrow = |flags| {
        let queue = engine.queues.iter().position(|queue| queue.flags & both == flags).unwrap();
        // SAFETY: the hook locks that queue, and the engine is the owner.
        unsafe { engine.requirements().with_owner(engine.clone()).borrow(&engine.spied, engine.hook(queue)) }
    };
    assert_fails(borrow(vk::QueueFlags::empty()), ErrorKind::InvalidInput, &["compute", "borrow_queue"]);

    let gpu = borrow(vk::QueueFlags::COMPUTE)?;
    assert_fails(gpu.queue(QueueKind::Graphics), ErrorKind::Unsupported, &["GRAPHICS"]);
    assert_fails(gpu.image(&ImageDesc::new_2d(Format::D32Float, 4, 4)), ErrorKind::Unsupported, &["graphics queue"]);
    assert_eq!(read_words(&gpu.image(&DESC)?, 0)?, vec![0; texel_count(&DESC, 0)]);
    Ok(())
}
