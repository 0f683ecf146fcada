//! What every back end provides. Callers validate first: a back end sees only requests within its [`Limits`].
#![allow(unsafe_code)]

use std::{ffi::c_void, sync::Arc, time::Instant};

use super::compile::{Hazard, Symbol};
use crate::{
    error::{Error, Result},
    os::ExternalHandle,
    types::{Format, Grid, ImageDesc, Sampler, Source},
    vulkan::{KernelTables, Semaphore},
};

/// A library, program or set of headers that a back end uses.
pub(crate) struct Component {
    pub name: &'static str,
    /// Its version and place, or why it cannot be used.
    pub found: Result<String>,
    /// Whether the back end works without it.
    pub is_optional: bool,
}

impl Component {
    pub fn required(name: &'static str, found: Result<String>) -> Self {
        Self { name, found, is_optional: false }
    }
}

/// What a back end can do. The code above it asks for these, never for its name.
pub(crate) struct Capabilities {
    /// Without this every image is linear.
    pub maps_optimal_images: bool,
    /// Whether it can import an allocation that is dedicated to one resource.
    pub imports_dedicated_memory: bool,
    /// Without this a host thread waits and signals for each stream, and a wait must leave it a core.
    pub imports_semaphores: bool,
    /// Whether a stream still gives its signals after a fault. Without this a watchdog gives them.
    pub signals_after_fault: bool,
    /// Whether [`Device::health`] is cheap enough for every scope, because it calls no driver.
    pub knows_faults_without_asking: bool,
    /// Whether CUDA programs can map its memory, and it theirs.
    pub shares_with_cuda_programs: bool,
    /// Whether kernels run on the host's cores, and so are slow.
    pub is_software: bool,
}

/// A driver object, as the integer that kernels and later calls know it by. Dropping it frees the object.
pub(crate) struct Handle {
    pub raw: u64,
    _owner: Box<dyn Send + Sync>,
}

impl Handle {
    pub fn new(raw: u64, owner: impl Send + Sync + 'static) -> Self {
        Self { raw, _owner: Box::new(owner) }
    }
}

/// A whole Vulkan allocation, exported as an opaque descriptor.
pub(crate) struct ExportedMemory {
    pub handle: ExternalHandle,
    pub size: u64,
    pub dedicated: bool,
    /// Its Vulkan memory type.
    pub type_index: u32,
}

/// Where the texels of one mip level, or the bytes of a buffer, lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    /// A `cudaArray_t`.
    Array(u64),
    /// Rows in linear memory. A slice is one layer, face or depth step.
    Pitched { address: u64, row_pitch: u64, slice_pitch: u64 },
}

/// One mip level, with all its layers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Level {
    pub place: Place,
    /// Width, height, and depth or layers, in texels.
    pub extent: [u32; 3],
}

/// The four kinds of `cudaResourceDesc`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum TextureSource<'a> {
    /// One level of an image.
    Level { level: Level },
    /// The levels that the user asked for. `raw` is the `cudaMipmappedArray_t`, or 0 where levels are pitched.
    Mipmapped { raw: u64, levels: &'a [Level] },
    /// Texels in a row, read by index.
    Linear { address: u64, texels: u64 },
    /// Rows of texels.
    Pitch2d { address: u64, size: [u32; 2], row_pitch: u64 },
}

/// A box of blocks to copy. Origins and the extent count blocks of `block_bytes` each; a block is a texel unless
/// the format is compressed, and a byte where both sides are buffers. The two sides never overlap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BoxCopy {
    pub from: (Place, [u64; 3]),
    pub to: (Place, [u64; 3]),
    pub extent: [u64; 3],
    pub block_bytes: u64,
}

/// A Vulkan timeline semaphore, and the back end's import of it where the back end can import one.
pub(crate) struct SharedSemaphore {
    pub imported: Option<Handle>,
    pub vulkan: Arc<Semaphore>,
}

