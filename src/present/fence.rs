//! A fence that knows whether it is pending.
#![allow(unsafe_code)]

use std::{mem::ManuallyDrop, sync::Arc, time::Duration};

use ash::vk;

use crate::{
    error::{Call, Error, Result},
    vulkan::{Device, Owned},
};

pub(super) struct Fence {
    owned: ManuallyDrop<Owned<vk::Fence>>,
    /// Whether a signal has been asked for and not yet seen.
    pub pending: bool,
}

impl Fence {
    pub fn new(device: &Arc<Device>) -> Result<Self> {
        // SAFETY: a plain fence.
        let owned = unsafe { device.own("vkCreateFence", device.raw.create_fence(&Default::default(), None)) }?;
        Ok(Self { owned: ManuallyDrop::new(owned), pending: false })
    }

    pub fn device(&self) -> &Device {
        &self.owned.device
    }

    /// Resets the fence for another signal.
    pub fn prepare(&mut self) -> Result<vk::Fence> {
        if self.pending {
            return Err(Error::invalid("a fence cannot be reset while its signal is pending"));
        }
        // SAFETY: a live fence that is not pending.
        unsafe { self.owned.device.raw.reset_fences(&[self.owned.raw]) }.call("vkResetFences").map(|()| self.owned.raw)
    }

    /// Whether no signal is pending after at most `timeout`.
    pub fn wait(&mut self, timeout: Duration) -> Result<bool> {
        if self.pending {
            let Owned { raw, device } = &*self.owned;
            // SAFETY: a live fence.
            let wait = |nanoseconds| unsafe { device.raw.wait_for_fences(&[*raw], true, nanoseconds) };
            self.pending = device.quirks.blocking(timeout, wait).call("vkWaitForFences")?.is_none();
        }
        Ok(!self.pending)
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        // No point on a timeline follows the window system's signal, so this cannot be retired.
        if matches!(self.wait(Duration::ZERO), Ok(false)) {
            return tracing::warn!("leaking a fence that is still pending, and its device");
        }
        // SAFETY: the field is not used again.
        unsafe { ManuallyDrop::drop(&mut self.owned) }
    }
}
