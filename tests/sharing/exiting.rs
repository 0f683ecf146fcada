//! The process exits while a device is open and at work.

use std::{mem, thread, time::Duration};

use vkcuda::{Backend, Result};

use crate::{
    common::{on_every_backend, open, ran_in_child},
    kernels::Kernels,
};

on_every_backend!(our_threads_stay_out_of_the_drivers);

fn our_threads_stay_out_of_the_drivers(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    extern "C" fn linger() {
        thread::sleep(Duration::from_millis(1500));
    }
    // SAFETY: the handler only sleeps. It runs after those of the drivers and the layer, which are loaded later.
    assert_eq!(unsafe { libc::atexit(linger) }, 0);

    let gpu = open(backend);
    let (buffer, kernels) = (gpu.buffer(2, Default::default())?, Kernels::compile(&gpu)?);
    let (mut slow, mut waiting) = (gpu.stream()?, gpu.stream()?);
    slow.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 7, 1_000_000))?;
    waiting.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 8, 0))?;
    drop(buffer);
    thread::sleep(Duration::from_millis(300));
    mem::forget((gpu, kernels, slow, waiting));
    Ok(())
}
