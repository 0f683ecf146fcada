//! NVIDIA's driver cannot take submits to two queues of a device at once.

use std::{sync::Barrier, thread};

use vkcuda::{Backend, BorrowedQueue, Gpu, Queue, QueueKind, Result};

use crate::{
    common::{IS_VALIDATED, open},
    drivers::{FAKE_CUDA, set_variable, with_drivers},
    isolation::Server,
};

const SUBMITS: i32 = 50;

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
