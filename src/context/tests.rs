//! Timelines that start just below 2^32, which only the crate itself can arrange.

use std::sync::{Arc, Mutex};

use crate::{Backend, Gpu, QueueKind, Result};

fn frames_stay_right_across_2_to_the_32(backend: Backend) -> Result<()> {
    let messages = Arc::new(Mutex::new(Vec::new()));
    let seen = messages.clone();
    let mut builder =
        Gpu::builder().backend(backend).validation(move |text| seen.lock().unwrap().push(text.to_owned()));
    builder.first_value = (1 << 32) - 50;
    let gpu = builder.open()?;

    let (mut stream, mut queue) = (gpu.stream()?, gpu.queue(QueueKind::Compute)?);
    let (word, log) = (gpu.buffer::<usize>(1, Default::default())?, gpu.buffer::<usize>(100, Default::default())?);
    for frame in 0..100 {
        word.write(0, &[frame])?;
        stream.scope(|cuda| cuda.copy(cuda.buffer(&word)?.region(..)?, cuda.buffer(&log)?.region(frame..=frame)?))?;
        queue.record(&[&word], |_, _| Ok(()))?;
    }
    assert_eq!(log.read(..)?, Vec::from_iter(0..100));
    assert!(gpu.context.timelines.iter().all(|timeline| timeline.submitted().value > 1 << 32));
    drop((stream, queue, word, log, gpu));
    assert_eq!(*messages.lock().unwrap(), [""; 0]);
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
