//! Vulkan and CUDA on the same GPU memory.
#![deny(unsafe_code)]
#![allow(dead_code, unused_imports)]

mod backend;
mod error;
mod format;
mod grid;
mod image_desc;
mod pairing;
mod sampler;
mod source;
mod sync;
mod vulkan;

pub use ash;
pub use backend::Backend;
pub use error::{Error, ErrorKind, Result};
pub use format::{Format, Numeric};
pub use grid::Grid;
pub use image_desc::{ImageDesc, Shape};
pub use sampler::{AddressMode, BoundaryMode, Filter, Sampler};
pub use source::{DEVICE_HEADER, Source};
