//! Knowing when recorded commands have run, and keeping objects until then.

use std::sync::Arc;

use vkcuda::{Backend, QueueKind, Result, ash::vk};

use crate::{
    common::{on_every_backend, open},
    engine::Engine,
    stir::Stir,
};

on_every_backend!(objects_live_until_their_commands_have_run, kept_objects_may_hold_the_gpu);

/// The engine holds its queue up, behind a semaphore that only this test signals.
fn objects_live_until_their_commands_have_run(backend: Backend) -> Result<()> {
    let engine = Engine::with_validation(backend, false);
    let (gpu, device, witnesses) = (engine.lend(), &engine.device, [Arc::new(()), Arc::new(())]);
    let mut queue = gpu.queue(QueueKind::Graphics)?;
    let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    // SAFETY: the semaphore goes once the engine is idle.
    let gate = unsafe { device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut timeline), None) }?;
    // SAFETY: as above.
    engine.at_exit(move |device| unsafe { device.destroy_semaphore(gate, None) });
    let mut record_behind_gate = |value, witness: &Arc<()>| {
        let stages = vk::PipelineStageFlags2::ALL_COMMANDS;
        let waits = [vk::SemaphoreSubmitInfo::default().semaphore(gate).value(value).stage_mask(stages)];
        let info = vk::SubmitInfo2::default().wait_semaphore_infos(&waits);
        // SAFETY: the queue is locked.
        queue.with_raw(|raw| unsafe { device.queue_submit2(raw, &[info], vk::Fence::null()) })??;
        queue.record(&[], |_, _| Ok(()))?;
        queue.keep(witness.clone());
        Result::<_>::Ok(queue.completion())
    };
    let (first, second) = (record_behind_gate(1, &witnesses[0])?, record_behind_gate(2, &witnesses[1])?);
    let state =
        || Result::<_>::Ok(([first.is_done()?, second.is_done()?], witnesses.each_ref().map(Arc::strong_count)));
    // SAFETY: the values rise.
    let open_gate =
        |value| unsafe { device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(gate).value(value)) };

    // Nothing is asserted while the gate is shut, so that a failure leaves no work behind it.
    let before = state();
    open_gate(1)?;
    let between = first.wait().and_then(|()| queue.record(&[], |_, _| Ok(()))).and_then(|()| state());
    open_gate(2)?;
    queue.wait()?;
    assert_eq!([before?, between?, state()?], [([false; 2], [2, 2]), ([true, false], [1, 2]), ([true; 2], [1, 1])]);
    Ok(())
}

fn kept_objects_may_hold_the_gpu(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (mut stir, words, witness) = (Stir::new(&gpu)?, gpu.buffer::<u32>(4, Default::default())?, Arc::new(()));
    let mut queue = gpu.queue(QueueKind::Compute)?;
    stir.ticks = 50_000_000;
    gpu.stream()?.scope(|cuda| stir.buffer(cuda, &words))?;
    queue.record(&[&words], |_, _| Ok(()))?;
    let completion = queue.completion();
    queue.keep((gpu.clone(), words, witness.clone()));
    drop(queue);
    assert!(completion.is_done()? && Arc::strong_count(&witness) == 1);
    Ok(())
}
