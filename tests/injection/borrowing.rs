//! One call fails on an engine's device, which goes on and gets its owner back.

use std::sync::{Arc, Mutex};

use vkcuda::{Backend, BorrowedQueue, Format, Gpu, Handoff, ImageDesc, QueueKind, Result, ash::vk};

use crate::{
    common::open,
    drivers::{FAKE_CUDA, with_drivers},
    every_call::{BOTH, LAYER_LIST, RETRIES},
    isolation::Server,
    sweep::{Run, Sweep},
};

/// An idle `Gpu` stands for the engine: its device is as required.
struct Engine {
    gpu: Gpu,
    queue: Mutex<vk::Queue>,
    pool: vk::CommandPool,
    commands: vk::CommandBuffer,
}

impl Engine {
    fn new(gpu: Gpu) -> Result<Arc<Self>> {
        let pool = vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        // SAFETY: lavapipe has one queue, which the idle `Gpu` does not use.
        unsafe {
            let (queue, pool) =
                (gpu.device().get_device_queue(0, 0).into(), gpu.device().create_command_pool(&pool, None)?);
            let one = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            Ok(Arc::new(Self { commands: gpu.device().allocate_command_buffers(&one)?[0], gpu, queue, pool }))
        }
    }

    fn lend(self: &Arc<Self>) -> Result<Gpu> {
        let (gpu, hooked) = (&self.gpu, self.clone());
        let queue = BorrowedQueue::new(0, move |submit| submit(*hooked.queue.lock().unwrap()));
        // SAFETY: the hook locks the queue, and the owner keeps the device.
        unsafe {
            let requirements = Gpu::builder().requirements_for(gpu.entry(), gpu.instance(), gpu.physical_device())?;
            requirements.with_owner(self.clone()).borrow(gpu.device(), queue)
        }
    }

    fn submit(&self, handoff: &Handoff) -> Result<()> {
        let device = self.gpu.device();
        let (waits, signals): (Vec<_>, Vec<_>) = (handoff.wait_infos().collect(), handoff.signal_infos().collect());
        let commands = [vk::CommandBufferSubmitInfo::default().command_buffer(self.commands)];
        let info = vk::SubmitInfo2::default().command_buffer_infos(&commands).wait_semaphore_infos(&waits);
        // SAFETY: a scene submits once, and has finished before the next begins.
        unsafe {
            device.reset_command_buffer(self.commands, Default::default())?;
            device.begin_command_buffer(self.commands, &Default::default())?;
            handoff.record_acquire(device, self.commands);
            handoff.record_release(device, self.commands);
            device.end_command_buffer(self.commands)?;
            let info = [info.signal_semaphore_infos(&signals)];
            Ok(device.queue_submit2(*self.queue.lock().unwrap(), &info, vk::Fence::null())?)
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: its one command buffer has finished.
        unsafe { self.gpu.device().destroy_command_pool(self.pool, None) }
    }
}

/// The `Gpu` is new each time, so its kernel for mip levels is compiled each time.
fn make_mips_and_draw(run: &Run, engine: &Arc<Engine>) -> Result<()> {
    let (gpu, before) = (run.step(|| engine.lend())?, run.drivers.kernels_run());
    let (mut stream, mut queue) = (run.step(|| gpu.stream())?, run.step(|| gpu.queue(QueueKind::Graphics))?);
    let image = run.step(|| gpu.image(&ImageDesc::new_2d(Format::R8Unorm, 4, 1).with_levels(3)))?;
    run.step(|| image.write(0, &[1, 2, 3, 4]))?;
    run.step(|| stream.scope(|cuda| cuda.generate_mips(&image)))?;
    // SAFETY: the engine submits all of the hand-off or none.
    run.step(|| unsafe { queue.turn_with(&[&image], |handoff| engine.submit(handoff)) })?;
    assert_eq!(run.step(|| image.read(0))?, [1, 2, 3, 4]);
    assert!(run.drivers.kernels_run() >= before + 2);
    drop((stream, queue, image));
    gpu.close()
}

#[test]
fn in_borrowing_a_device_and_making_mip_levels() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open(Backend::Cuda);
        let (engine, survivable) = (Engine::new(gpu.clone())?, &[RETRIES, &[LAYER_LIST]].concat());
        Sweep { drivers, gpu: None, api: "", failures: BOTH, survivable }.play("borrowing", |run| {
            let outcome = make_mips_and_draw(run, &engine);
            assert_eq!(Arc::strong_count(&engine), 1, "the owner or the hook was kept");
            outcome
        })
    });
}
