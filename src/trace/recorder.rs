//! Starts and ends a trace.

use std::fmt;

use super::{Event, Trace};
use crate::{
    error::{Error, Result},
    gpu::Gpu,
};

const MAX_CAPACITY: usize = 1 << 24;

/// Records a [`Gpu`]'s launches and hand-offs until it is finished or dropped.
#[must_use = "dropping a recorder ends the recording"]
pub struct Recorder {
    capacity: usize,
    gpu: Gpu,
}

impl Gpu {
    /// Starts a trace that keeps the latest `capacity` events, from 1 to 2^24. One runs at a time.
    ///
    /// Timestamps slow the work a little. With no recorder, each call pays one atomic load.
    pub fn record_trace(&self, capacity: usize) -> Result<Recorder> {
        if !(1..=MAX_CAPACITY).contains(&capacity) {
            return Err(Error::invalid(format!("a trace keeps 1 to {MAX_CAPACITY} events, not {capacity}")));
        }
        self.context.trace.start(&self.context, capacity)?;
        Ok(Recorder { capacity, gpu: self.clone() })
    }
}

impl Recorder {
    /// Waits for the turns that have ended, and gives their events.
    pub fn finish(self) -> Result<Trace> {
        let (mut events, dropped) = self.gpu.context.trace.finish(&self.gpu.context)?;
        events.sort_by_key(|event| event.start);
        Ok(Trace { events: events.into_iter().map(Event).collect(), dropped })
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        self.gpu.context.trace.stop(&self.gpu.context);
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}
