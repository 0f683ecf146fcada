//! Keeps threads from meeting inside the validation layer.
//!
//! Its synchronisation checks (1.4.341) share unlocked state between submits, presents, semaphore and fence calls
//! and destructors, and corrupt their heap when two run at once, although Vulkan allows that.
#![allow(unsafe_code)]

use std::{
    os::fd::OwnedFd,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use ash::vk;

use super::{Instance, instance::VALIDATION_LAYER};
use crate::os::lock;

static IS_LOADED: AtomicBool = AtomicBool::new(false);

/// Notices the layer, whoever enabled it.
pub(super) fn detect(instance: &Instance, physical: vk::PhysicalDevice) {
    // SAFETY: the physical device is of this instance. Its layers are, by definition, the instance's.
    let layers = unsafe { instance.raw.enumerate_device_layer_properties(physical) }.unwrap_or_default();
    IS_LOADED
        .fetch_or(layers.iter().any(|layer| layer.layer_name_as_c_str() == Ok(VALIDATION_LAYER)), Ordering::Relaxed);
}

/// Whether any device of this process has been seen under validation.
pub(crate) fn is_validating() -> bool {
    IS_LOADED.load(Ordering::Relaxed)
}

/// The layer remembers an export by its descriptor's number, also once that is closed, and holds a later import that
/// has the same number against it. Exports get the lowest free numbers, so under the layer an import gets a high one.
pub(super) fn renumbered(fd: OwnedFd) -> OwnedFd {
    is_validating().then(|| rustix::io::fcntl_dupfd_cloexec(&fd, 768).ok()).flatten().unwrap_or(fd)
}

/// Makes one of those calls: alone, if the layer is there. It must not wait for another thread of this crate.
pub(crate) fn serialised<R>(call: impl FnOnce() -> R) -> R {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = is_validating().then(|| lock(&ALONE));
    call()
}
