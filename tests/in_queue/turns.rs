//! A queue's scope among the other turns.

use std::panic::{AssertUnwindSafe, catch_unwind};

use vkcuda::{
    Backend, Error, ErrorKind, QueueKind, Result, Shared,
    ash::vk::{ImageLayout, ImageUsageFlags},
    trace::EventKind,
};

use crate::{
    common::{assert_fails, with_and_without_validation},
    rig::{Kernels, PICTURE, Rig, painted},
};

with_and_without_validation!(
    the_routes_mix_in_any_order,
    what_the_queue_holds_stays_held,
    a_resource_is_held_for_the_whole_scope,
    work_before_a_failure_runs,
    what_is_dropped_outlives_the_work,
    a_trace_shows_both_routes,
);

fn the_routes_mix_in_any_order(backend: Backend) -> Result<()> {
    let Rig { queue, stream, kernels, gpu } = &mut Rig::new(backend)?;
    let (mut graphics, mut expected) = (gpu.queue(QueueKind::Graphics)?, 0_u32);
    let word = gpu.cuda_buffer(1, Default::default())?;
    for round in 0..600_u32 {
        let step = |cuda: &_| kernels.step(cuda, &word, round);
        match round.wrapping_mul(2_654_435_761) >> 29 {
            0 | 1 => stream.scope(step),
            2 | 3 => queue.scope(step),
            4 => graphics.scope(step),
            5 => graphics.deferred_scope(step),
            _ => queue.deferred_scope(step),
        }?;
        expected = expected.wrapping_mul(3).wrapping_add(round);
    }
    assert_eq!(word.read(..)?, [expected]);
    Ok(())
}

fn what_the_queue_holds_stays_held(backend: Backend) -> Result<()> {
    let Rig { queue, stream, kernels, gpu } = &mut Rig::new(backend)?;
    let desc = PICTURE.with_usage(ImageUsageFlags::SAMPLED).with_resting_layout(ImageLayout::SHADER_READ_ONLY_OPTIMAL);
    let (held, free, word) = (gpu.image(&desc)?, gpu.image(&desc)?, gpu.buffer(1, Default::default())?);
    queue.acquire(&[&held])?;
    for add in [1, 2] {
        queue.deferred_scope(|cuda| {
            kernels.step(cuda, &word, add)?;
            kernels.paint(cuda, &held, &word)?;
            cuda.copy(cuda.image(&held)?.region(0)?, cuda.image(&free)?.region(0)?)
        })?;
    }
    assert_fails(stream.scope(|cuda| cuda.image(&held).map(drop)), ErrorKind::OutOfTurn, &["a Vulkan queue holds it"]);
    assert!(free.read(0)? == painted(5));
    queue.release(&[&held])?;
    assert!(held.read(0)? == painted(5));
    Ok(())
}

fn a_resource_is_held_for_the_whole_scope(backend: Backend) -> Result<()> {
    let Rig { queue, stream, gpu, .. } = &mut Rig::new(backend)?;
    let (word, mut other) = (gpu.buffer::<u32>(1, Default::default())?, gpu.queue(QueueKind::Compute)?);
    queue.scope(|cuda| {
        cuda.buffer(&word)?;
        let words = &["a queue's scope holds it"];
        assert_fails(stream.scope(|cuda| cuda.buffer(&word).map(drop)), ErrorKind::OutOfTurn, words);
        assert_fails(other.scope(|cuda| cuda.buffer(&word).map(drop)), ErrorKind::OutOfTurn, words);
        assert_fails(other.acquire(&[&word]), ErrorKind::OutOfTurn, words);
        assert_fails(word.read(..), ErrorKind::OutOfTurn, words);
        Ok(())
    })?;
    other.acquire(&[&word])?;
    assert_fails(queue.scope(|cuda| cuda.buffer(&word).map(drop)), ErrorKind::OutOfTurn, &["a Vulkan queue holds it"]);
    let inside = other.with_raw(|_| queue.scope(|_| Ok(())))?;
    assert_fails(inside, ErrorKind::InvalidInput, &["with_raw"]);
    Ok(())
}

fn work_before_a_failure_runs(backend: Backend) -> Result<()> {
    let Rig { queue, kernels, gpu, .. } = &mut Rig::new(backend)?;
    let word = gpu.buffer(1, Default::default())?;
    let failed = queue.scope(|cuda| kernels.step(cuda, &word, 1).and(Err::<(), _>(Error::other("mine"))));
    assert_eq!(failed.unwrap_err().kind(), ErrorKind::Other);
    let panicking = || queue.scope(|cuda| kernels.step(cuda, &word, 2).map(|()| panic!("in the scope")));
    assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
    queue.scope(|cuda| kernels.step(cuda, &word, 3))?;
    queue.wait()?;
    assert_eq!(word.read(..)?, [18]);
    Ok(())
}

fn what_is_dropped_outlives_the_work(backend: Backend) -> Result<()> {
    let Rig { queue, gpu, .. } = &mut Rig::new(backend)?;
    let kept = gpu.image(&PICTURE)?;
    queue.deferred_scope(|cuda| {
        let (kernels, word, image) = (Kernels::new(gpu)?, gpu.buffer(1, Default::default())?, gpu.image(&PICTURE)?);
        kernels.step(cuda, &word, 9)?;
        kernels.paint(cuda, &image, &word)?;
        cuda.copy(cuda.image(&image)?.region(0)?, cuda.image(&kept)?.region(0)?)?;
        drop((kernels, word, image));
        // This frees all that nothing keeps.
        gpu.wait_idle()
    })?;
    assert!(kept.read(0)? == painted(9));
    Ok(())
}

fn a_trace_shows_both_routes(backend: Backend) -> Result<()> {
    let Rig { queue, stream, kernels, gpu } = &mut Rig::new(backend)?;
    let (word, other) = (gpu.buffer(1, Default::default())?, gpu.buffer::<u32>(1, Default::default())?);
    let recorder = gpu.record_trace(100)?;
    stream.scope(|cuda| kernels.step(cuda, &word, 1))?;
    queue.deferred_scope(|cuda| {
        kernels.step(cuda, &word, 2)?;
        cuda.copy(cuda.buffer(&word)?.region(..)?, cuda.buffer(&other)?.region(..)?)
    })?;
    let trace = recorder.finish()?;
    let work = trace.events().iter().filter(|event| matches!(event.kind(), EventKind::Launch | EventKind::Copy));
    let [on_stream, in_queue, copy] = work.collect::<Vec<_>>()[..] else { panic!("{trace:?}") };
    assert_eq!(
        (in_queue.name(), in_queue.function(), in_queue.resources()),
        ("step", on_stream.function(), &[word.id()][..])
    );
    assert!(on_stream.track() != in_queue.track() && copy.track() == in_queue.track());
    assert_eq!((copy.resources(), trace.dropped()), (&[word.id(), other.id()][..], 0));
    Ok(())
}
