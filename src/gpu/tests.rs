//! What only the crate itself can arrange or see.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    error::{ErrorKind, Result},
    gpu::{Gpu, GpuBuilder, QueueKind, Sealed},
    types::Backend,
    vulkan::{Dedicated, Memory},
};

/// Fails the test on drop if the validation layer has said anything.
#[derive(Default)]
struct Silent(Arc<Mutex<Vec<String>>>);

impl Drop for Silent {
    fn drop(&mut self) {
        assert!(thread::panicking() || self.0.lock().unwrap().is_empty(), "{:?}", self.0);
    }
}

fn validated(backend: Backend) -> (GpuBuilder, Silent) {
    let silent = Silent::default();
    let seen = silent.0.clone();
    (Gpu::builder().backend(backend).validation(move |text| seen.lock().unwrap().push(text.to_owned())), silent)
}

fn frames_stay_right_across_2_to_the_32(backend: Backend) -> Result<()> {
    let (builder, _silent) = validated(backend);
    let gpu = builder.open()?;

    let (mut stream, mut queue) = (gpu.stream()?, gpu.queue(QueueKind::Compute)?);
    let (word, log) = (gpu.buffer::<usize>(1, Default::default())?, gpu.buffer::<usize>(100, Default::default())?);
    for frame in 0..100 {
        word.write(0, &[frame])?;
        stream.scope(|cuda| cuda.copy(cuda.buffer(&word)?.region(..)?, cuda.buffer(&log)?.region(frame..=frame)?))?;
        queue.record(&[&word], |_, _| Ok(()))?;
    }
    assert_eq!(log.read(..)?, Vec::from_iter(0..100));
    // Those of the stream, the queue and the library's own submits.
    assert!(gpu.context.timelines.iter().filter(|timeline| timeline.submitted().value > 1 << 32).count() >= 3);
    Ok(())
}

#[test]
fn timelines_cross_2_to_the_32_on_the_cpu() -> Result<()> {
    frames_stay_right_across_2_to_the_32(Backend::Cpu)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn timelines_cross_2_to_the_32_on_cuda() -> Result<()> {
    frames_stay_right_across_2_to_the_32(Backend::Cuda)
}

#[test]
fn idle_streams_share_few_timelines_and_go_whole() -> Result<()> {
    let (builder, _silent) = validated(Backend::Cpu);
    let gpu = builder.open()?;
    let word = gpu.buffer::<u32>(1001, Default::default())?;
    word.write(0, &[7])?;
    let mut streams = (0..1000).map(|_| gpu.stream()).collect::<Result<Vec<_>>>()?;
    for (at, stream) in streams.iter_mut().enumerate() {
        stream.scope(|cuda| {
            cuda.copy(cuda.buffer(&word)?.region(at..=at)?, cuda.buffer(&word)?.region(at + 1..=at + 1)?)
        })?;
        stream.wait()?;
    }
    assert_eq!(word.read(1000..)?, [7]);
    assert_eq!(gpu.context.timelines.streams().count(), 64);
    drop((streams, word));
    gpu.close()
}

#[test]
fn a_signal_frees_only_what_was_dropped_before_it() -> Result<()> {
    let (builder, _silent) = validated(Backend::Cpu);
    let gpu = builder.open()?;
    let (buffer, mut queue) = (gpu.buffer::<u32>(1, Default::default())?, gpu.queue(QueueKind::Compute)?);
    let resource = Arc::downgrade(buffer.resource());
    queue.acquire(&[&buffer])?;
    // As another thread might, once it has submitted a use behind this turn's signal.
    queue.record(&[], |_, _| {
        drop(buffer);
        Ok(())
    })?;
    gpu.wait_idle()?;
    assert!(resource.upgrade().is_some());
    queue.release(&[])?;
    gpu.wait_idle()?;
    assert!(resource.upgrade().is_none());
    Ok(())
}

#[test]
fn closing_fails_while_a_thread_that_was_left_behind_has_the_device() -> Result<()> {
    let (builder, _silent) = validated(Backend::Cpu);
    let gpu = builder.timeout(Duration::from_millis(50)).open()?;
    let _of_a_relay = gpu.context.core.clone();
    assert_eq!(gpu.close().unwrap_err().kind(), ErrorKind::Timeout);
    Ok(())
}

/// The layer holds an export against a later import whose descriptor has the same number.
#[test]
#[allow(unsafe_code)]
fn validation_is_silent_on_an_import_after_exports_among_many_open_files() -> Result<()> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let (builder, _silent) = validated(Backend::Cpu);
    let gpu = builder.open()?;
    let exportable = |size| Memory::exportable(&gpu.context.vulkan, size, 0, Dedicated::No);
    let (small, large) = (exportable(4096)?, exportable(8192)?);
    // SAFETY: both are exportable, and the import is of the large one.
    unsafe {
        drop((0..900).map(|_| small.export()).collect::<Result<Vec<_>>>()?);
        let imported = Memory::import(&gpu.context.vulkan, large.export()?, large.size, large.type_index)?;
        assert_ne!(imported.raw(), large.raw());
    }
    Ok(())
}
