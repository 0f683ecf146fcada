//! The back ends, and the one private interface that they sit behind.

#[cfg(test)]
mod abi_check;
mod cpu;
pub(crate) mod cuda;
mod descriptor;
#[cfg(feature = "hip")]
mod hip;
mod host;
mod interface;
pub(crate) mod library;
mod rtc;

use std::{fmt, str::FromStr, sync::Arc};

pub(crate) use interface::*;

use crate::{Error, Result, pairing::Candidate, vulkan};

/// What runs the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Backend {
    /// An NVIDIA GPU.
    Cuda,
    /// The host's cores, beside the lavapipe Vulkan driver. It needs a C++ compiler at run time.
    Cpu,
    /// An AMD GPU, through ROCm 6.2 or later. Experimental: it has never run on one.
    #[cfg(feature = "hip")]
    Hip,
}

impl Backend {
    /// Every back end in this build, the preferred one first.
    pub const ALL: &[Self] = &[
        Self::Cuda,
        #[cfg(feature = "hip")]
        Self::Hip,
        Self::Cpu,
    ];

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

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "cuda",
            Self::Cpu => "cpu",
            #[cfg(feature = "hip")]
            Self::Hip => "hip",
        })
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|backend| backend.to_string().eq_ignore_ascii_case(name)).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(Self::to_string).collect();
            Error::invalid(format!("{name:?} is not a back end of this build, which has {}", names.join(", ")))
        })
    }
}
