//! Records where the device's time goes, with both APIs on one clock.
//!
//! ```no_run
//! # fn profile(gpu: &vkcuda::Gpu, draw_frames: fn()) -> vkcuda::Result<()> {
//! let recorder = gpu.record_trace(100_000)?;
//! draw_frames();
//! let trace = recorder.finish()?;
//! println!("{trace}");
//! # Ok(()) }
//! ```

#[cfg(feature = "serde")]
mod chrome;
mod recorder;
mod summary;

use std::time::Duration;

pub use self::recorder::Recorder;
pub use crate::sync::EventKind;
use crate::{
    sync::{Side, TimedActivity},
    types::{FunctionId, Grid, ResourceId},
};

/// Something that a stream or a queue did, and when.
#[derive(Clone, Debug)]
pub struct Event(TimedActivity);

impl Event {
    /// What happened.
    pub fn kind(&self) -> EventKind {
        self.0.what.kind
    }

    /// The kernel's name for a launch, else a word such as `wait` or `present`.
    pub fn name(&self) -> &str {
        &self.0.what.name
    }

    /// The kernel that was launched.
    pub fn function(&self) -> Option<FunctionId> {
        self.0.what.launch.map(|(function, _)| function)
    }

    /// The grid of a launch.
    pub fn grid(&self) -> Option<Grid> {
        self.0.what.launch.map(|(_, grid)| grid)
    }

    /// The first 32 resources that were handed over, copied, or passed as arguments of their own.
    pub fn resources(&self) -> &[ResourceId] {
        &self.0.what.resources
    }

    /// The number of the stream or queue. No two that exist together have the same.
    pub fn track(&self) -> u32 {
        self.0.track.number
    }

    /// When it began, from the start of the recording.
    pub fn start(&self) -> Duration {
        self.0.start
    }

    /// How long it took on the device.
    pub fn duration(&self) -> Duration {
        self.0.duration
    }

    fn api(&self) -> &'static str {
        match self.0.track.side {
            Side::Vulkan | Side::Remote => "Vulkan",
            Side::Compute => "CUDA",
        }
    }
}

/// What a [`Recorder`] saw. It displays as a table of where the time went.
#[derive(Clone, Debug)]
pub struct Trace {
    events: Vec<Event>,
    dropped: u64,
}

impl Trace {
    /// The events, by their start.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// How many events are missing: older ones beyond the capacity, and any that could not be timed.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }
}
