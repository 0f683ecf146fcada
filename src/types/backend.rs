//! The names of the back ends.

use std::{fmt, str::FromStr};

use crate::error::{Error, Result};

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
