//! A faulting kernel never freezes Vulkan, and a slow one is not taken for a dead one.

use std::time::Duration;

use vkcuda::{Backend, ErrorKind::Timeout, Image, QueueKind, Result, Scope};

use crate::{
    common::{assert_fails, on_every_backend, open_with},
    kernels::{Kernels, ONE_THREAD},
    survival::survives,
};

on_every_backend!(
    a_trap_while_vulkan_waits,
    a_trap_before_the_signal_is_enqueued,
    a_slow_kernel_times_out_and_still_finishes,
    a_full_queue_is_dropped,
);

fn trap_after(microseconds: u32, cuda: &Scope, kernels: &Kernels, image: &Image) -> Result<()> {
    // SAFETY: a trap is defined behaviour.
    unsafe { cuda.launch(&kernels.0.function("outside")?, ONE_THREAD, (cuda.image(image)?.surface(0)?, microseconds)) }
}

fn a_trap_while_vulkan_waits(backend: Backend) -> Result<()> {
    survives(backend, |cuda, kernels, image| trap_after(200_000, cuda, kernels, image))
}

fn a_trap_before_the_signal_is_enqueued(backend: Backend) -> Result<()> {
    survives(backend, |cuda, kernels, image| {
        trap_after(0, cuda, kernels, image)?;
        std::thread::sleep(Duration::from_millis(300));
        Ok(())
    })
}

fn a_slow_kernel_times_out_and_still_finishes(backend: Backend) -> Result<()> {
    let gpu = open_with(backend, |builder| builder.timeout(Duration::from_millis(300)));
    let (buffer, kernels, mut stream) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?, gpu.stream()?);
    stream.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 7, 3_000_000))?;
    assert_fails(buffer.read(..), Timeout, &["300ms", "GpuBuilder::timeout"]);
    patiently(|| gpu.wait_idle())?;
    assert_eq!(buffer.read(..)?, [7, 0]);
    Ok(())
}

#[test]
fn a_full_cpu_stream_times_out_and_loses_nothing() -> Result<()> {
    let gpu = open_with(Backend::Cpu, |builder| builder.timeout(Duration::from_millis(50)));
    let (buffer, kernels, mut stream) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?, gpu.stream()?);
    let mut accepted = 0;
    let flood = stream.scope(|cuda| {
        kernels.stamp(cuda, &buffer, 1, 0, 2_000_000)?;
        (1..5000).try_for_each(|value| kernels.stamp(cuda, &buffer, 1, value, 0).map(|()| accepted = value))
    });
    assert_fails(flood, Timeout, &["50ms"]);
    assert_eq!(patiently(|| gpu.wait_idle().and_then(|()| buffer.read(..)))?, [accepted, accepted - 1]);
    Ok(())
}

/// Calls `wait` until it no longer times out.
fn patiently<T>(wait: impl FnMut() -> Result<T>) -> Result<T> {
    let mut outcomes = std::iter::repeat_with(wait).take(1200);
    outcomes.find(|outcome| outcome.as_ref().err().is_none_or(|error| error.kind() != Timeout)).unwrap()
}

fn a_full_queue_is_dropped(backend: Backend) -> Result<()> {
    let gpu = open_with(backend, |builder| builder.timeout(Duration::from_millis(50)));
    let (buffer, kernels, mut stream) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?, gpu.stream()?);
    let mut queue = gpu.queue(QueueKind::Compute)?;
    stream.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 7, 2_000_000))?;
    queue.acquire(&[&buffer])?;
    // Until too many submits are pending behind the kernel.
    for _ in 0..256 {
        if queue.release(&[]).is_err() {
            break;
        }
    }
    drop(queue);
    assert_eq!(patiently(|| gpu.wait_idle().and_then(|()| buffer.read(..)))?, [7, 0]);
    Ok(())
}
