//! What can be chosen about presenting.

use super::{Route, Scaling};
use crate::{
    error::{Error, Result},
    types::{Filter, Format},
};

const MOST_FRAMES_IN_FLIGHT: u32 = 64;
const MOST_STOPS: f32 = 64.0;

/// How values above 1 are brought into the range of the screen. A curve works on each colour channel by itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ToneCurve {
    /// Values above 1 become 1, and the others stay as they are.
    #[default]
    Clip = 0,
    /// `x / (1 + x)`, which keeps every highlight and lowers the contrast.
    Reinhard = 1,
    /// Narkowicz's fit of the ACES film curve, which has more contrast and reaches white at about 7.2.
    Aces = 2,
}

/// An exposure that is compared by its bits, so that the options are `Eq`.
#[derive(Clone, Copy, Debug)]
struct Stops(f32);

impl PartialEq for Stops {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Stops {}

/// How a [`Presenter`](super::Presenter) presents. The defaults show values as they are stored, by the fastest route.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct PresentOptions {
    pub(crate) vsync: bool,
    pub(super) linear_light: bool,
    pub(super) filter: Filter,
    pub(super) scaling: Scaling,
    exposure: Stops,
    pub(super) tone_curve: ToneCurve,
    pub(super) ten_bits: bool,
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
            scaling: Scaling::Stretch,
            exposure: Stops(0.0),
            tone_curve: ToneCurve::Clip,
            ten_bits: false,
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

    /// How an image of another size than the target is sampled. The default, [`Filter::Linear`], interpolates when it
    /// enlarges, and averages all that a pixel covers when it shrinks. [`Filter::Point`] takes the nearest texel.
    pub const fn with_filter(self, filter: Filter) -> Self {
        Self { filter, ..self }
    }

    /// Whether an image of another size than the target keeps its shape. The default is [`Scaling::Stretch`].
    pub const fn with_scaling(self, scaling: Scaling) -> Self {
        Self { scaling, ..self }
    }

    /// Multiplies colours by 2 to the power of `stops`, from -64 to 64, before the tone curve. The default is 0.
    pub const fn with_exposure(self, stops: f32) -> Self {
        Self { exposure: Stops(stops), ..self }
    }

    /// The curve that comes after the exposure, and before the sRGB curve. The default is [`ToneCurve::Clip`].
    pub const fn with_tone_curve(self, tone_curve: ToneCurve) -> Self {
        Self { tone_curve, ..self }
    }

    /// Whether to prefer a swapchain of 10 bits a channel. By default one is taken only where there is no other.
    pub const fn with_ten_bits(self, ten_bits: bool) -> Self {
        Self { ten_bits, ..self }
    }

    /// Takes this route to a window or fails. Without it, the variable `VKCUDA_ROUTE` can do the same.
    pub const fn with_route(self, route: Route) -> Self {
        Self { route: Some(route), ..self }
    }

    /// Takes a swapchain of this RGBA or BGRA format, of 8 or 10 bits, or fails. The picture is the same in each.
    pub const fn with_swapchain_format(self, format: Format) -> Self {
        Self { swapchain_format: Some(format), ..self }
    }

    /// How many frames may be unfinished before `present` waits: 1 to 64. The default is 2, or 64 offscreen.
    pub const fn with_frames_in_flight(self, frames: u32) -> Self {
        Self { frames_in_flight: Some(frames), ..self }
    }

    pub(crate) fn check(&self) -> Result<()> {
        if let Some(frames) = self.frames_in_flight.filter(|frames| !(1..=MOST_FRAMES_IN_FLIGHT).contains(frames)) {
            let message = format!("a presenter has 1 to {MOST_FRAMES_IN_FLIGHT} frames in flight, not {frames}");
            return Err(Error::invalid(message));
        }
        let Stops(stops) = self.exposure;
        if !(-MOST_STOPS..=MOST_STOPS).contains(&stops) {
            return Err(Error::invalid(format!("an exposure is -{MOST_STOPS} to {MOST_STOPS} stops, not {stops}")));
        }
        Ok(())
    }

    pub(super) fn slots(&self, offscreen: bool) -> usize {
        self.frames_in_flight.unwrap_or(if offscreen { MOST_FRAMES_IN_FLIGHT } else { 2 }) as usize
    }

    pub(super) fn gain(&self) -> f32 {
        self.exposure.0.exp2()
    }
}