#[derive(Clone, Debug)]
pub(crate) struct Limits {
    /// The largest extent of each shape, indexed by `Shape as usize`.
    pub max_extent: [[u32; 3]; 7],
    pub multiprocessors: u32,
    pub max_grid: [u32; 3],
    pub max_block: [u32; 3],
    /// What the address of a linear or pitch2D texture must be a multiple of.
    pub texture_alignment: u64,
    pub pitch_alignment: u64,
    pub max_linear_texels: u64,
    /// The largest width, height and pitch of a pitch2D texture.
    pub max_pitch_2d: [u32; 3],
}

/// One device of a back end. Any thread may call it, and it leaves that thread's driver state as it was.
///
/// The caller keeps what a method is given alive for as long as the result, and drops a result only after the work
/// that uses it has finished.
pub(crate) trait Device: Send + Sync {
    fn limits(&self) -> &Limits;

    /// Refuses, by name, an image that this back end cannot share exactly.
    fn check_image(&self, desc: &ImageDesc) -> Result<()>;

    /// Imports an allocation, and maps `size` bytes at `offset`. The handle is their address.
    fn map_bytes(&self, memory: ExportedMemory, offset: u64, size: u64) -> Result<Handle>;

    /// Imports an optimally tiled image, with every level of `desc`. Not called where images are linear.
    fn map_array(&self, _memory: ExportedMemory, _offset: u64, _desc: &ImageDesc) -> Result<(Handle, Vec<Level>)> {
        Err(Error::unsupported("this back end maps only images with linear tiling"))
    }

    /// Allocates at least `size` bytes of the back end's own, for Vulkan to import as memory of `type_index`.
    fn allocate(&self, size: u64, type_index: u32) -> Result<ExportedMemory>;

    /// Maps memory that came from [`Device::allocate`] or its like. The handle is its address.
    fn map_own(&self, memory: ExportedMemory) -> Result<Handle>;

    /// The handle is a `cudaSurfaceObject_t`.
    fn surface(&self, level: &Level, format: Format) -> Result<Handle>;

    /// The handle is a `cudaTextureObject_t`.
    fn texture(&self, source: TextureSource<'_>, format: Format, sampler: &Sampler) -> Result<Handle>;

    /// Imports a timeline, or gives `None` where streams wait and signal through the host.
    fn import_semaphore(&self, semaphore: &Semaphore) -> Result<Option<Handle>>;

    fn create_stream(&self) -> Result<Box<dyn Stream>>;

    /// Wraps the user's own stream, which is never destroyed.
    fn borrow_stream(&self, _raw: usize) -> Result<Box<dyn Stream>> {
        Err(Error::unsupported("only the CUDA back end can borrow a stream"))
    }

    fn compile(&self, source: &Source) -> Result<Box<dyn Module>>;

    /// Loads PTX that ends in a NUL, a cubin or a fatbin.
    fn load(&self, _code: &[u8]) -> Result<Box<dyn Module>> {
        Err(Error::unsupported("PTX, cubins and fatbins run only on the CUDA back end")
            .with_remedy("compile the .cu source instead"))
    }

    /// Gives `ComputeLost` once a kernel has faulted, from then on. Never blocks.
    fn health(&self) -> Result<()>;

    /// Ties the device's clock to the host's afresh, before a trace.
    fn calibrate_clock(&self) -> Result<()> {
        Ok(())
    }

    /// The `CUcontext`, on the CUDA back end.
    fn raw_context(&self) -> Option<usize> {
        None
    }
}

/// What a module is known to hold. A fatbin's symbols cannot always be listed.
#[derive(Default)]
pub(crate) struct Contents {
    pub kernels: Vec<Symbol>,
    pub variables: Vec<Symbol>,
    /// Each of [`Source::kernels`], and the linker name of its kernel.
    pub instances: Vec<(String, String)>,
    pub warnings: String,
    /// What keeps its kernels out of a Vulkan queue.
    pub hazard: Option<Hazard>,
}

pub(crate) trait Module: Send + Sync {
    fn contents(&self) -> &Contents;

