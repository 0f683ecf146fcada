//! The routes to a window, and the order in which they are tried.

use std::{env, fmt, str::FromStr};

use crate::error::{Error, Result};

const VARIABLE: &str = "VKCUDA_ROUTE";

/// The way by which frames reach their target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Route {
    /// The pass writes straight into the GPU's own swapchain.
    Direct,
    /// The pass writes an image that is copied into the GPU's own swapchain, which allows no storage use.
    Copy,
    /// Frames go through host memory to the swapchain of another Vulkan device, because the GPU cannot present.
    Relay,
    /// The pass writes an image that no window shows.
    Offscreen,
}

impl Route {
    /// The fastest first.
    const TO_A_WINDOW: [Self; 3] = [Self::Direct, Self::Copy, Self::Relay];

    /// The route to try when this one does not work.
    pub(super) fn next(self) -> Option<Self> {
        Self::TO_A_WINDOW.into_iter().skip_while(|&route| route != self).nth(1)
    }

    /// The route that the user has chosen for programs that leave it open.
    pub(super) fn from_environment() -> Result<Option<Self>> {
        let name = env::var_os(VARIABLE).filter(|name| !name.is_empty());
        let route = name.map(|name| name.to_string_lossy().parse()).transpose();
        route.map_err(|error: Error| {
            let kind = error.kind();
            error.explained(kind, VARIABLE)
        })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Direct => "direct",
            Self::Copy => "copy",
            Self::Relay => "relay",
            Self::Offscreen => "offscreen",
        })
    }
}

/// Reads the name of a route to a window, in any case: `direct`, `copy` or `relay`.
impl FromStr for Route {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        (Self::TO_A_WINDOW.into_iter().find(|route| route.to_string().eq_ignore_ascii_case(name)))
            .ok_or_else(|| Error::invalid(format!("the route {name:?} is not direct, copy or relay")))
    }
}
