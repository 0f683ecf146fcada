//! Fences, and waits that leave the validation layer free for other threads.
#![allow(unsafe_code)]

use std::{
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use ash::{prelude::VkResult, vk};

use crate::{
    error::{Call, Result},
    vulkan::{Device, Owned, is_validating, serialised},
};

pub(super) struct Fence {
    owned: Owned<vk::Fence>,
    /// Whether a signal has been asked for and not yet seen.
    pub pending: bool,
}

impl Fence {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        // SAFETY: a plain fence.
        let owned = device.own("vkCreateFence", unsafe { device.raw.create_fence(&Default::default(), None) })?;
        Ok(Self { owned, pending: false })
    }

    /// Resets a fence that is not pending.
    pub fn prepare(&mut self) -> Result<vk::Fence> {
        // SAFETY: as documented above.
        unsafe { self.owned.device.raw.reset_fences(&[self.owned.raw]) }.call("vkResetFences").map(|()| self.owned.raw)
    }

    /// Whether no signal is pending after at most `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        if self.pending {
            let Owned { raw, device } = &self.owned;
            // SAFETY: a live fence.
            match within(timeout, |nanoseconds| unsafe { device.raw.wait_for_fences(&[*raw], true, nanoseconds) }) {
                Err(vk::Result::TIMEOUT) => return Ok(false),
                other => other.call("vkWaitForFences")?,
            }
            self.pending = false;
        }
        Ok(true)
    }
}

/// Makes a call that waits for as many nanoseconds as it is given. Under validation that is none, again and again.
pub(super) fn within<T>(timeout: Duration, call: impl Fn(u64) -> VkResult<T>) -> VkResult<T> {
    if !is_validating() {
        return call(timeout.as_nanos().try_into().unwrap_or(u64::MAX));
    }
    let start = Instant::now();
    loop {
        match serialised(|| call(0)) {
            Err(vk::Result::TIMEOUT | vk::Result::NOT_READY) if start.elapsed() < timeout => {
                thread::sleep(Duration::from_micros(100));
            }
            outcome => return outcome,
        }
    }
}
