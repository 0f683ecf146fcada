//! A presenter that is dropped when it cannot wait for its work.

use std::time::Duration;

use anyhow::Result;
use vkcuda::{Backend, Format, Gpu, Presented, Presenter, Queue, QueueKind, ash::vk};

use crate::{
    common::{on_every_backend, patiently},
    isolation::Server,
    pattern::upload,
    show::{SIZE, Show},
    stand_in::{self, Window, stand_in},
    validation::{Opened, both_ways, open, open_from},
};

on_every_backend!(
    a_swapchain_outlives_a_stalled_queue,
    an_acquires_fence_outlives_a_stalled_window_system,
    inside_with_raw_the_window_is_free_on_return
);

fn open_with_short_timeout(backend: Backend) -> Result<Opened> {
    stand_in::install()?;
    stand_in().reset(SIZE, &[Format::Bgra8Unorm]);
    Ok(open_from(Gpu::builder().backend(backend).timeout(Duration::from_millis(200))))
}

/// Runs `body` while the queue waits for a semaphore.
fn stalling<T>(gpu: &Gpu, queue: &Queue, body: impl FnOnce() -> T) -> Result<T> {
    let device = gpu.device();
    let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    // SAFETY: the queue is locked for each use, and is idle when the semaphore is destroyed.
    unsafe {
        let gate = [device.create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut timeline), None)?];
        let mut values = vk::TimelineSemaphoreSubmitInfo::default().wait_semaphore_values(&[1]);
        let stages = [vk::PipelineStageFlags::ALL_COMMANDS];
        let wait = vk::SubmitInfo::default().wait_semaphores(&gate).wait_dst_stage_mask(&stages).push_next(&mut values);
        queue.with_raw(|raw| device.queue_submit(raw, &[wait], vk::Fence::null()))??;
        let result = body();
        device.signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(gate[0]).value(1))?;
        queue.with_raw(|raw| device.queue_wait_idle(raw))??;
        device.destroy_semaphore(gate[0], None);
        Ok(result)
    }
}

fn a_swapchain_outlives_a_stalled_queue(backend: Backend) {
    both_ways(Server::None, || {
        let gpu = open_with_short_timeout(backend)?;
        let (presenter, queue) = (Presenter::new(&gpu, Window, SIZE)?, gpu.queue(QueueKind::Graphics)?);
        assert_eq!(queue.family(), stand_in().family.0);
        let was_kept = stalling(&gpu, &queue, || {
            drop(presenter);
            // Unless it times out, this frees all that is thought to be unused.
            let _ = gpu.wait_idle();
            stand_in().has_swapchain()
        })?;
        assert!(was_kept, "the swapchain was destroyed while its fence was pending");
        patiently(|| gpu.wait_idle())?;
        assert!(!stand_in().has_swapchain());
        Ok(())
    });
}

/// The stand-in fails the test if the fence is destroyed.
fn an_acquires_fence_outlives_a_stalled_window_system(backend: Backend) {
    both_ways(Server::None, || {
        let gpu = open_with_short_timeout(backend)?;
        let (mut presenter, image) =
            (Presenter::new(&gpu, Window, SIZE)?, upload(&gpu, Format::Rgba8Unorm, [1, 1], &[0; 4])?);
        patiently(|| gpu.wait_idle())?;
        stand_in().withholds_images = true;
        assert_eq!(presenter.present(&image)?, Presented::Skipped);
        drop(presenter);
        patiently(|| gpu.wait_idle())?;
        assert!(!stand_in().has_swapchain());
        Ok(())
    });
}

fn inside_with_raw_the_window_is_free_on_return(backend: Backend) {
    both_ways(Server::None, || {
        stand_in::install()?;
        let gpu = open(backend);
        let (mut show, queue) = (Show::new(&gpu)?, gpu.queue(QueueKind::Graphics)?);
        show.begin(Format::Bgra8Unorm);
        let mut presenter = Presenter::new(&gpu, Window, SIZE)?;
        show.queue(&mut presenter, 0);
        queue.with_raw(|_| drop(presenter))?;
        assert_eq!(stand_in().take_frames().len(), 1);
        Ok(())
    });
}
