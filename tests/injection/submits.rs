//! When submits are made, and when their command buffers are.

use std::{sync::Barrier, thread};

use vkcuda::{Backend, BorrowedQueue, ErrorKind, Gpu, Queue, QueueKind, Result, ash::vk};

use crate::{
    common::{IS_VALIDATED, assert_fails, open},
    drivers::{FAKE_CUDA, set_variable, with_drivers},
    isolation::Server,
};

const SUBMITS: i32 = 50;

/// NVIDIA's driver cannot take that.
#[test]
fn two_queues_of_a_device_never_submit_at_once() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        set_variable("FAKE_SLOW_SUBMITS", "1");
        // Under the layer, no two calls meet anyway.
        IS_VALIDATED.set(false);
        let engine = open(Backend::Cuda);
        // SAFETY: the idle engine outlives the rest, and does not use lavapipe's one queue. That can stand for two with
        // no lock, because the stand-in passes on one call at a time.
        let queues = unsafe {
            let raw = engine.device().get_device_queue(0, 0);
            let unlocked = || BorrowedQueue::new(0, move |submit| submit(raw));
            let needs = Gpu::builder().requirements_for(engine.entry(), engine.instance(), engine.physical_device())?;
            let gpu = needs.borrow(engine.device(), unlocked())?;
            [gpu.queue(QueueKind::Graphics)?, gpu.borrow_queue(unlocked())?]
        };

        let start = Barrier::new(queues.len());
        let submit = |mut queue: Queue| -> Result<()> {
            start.wait();
            (0..SUBMITS).try_for_each(|_| queue.record(&[], |_, _| Ok(())))?;
            queue.wait()
        };
        drivers.plan_nothing();
        thread::scope(|threads| {
            queues.map(|queue| threads.spawn(|| submit(queue))).into_iter().try_for_each(|it| it.join().unwrap())
        })?;
        assert_eq!(drivers.calls()["vkQueueSubmit"], 2 * SUBMITS);
        assert_eq!(drivers.violations(), "");
        Ok(())
    });
}

#[test]
fn a_command_buffer_is_begun_ahead_and_again_if_that_fails() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open(Backend::Cuda);
        for call in ["vkResetCommandBuffer", "vkBeginCommandBuffer"] {
            let mut queue = gpu.queue(QueueKind::Compute)?;
            // Gives how often the call had been made by the time of the recording, and whether it failed at all.
            let mut submit_and_fail = |nth| {
                drivers.plan(call, nth, vk::Result::ERROR_OUT_OF_HOST_MEMORY.as_raw(), false);
                let mut before = None;
                queue.record(&[], |_, _| {
                    before = drivers.calls().get(call).copied();
                    Ok(())
                })?;
                queue.wait().map(|()| (before, drivers.has_struck()))
            };
            assert_fails(submit_and_fail(1), ErrorKind::OutOfMemory, &[call]);
            assert_eq!(submit_and_fail(2)?, (Some(1), true));
            assert_fails(submit_and_fail(1), ErrorKind::OutOfMemory, &[call]);
            assert_eq!(submit_and_fail(3)?, (Some(1), false));
            assert_eq!(submit_and_fail(2)?, (None, false));
        }
        Ok(())
    });
}
