//! A hand-off out of turn is an error that changes nothing. What does not compile is in `docs/synchronisation.md`.

use vkcuda::{Backend, ErrorKind::OutOfTurn, Grid, QueueKind, Result};

use crate::{
    common::{assert_fails, open, with_and_without_validation},
    kernels::{Kernels, assert_filled, words},
};

with_and_without_validation!(a_queue_out_of_turn, a_stream_out_of_turn, a_region_of_another_gpu);

fn a_queue_out_of_turn(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (held, free) = (gpu.image(&words(8, 8))?, gpu.image(&words(8, 8))?);
    let (mut queue, mut other) = (gpu.queue(QueueKind::Graphics)?, gpu.queue(QueueKind::Transfer)?);

    assert_fails(queue.release(&[&held]), OutOfTurn, &["does not hold it"]);
    assert_fails(queue.acquire(&[&held, &held]), OutOfTurn, &["already holds it"]);
    queue.acquire(&[&held])?;
    assert_fails(queue.acquire(&[&free, &held]), OutOfTurn, &["already holds it"]);
    assert_fails(other.acquire(&[&free, &held]), OutOfTurn, &["a Vulkan queue holds it", "release"]);
    assert_fails(other.release(&[&held]), OutOfTurn, &["does not hold it"]);
    assert_fails(queue.release(&[&held, &held]), OutOfTurn, &["once"]);
    assert_fails(queue.release(&[&held, &free]), OutOfTurn, &["does not hold it"]);
    assert_fails(held.read(0), OutOfTurn, &["a Vulkan queue holds it"]);
    queue.release(&[&held])?;
    other.record(&[&held, &free], |_, _| Ok(()))
}

fn a_stream_out_of_turn(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (image, kernels) = (gpu.image(&words(8, 8))?, Kernels::compile(&gpu)?);
    let (mut stream, mut other, mut queue) = (gpu.stream()?, gpu.stream()?, gpu.queue(QueueKind::Compute)?);

    queue.acquire(&[&image])?;
    assert_fails(stream.scope(|cuda| kernels.fill(cuda, &image, 1)), OutOfTurn, &["a Vulkan queue holds it"]);
    queue.release(&[&image])?;

    stream.scope(|cuda| {
        kernels.fill(cuda, &image, 2)?;
        assert_fails(queue.acquire(&[&image]), OutOfTurn, &["a stream holds it"]);
        assert_fails(image.read(0), OutOfTurn, &["a stream holds it"]);
        assert_fails(other.scope(|inner| kernels.fill(inner, &image, 3)), OutOfTurn, &["a stream holds it"]);

        let (fill, surface) = (kernels.0.function("fill")?, cuda.image(&image)?.surface(0)?);
        // SAFETY: the kernel takes these arguments and checks its bounds.
        let borrowed = other.scope(|inner| unsafe { inner.launch(&fill, Grid::cover(8, 8), (surface, 8, 8, 4)) });
        assert_fails(borrowed, OutOfTurn, &["argument 1", "another stream"]);
        Ok(())
    })?;
    assert_filled(&image, 2);
    Ok(())
}

/// Each `Gpu` numbers its streams from the same start.
fn a_region_of_another_gpu(backend: Backend) -> Result<()> {
    let (gpu, other) = (open(backend), open(backend));
    let (buffer, mut stream, mut foreign) = (gpu.buffer::<u32>(2, Default::default())?, gpu.stream()?, other.stream()?);
    stream.scope(|cuda| {
        let (from, to) = (cuda.buffer(&buffer)?.region(..1)?, cuda.buffer(&buffer)?.region(1..)?);
        assert_fails(foreign.scope(|inner| inner.copy(from, to)), OutOfTurn, &["another stream"]);
        Ok(())
    })
}
