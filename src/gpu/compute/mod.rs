//! Kernels, and the streams and scopes that run them.

mod arguments;
mod buffer;
mod copy;
mod image;
mod launch;
mod module;
mod scope;
mod stream;

pub(crate) use self::module::{BuiltIn, Entry};
use self::scope::StreamId;
pub use self::{
    arguments::{Argument, Arguments, DevicePointer, Surface, Texture},
    buffer::CudaBuffer,
    copy::Region,
    image::CudaImage,
    module::{Function, Module},
    scope::Scope,
    stream::Stream,
};
