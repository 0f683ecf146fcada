//! Host memory that kernels in a queue share with the host. `shaders/runtime/cuda/prelude.h` is their side of it.
#![allow(unsafe_code)]

use std::sync::{
    Arc,
    atomic::{AtomicU8, Ordering},
};

use ash::vk;

use super::{Device, HostBuffer};
use crate::error::Result;

/// A handle has 20 bits for its image.
const KNOWN_HANDLES: usize = 1 << 20;

/// The bytes in a texel of each surface, by its handle, and then a byte that a kernel sets in place of trapping.
pub(crate) struct KernelTables {
    memory: HostBuffer,
    address: u64,
}

impl KernelTables {
    /// # Safety
    /// The device has addresses.
    pub(super) unsafe fn new(device: &Arc<Device>) -> Result<Self> {
        let usage = vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS | vk::BufferUsageFlags::STORAGE_BUFFER;
        // SAFETY: the caller's promise, and a host buffer is bound.
        unsafe {
            let memory = HostBuffer::with_usage(device, KNOWN_HANDLES + 1, usage)?;
            Ok(Self { address: device.address(memory.raw()), memory })
        }
    }

    pub fn texel_sizes_address(&self) -> u64 {
        self.address
    }

    pub fn trap_report_address(&self) -> u64 {
        self.address + KNOWN_HANDLES as u64
    }

    pub(super) fn set_texel_size(&self, surface: u32, bytes: u8) {
        self.bytes()[..KNOWN_HANDLES].get(surface as usize).inspect(|size| size.store(bytes, Ordering::Relaxed));
    }

    pub fn has_trapped(&self) -> bool {
        self.bytes()[KNOWN_HANDLES].load(Ordering::Relaxed) != 0
    }

    fn bytes(&self) -> &[AtomicU8] {
        // SAFETY: the memory is mapped, coherent and initialised, and the host reaches it only through this slice.
        unsafe { std::slice::from_raw_parts(self.memory.address.cast(), self.memory.len()) }
    }
}
