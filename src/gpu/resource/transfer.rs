//! Moves bytes between the host and a shared resource, through Vulkan.

use std::fmt::Debug;

use ash::vk;
use bytemuck::Pod;

use crate::{
    error::{Error, Result},
    gpu::{Context, Shared, resources},
    sync::Submission,
    vulkan::{Commands, HostBuffer},
};

impl Context {
    /// Takes a turn on `shared` in which `copy` reads a buffer that holds `bytes`.
    pub(crate) fn upload(
        &self,
        shared: &dyn Shared,
        bytes: &[u8],
        copy: impl FnOnce(Commands<'_>, vk::Buffer),
    ) -> Result<()> {
        let mut staging = self.allocating(|| HostBuffer::new(&self.vulkan, bytes.len()))?;
        staging.bytes().copy_from_slice(bytes);
        let turn = Submission { label: "write", general_layout: true, ..Submission::default() };
        let point = self.home().turn(resources(&[shared]), turn, |commands| {
            copy(commands, staging.raw());
            Ok(())
        })?;
        self.graveyard.retire(point, staging);
        Ok(())
    }

    /// Takes a turn on `shared` in which `copy` fills a buffer of `bytes` bytes, and waits for them.
    pub(crate) fn download<T: Pod>(
        &self,
        shared: &dyn Shared,
        bytes: usize,
        copy: impl FnOnce(Commands<'_>, vk::Buffer),
    ) -> Result<Vec<T>> {
        let mut staging = self.allocating(|| HostBuffer::new(&self.vulkan, bytes))?;
        let turn = Submission { label: "read", general_layout: true, ..Submission::default() };
        let point = self.home().turn(resources(&[shared]), turn, |commands| {
            copy(commands, staging.raw());
            commands.flush_writes();
            Ok(())
        })?;
        if let Err(error) = self.waiter.wait(point) {
            self.graveyard.retire(point, staging);
            return Err(error);
        }
        let mut values = bytemuck::try_zeroed_vec(bytes / size_of::<T>())
            .map_err(|()| Error::out_of_memory(format!("the host cannot spare {bytes} bytes")))?;
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(staging.bytes());
        Ok(values)
    }

    /// The memory type, among those `allowed`, for a resource that the back end will map.
    pub(crate) fn shared_memory_type(&self, allowed: u32) -> Result<u32> {
        self.vulkan.memory_type(allowed, vk::MemoryPropertyFlags::DEVICE_LOCAL, Default::default())
    }
}

/// Only an imported resource can lack a transfer usage.
pub(crate) fn check_usage(has_usage: bool, usage: impl Debug) -> Result<()> {
    if has_usage {
        return Ok(());
    }
    Err(Error::invalid(format!("the imported resource was created without the usage {usage:?}")))
}
