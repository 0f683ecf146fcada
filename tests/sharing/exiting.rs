//! The process exits while a device is open and at work.

use std::{mem, thread, time::Duration};

use vkcuda::{Backend, Gpu, GpuBuilder, Result};

use crate::{
    common::{Messages, on_every_backend, ran_in_child},
    kernels::Kernels,
};

on_every_backend!(under_validation, without_validation);

fn under_validation(backend: Backend) -> Result<()> {
    // The messages are checked as the test ends, before the exit.
    let messages = Messages::default();
    exit_with_work_pending(messages.builder(backend))
}

fn without_validation(backend: Backend) -> Result<()> {
    exit_with_work_pending(Gpu::builder().backend(backend))
}

/// The child must end with status 0.
fn exit_with_work_pending(builder: GpuBuilder) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    extern "C" fn linger() {
        thread::sleep(Duration::from_millis(1500));
    }
    // SAFETY: the handler only sleeps. It runs after those of the drivers and the layer, which are loaded later.
    assert_eq!(unsafe { libc::atexit(linger) }, 0);

    let gpu = builder.open()?;
    let (buffer, kernels) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?);
    let (mut slow, mut waiting) = (gpu.stream()?, gpu.stream()?);
    slow.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 7, 1_000_000))?;
    waiting.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 8, 0))?;
    drop(buffer);
    thread::sleep(Duration::from_millis(300));
    mem::forget((gpu, kernels, slow, waiting));
    Ok(())
}
