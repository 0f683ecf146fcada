//! Kernels, and the streams and scopes that run them.

mod arguments;
mod buffer;
mod composite;
mod copy;
mod function;
mod image;
mod launch;
mod mips;
mod module;
mod scope;
mod stream;
mod variable;

use self::scope::StreamId;
pub use self::{
    arguments::{Argument, Arguments, DevicePointer, Surface, Texture},
    buffer::CudaBuffer,
    composite::Composite,
    copy::Region,
    function::Function,
    image::CudaImage,
    module::Module,
    scope::Scope,
    stream::Stream,
    variable::Variable,
};
pub(crate) use self::{
    function::Entry,
    mips::{BuiltIn, MipKernels},
};
