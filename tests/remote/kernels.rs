//! A few kernels, and a launcher that knows nothing of vkcuda or Vulkan.

use std::{ffi::c_void, ptr};

use cudarc::driver::sys as cuda;
use vkcuda::{Buffer, Gpu, Grid, Result};

/// `add` waits some nanoseconds and then adds 1 to a word for each thread, or traps on a null pointer.
/// `mark` stores 7 in a surface's second word.
const PTX: &str = "
.version 7.0
.target sm_52
.address_size 64
.visible .entry add(.param .u64 words, .param .u64 delay) {
    .reg .u64 a, end, now; .reg .u32 i; .reg .pred p;
    ld.param.u64 end, [delay]; mov.u64 now, %globaltimer; add.u64 end, end, now;
WAIT: mov.u64 now, %globaltimer; setp.lt.u64 p, now, end; @p bra WAIT;
    ld.param.u64 a, [words]; setp.eq.u64 p, a, 0; @p trap;
    mov.u32 i, %tid.x; mad.wide.u32 a, i, 4, a;
    ld.global.u32 i, [a]; add.u32 i, i, 1; st.global.u32 [a], i;
}
.visible .entry mark(.param .u64 surface, .param .u64 unused) {
    .reg .u64 s; .reg .u32 x, y, v;
    ld.param.u64 s, [surface]; mov.u32 x, 4; mov.u32 y, 0; mov.u32 v, 7;
    sust.b.2d.b32.zero [s, {x, y}], {v};
}
\0";

pub const WORDS: usize = 256;

/// Adds 1 to each word of the buffer after `milliseconds`, in the exporter.
pub fn add_in_exporter(gpu: &Gpu, buffer: &Buffer<u32>, milliseconds: u64) -> Result<impl Sized + use<>> {
    let (add, mut stream) = (gpu.load_ptx(PTX.trim_end_matches('\0'))?.function("add")?, gpu.stream()?);
    stream.scope(|cuda| {
        let arguments = (cuda.buffer(buffer)?.pointer(), milliseconds * 1_000_000);
        // SAFETY: the buffer has a word for each thread.
        unsafe { cuda.launch(&add, Grid::new([1, 1, 1], [WORDS as u32, 1, 1]), arguments) }
    })?;
    Ok((add, stream))
}

pub struct Kernels([cuda::CUfunction; 2]);

impl Kernels {
    /// Leaves `context` current on this thread.
    pub fn load(context: *mut c_void) -> Self {
        let mut module = ptr::null_mut();
        // SAFETY: a live context, and text that ends in a NUL.
        unsafe {
            cuda::cuCtxSetCurrent(context.cast()).result().unwrap();
            cuda::cuModuleLoadData(&mut module, PTX.as_ptr().cast()).result().unwrap();
            Self([c"add", c"mark"].map(|name| {
                let mut function = ptr::null_mut();
                cuda::cuModuleGetFunction(&mut function, module, name.as_ptr()).result().unwrap();
                function
            }))
        }
    }

    pub fn add(&self, stream: *mut c_void, words: u64, milliseconds: u64) -> Result<()> {
        launch(self.0[0], stream, [words, milliseconds * 1_000_000])
    }

    pub fn mark(&self, stream: *mut c_void, surface: u64) -> Result<()> {
        launch(self.0[1], stream, [surface, 0])
    }
}

fn launch(function: cuda::CUfunction, stream: *mut c_void, mut values: [u64; 2]) -> Result<()> {
    let mut arguments = values.each_mut().map(|value| ptr::from_mut(value).cast());
    let (threads, stream, arguments) = (WORDS as u32, stream.cast(), arguments.as_mut_ptr());
    // SAFETY: both kernels take two 64-bit words, and at worst fault.
    unsafe { cuda::cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, arguments, ptr::null_mut()) }
        .result()
        .map_err(vkcuda::Error::other)
}

/// Where the texels of a level lie in the importer.
pub enum Texels {
    Array(*mut c_void),
    Pitched(u64, u64),
}

/// Reads rows of `row` bytes, and writes them back inverted.
pub fn read_and_invert(stream: *mut c_void, texels: Texels, [row, height, depth]: [usize; 3]) -> Vec<u8> {
    use cuda::CUmemorytype::*;
    let (kind, array, address, pitch) = match texels {
        Texels::Array(array) => (CU_MEMORYTYPE_ARRAY, array.cast(), 0, 0),
        Texels::Pitched(address, pitch) => (CU_MEMORYTYPE_DEVICE, ptr::null_mut(), address, pitch as usize),
    };
    let copy = |bytes: &mut [u8], is_read| {
        let (there, here) = ((kind, pitch), (CU_MEMORYTYPE_HOST, row));
        let (from, to) = if is_read { (there, here) } else { (here, there) };
        #[rustfmt::skip]
        let copy = cuda::CUDA_MEMCPY3D {
            srcXInBytes: 0, srcY: 0, srcZ: 0, srcLOD: 0, srcMemoryType: from.0, srcHost: bytes.as_ptr().cast(),
            srcDevice: address, srcArray: array, reserved0: ptr::null_mut(), srcPitch: from.1, srcHeight: height,
            dstXInBytes: 0, dstY: 0, dstZ: 0, dstLOD: 0, dstMemoryType: to.0, dstHost: bytes.as_mut_ptr().cast(),
            dstDevice: address, dstArray: array, reserved1: ptr::null_mut(), dstPitch: to.1, dstHeight: height,
            WidthInBytes: row, Height: height, Depth: depth,
        };
        // SAFETY: both sides have these rows, and the copy has finished before `bytes` is used again.
        unsafe {
            cuda::cuMemcpy3DAsync_v2(&copy, stream.cast()).result().unwrap();
            cuda::cuStreamSynchronize(stream.cast()).result().unwrap();
        }
    };
    let mut bytes = vec![0; row * height * depth];
    copy(&mut bytes, true);
    copy(&mut bytes.iter().map(|byte| !byte).collect::<Vec<_>>(), false);
    bytes
}
