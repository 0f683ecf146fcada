//! What can be chosen about presenting.

use std::fmt;

use crate::{
    error::{Error, Result},
    types::{Filter, Format},
};

const MOST_FRAMES_IN_FLIGHT: u32 = 64;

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

/// How a [`Presenter`](super::Presenter) presents. The defaults show values as they are stored, by the fastest route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct PresentOptions {
    pub(crate) vsync: bool,
    pub(super) linear_light: bool,
    pub(super) filter: Filter,
    pub(super) route: Option<Route>,
    pub(super) swapchain_format: Option<Format>,
    pub(crate) frames_in_flight: Option<u32>,
}

impl Default for PresentOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl PresentOptions {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            vsync: true,
            linear_light: false,
            filter: Filter::Linear,
            route: None,
            swapchain_format: None,
            frames_in_flight: None,
        }
    }

    /// Whether to wait for the display's refresh, as is the default. A driver may offer no other way.
    pub const fn with_vsync(self, vsync: bool) -> Self {
        Self { vsync, ..self }
    }

    /// Whether images hold linear light, which then gets the sRGB curve. An image of an sRGB format always does.
    pub const fn with_linear_light(self, linear_light: bool) -> Self {
        Self { linear_light, ..self }
    }

    /// How an image of another size than the target is scaled. The default is [`Filter::Linear`].
    pub const fn with_filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Takes this route to a window or fails, for testing and to avoid a driver's fault.
    pub const fn with_route(self, route: Route) -> Self {
        Self { route: Some(route), ..self }
    }

    /// Takes a swapchain of this 8-bit RGBA or BGRA format or fails. The picture is the same in each.
    pub const fn with_swapchain_format(self, format: Format) -> Self {
        Self { swapchain_format: Some(format), ..self }
    }

    /// How many frames may be unfinished before `present` waits: 1 to 64. The default is 2, or 64 offscreen.
    pub const fn with_frames_in_flight(self, frames: u32) -> Self {
        Self { frames_in_flight: Some(frames), ..self }
    }

    pub(super) fn slots(&self, offscreen: bool) -> Result<u32> {
        match self.frames_in_flight {
            None => Ok(if offscreen { MOST_FRAMES_IN_FLIGHT } else { 2 }),
            Some(frames @ 1..=MOST_FRAMES_IN_FLIGHT) => Ok(frames),
            Some(frames) => Err(Error::invalid(format!(
                "a presenter has 1 to {MOST_FRAMES_IN_FLIGHT} frames in flight, not {frames}"
            ))),
        }
    }
}
