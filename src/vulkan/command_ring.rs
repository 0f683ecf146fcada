//! Command buffers that are used again once a timeline has passed their value.
#![allow(unsafe_code)]

use std::{collections::VecDeque, mem, sync::Arc};

use ash::vk;

use super::{Commands, Device, Owned};
use crate::error::{Call, Error, Result};

pub(crate) struct CommandRing {
    pool: Owned<vk::CommandPool>,
    /// Oldest first.
    buffers: VecDeque<(vk::CommandBuffer, u64)>,
    /// Whether the oldest is recording, and has no command yet.
    has_begun: bool,
}

impl CommandRing {
    pub fn new(device: &Arc<Device>, family: u32, capacity: usize) -> Result<Self> {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(family);
        // SAFETY: the device has a queue of this family.
        let pool = unsafe { device.own("vkCreateCommandPool", device.raw.create_command_pool(&info, None)) }?;
        Ok(Self { pool, buffers: VecDeque::with_capacity(capacity), has_begun: false })
    }

    pub fn len(&self) -> usize {
        self.buffers.len()
    }

    /// The value after which the oldest buffer is free.
    pub fn oldest(&self) -> Option<u64> {
        self.buffers.front().map(|&(_, value)| value)
    }

    /// Makes the buffer that finished last the oldest, as it is the likeliest to be in the CPU's cache. Gives whether
    /// any has finished.
    pub fn pick_finished(&mut self, reached: u64) -> bool {
        let last = self.buffers.partition_point(|&(_, value)| value <= reached).checked_sub(1);
        let Some((raw, _)) = last.and_then(|last| self.buffers.remove(last)) else { return false };
        self.buffers.push_front((raw, 0));
        true
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Begins a new command buffer or, with `reuse`, the oldest, for the next [`record`](CommandRing::record).
    ///
    /// # Safety
    /// With `reuse`, there is one, and it is not pending.
    pub unsafe fn begin(&mut self, reuse: bool) -> Result<()> {
        self.has_begun = false;
        let device = &self.pool.device.raw;
        if !reuse {
            let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool.raw).command_buffer_count(1);
            // Not through ash, whose result is a `Vec`: a ring can grow in any frame, and frames do not allocate.
            let (allocate, mut new) = (device.fp_v1_0().allocate_command_buffers, vk::CommandBuffer::null());
            // SAFETY: `&mut self` gives the pool to this thread alone, and one buffer is asked for.
            unsafe { allocate(device.handle(), &info, &mut new) }.result().call("vkAllocateCommandBuffers")?;
            self.buffers.push_front((new, 0));
        }
        let raw = self.buffers.front().map_or(vk::CommandBuffer::null(), |&(raw, _)| raw);
        let begin = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the buffer is not pending. The reset also mends one that an error or a panic left open.
        unsafe {
            device.reset_command_buffer(raw, Default::default()).call("vkResetCommandBuffer")?;
            device.begin_command_buffer(raw, &begin).call("vkBeginCommandBuffer")?;
        }
        self.has_begun = true;
        Ok(())
    }

    /// Fills and ends the buffer that has begun.
    pub fn record(&mut self, body: impl FnOnce(Commands<'_>) -> Result<()>) -> Result<vk::CommandBuffer> {
        let begun = self.buffers.front().filter(|_| mem::take(&mut self.has_begun));
        let &(raw, _) = begun.ok_or_else(|| Error::invalid("no command buffer has begun"))?;
        let device = &self.pool.device.raw;
        // SAFETY: the buffer is recording, and `&mut self` gives its pool to this thread alone.
        body(unsafe { Commands::new(device, raw) })?;
        // SAFETY: as above.
        unsafe { device.end_command_buffer(raw) }.call("vkEndCommandBuffer")?;
        Ok(raw)
    }

    /// Notes that the buffer just recorded is pending until `value`.
    pub fn submitted(&mut self, value: u64) {
        if let Some((raw, _)) = self.buffers.pop_front() {
            self.buffers.push_back((raw, value));
        }
    }
}
