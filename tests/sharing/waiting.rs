//! A wait goes on while its work makes progress, and times out when that stops.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::Duration,
};

use vkcuda::{Backend, ErrorKind::Timeout, QueueKind, Result, Sampler};

use crate::{
    common::{Validated, assert_fails, open_with, patiently, ran_in_child, with_and_without_validation},
    kernels::{Kernels, words},
};

with_and_without_validation!(
    a_read_outlasts_its_timeout_behind_one_long_scope,
    a_read_outlasts_its_timeout_behind_many_scopes,
    later_work_is_no_progress,
    scopes_that_only_take_textures_time_out,
    threads_time_out_side_by_side,
);

fn open(backend: Backend, milliseconds: u64) -> Validated {
    open_with(backend, |builder| builder.timeout(Duration::from_millis(milliseconds)))
}

fn a_read_outlasts_its_timeout_behind_one_long_scope(backend: Backend) -> Result<()> {
    // Another test's frees would hold up this one's launches.
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open(backend, 1000);
    let (buffer, kernels) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?);
    gpu.stream()?.scope(|cuda| (1..=500).try_for_each(|value| kernels.stamp(cuda, &buffer, 1, value, 5000)))?;
    assert_eq!(buffer.read(..)?, [500, 499]);
    Ok(())
}

fn a_read_outlasts_its_timeout_behind_many_scopes(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open(backend, 1000);
    let (buffer, kernels, mut stream) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?, gpu.stream()?);
    (1..=25).try_for_each(|value| stream.scope(|cuda| kernels.stamp(cuda, &buffer, 1, value, 100_000)))?;
    assert_eq!(buffer.read(..)?, [25, 24]);
    Ok(())
}

fn later_work_is_no_progress(backend: Backend) -> Result<()> {
    let gpu = open(backend, 300);
    let (buffer, kernels, mut stream) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?, gpu.stream()?);
    let (mut queue, is_over) = (gpu.queue(QueueKind::Transfer)?, AtomicBool::new(false));
    stream.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 7, 3_000_000))?;
    let outcome = thread::scope(|threads| {
        threads.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                patiently(|| queue.release(&[])).unwrap();
                thread::sleep(Duration::from_millis(10));
            }
        });
        let outcome = stream.wait();
        is_over.store(true, Ordering::Relaxed);
        outcome
    });
    assert_fails(outcome, Timeout, &["no progress", "300ms"]);
    patiently(|| gpu.wait_idle())
}

fn scopes_that_only_take_textures_time_out(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open(backend, 100);
    let (buffer, image) = (gpu.buffer(2, Default::default())?, gpu.image(&words(8, 8))?);
    let (kernels, mut stream) = (Kernels::compile(&gpu)?, gpu.stream()?);
    stream.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 7, 3_000_000))?;
    // An image keeps only so many textures, and the end of a scope that replaces one has to signal.
    let flood = (0..3000).try_for_each(|border| {
        stream.scope(|cuda| cuda.image(&image)?.texture(&Sampler::POINT.with_border([border as f32; 4])).map(drop))
    });
    assert_fails(flood, Timeout, &["100ms"]);
    assert_eq!(patiently(|| gpu.wait_idle().and_then(|()| buffer.read(..)))?, [7, 0]);
    Ok(())
}

/// One after the other, the last of them would outlast the kernel and succeed.
fn threads_time_out_side_by_side(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open(backend, 700);
    let (busy, other) = (gpu.buffer(2, Default::default())?, gpu.buffer::<u32>(1, Default::default())?);
    let (kernels, mut stream, mut queue) = (Kernels::compile(&gpu)?, gpu.stream()?, gpu.queue(QueueKind::Transfer)?);
    gpu.wait_idle()?;
    stream.scope(|cuda| kernels.stamp(cuda, &busy, 1, 7, 4_000_000))?;
    // The program itself blocks the VkQueue that the library copies on, and then fills it.
    queue.record(&[&busy], |_, _| Ok(()))?;
    (0..256).try_for_each(|value| other.write(0, &[value]))?;
    thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| assert_fails(other.write(0, &[0]), Timeout, &["700ms"]));
        }
    });
    assert_eq!(patiently(|| gpu.wait_idle().and_then(|()| other.read(..)))?, [255]);
    Ok(())
}
