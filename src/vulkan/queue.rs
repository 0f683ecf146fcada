//! A `VkQueue`, reached only under its owner's lock.
#![allow(unsafe_code)]

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::Mutex,
};

use ash::vk;

use super::{Device, reentry};
use crate::{
    error::{Call, Error, Result},
    os::lock,
};

/// Takes the queue's lock, and calls its argument with the queue.
pub(crate) type QueueLock = Box<dyn Fn(&mut dyn FnMut(vk::Queue)) + Send + Sync>;

pub(crate) struct Queue {
    pub family: u32,
    pub flags: vk::QueueFlags,
    pub timestamp_bits: u32,
    lock: QueueLock,
}

/// Semaphores to wait for, in the three arrays that `vkQueueSubmit` takes.
#[derive(Default)]
pub(crate) struct Waits {
    pub semaphores: Vec<vk::Semaphore>,
    pub values: Vec<u64>,
    pub stages: Vec<vk::PipelineStageFlags>,
}

impl Waits {
    pub fn clear(&mut self) {
        self.semaphores.clear();
        self.values.clear();
        self.stages.clear();
    }

    /// Keeps one wait for each semaphore, at the highest value.
    pub fn add(&mut self, semaphore: vk::Semaphore, value: u64) {
        if let Some(at) = self.semaphores.iter().position(|&known| known == semaphore) {
            self.values[at] = self.values[at].max(value);
        } else {
            self.semaphores.push(semaphore);
            self.values.push(value);
            self.stages.push(vk::PipelineStageFlags::ALL_COMMANDS);
        }
    }
}

/// One submission.
pub(crate) struct Batch<'a> {
    pub waits: &'a Waits,
    /// Null in a batch that only passes a signal on.
    pub commands: vk::CommandBuffer,
    /// Timelines, with their values.
    pub signals: [Option<(vk::Semaphore, u64)>; 2],
    /// A binary semaphore to signal as well, for a present.
    pub binary_signal: Option<vk::Semaphore>,
}

impl Queue {
    pub fn new(lock: QueueLock, family: u32, properties: vk::QueueFamilyProperties) -> Self {
        // Graphics and compute queues can transfer, whether or not they say so.
        let mut flags = properties.queue_flags;
        if flags.intersects(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE) {
            flags |= vk::QueueFlags::TRANSFER;
        }
        Self { family, flags, timestamp_bits: properties.timestamp_valid_bits, lock }
    }

    /// A queue that only this crate has.
    pub(super) fn exclusive(raw: vk::Queue, family: u32, properties: vk::QueueFamilyProperties) -> Self {
        let raw = Mutex::new(raw);
        Self::new(Box::new(move |body| body(*lock(&raw))), family, properties)
    }

    pub fn with<R>(&self, body: impl FnOnce(vk::Queue) -> R) -> Result<R> {
        let _inside = reentry::enter()?;
        let (mut body, mut result) = (Some(body), None);
        let mut once = |queue| {
            if let Some(body) = body.take() {
                result = Some(body(queue));
            }
        };
        match catch_unwind(AssertUnwindSafe(|| (self.lock)(&mut once))) {
            // Unwinding would free and reuse what the submit has just made pending.
            Err(_) if result.is_some() => {
                tracing::error!("a borrowed queue's hook panicked after it had lent the queue")
            }
            Err(panic) => resume_unwind(panic),
            Ok(()) => {}
        }
        result.ok_or_else(|| Error::invalid("the borrowed queue's hook returned without calling its argument"))
    }

    /// # Safety
    /// `device` is this queue's, and everything in `batch` stays alive until the work has finished.
    pub unsafe fn submit(&self, device: &Device, batch: &Batch<'_>) -> Result<()> {
        let (mut semaphores, mut values, mut count) = ([vk::Semaphore::null(); 3], [0; 3], 0);
        for signal in batch.signals.into_iter().flatten().chain(batch.binary_signal.map(|semaphore| (semaphore, 0))) {
            (semaphores[count], values[count]) = signal;
            count += 1;
        }
        let mut timeline = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&batch.waits.values)
            .signal_semaphore_values(&values[..count]);
        let commands = [batch.commands];
        let info = vk::SubmitInfo::default()
            .wait_semaphores(&batch.waits.semaphores)
            .wait_dst_stage_mask(&batch.waits.stages)
            .command_buffers(if batch.commands == vk::CommandBuffer::null() { &[] } else { &commands })
            .signal_semaphores(&semaphores[..count])
            .push_next(&mut timeline);
        // SAFETY: the caller vouches for the batch.
        unsafe { self.submit_raw(device, &[info], vk::Fence::null()) }
    }

    /// # Safety
    /// `device` is this queue's, `fence` is null or reset, and it and all that `batches` name outlive the work.
    pub unsafe fn submit_raw(&self, device: &Device, batches: &[vk::SubmitInfo<'_>], fence: vk::Fence) -> Result<()> {
        // SAFETY: the queue is locked, and the caller vouches for the rest.
        let submit = |queue| device.quirks.submitting(|| unsafe { device.raw.queue_submit(queue, batches, fence) });
        self.with(submit)?.call("vkQueueSubmit")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_hook(hook: fn(&mut dyn FnMut(vk::Queue))) -> Result<u32> {
        Queue::new(Box::new(hook), 0, Default::default()).with(|_| 7)
    }

    #[test]
    fn a_hook_that_panics_cannot_hide_a_submit() {
        let after = |body: &mut dyn FnMut(vk::Queue)| {
            body(vk::Queue::null());
            panic!("after the submit");
        };
        assert_eq!(with_hook(after).unwrap(), 7);
        assert!(catch_unwind(|| with_hook(|_| panic!("before the submit")).is_ok()).is_err());
    }
}
