//! Shared buffers.
#![allow(unsafe_code)]

use std::{
    any::type_name,
    fmt,
    marker::PhantomData,
    ops::{Bound, Range, RangeBounds},
    os::fd::OwnedFd,
    sync::Arc,
};

use ash::vk::{self, BufferUsageFlags as Usage};
use bytemuck::Pod;

use crate::{
    backend::ExportedMemory,
    error::{Error, ErrorKind, Result},
    gpu::{Context, Gpu, Keeper, Kind, Sealed, Shared},
    sync::{Binding, Resource, Target},
    vulkan::{self, Dedicated, Memory},
};

const OWN_USAGE: Usage = Usage::from_raw(vulkan::COPIES.as_raw() | Usage::SHADER_DEVICE_ADDRESS.as_raw());

/// An array of `T` that Vulkan and CUDA take turns on.
///
/// Dropping it neither waits nor submits: its memory is freed once its last use has finished.
pub struct Buffer<T: Pod> {
    pub(crate) keeper: Keeper,
    raw: vk::Buffer,
    len: usize,
    /// The usage that the `VkBuffer` was created with. Our own count as having an address on every device, so that a
    /// queue's scope refuses the same everywhere.
    pub(crate) usage: Usage,
    /// Where shaders, and kernels in a queue, find it.
    pub(crate) vulkan_address: Option<u64>,
    element: PhantomData<fn(T) -> T>,
}

impl Gpu {
    /// A new buffer of `len` zeroed elements, in memory that Vulkan allocates. It can always be copied to and from.
    pub fn buffer<T: Pod>(&self, len: usize, usage: Usage) -> Result<Buffer<T>> {
        Buffer::create(&self.context, len, usage)
    }

    /// As [`Gpu::buffer`], in memory that CUDA allocates with `cuMemCreate` and Vulkan imports.
    pub fn cuda_buffer<T: Pod>(&self, len: usize, usage: Usage) -> Result<Buffer<T>> {
        let context = &self.context;
        context.allocating(|| {
            let (buffer, type_index) = Buffer::<T>::unbound(context, len, usage)?;
            let memory = context.compute.allocate(buffer.requirements.size, type_index)?;
            // SAFETY: the back end has just allocated it, on this device.
            unsafe { Buffer::on_back_end_memory(context, buffer, (len, usage), memory) }?.zeroed()
        })
    }

    /// A buffer of `len` elements at the start of the program's own `cuMemCreate` allocation, with its contents.
    ///
    /// # Safety
    /// `fd` came from `cuMemExportToShareableHandle`, for `allocation_bytes` on this device. The program's writes to
    /// it have finished, and from now on it uses the memory only in a scope that holds the buffer.
    pub unsafe fn import_cuda_buffer<T: Pod>(
        &self,
        fd: OwnedFd,
        allocation_bytes: u64,
        len: usize,
        usage: Usage,
    ) -> Result<Buffer<T>> {
        if !self.context.capabilities.shares_with_cuda_programs {
            return Err(Error::unsupported(format!("the {} back end cannot import CUDA's memory", self.backend())));
        }
        let (buffer, type_index) = Buffer::<T>::unbound(&self.context, len, usage)?;
        let needed = buffer.requirements.size;
        if needed > allocation_bytes {
            return Err(Error::invalid(format!(
                "the buffer needs {needed} bytes of an allocation of {allocation_bytes}"
            )));
        }
        let memory = ExportedMemory { handle: fd.into(), size: allocation_bytes, dedicated: false, type_index };
        // SAFETY: the caller's promise.
        let imported = unsafe { Buffer::on_back_end_memory(&self.context, buffer, (len, usage), memory) };
        imported.map_err(|error| match error.kind() {
            ErrorKind::Driver | ErrorKind::Unsupported | ErrorKind::InvalidInput => error.explained(
                ErrorKind::InvalidInput,
                format_args!("the descriptor is not {allocation_bytes} bytes of this GPU's memory"),
            ),
            _ => error,
        })
    }
}

impl<T: Pod> Buffer<T> {
    pub(super) fn create(context: &Arc<Context>, len: usize, usage: Usage) -> Result<Self> {
        context.allocating(|| {
            let (buffer, type_index) = Self::unbound(context, len, usage)?;
            let memory = Memory::exportable(&context.vulkan, buffer.requirements.size, type_index, buffer.dedicated)?;
            let (raw, binding) = ((buffer.raw(), usage | OWN_USAGE), Binding::whole(&memory));
            // SAFETY: the memory was allocated for this buffer and for export, and both go with the result.
            unsafe {
                buffer.bind(&memory)?;
                Self::share(context, raw, len, binding, (buffer, memory))?.zeroed()
            }
        })
    }

    /// The size in bytes of `len` elements, which is neither zero nor too large.
    pub(crate) fn checked_bytes(len: usize) -> Result<u64> {
        match len.checked_mul(size_of::<T>()) {
            Some(bytes @ 1..) => Ok(bytes as u64),
            _ => Err(Error::invalid(format!(
                "a buffer of {len} elements of {} bytes is outside the limit of 1 to 2^64 - 1 bytes",
                size_of::<T>()
            ))),
        }
    }

    /// A `VkBuffer`, and the type of memory for it.
    fn unbound(context: &Context, len: usize, usage: Usage) -> Result<(vulkan::Buffer, u32)> {
        let bytes = Self::checked_bytes(len)?;
        let buffer = vulkan::Buffer::external(&context.vulkan, bytes, usage)?;
        let type_index = context.shared_memory_type(buffer.requirements.memory_type_bits)?;
        Ok((buffer, type_index))
    }

