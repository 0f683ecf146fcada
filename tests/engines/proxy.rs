//! A third party's bridge to an engine that does not lend its `VkQueue`.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use vkcuda::{
    Backend, Error, ErrorKind, Format, Handoff, ImageDesc, Presenter, QueueKind, QueueProxy, Result, ash::vk,
};

use crate::{
    common::{assert_fails, on_every_backend},
    engine::Engine,
    stir::{Stir, noise, read_words, stirred},
};

on_every_backend!(everything_goes_through_the_proxy);

struct Bridge {
    engine: Arc<Engine>,
    is_failing: AtomicBool,
}

// SAFETY: each call is one submit to the engine's first queue.
unsafe impl QueueProxy for Bridge {
    unsafe fn submit(&self, handoff: &Handoff, record: &mut dyn FnMut(vk::CommandBuffer) -> Result<()>) -> Result<()> {
        if self.is_failing.load(Ordering::Relaxed) {
            return Err(Error::other("the engine is busy"));
        }
        let (device, family) = (&self.engine.device, self.engine.queues[0].family);
        // SAFETY: the pool is this call's own and goes once the engine is idle, and the queue is locked.
        unsafe {
            let pool =
                device.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None)?;
            self.engine.at_exit(move |device| device.destroy_command_pool(pool, None));
            let allocate = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(1);
            let raw = device.allocate_command_buffers(&allocate)?[0];
            device.begin_command_buffer(raw, &Default::default())?;
            record(raw)?;
            device.end_command_buffer(raw)?;
            let (waits, signals): (Vec<_>, Vec<_>) = (handoff.wait_infos().collect(), handoff.signal_infos().collect());
            let commands = [vk::CommandBufferSubmitInfo::default().command_buffer(raw)];
            let info = vk::SubmitInfo2::default().command_buffer_infos(&commands).wait_semaphore_infos(&waits);
            let queue = self.engine.queues[0].raw.lock().unwrap();
            Ok(device.queue_submit2(*queue, &[info.signal_semaphore_infos(&signals)], vk::Fence::null())?)
        }
    }
}

fn everything_goes_through_the_proxy(backend: Backend) -> Result<()> {
    let engine = Engine::new(backend);
    let family = engine.queues[0].family;
    let bridge = Arc::new(Bridge { engine: engine.clone(), is_failing: false.into() });
    // SAFETY: the device is as required, the bridge submits to that family, and the engine is the owner.
    let gpu = unsafe {
        engine.requirements().with_owner(engine.clone()).borrow_through(&engine.device, family, bridge.clone())
    }?;

    let (stir, mut stream, mut queue) = (Stir::new(&gpu)?, gpu.stream()?, gpu.queue(QueueKind::Graphics)?);
    let (image, mut words) = (gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, 37, 19))?, noise(37 * 19, 1));
    image.write(0, bytemuck::cast_slice(&words))?;
    for _ in 0..5 {
        stream.scope(|cuda| stir.image(cuda, &image))?;
        words = stirred(&words);
        bridge.is_failing.store(true, Ordering::Relaxed);
        assert_fails(queue.acquire(&[&image]), ErrorKind::Other, &[]);
        bridge.is_failing.store(false, Ordering::Relaxed);
        queue.acquire(&[&image])?;
        queue.release(&[&image])?;
    }
    assert_eq!(read_words(&image, 0)?, words);
    let other = gpu.buffer::<u32>(1, Default::default())?;
    queue.record(&[&image], |_, _| other.write(0, &[7]))?;
    assert_eq!(other.read(..)?, [7]);
    let mut presenter = Presenter::offscreen(&gpu, [37, 19])?;
    presenter.present(&image)?;
    assert_eq!(presenter.read_pixels()?, bytemuck::cast_slice::<_, u8>(&words));
    assert_fails(queue.with_raw(drop), ErrorKind::Unsupported, &["proxy"]);
    Ok(())
}
