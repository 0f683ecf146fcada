//! What is shared by the back ends whose images are linear and whose signals pass through the host.

mod stream;
mod surface;

pub(crate) use stream::{Executor, Fault, HostStream};
pub(crate) use surface::{PITCHED_SURFACE_SOURCE, PitchedSurface};
