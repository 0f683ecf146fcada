//! What streams and queues tell a trace about their work.

use std::{sync::Arc, time::Duration};

use super::Side;
use crate::types::{FunctionId, Grid, ResourceId};

/// An event names at most this many resources, which bounds a trace's memory.
const MAX_EVENT_RESOURCES: usize = 32;

/// What happened in an [`Event`](crate::trace::Event).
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
pub(crate) struct Activity {
    pub kind: EventKind,
    pub name: Arc<str>,
    pub launch: Option<(FunctionId, Grid)>,
    pub resources: Vec<ResourceId>,
}

impl Activity {
    pub fn new(kind: EventKind, name: impl Into<Arc<str>>, all: impl Iterator<Item = ResourceId>) -> Self {
        let mut resources = Vec::new();
        for resource in all {
            if resources.len() < MAX_EVENT_RESOURCES && !resources.contains(&resource) {
                resources.push(resource);
            }
        }
        Self { kind, name: name.into(), launch: None, resources }
    }

    pub fn launch(
        function: FunctionId,
        name: &Arc<str>,
        grid: Grid,
        resources: impl Iterator<Item = ResourceId>,
    ) -> Self {
        Self { launch: Some((function, grid)), ..Self::new(EventKind::Launch, name.clone(), resources) }
    }
}

/// The stream or queue that an event belongs to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Track {
    pub number: u32,
    pub side: Side,
}

/// An activity that has run.
#[derive(Clone, Debug)]
pub(crate) struct TimedActivity {
    pub what: Activity,
    pub track: Track,
    /// From the start of the recording.
    pub start: Duration,
    pub duration: Duration,
}
