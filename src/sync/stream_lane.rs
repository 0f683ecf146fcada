//! CUDA's side of a hand-off: the waits before a scope's work, and the signal after it.

use std::sync::Arc;

use crate::{
    backend,
    error::{Error, ErrorKind, Result},
    sync::{Activity, Core, EventKind, Lease, Point, Resource, Side},
};

pub(crate) struct StreamLane {
    /// `None` only while dropping.
    stream: Option<Box<dyn backend::Stream>>,
    pub timeline: Lease,
    held: Vec<Arc<Resource>>,
    /// How many of `held` have their waits enqueued, and so may have been touched.
    awaited_resources: usize,
    /// Waits are put off until there is work, so that many resources need one wait for each other party.
    due_waits: Vec<Point>,
    /// For each party, the highest value that this stream has waited for.
    awaited_values: Vec<u64>,
    owes_signal: bool,
    /// Whether the user can enqueue work that we do not see, so that waits cannot be put off.
    is_exposed: bool,
    core: Arc<Core>,
}

impl StreamLane {
    pub fn new(core: &Arc<Core>, stream: Box<dyn backend::Stream>, is_exposed: bool) -> Result<Self> {
        Ok(Self {
            stream: Some(stream),
            timeline: core.lease(Side::Compute)?,
            held: Vec::new(),
            awaited_resources: 0,
            due_waits: Vec::new(),
            awaited_values: Vec::new(),
            owes_signal: false,
            is_exposed,
            core: core.clone(),
        })
    }

    /// Holds `resource` until the scope ends. Taking it again is free.
    pub fn take(&mut self, resource: &Arc<Resource>) -> Result<()> {
        resource.check_context(&self.core)?;
        let mut ownership = resource.ownership();
        if ownership.holder() != Some(self.timeline.party) {
            for point in ownership.acquire(self.timeline.party)? {
                match self.due_waits.iter_mut().find(|due| due.party == point.party) {
                    Some(due) => due.value = due.value.max(point.value),
                    None => self.due_waits.push(point),
                }
            }
            self.held.push(resource.clone());
        }
        drop(ownership);
        if self.is_exposed {
            self.prepare_work()?;
        }
        Ok(())
    }

    pub fn expose(&mut self) -> Result<Option<usize>> {
        self.is_exposed = true;
        self.prepare_work()?;
        Ok(alive(&mut self.stream)?.raw())
    }

    /// Enqueues the waits that are due, and gives the point that will follow the work.
    pub fn prepare_work(&mut self) -> Result<Point> {
        self.timeline.promise();
        self.owes_signal = true;
        while let Some(&point) = self.due_waits.last() {
            let index = point.party.index as usize;
            if self.awaited_values.len() <= index {
                self.awaited_values.resize(index + 1, 0);
            }
            if self.awaited_values[index] < point.value {
                let (other, taken) = (self.core.timelines.of(point.party), &self.held[self.awaited_resources..]);
                let describe = || Activity::new(EventKind::Wait, "wait", taken.iter().map(|resource| resource.id));
                let wait = |stream: &mut dyn backend::Stream| stream.wait(&other.semaphore, point.value);
                self.core.trace.on_stream(&self.core, alive(&mut self.stream)?, self.timeline.party, describe, wait)?;
                self.awaited_values[index] = point.value;
            }
            self.due_waits.pop();
        }
        self.awaited_resources = self.held.len();
        Ok(self.timeline.next())
    }

    /// Enqueues work that may touch anything that the scope holds.
    pub fn enqueue(
        &mut self,
        describe: impl FnOnce() -> Activity,
        work: impl FnOnce(&mut dyn backend::Stream) -> Result<()>,
    ) -> Result<()> {
        let stream = alive(&mut self.stream)?;
        self.core.waiter.wait_until(|| Ok(!stream.is_full()))?;
        self.prepare_work()?;
        self.core.trace.on_stream(&self.core, alive(&mut self.stream)?, self.timeline.party, describe, work)
    }

    /// Gives up everything that the scope holds.
    pub fn end(&mut self) -> Result<()> {
        self.due_waits.clear();
        for untouched in self.held.drain(self.awaited_resources..) {
            untouched.ownership().cancel_acquire();
        }
        if !self.owes_signal {
            return Ok(());
        }
        let signalled = self.signal();
        if signalled.is_err() {
            // If this fails too the stream keeps its resources, since nobody could wait for them.
            self.signal_somehow()?;
        }
        let point = self.timeline.advance();
        self.held.drain(..).for_each(|resource| resource.ownership().release(point));
        (self.awaited_resources, self.owes_signal) = (0, false);
        signalled
    }

    fn signal(&mut self) -> Result<()> {
        let Self { stream, timeline, held, core, .. } = self;
        let describe = || Activity::new(EventKind::Signal, "signal", held.iter().map(|resource| resource.id));
        let signal = |stream: &mut dyn backend::Stream| stream.signal(&timeline.semaphore, timeline.next().value);
        core.trace.on_stream(core, alive(stream)?, timeline.party, describe, signal)
    }

    /// Tries the signal again until it works, or until the stream is idle or lost and the host can give it.
    fn signal_somehow(&mut self) -> Result<()> {
        let is_lost = |error: &Error| error.kind() == ErrorKind::ComputeLost;
        self.core.clone().waiter.wait_until(|| {
            let Err(error) = self.signal() else { return Ok(true) };
            if is_lost(&error) || alive(&mut self.stream)?.is_idle().unwrap_or_else(|error| is_lost(&error)) {
                return self.timeline.signal_from_host(self.timeline.next().value).map(|()| true);
            }
            Ok(false)
        })
    }
}

fn alive(stream: &mut Option<Box<dyn backend::Stream>>) -> Result<&mut dyn backend::Stream> {
    match stream {
        Some(stream) => Ok(&mut **stream),
        None => Err(Error::invalid("the stream has been dropped")),
    }
}

impl Drop for StreamLane {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            tracing::warn!("a dropped stream cannot release what it holds: {error}");
        }
        self.core.graveyard.retire(self.timeline.promised(), self.stream.take());
    }
}
