//! An engine's own command buffers and submits.

use std::collections::VecDeque;

use anyhow::Result;
use vkcuda::{Completion, Gpu, Queue, ash::vk};

/// As many as the hand-written design has.
const IN_FLIGHT: u32 = 64;

pub struct Engine {
    /// The oldest first, each with its last submit.
    buffers: VecDeque<(vk::CommandBuffer, Completion)>,
    pool: vk::CommandPool,
    raw_queue: vk::Queue,
    gpu: Gpu,
}

impl Engine {
    pub fn new(gpu: &Gpu, queue: &Queue) -> Result<Self> {
        let (device, flags) = (gpu.device(), vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let info = vk::CommandPoolCreateInfo::default().flags(flags).queue_family_index(queue.family());
        // SAFETY: the family is of this device.
        let (pool, buffers) = unsafe {
            let pool = device.create_command_pool(&info, None)?;
            let info = vk::CommandBufferAllocateInfo::default().command_pool(pool).command_buffer_count(IN_FLIGHT);
            (pool, device.allocate_command_buffers(&info)?)
        };
        let buffers = buffers.into_iter().map(|buffer| (buffer, queue.completion())).collect();
        Ok(Self { buffers, pool, raw_queue: queue.with_raw(|raw| raw)?, gpu: gpu.clone() })
    }

    /// # Safety
    /// `queue` is the one that this was made for, and nothing else submits to it meanwhile.
    pub unsafe fn submit(
        &mut self,
        queue: &mut Queue,
        record: impl FnOnce(vk::CommandBuffer) -> vkcuda::Result<()>,
    ) -> Result<()> {
        let (device, (commands, last)) = (self.gpu.device(), &mut self.buffers[0]);
        last.wait()?;
        let once = vk::CommandBufferBeginInfo::default().flags(vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT);
        // SAFETY: the caller's promise. The buffer is idle, and a turn without resources has only signals.
        unsafe {
            queue.turn_with(&[], |handoff| {
                device.begin_command_buffer(*commands, &once)?;
                record(*commands)?;
                device.end_command_buffer(*commands)?;
                let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(*commands)];
                let signals: Vec<_> = handoff.signal_infos().collect();
                let submit = vk::SubmitInfo2::default().command_buffer_infos(&buffers).signal_semaphore_infos(&signals);
                Ok(device.queue_submit2(self.raw_queue, &[submit], vk::Fence::null())?)
            })
        }?;
        *last = queue.completion();
        self.buffers.rotate_left(1);
        Ok(())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        if self.gpu.wait_idle().is_ok() {
            // SAFETY: it is ours, and no work is pending.
            unsafe { self.gpu.device().destroy_command_pool(self.pool, None) };
        }
    }
}
