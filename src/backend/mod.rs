//! The back ends, and the one private interface that they sit behind.

mod cpu;
pub(crate) mod cuda;
mod ffi;
#[cfg(feature = "hip")]
mod hip;
mod host;
mod interface;

use std::sync::Arc;

pub(crate) use interface::*;

use crate::{
    error::Result,
    types::{Backend, pairing::Candidate},
    vulkan,
};

impl Backend {
    /// Whether the back end maps optimally tiled images and imports semaphores. Where it does not, every image is
    /// linear and a host thread passes the signals on.
    pub(crate) fn has_native_interop(self) -> bool {
        self == Self::Cuda
    }

    /// Whether the back end can import an allocation that is dedicated to one resource.
    pub(crate) fn imports_dedicated(self) -> bool {
        self != Self::Cpu
    }

    /// The devices that the back end sees.
    pub(crate) fn candidates(self) -> Result<Vec<Candidate>> {
        match self {
            Self::Cuda => cuda::candidates(),
            Self::Cpu => Ok(cpu::candidates()),
            #[cfg(feature = "hip")]
            Self::Hip => hip::candidates(),
        }
    }

    /// Each library or program that the back end needs, by name: its version and place, or why it cannot be used.
    pub(crate) fn components(self) -> Vec<(&'static str, Result<String>)> {
        match self {
            Self::Cuda => cuda::components(),
            Self::Cpu => cpu::components(),
            #[cfg(feature = "hip")]
            Self::Hip => hip::components(),
        }
    }

    pub(crate) fn open(self, candidate: &Candidate, vulkan: &Arc<vulkan::Device>) -> Result<Arc<dyn Device>> {
        Ok(match self {
            Self::Cuda => Arc::new(cuda::CudaDevice::primary(candidate.ordinal)?),
            Self::Cpu => Arc::new(cpu::CpuDevice::open(vulkan)?),
            #[cfg(feature = "hip")]
            Self::Hip => Arc::new(hip::HipDevice::open(candidate.ordinal)?),
        })
    }

    /// Opens the CUDA back end in the user's context, which is never destroyed.
    ///
    /// # Safety
    /// `raw_context` is null or a `CUcontext` that outlives the device and all that is made from it.
    #[allow(unsafe_code)]
    pub(crate) unsafe fn open_in_context(raw_context: usize) -> Result<(Candidate, Arc<dyn Device>)> {
        // SAFETY: the caller vouches for the context.
        let device = unsafe { cuda::CudaDevice::in_context(raw_context) }?;
        Ok((device.candidate()?, Arc::new(device)))
    }
}
