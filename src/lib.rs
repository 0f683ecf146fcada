//! Vulkan and CUDA on the same GPU memory, with no copy and no CPU wait between them.
//!
//! A [`Gpu`] makes shared [`Image`]s and [`Buffer`]s. CUDA takes its turn on them in a [`Stream::scope`], and Vulkan
//! on a [`Queue`]. The semaphores and barriers between the two are done for you.
//!
//! ```
//! use vkcuda::{Format, Gpu, Grid, ImageDesc};
//!
//! const KERNEL: &str = r#"
//! #include <vkcuda.cuh>
//! extern "C" __global__ void gradient(cudaSurfaceObject_t target, unsigned width, unsigned height) {
//!     unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
//!     if (x < width && y < height) vkcuda::write2D(target, x, y, make_uchar4(x, y, 0, 255));
//! }"#;
//!
//! let gpu = Gpu::builder().cpu_fallback(true).open()?;
//! let gradient = gpu.compile(KERNEL)?.function("gradient")?;
//! let image = gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, 256, 256))?;
//! gpu.stream()?.scope(|cuda| {
//!     let surface = cuda.image(&image)?.surface(0)?;
//!     // SAFETY: the kernel takes these three arguments and checks its bounds.
//!     unsafe { cuda.launch(&gradient, Grid::cover(256, 256), (surface, 256_u32, 256_u32)) }
//! })?;
//! assert_eq!(image.read(0)?[4 * 7..4 * 8], [7, 0, 0, 255]); // as Vulkan sees it
//! # Ok::<(), vkcuda::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | open a window and draw | `window::run` |
//! | present in a window of your own | [`Presenter`] |
//! | launch kernels with no switch between the APIs | [`Queue::scope`] |
//! | use an engine's Vulkan device | [`GpuBuilder::requirements`] |
//! | use an engine that does not lend its queue | [`QueueProxy`] |
//! | share NV12 or P010 video | [`VideoFrame`] |
//! | use a program's CUDA context or stream | [`GpuBuilder::cuda_context`], [`Gpu::borrow_stream`] |
//! | see where the time goes | [`trace`] |
//!
//! | Feature | Adds |
//! |---|---|
//! | `window` (default) | the `window` module, on winit |
//! | `ui` | egui over a window's picture |
//! | `cli` | the `vkcuda` program |
//! | `serde` | serialisable ids and descriptions, a trace's JSON, and the `remote` module for other processes |
//! | `wgpu` | the `wgpu` module, for wgpu 31 |
//! | `wgpu-30` | the `wgpu_30` module: the same for wgpu 30, which Bevy and eframe are built on |
//! | `hip` | an experimental back end for AMD GPUs |
#![deny(unsafe_code)]

mod backend;
mod error;
mod gpu;
mod os;
mod present;
#[cfg(feature = "serde")]
pub mod remote;
mod sync;
pub mod trace;
mod types;
mod vulkan;
#[cfg(feature = "wgpu")]
#[path = "wgpu/v31.rs"]
pub mod wgpu;
#[cfg(feature = "wgpu-30")]
#[path = "wgpu/v30.rs"]
pub mod wgpu_30;
#[cfg(feature = "window")]
pub mod window;

pub use ash;
pub use bytemuck;
pub use error::{DriverCode, Error, ErrorKind, Result};
pub use gpu::{
    Argument, Arguments, BorrowedQueue, Buffer, Completion, Composite, CudaBuffer, CudaImage, DevicePointer, Encoder,
    EngineMemory, Function, Gpu, GpuBuilder, Image, ImageRegion, Module, Queue, QueueKind, Readback, Region,
    Requirements, Scope, Shared, Stream, Surface, Survey, Texture, Variable, VideoFrame,
};
pub use present::{PresentOptions, Presented, Presenter, Route, Scaling, ToneCurve};
pub use raw_window_handle;
pub use sync::{Handoff, QueueProxy};
pub use types::{
    AddressMode, Backend, BoundaryMode, DEMO_HEADER, DEVICE_HEADER, Filter, Format, FunctionId, Grid, ImageDesc,
    MATH_HEADER, Numeric, PitchedLayout, ResourceId, Ring, Sampler, Shape, Source, VideoEncoding, VideoFormat,
    VideoMatrix, VideoRange,
};

/// Compiles the Rust in the manual. `docs/across-processes.md` is compiled as the documentation of `remote`.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident = $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        embedding = "docs/embedding.md",
        existing_cuda = "docs/existing-cuda.md",
        in_queue = "docs/in-queue.md",
        support = "docs/support.md",
        synchronisation = "docs/synchronisation.md",
        tracing = "docs/tracing.md",
        transfers = "docs/transfers.md",
        video = "docs/video.md",
    }

    #[cfg(feature = "window")]
    pages! {
        guide = "docs/guide.md",
        presenting = "docs/presenting.md",
    }

    #[cfg(feature = "ui")]
    pages! {
        interface = "docs/interface.md",
    }
}