    fn kernel(&self, linker_name: &str) -> Result<Option<Kernel>>;

    /// How many blocks of this size fit on one multiprocessor at a time.
    ///
    /// # Safety
    /// `kernel` is of this module.
    unsafe fn blocks_per_multiprocessor(&self, kernel: &Kernel, threads: u32, shared_bytes: u32) -> Result<u32>;

    fn variable(&self, linker_name: &str) -> Result<Option<Global>>;

    /// Copies to the host, without regard to any stream.
    ///
    /// # Safety
    /// The bytes from `address` lie within one of this module's variables.
    unsafe fn read(&self, address: u64, into: &mut [u8]) -> Result<()>;

    /// The code for Vulkan to load, whose kernels use `tables`: aligned words, and how many of their bytes it has.
    fn code_for_vulkan(&self, _tables: &KernelTables) -> Result<(Vec<u64>, usize)> {
        Err(Error::unsupported("only the CUDA back end's code runs in a Vulkan queue"))
    }

    /// The `CUmodule`, on the CUDA back end.
    fn raw(&self) -> Option<u64> {
        None
    }
}

/// An entry point. `raw` stays valid for as long as its module.
pub(crate) struct Kernel {
    pub raw: u64,
    /// `None` for a cubin's kernel under a driver that is too old to tell.
    pub parameter_sizes: Option<Vec<usize>>,
    /// Where each parameter lies among them all, where the driver tells.
    pub parameter_offsets: Option<Vec<usize>>,
    pub max_block_threads: u32,
    pub static_shared_bytes: u32,
    pub max_shared_bytes: u32,
    /// What keeps it out of a Vulkan queue, beyond the hazard of its module.
    pub hazard: Option<Hazard>,
}

/// A `__device__` or `__constant__` variable. `address` stays valid for as long as its module.
#[derive(Clone, Copy)]
pub(crate) struct Global {
    pub address: u64,
    pub bytes: usize,
    pub is_writable: bool,
}

/// Work that runs in order, after the call that enqueues it has returned.
///
/// After a kernel fault, a stream that signals through the host skips its remaining work but still signals.
pub(crate) trait Stream: Send {
    fn wait(&mut self, semaphore: &SharedSemaphore, value: u64) -> Result<()>;

    fn signal(&mut self, semaphore: &SharedSemaphore, value: u64) -> Result<()>;

    /// # Safety
    /// `arguments` point to values of the kernel's parameter sizes, for the length of this call; the kernel's module
    /// outlives the work; and the kernel is sound with those values.
    unsafe fn launch(&mut self, kernel: &Kernel, grid: &Grid, arguments: &[*const c_void]) -> Result<()>;

    /// # Safety
    /// Both boxes lie within memory of this device that outlives the work.
    unsafe fn copy(&mut self, copy: &BoxCopy) -> Result<()>;

    /// Copies `bytes`, which the caller may then reuse, without waiting for earlier work.
    ///
    /// # Safety
    /// They fit at `address` in a buffer, or a writable variable, that outlives the work.
    unsafe fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()>;

    /// Marks the moment at which the stream gets this far.
    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>>;

    /// Whether more work would have to wait for room. A driver's own queue cannot tell.
    fn is_full(&self) -> bool {
        false
    }

    /// Whether work would be recorded into a graph, and not run.
    fn is_capturing(&self) -> Result<bool> {
        Ok(false)
    }

    /// Whether all the work enqueued so far has finished. Never blocks.
    fn is_idle(&mut self) -> Result<bool>;

    /// The `CUstream`, on the CUDA back end.
    fn raw(&self) -> Option<usize> {
        None
    }
}

pub(crate) trait Timestamp: Send {
    /// The moment on the host's clock, or `None` while it has not come. Never blocks.
    fn read(&self) -> Result<Option<Instant>>;
}
