//! Where a stream keeps its lane between scopes, and how many streams share few lanes.
//!
//! NVIDIA's driver creates a CUDA stream, and creates and destroys an exported semaphore, in a time that grows with the
//! number alive. So past a few dozen lanes, a stream takes over an idle one from another, which does the same at its
//! next scope. An idle lane's work has finished, so both streams keep their order, and neither waits for the other.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use super::{Core, Point, StreamLane};
use crate::{error::Result, os::lock};

/// Up to this many streams have a lane each, and so a track each in a trace.
const LANES_BEFORE_SHARING: usize = 64;

/// How many lanes are tried before a new one is made. The others may be busy too.
const MAX_LANES_TRIED: usize = 8;

type Content = Arc<Mutex<Option<StreamLane>>>;

/// The slots from which a lane may be taken over, in the order of trying. Lock this before a slot.
#[derive(Default)]
pub(super) struct LaneSlots(Mutex<VecDeque<Content>>);

impl LaneSlots {
    fn take_idle(&self) -> Option<StreamLane> {
        let mut slots = lock(&self.0);
        for _ in 0..MAX_LANES_TRIED {
            if slots.len() < LANES_BEFORE_SHARING {
                break;
            }
            let slot = slots.pop_front()?;
            let mut content = lock(&slot);
            match &*content {
                // The user has its handle, so it stays with its stream for good.
                Some(lane) if lane.is_exposed() => {}
                Some(lane) if lane.is_idle() => return content.take(),
                _ => slots.push_back(slot.clone()),
            }
        }
        None
    }
}

pub(crate) struct LaneSlot {
    /// Empty during a scope, and once another stream has taken the lane over.
    content: Content,
    last: Point,
    core: Arc<Core>,
}

impl LaneSlot {
    pub fn new(core: &Arc<Core>) -> Result<Self> {
        let slot = Self::keeping(core, find_lane(core)?);
        slot.offer();
        Ok(slot)
    }

    /// A slot from which nobody takes `lane`.
    pub fn keeping(core: &Arc<Core>, lane: StreamLane) -> Self {
        Self { last: lane.timeline.submitted(), content: Arc::new(Mutex::new(Some(lane))), core: core.clone() }
    }

    /// The lane for one scope, which has to [put it back](LaneSlot::put_back).
    pub fn take(&mut self) -> Result<StreamLane> {
        let own = lock(&self.content).take();
        own.map_or_else(|| find_lane(&self.core).inspect(|_| self.offer()), Ok)
    }

    pub fn put_back(&mut self, lane: StreamLane) {
        self.last = lane.timeline.submitted();
        *lock(&self.content) = Some(lane);
    }

    /// The point after which the stream's scopes so far have run.
    pub fn last(&self) -> Point {
        self.last
    }

    fn offer(&self) {
        lock(&self.core.lane_slots.0).push_back(self.content.clone());
    }
}

fn find_lane(core: &Arc<Core>) -> Result<StreamLane> {
    core.lane_slots.take_idle().map_or_else(|| StreamLane::new(core, core.stream()?, false), Ok)
}

impl Drop for LaneSlot {
    fn drop(&mut self) {
        // The lane goes here, and not on a thread that is looking for one: it holds the core.
        let lane = lock(&self.content).take();
        if lane.is_some() {
            lock(&self.core.lane_slots.0).retain(|slot| !Arc::ptr_eq(slot, &self.content));
        }
    }
}
