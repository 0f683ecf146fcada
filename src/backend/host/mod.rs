//! What is shared by the back ends whose images are linear and whose signals pass through the host.

mod relay;
mod surface;

pub(crate) use relay::{Executor, Fault, Relay};
pub(crate) use surface::{PITCHED_SURFACE_SOURCE, PitchedSurface};
