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

use std::{sync::Arc, time::Duration};

pub use self::recorder::Recorder;
pub(crate) use self::recorder::Tap;
use crate::{
    FunctionId, Grid, ResourceId,
    kernel::Entry,
    ownership::{Party, Side},
};

/// An event names at most this many resources, which bounds a trace's memory.
const MAX_EVENT_RESOURCES: usize = 32;

/// What happened in an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// A kernel ran.
    Launch,
    /// A stream copied a region.
    Copy,
    /// A stream waited for a resource's last holder.
    Wait,
    /// A stream gave its resources up.
    Signal,
    /// One of vkcuda's Vulkan submits ran: an acquire, a release or a whole turn, from after its waits.
    Submit,
    /// A hand-off went into the engine's own submit. It has the host's time of that call, and no duration.
    EngineSubmit,
}

/// An event, before its times are known.
#[derive(Clone, Debug)]
pub(crate) struct Description {
    kind: EventKind,
    name: Arc<str>,
    launch: Option<(FunctionId, Grid)>,
    resources: Vec<ResourceId>,
}

impl Description {
    pub fn new(kind: EventKind, name: impl Into<Arc<str>>, all: impl Iterator<Item = ResourceId>) -> Self {
        let mut resources = Vec::new();
        for resource in all {
            if resources.len() < MAX_EVENT_RESOURCES && !resources.contains(&resource) {
                resources.push(resource);
            }
        }
        Self { kind, name: name.into(), launch: None, resources }
    }

    pub fn launch(entry: &Entry, grid: Grid, resources: impl Iterator<Item = ResourceId>) -> Self {
        Self { launch: Some((entry.id, grid)), ..Self::new(EventKind::Launch, entry.name.clone(), resources) }
    }
}

/// Something that a stream or a queue did, and when.
#[derive(Clone, Debug)]
pub struct Event {
    what: Description,
    party: Party,
    start: Duration,
    duration: Duration,
}

impl Event {
    /// What happened.
    pub fn kind(&self) -> EventKind {
        self.what.kind
    }

    /// The kernel's name for a launch, else a word such as `wait` or `present`.
    pub fn name(&self) -> &str {
        &self.what.name
    }

    /// The kernel that was launched.
    pub fn function(&self) -> Option<FunctionId> {
        self.what.launch.map(|(function, _)| function)
    }

    /// The grid of a launch.
    pub fn grid(&self) -> Option<Grid> {
        self.what.launch.map(|(_, grid)| grid)
    }

    /// The first 32 resources that were handed over, copied, or passed as arguments of their own.
    pub fn resources(&self) -> &[ResourceId] {
        &self.what.resources
    }

    /// The number of the stream or queue. No two that exist together have the same.
    pub fn track(&self) -> u32 {
        self.party.index
    }

    /// When it began, from the start of the recording.
    pub fn start(&self) -> Duration {
        self.start
    }

    /// How long it took on the device.
    pub fn duration(&self) -> Duration {
        self.duration
    }

    fn api(&self) -> &'static str {
        match self.party.side {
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
