//! Buffers on memory that the program allocated itself.

use std::{
    fs::File,
    os::fd::{FromRawFd, OwnedFd},
};

use cudarc::driver::{CudaContext, result, sys};
use vkcuda::{Backend, ErrorKind, Result, ash::vk::BufferUsageFlags as Usage};

use crate::common::{assert_fails, open};

const BYTES: usize = 2 << 20;

/// Gives `body` a descriptor of `BYTES` that start with `words`, and then gives back what those have become.
fn on_cuda_memory(words: &[u32], body: impl FnOnce(OwnedFd) -> Result<()>) -> Vec<u32> {
    let context = CudaContext::new(0).unwrap();
    context.bind_to_thread().unwrap();
    let handle_type = sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    let (mut allocation, mut address, mut fd, mut after) = (0, 0, -1, words.to_vec());
    // SAFETY: the calls follow CUDA's guide to virtual memory, and zero is a value of every field of its structs.
    unsafe {
        let mut properties: sys::CUmemAllocationProp = std::mem::zeroed();
        properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
        properties.requestedHandleTypes = handle_type;
        properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location: properties.location, flags };
        sys::cuMemCreate(&mut allocation, BYTES, &properties, 0).result().unwrap();
        sys::cuMemAddressReserve(&mut address, BYTES, 0, 0, 0).result().unwrap();
        sys::cuMemMap(address, BYTES, 0, allocation, 0).result().unwrap();
        sys::cuMemSetAccess(address, BYTES, &access, 1).result().unwrap();
        result::memcpy_htod_sync(address, words).unwrap();
        context.synchronize().unwrap();
        sys::cuMemExportToShareableHandle((&raw mut fd).cast(), allocation, handle_type, 0).result().unwrap();
        body(OwnedFd::from_raw_fd(fd)).unwrap();
        result::memcpy_dtoh_sync(&mut after, address).unwrap();
        sys::cuMemUnmap(address, BYTES).result().unwrap();
        sys::cuMemAddressFree(address, BYTES).result().unwrap();
        sys::cuMemRelease(allocation).result().unwrap();
    }
    after
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_imported_allocation_is_shared_with_its_contents() {
    let gpu = open(Backend::Cuda);
    let after = on_cuda_memory(&[1, 2, 3, 4, 5, 6], |fd| {
        // SAFETY: the descriptor is of an allocation of this size, which is left alone meanwhile.
        let import = |fd, len| unsafe { gpu.import_cuda_buffer::<u32>(fd, BYTES as u64, len, Usage::VERTEX_BUFFER) };
        assert_fails(import(fd.try_clone().unwrap(), BYTES), ErrorKind::InvalidInput, &["allocation of 2097152"]);
        let buffer = import(fd, 5)?;
        assert_eq!(buffer.read(..)?, [1, 2, 3, 4, 5]);
        buffer.write(0, &[70, 80])?;
        gpu.stream()?
            .scope(|cuda| cuda.copy(cuda.buffer(&buffer)?.region(..2)?, cuda.buffer(&buffer)?.region(3..)?))?;
        drop(buffer);
        gpu.wait_idle()
    });
    assert_eq!(after, [70, 80, 3, 70, 80, 6]);
}

#[test]
fn the_cpu_back_end_refuses_cudas_memory() {
    let (gpu, fd) = (open(Backend::Cpu), File::open("/dev/null").unwrap().into());
    // SAFETY: this back end never looks at the descriptor.
    let imported = unsafe { gpu.import_cuda_buffer::<u32>(fd, BYTES as u64, 1, Usage::empty()) };
    assert_fails(imported, ErrorKind::Unsupported, &["cpu", "CUDA's memory"]);
}
