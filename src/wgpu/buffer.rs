//! A shared buffer that wgpu knows too.
#![allow(unsafe_code)]

use std::{fmt, ops::Deref, sync::Arc};

use ash::vk::BufferUsageFlags as Usage;
use bytemuck::Pod;
use wgpu::{
    BufferUsages, COPY_BUFFER_ALIGNMENT,
    hal::{api::Vulkan, vulkan as hal},
};

use super::{Interop, wgpu};
use crate::{
    error::{Error, Result},
    gpu::{Buffer, Kind, Sealed, Shared},
    sync::Resource,
};

/// The usages that can be shared. wgpu's own shaders check indirect arguments and scale timestamps, as storage.
const USAGES: [(BufferUsages, Usage); 10] = [
    (BufferUsages::COPY_SRC, Usage::TRANSFER_SRC),
    (BufferUsages::COPY_DST, Usage::TRANSFER_DST),
    (BufferUsages::INDEX, Usage::INDEX_BUFFER),
    (BufferUsages::VERTEX, Usage::VERTEX_BUFFER),
    (BufferUsages::UNIFORM, Usage::UNIFORM_BUFFER),
    (BufferUsages::STORAGE, Usage::STORAGE_BUFFER),
    (BufferUsages::INDIRECT, Usage::from_raw(Usage::INDIRECT_BUFFER.as_raw() | Usage::STORAGE_BUFFER.as_raw())),
    (BufferUsages::QUERY_RESOLVE, Usage::STORAGE_BUFFER),
    (BufferUsages::BLAS_INPUT, Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR),
    (BufferUsages::TLAS_INPUT, Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR),
];

/// A `wgpu::Buffer` and a [`Buffer`] on the same memory, which lives for as long as either does.
pub struct SharedBuffer<T: Pod> {
    wgpu: wgpu::Buffer,
    buffer: Buffer<T>,
}

impl<T: Pod> SharedBuffer<T> {
    /// What wgpu uses, while it holds the buffer. Its size is rounded up to a multiple of four bytes.
    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.wgpu
    }
}

impl Interop {
    /// A new buffer of `len` zeroed elements, which wgpu holds. It cannot be mapped. It can feed an acceleration
    /// structure if the device has ray queries.
    pub fn create_buffer<T: Pod>(&mut self, len: usize, usage: BufferUsages) -> Result<SharedBuffer<T>> {
        self.bridge.health()?;
        let (bytes, most) = (Buffer::<T>::checked_bytes(len)?, self.device().limits().max_buffer_size);
        let size = bytes.checked_next_multiple_of(COPY_BUFFER_ALIGNMENT).filter(|&size| size <= most);
        let size =
            size.ok_or_else(|| Error::invalid(format!("{bytes} bytes are over wgpu's max_buffer_size of {most}")))?;
        // wgpu binds an empty slice at a buffer's very end, which Vulkan allows only if more follows.
        let padding = (2 * COPY_BUFFER_ALIGNMENT as usize).div_ceil(size_of::<T>());
        let buffer = self.gpu.buffer::<T>(len.saturating_add(padding), vulkan_usage(usage)?)?.truncated(len);

        let desc = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let resource = buffer.resource().clone();
        let wgpu = self.bridge.checked("the buffer", || {
            // SAFETY: the buffer is of this device, has these usages and at least this size, has been zeroed on wgpu's
            // queue, and lives until wgpu lets go of the resource.
            Ok(unsafe {
                let raw = hal::Buffer::from_raw_externally_owned(buffer.raw(), Box::new(move || drop(resource)));
                self.device().create_buffer_from_hal::<Vulkan>(raw, &desc)
            })
        })?;
        // With a signal, after which the buffers that have been dropped can be freed.
        self.turns.acquire(&[&buffer])?;
        Ok(SharedBuffer { wgpu, buffer })
    }
}

fn vulkan_usage(wanted: BufferUsages) -> Result<Usage> {
    let others = USAGES.iter().fold(wanted, |rest, &(known, _)| rest - known);
    if wanted.is_empty() {
        return Err(Error::invalid("a wgpu buffer needs at least one usage"));
    }
    if !others.is_empty() {
        return Err(Error::unsupported(format!("a shared buffer cannot have {others:?}"))
            .with_remedy("copy it to or from a buffer of wgpu's own"));
    }
    Ok(USAGES.iter().filter(|&&(known, _)| wanted.contains(known)).fold(Usage::empty(), |all, &(_, one)| all | one))
}

impl<T: Pod> Deref for SharedBuffer<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl<T: Pod> Sealed for SharedBuffer<T> {
    fn resource(&self) -> &Arc<Resource> {
        self.buffer.resource()
    }

    fn resource_kind(&self) -> Kind<'_> {
        self.buffer.resource_kind()
    }
}

impl<T: Pod> Shared for SharedBuffer<T> {}

impl<T: Pod> fmt::Debug for SharedBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SharedBuffer").field(&self.buffer).finish()
    }
}
