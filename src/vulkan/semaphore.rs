//! Timeline semaphores.
#![allow(unsafe_code)]

use std::{sync::Arc, time::Duration};

use ash::vk;

use super::{Device, Owned};
use crate::{
    error::{Call, Error, Result},
    os::{Deadline, ExternalHandle, exit},
};

const OPAQUE_FD: vk::ExternalSemaphoreHandleTypeFlags = vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD;

pub(crate) struct Semaphore {
    owned: Owned<vk::Semaphore>,
    is_exportable: bool,
}

impl Semaphore {
    /// A timeline, which is exportable where the device can export one.
    pub fn new(device: &Arc<Device>, value: u64) -> Result<Self> {
        Self::create(device, value, device.has(ash::khr::external_semaphore_fd::NAME))
    }

    /// A timeline that stays in this device.
    pub fn private(device: &Arc<Device>, value: u64) -> Result<Self> {
        Self::create(device, value, false)
    }

    fn create(device: &Arc<Device>, value: u64, is_exportable: bool) -> Result<Self> {
        let mut timeline =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE).initial_value(value);
        let mut export = vk::ExportSemaphoreCreateInfo::default().handle_types(OPAQUE_FD);
        let mut info = vk::SemaphoreCreateInfo::default().push_next(&mut timeline);
        if is_exportable {
            info = info.push_next(&mut export);
        }
        // SAFETY: timeline semaphores are enabled, and the chain outlives the call.
        unsafe { device.own("vkCreateSemaphore", device.raw.create_semaphore(&info, None)) }
            .map(|owned| Self { owned, is_exportable })
    }

    pub fn raw(&self) -> vk::Semaphore {
        self.owned.raw
    }

    /// A new descriptor.
    pub fn export(&self) -> Result<ExternalHandle> {
        if !self.is_exportable {
            return Err(Error::unsupported("the Vulkan device cannot export a semaphore"));
        }
        let info = vk::SemaphoreGetFdInfoKHR::default().semaphore(self.raw()).handle_type(OPAQUE_FD);
        // SAFETY: the semaphore was created for this export.
        let fd = unsafe { self.owned.device.semaphore_fd.get_semaphore_fd(&info) }.call("vkGetSemaphoreFdKHR")?;
        self.owned.device.quirks.note_export(fd);
        // SAFETY: each call returns a new descriptor that belongs to the application.
        unsafe { ExternalHandle::exported_by("vkGetSemaphoreFdKHR", fd) }
    }

    pub fn value(&self) -> Result<u64> {
        exit::check()?;
        // SAFETY: a live timeline, which needs no external synchronisation.
        self.owned
            .device
            .quirks
            .serialised(|| unsafe { self.owned.device.raw.get_semaphore_counter_value(self.raw()) })
            .call("vkGetSemaphoreCounterValue")
    }

    /// Whether `value` was reached within `timeout`.
    pub fn wait(&self, value: u64, timeout: Duration) -> Result<bool> {
        let Owned { raw, device } = &self.owned;
        let (semaphores, values) = ([*raw], [value]);
        let info = vk::SemaphoreWaitInfo::default().semaphores(&semaphores).values(&values);
        Deadline::after(timeout).wait(|slice| {
            if device.quirks.polls_semaphores() {
                return Ok(self.value()? >= value);
            }
            exit::check()?;
            // SAFETY: a live timeline, which needs no external synchronisation.
            match unsafe { device.raw.wait_semaphores(&info, slice.as_nanos() as u64) } {
                Err(vk::Result::TIMEOUT) => Ok(false),
                other => other.call("vkWaitSemaphores").map(|()| true),
            }
        })
    }

    /// Signals from the host.
    ///
    /// # Safety
    /// `value` is above the current one, and no signal of a lower value is still to come.
    pub unsafe fn signal(&self, value: u64) -> Result<()> {
        let info = vk::SemaphoreSignalInfo::default().semaphore(self.raw()).value(value);
        // SAFETY: the caller's promise, and a timeline needs no external synchronisation.
        self.owned
            .device
            .quirks
            .serialised(|| unsafe { self.owned.device.raw.signal_semaphore(&info) })
            .call("vkSignalSemaphore")
    }
}
