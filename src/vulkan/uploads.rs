//! Keeps Vulkan's copy of a CUDA module until its upload has been submitted.
//!
//! When NVIDIA's driver 580 loads a module, it only records the copies of the module's data. The device's next submit, to
//! any queue, sends them and waits for them. Destroying the module frees their target and does not cancel them. All the
//! devices of a process share that heap, so the copies would then overwrite another device's data, or fault the GPU if the
//! block had been unmapped.

use std::{
    mem,
    sync::{Arc, Mutex},
};

use super::KernelModule;
use crate::os::{exclusive, lock};

#[derive(Default)]
pub(crate) struct Uploads(Mutex<Unsent>);

#[derive(Default)]
struct Unsent {
    /// Oldest first.
    modules: Vec<Arc<KernelModule>>,
    /// How many came before those.
    taken: u64,
}

/// Stands for the uploads that were unsent at one moment.
#[derive(Clone, Copy)]
pub(crate) struct UploadMark(u64);

impl Uploads {
    /// It follows each call in which the driver may have recorded one.
    pub(super) fn note(&self, module: &Arc<KernelModule>) {
        lock(&self.0).modules.push(module.clone());
    }

    /// What a submit that begins now will send, if anything.
    pub fn mark(&self) -> Option<UploadMark> {
        let unsent = lock(&self.0);
        (!unsent.modules.is_empty()).then(|| UploadMark(unsent.taken + unsent.modules.len() as u64))
    }

    /// The modules that must live until that submit has finished, unless another submit has taken them.
    pub fn take(&self, mark: UploadMark) -> Vec<Arc<KernelModule>> {
        let mut unsent = lock(&self.0);
        let count = mark.0.saturating_sub(unsent.taken);
        unsent.taken += count;
        unsent.modules.drain(..count as usize).collect()
    }
}

impl Drop for Uploads {
    /// If no submit could be made, the modules leak, and the device with them.
    fn drop(&mut self) {
        exclusive(&mut self.0).modules.drain(..).for_each(mem::forget);
    }
}
