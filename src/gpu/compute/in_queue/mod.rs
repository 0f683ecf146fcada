//! Scopes whose kernels Vulkan launches, and which run on a stream where it cannot.
//!
//! Such a scope only writes a [`Script`]. It refuses what Vulkan could not do exactly as a stream does, on every device.

mod copy;
mod deferred;
mod encoder;
mod kernel;
mod queue;
mod script;
mod views;

pub use self::encoder::Encoder;
pub(crate) use self::queue::QueueScopes;
pub(super) use self::{kernel::QueueKernel, script::Script};
