//! Buffers that the host reads and writes.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::vk;

use super::{Buffer, Device, Memory};
use crate::error::Result;

/// A buffer in mapped host memory.
pub(crate) struct HostBuffer {
    buffer: Buffer,
    _memory: Memory,
    pub(super) address: *mut u8,
    len: usize,
}

// SAFETY: the mapping belongs to this value alone, and is not tied to a thread.
unsafe impl Send for HostBuffer {}
// SAFETY: its bytes are reached only through `&mut self`, or as atomics.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    pub fn new(device: &Arc<Device>, len: usize) -> Result<Self> {
        // SAFETY: every device has plain buffers for copies.
        unsafe { Self::with_usage(device, len, vk::BufferUsageFlags::empty()) }
    }

    /// # Safety
    /// The device allows this usage.
    pub(super) unsafe fn with_usage(device: &Arc<Device>, len: usize, usage: vk::BufferUsageFlags) -> Result<Self> {
        use vk::MemoryPropertyFlags as Flags;
        // SAFETY: the caller's promise.
        let buffer = unsafe { Buffer::new(device, Default::default(), len as u64, usage) }?;
        let vk::MemoryRequirements { size, memory_type_bits, .. } = buffer.requirements;
        let type_index =
            device.memory_type(memory_type_bits, Flags::HOST_VISIBLE | Flags::HOST_COHERENT, Flags::HOST_CACHED)?;
        let mut memory = Memory::private(device, size, type_index)?;
        // SAFETY: the memory was allocated for this buffer, and goes with it.
        unsafe { buffer.bind(&memory) }?;
        // SAFETY: the memory is host-visible, and new.
        let address = unsafe { memory.map() }?;
        // SAFETY: the mapping is at least this long. Users see these bytes, which Vulkan leaves undefined.
        unsafe { address.write_bytes(0, len) };
        Ok(Self { address, buffer, _memory: memory, len })
    }

    pub fn raw(&self) -> vk::Buffer {
        self.buffer.raw()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    /// No work that uses the buffer is pending while the result lives.
    pub unsafe fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the caller's promise, and the mapping is at least this long and coherent.
        unsafe { std::slice::from_raw_parts_mut(self.address, self.len) }
    }
}
