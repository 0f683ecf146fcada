//! Kernels, and the streams and scopes that run them.

mod arguments;
mod buffer;
mod composite;
mod copy;
mod function;
mod image;
mod in_queue;
mod launch;
mod mips;
mod module;
mod scope;
mod stream;
mod variable;

use self::scope::ScopeId;
pub use self::{
    arguments::{Argument, Arguments, DevicePointer, Surface, Texture},
    buffer::CudaBuffer,
    composite::Composite,
    copy::Region,
    function::Function,
    image::CudaImage,
    in_queue::Encoder,
    module::Module,
    scope::Scope,
    stream::Stream,
    variable::Variable,
};
pub(crate) use self::{
    function::Entry,
    in_queue::QueueScopes,
    mips::{BuiltIn, MipKernels},
};
