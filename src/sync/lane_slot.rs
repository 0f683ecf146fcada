//! Where a stream keeps its lane between scopes, and how many streams share few lanes.
//!
//! NVIDIA's driver creates a CUDA stream, and creates and destroys an exported semaphore, in a time that grows with the
//! number alive. So past a few dozen lanes, a stream takes over an idle one from another, which does the same at its
//! next scope. An idle lane's work has finished, so both streams keep their order, and neither waits for the other.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
};

use super::{Core, Point, StreamLane};
use crate::{error::Result, os::lock, types::next_id};

/// Up to this many streams have a lane each.
const LANES_BEFORE_SHARING: usize = 64;

/// How many lanes are tried before a new one is made. The others may be busy too.
const MAX_LANES_TRIED: usize = 8;

type Content = Arc<Mutex<Option<Box<StreamLane>>>>;

/// The slots from which a lane may be taken over. Lock this before a slot.
#[derive(Default)]
pub(super) struct LaneSlots {
    by_id: BTreeMap<u64, Content>,
    last_tried: u64,
}

impl LaneSlots {
    fn take_idle(&mut self) -> Option<Box<StreamLane>> {
        for _ in 0..MAX_LANES_TRIED {
            if self.by_id.len() < LANES_BEFORE_SHARING {
                break;
            }
            let (&id, slot) = self.by_id.range(self.last_tried + 1..).next().or(self.by_id.first_key_value())?;
            self.last_tried = id;
            let mut content = lock(slot);
            // The user has the handle of an exposed lane, so that stays with its stream for good.
            let stays = content.as_ref().is_some_and(|lane| lane.is_exposed());
            let idle = content.take_if(|lane| !stays && lane.is_idle());
            drop(content);
            if stays || idle.is_some() {
                self.by_id.remove(&id);
            }
            if idle.is_some() {
                return idle;
            }
        }
        None
    }
}

pub(crate) struct LaneSlot {
    id: u64,
    track: u32,
    /// Empty during a scope, and once another stream has taken the lane over.
    content: Content,
    last: Point,
    core: Arc<Core>,
}

impl LaneSlot {
    pub fn new(core: &Arc<Core>) -> Result<Self> {
        let make = || StreamLane::new(core, core.stream()?, false).map(Box::new);
        let idle = lock(&core.lane_slots).take_idle();
        let idle = idle.inspect(|lane| lane.timeline.track.store(core.timelines.new_track(), Relaxed));
        let slot = Self::keeping(core, idle.map_or_else(make, Ok)?);
        slot.offer();
        Ok(slot)
    }

    /// A slot from which nobody takes `lane`.
    pub fn keeping(core: &Arc<Core>, lane: Box<StreamLane>) -> Self {
        let (last, track) = (lane.timeline.submitted(), lane.timeline.track.load(Relaxed));
        Self { id: next_id(), track, last, content: Arc::new(Mutex::new(Some(lane))), core: core.clone() }
    }

    /// The lane for one scope, which has to [put it back](LaneSlot::put_back).
    pub fn take(&mut self) -> Result<Box<StreamLane>> {
        if let Some(own) = lock(&self.content).take() {
            return Ok(own);
        }
        // Not `Core::stream`, which may free retired objects first, and so wait for running kernels.
        let make = || StreamLane::new(&self.core, self.core.compute.create_stream()?, false).map(Box::new);
        let idle = lock(&self.core.lane_slots).take_idle();
        let lane = idle.map_or_else(make, Ok)?;
        lane.timeline.track.store(self.track, Relaxed);
        self.offer();
        Ok(lane)
    }

    pub fn put_back(&mut self, lane: Box<StreamLane>) {
        self.last = lane.timeline.submitted();
        *lock(&self.content) = Some(lane);
    }

    /// The point after which the stream's scopes so far have run.
    pub fn last(&self) -> Point {
        self.last
    }

    fn offer(&self) {
        lock(&self.core.lane_slots).by_id.insert(self.id, self.content.clone());
    }
}

impl Drop for LaneSlot {
    fn drop(&mut self) {
        lock(&self.core.lane_slots).by_id.remove(&self.id);
    }
}
