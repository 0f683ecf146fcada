//! The library's own streams, which write or read a resource that kernels are still using.
//!
//! A `VkQueue` runs its submits in order, so a write that waited there would hold up every transfer behind it.

use std::sync::{Arc, Mutex};

use crate::{
    backend::Stream,
    error::Result,
    os::lock,
    sync::{Activity, Core, EventKind, Party, Point, Resource, StreamLane},
};

/// How many streams are kept between writes.
const MAX_KEPT: usize = 8;

struct Writer {
    lane: StreamLane,
    /// The stream that its last write came after.
    follows: Party,
}

/// The writers that no thread is using, the one that was used last at the end.
#[derive(Default)]
pub(crate) struct Writers(Mutex<Vec<Writer>>);

impl Writers {
    /// Takes a turn on `resources` for one copy, on a stream that is held up by nothing but the party `busy`. Gives
    /// the end of that turn.
    pub fn turn(
        &self,
        core: &Arc<Core>,
        busy: Party,
        label: &'static str,
        resources: &[&Arc<Resource>],
        copy: impl FnOnce(&mut dyn Stream) -> Result<()>,
    ) -> Result<Point> {
        let mut writer = self.take(core, busy)?;
        let lane = &mut writer.lane;
        let describe = || Activity::new(EventKind::Copy, label, resources.iter().map(|resource| resource.id));
        let copied =
            (resources.iter().try_for_each(|resource| lane.take(resource))).and_then(|()| lane.enqueue(describe, copy));
        let ended = copied.and(lane.end()).map(|()| lane.timeline.submitted());

        let mut kept = lock(&self.0);
        let _surplus = (kept.len() == MAX_KEPT).then(|| kept.remove(0));
        kept.push(writer);
        ended
    }

    fn take(&self, core: &Arc<Core>, busy: Party) -> Result<Writer> {
        let mut kept = lock(&self.0);
        let is_related = |writer: &Writer| writer.follows == busy || writer.lane.timeline.party == busy;
        if let Some(index) = kept.iter().position(is_related) {
            return Ok(kept.remove(index));
        }
        let is_idle = |writer: &Writer| core.timelines.is_reached(writer.lane.timeline.promised()).unwrap_or(false);
        let idle = kept.iter().position(is_idle).map(|index| kept.remove(index).lane);
        drop(kept);
        let lane = idle.map_or_else(|| StreamLane::new(core, core.stream()?, false), Ok)?;
        Ok(Writer { lane, follows: busy })
    }

    /// Retires the streams.
    pub fn clear(&self) {
        lock(&self.0).clear();
    }
}
