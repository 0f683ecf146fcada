//! The back ends, and the one private interface that they sit behind.

pub(crate) mod compile;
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
    error::{Error, Result},
    types::{
        Backend,
        pairing::{self, Candidate, Choice, VulkanCandidate},
    },
    vulkan,
};

impl Backend {
    pub(crate) fn capabilities(self) -> &'static Capabilities {
        match self {
            Self::Cuda => &cuda::CAPABILITIES,
            Self::Cpu => &cpu::CAPABILITIES,
            #[cfg(feature = "hip")]
            Self::Hip => &hip::CAPABILITIES,
        }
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

    pub(crate) fn components(self) -> Vec<Component> {
        match self {
            Self::Cuda => cuda::components(),
            Self::Cpu => cpu::components(),
            #[cfg(feature = "hip")]
            Self::Hip => hip::components(),
        }
    }

    /// The first wanted one of `candidates` that Vulkan knows, and its index in `vulkan`.
    pub(crate) fn pair<'a>(
        self,
        candidates: &'a [Candidate],
        vulkan: &[VulkanCandidate],
        choice: Choice,
    ) -> Result<(&'a Candidate, usize)> {
        pairing::pair(self, candidates, vulkan, choice).map_err(|error| {
            let is_unknown = self == Self::Cuda && pairing::pair(self, candidates, vulkan, Choice::First).is_err();
            match is_unknown.then(cuda::remedy_for_missing_vulkan).flatten() {
                Some(remedy) => error.with_remedy(remedy),
                None => error,
            }
        })
    }

    /// Why the device's kernels cannot be launched from a Vulkan command buffer, as far as the back end knows.
    pub(crate) fn in_queue_refusal(self, candidate: &Candidate) -> Option<Error> {
        let not_cuda = || Some(Error::unsupported(format!("Vulkan cannot launch the {self} back end's kernels")));
        candidate.architecture.map_or_else(not_cuda, cuda::in_queue_refusal)
    }

    pub(crate) fn open(self, candidate: &Candidate, vulkan: &Arc<vulkan::Device>) -> Result<Arc<dyn Device>> {
        Ok(match self {
            Self::Cuda => Arc::new(cuda::CudaDevice::primary(candidate.ordinal)?),
            Self::Cpu => Arc::new(cpu::CpuDevice::open(vulkan)?),
            #[cfg(feature = "hip")]
            Self::Hip => Arc::new(hip::HipDevice::open(candidate.ordinal, vulkan)?),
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
