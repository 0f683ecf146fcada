//! The waits, barriers and signal of one hand-off, as data.
#![allow(unsafe_code)]

use std::fmt;

use ash::vk;

use crate::vulkan::{Barriers, Commands, Waits};

/// What one of your own submits must do to take resources from CUDA, give them back, or both.
///
/// Every barrier, and every wait, is for `ALL_COMMANDS`. The semaphores are timelines, so their values go in a
/// `VkTimelineSemaphoreSubmitInfo` or in `VkSemaphoreSubmitInfo`. Parts that a hand-off does not have are empty.
/// The default has none, for a submit that shares nothing.
#[derive(Default)]
pub struct Handoff {
    pub(crate) waits: Waits,
    pub(crate) acquire: Barriers,
    pub(crate) release: Barriers,
    pub(crate) signals: [Option<(vk::Semaphore, u64)>; 2],
}

impl Handoff {
    /// The semaphores to wait for, each with its value.
    pub fn waits(&self) -> impl ExactSizeIterator<Item = (vk::Semaphore, u64)> {
        self.waits.semaphores.iter().copied().zip(self.waits.values.iter().copied())
    }

    /// The semaphores to signal, each with its value. There is none in a hand-off that only acquires.
    pub fn signals(&self) -> impl Iterator<Item = (vk::Semaphore, u64)> {
        self.signals.into_iter().flatten()
    }

    /// The waits, for `vkQueueSubmit2`.
    pub fn wait_infos(&self) -> impl ExactSizeIterator<Item = vk::SemaphoreSubmitInfo<'static>> {
        self.waits().map(submit_info)
    }

    /// The signals, for `vkQueueSubmit2`.
    pub fn signal_infos(&self) -> impl Iterator<Item = vk::SemaphoreSubmitInfo<'static>> {
        self.signals().map(submit_info)
    }

    /// The barriers that go before the first use of the resources.
    pub fn acquire_barriers(&self) -> (&[vk::BufferMemoryBarrier<'static>], &[vk::ImageMemoryBarrier<'static>]) {
        (&self.acquire.buffers, &self.acquire.images)
    }

    /// The barriers that go after the last use of the resources.
    pub fn release_barriers(&self) -> (&[vk::BufferMemoryBarrier<'static>], &[vk::ImageMemoryBarrier<'static>]) {
        (&self.release.buffers, &self.release.images)
    }

    /// Records the acquire barriers.
    ///
    /// # Safety
    /// `commands` is of `device`, which is the queue's, and is recording outside a render pass.
    pub unsafe fn record_acquire(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        // SAFETY: the caller's promise, and the turn keeps what the barriers name.
        unsafe { Commands::new(device, commands).barriers(&self.acquire) };
    }

    /// Records the release barriers.
    ///
    /// # Safety
    /// As for [`Handoff::record_acquire`].
    pub unsafe fn record_release(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        // SAFETY: the caller's promise, and the turn keeps what the barriers name.
        unsafe { Commands::new(device, commands).barriers(&self.release) };
    }

    pub(crate) fn clear(&mut self) {
        self.waits.clear();
        self.acquire.clear();
        self.release.clear();
        self.signals = [None; 2];
    }
}

fn submit_info((semaphore, value): (vk::Semaphore, u64)) -> vk::SemaphoreSubmitInfo<'static> {
    let stages = vk::PipelineStageFlags2::ALL_COMMANDS;
    vk::SemaphoreSubmitInfo::default().semaphore(semaphore).value(value).stage_mask(stages)
}

impl fmt::Debug for Handoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Handoff").field("waits", &self.waits().collect::<Vec<_>>()).field("signals", &self.signals))
            .finish_non_exhaustive()
    }
}
