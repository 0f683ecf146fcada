//! The baseline: CUDA's own arrays and copies, which share nothing with Vulkan and no code with the crate.

use std::{mem::MaybeUninit, ptr, sync::Arc};

use anyhow::Result;
use cudarc::driver::{CudaContext, CudaFunction, CudaStream, sys};

pub struct Plain {
    pub context: Arc<CudaContext>,
    pub stream: Arc<CudaStream>,
}

impl Plain {
    pub fn new() -> Result<Self> {
        let context = CudaContext::new(0)?;
        // SAFETY: there is one stream. The events would be a cost that plain CUDA does not have.
        unsafe { context.disable_event_tracking() };
        Ok(Self { stream: context.new_stream()?, context })
    }

    pub fn compile(&self, source: &str, name: &str) -> Result<CudaFunction> {
        Ok(self.context.load_module(cudarc::nvrtc::compile_ptx(source)?)?.load_function(name)?)
    }

    pub fn wait(&self) -> Result<()> {
        Ok(self.stream.synchronize()?)
    }

    /// Waits until it is done.
    pub fn upload(&self, bytes: &[u8], array: &Array) -> Result<()> {
        let mut copy = array.copy(bytes.len());
        (copy.srcMemoryType, copy.srcHost) = (sys::CUmemorytype::CU_MEMORYTYPE_HOST, bytes.as_ptr().cast());
        self.run(&copy)
    }

    pub fn download(&self, array: &Array, bytes: &mut [u8]) -> Result<()> {
        let mut copy = array.copy(bytes.len());
        (copy.dstMemoryType, copy.dstHost) = (sys::CUmemorytype::CU_MEMORYTYPE_HOST, bytes.as_mut_ptr().cast());
        self.run(&copy)
    }

    fn run(&self, copy: &sys::CUDA_MEMCPY2D) -> Result<()> {
        // SAFETY: both sides have that size, and outlive the wait.
        unsafe { sys::cuMemcpy2DAsync_v2(copy, self.stream.cu_stream()) }.result()?;
        self.wait()
    }
}

/// RGBA8 texels, and a surface over them.
pub struct Array {
    raw: sys::CUarray,
    pub surface: u64,
    pub size: [u32; 2],
}

impl Array {
    pub fn new(size: [u32; 2]) -> Result<Self> {
        let desc = sys::CUDA_ARRAY3D_DESCRIPTOR {
            Width: size[0] as usize,
            Height: size[1] as usize,
            Depth: 0,
            Format: sys::CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8,
            NumChannels: 4,
            Flags: sys::CUDA_ARRAY3D_SURFACE_LDST,
        };
        let (mut raw, mut surface) = (ptr::null_mut(), 0);
        // SAFETY: each call writes one handle, and zeros describe an array.
        unsafe {
            sys::cuArray3DCreate_v2(&mut raw, &desc).result()?;
            let mut resource = MaybeUninit::<sys::CUDA_RESOURCE_DESC>::zeroed().assume_init();
            resource.res.array.hArray = raw;
            sys::cuSurfObjectCreate(&mut surface, &resource).result()?;
        }
        Ok(Self { raw, surface, size })
    }

    /// From the whole array to itself, for the caller to put `host_bytes` on one side.
    fn copy(&self, host_bytes: usize) -> sys::CUDA_MEMCPY2D {
        let (row, rows) = (4 * self.size[0] as usize, self.size[1] as usize);
        assert_eq!(host_bytes, row * rows);
        sys::CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_ARRAY,
            srcHost: ptr::null(),
            srcDevice: 0,
            srcArray: self.raw,
            srcPitch: row,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: sys::CUmemorytype::CU_MEMORYTYPE_ARRAY,
            dstHost: ptr::null_mut(),
            dstDevice: 0,
            dstArray: self.raw,
            dstPitch: row,
            WidthInBytes: row,
            Height: rows,
        }
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        // SAFETY: both are ours, and every use has been waited for.
        unsafe {
            sys::cuSurfObjectDestroy(self.surface);
            sys::cuArrayDestroy(self.raw);
        }
    }
}

/// Page-locked host memory, which the CPU caches.
pub struct Pinned(*mut u8, usize);

impl Pinned {
    pub fn of(bytes: &[u8]) -> Result<Self> {
        let mut address = ptr::null_mut();
        // SAFETY: it writes the address of that many new bytes.
        unsafe {
            sys::cuMemHostAlloc(&mut address, bytes.len(), 0).result()?;
            ptr::copy_nonoverlapping(bytes.as_ptr(), address.cast(), bytes.len());
        }
        Ok(Self(address.cast(), bytes.len()))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the memory is ours, and initialised.
        unsafe { std::slice::from_raw_parts_mut(self.0, self.1) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and every use has been waited for.
        unsafe { sys::cuMemFreeHost(self.0.cast()) };
    }
}