    /// Maps a bound `VkBuffer` of `len` elements into the back end.
    ///
    /// # Safety
    /// The buffer is of this device, has this usage, and is bound to exportable memory as `binding` says. `owner` keeps
    /// both alive.
    pub(super) unsafe fn share(
        context: &Arc<Context>,
        (raw, usage): (vk::Buffer, Usage),
        len: usize,
        binding: Binding,
        owner: impl Send + Sync + 'static,
    ) -> Result<Self> {
        Self::checked_bytes(len)?;
        let device = &context.vulkan;
        // SAFETY: the caller's promise.
        let (memory, needs) = unsafe { (binding.export(device)?, device.raw.get_buffer_memory_requirements(raw)) };
        // CUDA wants a mapping's size aligned, as Vulkan's is and a count of bytes is not.
        let mapping = context.compute.map_bytes(memory, binding.offset, needs.size)?;
        let keeper = Keeper::new(context, Target::Buffer(raw), Some(binding), mapping, owner);
        // SAFETY: the caller's promise.
        Ok(unsafe { Self::assemble(keeper, (raw, usage), len) })
    }

    /// # Safety
    /// The buffer is of the keeper's device, is bound, and has this usage where the device has addresses.
    pub(super) unsafe fn assemble(keeper: Keeper, (raw, usage): (vk::Buffer, Usage), len: usize) -> Self {
        let device = &keeper.context.vulkan;
        let has_address = device.has_addresses && usage.contains(Usage::SHADER_DEVICE_ADDRESS);
        // SAFETY: the caller's promise.
        let vulkan_address = has_address.then(|| unsafe { device.address(raw) });
        Self { keeper, raw, len, usage, vulkan_address, element: PhantomData }
    }

    /// # Safety
    /// `memory` is the back end's own, of this device, and large enough for `buffer`.
    unsafe fn on_back_end_memory(
        context: &Arc<Context>,
        buffer: vulkan::Buffer,
        (len, usage): (usize, Usage),
        memory: ExportedMemory,
    ) -> Result<Self> {
        if buffer.dedicated != Dedicated::No {
            return Err(Error::unsupported("the Vulkan driver shares such a buffer only in memory of its own"));
        }
        let ExportedMemory { size, type_index, .. } = memory;
        let handle = memory.handle.duplicate()?;
        // The back end goes first: it refuses a descriptor that is no GPU memory, which Vulkan need not notice.
        let mapping = context.compute.map_own(memory)?;
        // SAFETY: the caller's promise.
        let imported = unsafe { Memory::import(&context.vulkan, handle, size, type_index) }?;
        // SAFETY: as above.
        unsafe { buffer.bind(&imported) }?;
        let raw = buffer.raw();
        let keeper = Keeper::new(context, Target::Buffer(raw), None, mapping, (buffer, imported));
        // SAFETY: it has just been bound, and `unbound` gave it that usage.
        Ok(unsafe { Self::assemble(keeper, (raw, usage | OWN_USAGE), len) })
    }

    fn zeroed(self) -> Result<Self> {
        self.keeper.context.home()?.initialise(&self.keeper, |commands| {
            // SAFETY: the turn holds the buffer, whose size `vulkan::Buffer` has rounded up.
            unsafe { commands.clear_buffer(self.raw) };
            Ok(())
        })?;
        Ok(self)
    }

    /// Hides the elements from `len` on.
    #[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
    pub(crate) fn truncated(self, len: usize) -> Self {
        Self { len: len.min(self.len), ..self }
    }

    /// The number of elements, which is at least 1.
    #[expect(clippy::len_without_is_empty, reason = "a buffer is never empty")]
    pub fn len(&self) -> usize {
        self.len
    }

    /// The size in bytes.
    pub fn size_bytes(&self) -> u64 {
        (self.len * size_of::<T>()) as u64
    }

    /// The `VkBuffer`, to use while a [`Queue`](crate::Queue) holds the buffer.
    pub fn raw(&self) -> vk::Buffer {
        self.raw
    }

    /// Where shaders and acceleration structure builds find the buffer, while a [`Queue`](crate::Queue) holds it. This
    /// is Vulkan's address, and a kernel on a stream must not be given it.
    ///
    /// Every buffer that vkcuda creates has one where `bufferDeviceAddress` is on, as it is on a device of vkcuda's own.
    pub fn device_address(&self) -> Result<vk::DeviceAddress> {
        self.keeper.context.vulkan.check_addresses()?;
        self.vulkan_address.ok_or_else(|| {
            Error::invalid("the engine's buffer has no address").with_remedy("give it the usage SHADER_DEVICE_ADDRESS")
        })
    }

    /// The bytes of a range of elements, which must lie within the buffer.
    pub(crate) fn byte_range(&self, range: impl RangeBounds<usize>) -> Result<Range<u64>> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            return Err(Error::invalid(format!("{start}..{end} is not within the buffer's {} elements", self.len)));
        }
        Ok((start * size_of::<T>()) as u64..(end * size_of::<T>()) as u64)
    }
}

impl<T: Pod> Sealed for Buffer<T> {
    fn resource(&self) -> &Arc<Resource> {
        &self.keeper
    }

    fn resource_kind(&self) -> Kind<'_> {
        Kind::Buffer { bytes: self.size_bytes() }
    }
}

impl<T: Pod> Shared for Buffer<T> {}

impl<T: Pod> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Buffer").field("id", &self.id()).field("element", &type_name::<T>()))
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}
