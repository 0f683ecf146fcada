//! Vulkan and CUDA on the same GPU memory.
#![deny(unsafe_code)]

mod backend;
mod borrow;
mod buffer;
mod builder;
mod context;
mod error;
mod format;
mod gpu;
mod grid;
mod handoff;
mod image;
mod image_desc;
mod import;
mod kernel;
mod lane;
mod ownership;
mod pairing;
mod present;
mod queue;
mod resource;
mod ring;
mod sampler;
mod scope;
mod source;
mod stream;
mod survey;
mod sync;
pub mod trace;
mod transfer;
mod vulkan;
#[cfg(feature = "window")]
pub mod window;

pub use ash;
pub use backend::Backend;
pub use borrow::{BorrowedQueue, Requirements};
pub use buffer::Buffer;
pub use builder::GpuBuilder;
pub use bytemuck;
pub use error::{Error, ErrorKind, Result};
pub use format::{Format, Numeric};
pub use gpu::Gpu;
pub use grid::Grid;
pub use handoff::Handoff;
pub use image::Image;
pub use image_desc::{ImageDesc, Shape};
pub use import::EngineMemory;
pub use kernel::{Function, FunctionId, Module};
pub use present::*;
pub use queue::{Queue, QueueKind};
pub use raw_window_handle;
pub use resource::{ResourceId, Shared};
pub use ring::Ring;
pub use sampler::{AddressMode, BoundaryMode, Filter, Sampler};
pub use scope::{
    Argument, Arguments, CudaBuffer, CudaImage, DevicePointer, PitchedLayout, Region, Scope, Surface, Texture,
};
pub use source::{DEVICE_HEADER, Source};
pub use stream::Stream;
pub use survey::Survey;
