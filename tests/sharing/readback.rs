//! Reads that are started now and collected later.

use std::{thread, time::Duration};

use vkcuda::{Backend, ErrorKind, Result};

use crate::{
    common::{assert_fails, open, open_with, patiently, ran_in_child, with_and_without_validation},
    kernels::{Kernels, assert_filled, words},
};

with_and_without_validation!(
    each_has_the_frame_of_its_own_turn,
    one_behind_a_kernel_holds_nothing_up,
    those_that_are_kept_leave_room_for_other_transfers,
);

fn each_has_the_frame_of_its_own_turn(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (image, kernels, mut stream) = (gpu.image(&words(70, 9))?, Kernels::compile(&gpu)?, gpu.stream()?);
    let mut frames = Vec::new();
    for seed in 0..12 {
        stream.scope(|cuda| kernels.fill(cuda, &image, seed))?;
        if seed % 2 == 0 {
            stream.wait()?;
        }
        frames.push((seed, image.region(0)?.start_read()?));
        drop(image.region(0)?.start_read()?);
    }
    drop(image);
    let check = move || {
        for (seed, mut frame) in frames.into_iter().rev() {
            assert!(frame.to_vec()?.into_iter().eq((seed..seed + 70 * 9).flat_map(u32::to_ne_bytes)), "frame {seed}");
            assert!(frame.is_ready()?);
        }
        Ok(())
    };
    thread::spawn(check).join().unwrap()
}

fn one_behind_a_kernel_holds_nothing_up(backend: Backend) -> Result<()> {
    // Another test's frees would wait for this one's kernel.
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open_with(backend, |builder| builder.timeout(Duration::from_millis(500)));
    let (busy, other) = (gpu.buffer(2, Default::default())?, gpu.image(&words(8, 8))?);
    let (kernels, mut stream) = (Kernels::compile(&gpu)?, gpu.stream()?);
    stream.scope(|cuda| kernels.fill(cuda, &other, 1))?;
    patiently(|| gpu.wait_idle())?;

    stream.scope(|cuda| kernels.stamp(cuda, &busy, 1, 7, 3_000_000))?;
    let mut started = busy.start_read(..1)?;
    busy.write(0, &[8])?;
    assert_filled(&other, 1);
    assert!(!started.is_ready()?);
    assert_fails(started.wait(), ErrorKind::Timeout, &["500ms"]);
    let is_ready = (0..3000).any(|_| {
        thread::sleep(Duration::from_millis(10));
        started.is_ready().unwrap()
    });
    assert!(is_ready);
    assert_eq!((started.wait()?, &*busy.read(..1)?), (&[7][..], &[8][..]));
    assert!(busy.start_read(1..1)?.wait()?.is_empty());
    Ok(())
}

fn those_that_are_kept_leave_room_for_other_transfers(backend: Backend) -> Result<()> {
    // The staging memory has room for 1,024 of the smallest transfers.
    let gpu = open(backend);
    let (buffer, mut kept) = (gpu.buffer(1, Default::default())?, Vec::new());
    for value in 0..1040_u32 {
        buffer.write(0, &[value])?;
        kept.push(buffer.start_read(..)?);
        assert_eq!(kept[value as usize].wait()?, [value]);
    }
    assert_eq!(kept[3].wait()?, [3]);
    Ok(())
}
