//! A deferred scope shares the present pass's submit, and nobody can tell that it was put off.

use std::thread;

use vkcuda::{Backend, Presenter, QueueKind, Result, trace::EventKind};

use crate::{
    common::with_and_without_validation,
    rig::{PICTURE, Rig, painted},
};

with_and_without_validation!(a_frame_is_one_submit, whoever_needs_the_result_gets_it);

fn a_frame_is_one_submit(backend: Backend) -> Result<()> {
    let Rig { queue, kernels, gpu, .. } = &mut Rig::new(backend)?;
    let (image, word) = (gpu.image(&PICTURE)?, gpu.buffer(1, Default::default())?);
    let (mut presenter, recorder) = (Presenter::offscreen(gpu, PICTURE.size())?, gpu.record_trace(1000)?);
    for _ in 0..8 {
        queue.deferred_scope(|cuda| kernels.step(cuda, &word, 1).and_then(|()| kernels.paint(cuda, &image, &word)))?;
        presenter.present(&image)?;
        queue.flush()?;
    }
    let trace = recorder.finish()?;
    let count = |kind| trace.events().iter().filter(|event| event.kind() == kind).count();
    assert_eq!((count(EventKind::Submit), count(EventKind::Launch)), (8, 16));
    assert_eq!(count(EventKind::Signal), if backend == Backend::Cuda { 0 } else { 8 });
    assert!(presenter.read_pixels()? == painted(3280));
    Ok(())
}

fn whoever_needs_the_result_gets_it(backend: Backend) -> Result<()> {
    let Rig { queue, kernels, gpu, .. } = &mut Rig::new(backend)?;
    let (word, mut other) = (gpu.buffer(1, Default::default())?, gpu.queue(QueueKind::Graphics)?);
    let mut step = || queue.deferred_scope(|cuda| kernels.step(cuda, &word, 1));
    step()?;
    assert_eq!(thread::scope(|threads| threads.spawn(|| word.read(..)).join().unwrap())?, [1]);
    step()?;
    word.write(0, &[10])?;
    step()?;
    other.record(&[&word], |_, _| Ok(()))?;
    step()?;
    other.deferred_scope(|cuda| kernels.step(cuda, &word, 6))?;
    drop(other);
    assert_eq!(word.read(..)?, [288]);
    Ok(())
}
