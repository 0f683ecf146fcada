//! CUDA's side of a hand-off: the waits before a scope's work, and the signal after it.
#![allow(unsafe_code)]

use std::{collections::HashMap, mem::ManuallyDrop, sync::Arc};

use crate::{
    backend::{self, Handle},
    error::{Error, ErrorKind, Result},
    sync::{Activity, Core, EventKind, Lease, Point, Resource, Side},
};

/// A long scope signals after this many launches and copies, so that a wait behind it can see progress.
const WORK_PER_MARK: u32 = 32;

/// A driver whose queue is full blocks its caller with no timeout, and CUDA's holds about 1,024 calls. So after each
/// batch of this many calls, the host waits for the batch before.
const CALLS_PER_BATCH: u32 = 256;

pub(crate) struct StreamLane {
    stream: ManuallyDrop<Box<dyn backend::Stream>>,
    pub timeline: Lease,
    held: Vec<Arc<Resource>>,
    /// How many of `held` have their waits enqueued, and so may have been touched.
    awaited_resources: usize,
    /// Waits are put off until there is work, so that many resources need one wait for each other party.
    due_waits: Vec<Point>,
    /// By the index of each party, the highest value that this stream has waited for.
    awaited_values: HashMap<u32, u64>,
    /// Surface and texture objects that the scope may still use, each with the resource that must outlive it.
    evicted_views: Vec<(Handle, Arc<Resource>)>,
    owes_signal: bool,
    work_since_signal: u32,
    calls_in_batch: u32,
    previous_batch: Point,
    /// Whether the user can enqueue work that we do not see, so that waits cannot be put off.
    is_exposed: bool,
    core: Arc<Core>,
}

impl StreamLane {
    pub fn new(core: &Arc<Core>, stream: Box<dyn backend::Stream>, is_exposed: bool) -> Result<Self> {
        let timeline = core.lease(Side::Compute)?;
        Ok(Self {
            stream: ManuallyDrop::new(stream),
            previous_batch: timeline.submitted(),
            timeline,
            held: Vec::new(),
            awaited_resources: 0,
            due_waits: Vec::new(),
            awaited_values: HashMap::new(),
            evicted_views: Vec::new(),
            owes_signal: false,
            work_since_signal: 0,
            calls_in_batch: 0,
            is_exposed,
            core: core.clone(),
        })
    }

    /// Holds `resource` until the scope ends. Taking it again is free.
    pub fn take(&mut self, resource: &Arc<Resource>) -> Result<()> {
        resource.check_context(&self.core)?;
        resource.settle()?;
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
        Ok(self.stream.raw())
    }

    pub(super) fn is_exposed(&self) -> bool {
        self.is_exposed
    }

    /// Whether it holds nothing, and all its work has finished.
    pub(super) fn is_idle(&self) -> bool {
        !self.owes_signal && self.timeline.has_reached(self.timeline.submitted().value).unwrap_or(false)
    }

    /// Frees the view that `evict` takes from a held resource, once this scope and every earlier use have run.
    pub fn retire_view(&mut self, resource: &Arc<Resource>, evict: impl FnOnce() -> Handle) -> Result<()> {
        self.prepare_work()?;
        self.evicted_views.push((evict(), resource.clone()));
        Ok(())
    }

    /// Enqueues work that may touch anything that the scope holds.
    pub fn enqueue(
        &mut self,
        describe: impl FnOnce() -> Activity,
        work: impl FnOnce(&mut dyn backend::Stream) -> Result<()>,
    ) -> Result<()> {
        self.mark_progress()?;
        self.prepare_work()?;
        self.work_since_signal += 1;
        self.calls_in_batch += 1;
        self.core.trace.on_stream(&self.core, &mut **self.stream, self.timeline.party, describe, work)
    }

    /// Signals in the middle of a long scope. It releases nothing.
    fn mark_progress(&mut self) -> Result<()> {
        // Beside a kernel that runs on the host, a signal costs nothing.
        let due = if self.core.capabilities.is_software { 1 } else { WORK_PER_MARK };
        // The user may be capturing an exposed stream into a graph, which must not have our signal in it.
        if self.work_since_signal >= due && !self.is_exposed {
            self.make_room()?;
            self.stream.signal(&self.timeline.semaphore, self.timeline.next().value)?;
            self.signalled();
        }
        Ok(())
    }

    /// Enqueues the waits that are due. A signal is owed from then on.
    pub fn prepare_work(&mut self) -> Result<()> {
        if !self.owes_signal || !self.due_waits.is_empty() {
            self.refuse_capture()?;
        }
        self.make_room()?;
        self.timeline.promise();
        self.owes_signal = true;
        while let Some(&point) = self.due_waits.last() {
            if self.awaited_values.get(&point.party.index).is_none_or(|&awaited| awaited < point.value) {
                self.make_room()?;
                let (other, taken) = (self.core.timelines.of(point.party), &self.held[self.awaited_resources..]);
                let describe = || Activity::new(EventKind::Wait, "wait", taken.iter().map(|resource| resource.id));
                let wait = |stream: &mut dyn backend::Stream| stream.wait(&other.semaphore, point.value);
                self.core.trace.on_stream(&self.core, &mut **self.stream, self.timeline.party, describe, wait)?;
                self.awaited_values.insert(point.party.index, point.value);
                self.calls_in_batch += 1;
            }
            self.due_waits.pop();
        }
        self.awaited_resources = self.held.len();
        Ok(())
    }

    /// Waits until the stream can take a call, and the signal after it, without blocking.
    fn make_room(&mut self) -> Result<()> {
        if self.calls_in_batch >= CALLS_PER_BATCH {
            // A stream on a host thread can tell when it is full.
            if self.core.capabilities.imports_semaphores {
                self.core.waiter.wait_for_signal(self.previous_batch)?;
            }
            (self.previous_batch, self.calls_in_batch) = (self.timeline.submitted(), 0);
        }
        self.core.waiter.wait_until(|| Ok(!self.stream.is_full()))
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
        self.refuse_capture()?;
        let signalled = self.signal();
        if signalled.is_err() {
            // If this fails too the stream keeps its resources, since nobody could wait for them.
            self.signal_somehow()?;
        }
        let point = self.signalled();
        self.evicted_views.drain(..).for_each(|view| self.core.graveyard.retire(point, view));
        self.held.drain(..).for_each(|resource| resource.ownership().release(point));
        (self.awaited_resources, self.owes_signal) = (0, false);
        signalled
    }

    /// A wait or a signal that went into a graph would not run now, and Vulkan would wait for ever.
    fn refuse_capture(&mut self) -> Result<()> {
        // If the stream cannot tell, the call that follows fails and says why.
        if !self.is_exposed || !self.stream.is_capturing().unwrap_or(false) {
            return Ok(());
        }
        Err(Error::invalid("a scope cannot take a resource, or end, while its stream is being captured into a graph")
            .with_remedy("take the resources, then capture within the scope. They stay held until a scope has ended"))
    }

    /// Notes that the next signal has been enqueued.
    fn signalled(&mut self) -> Point {
        self.work_since_signal = 0;
        self.calls_in_batch += 1;
        self.timeline.advance()
    }

    fn signal(&mut self) -> Result<()> {
        let Self { stream, timeline, held, core, .. } = self;
        let describe = || Activity::new(EventKind::Signal, "signal", held.iter().map(|resource| resource.id));
        let signal = |stream: &mut dyn backend::Stream| stream.signal(&timeline.semaphore, timeline.next().value);
        core.trace.on_stream(core, &mut ***stream, timeline.party, describe, signal)
    }

    /// Tries the signal again until it works, or until the stream is idle or lost and the host can give it.
    fn signal_somehow(&mut self) -> Result<()> {
        let is_lost = |error: &Error| error.kind() == ErrorKind::ComputeLost;
        self.core.clone().waiter.wait_until(|| {
            let Err(error) = self.signal() else { return Ok(true) };
            if is_lost(&error) || self.stream.is_idle().unwrap_or_else(|error| is_lost(&error)) {
                // SAFETY: the stream is lost or idle.
                return unsafe { self.timeline.signal_from_host(self.timeline.next().value) }.map(|()| true);
            }
            Ok(false)
        })
    }
}

impl Drop for StreamLane {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            tracing::warn!("a dropped stream cannot release what it holds: {error}");
        }
        let (graveyard, point) = (&self.core.graveyard, self.timeline.promised());
        self.evicted_views.drain(..).for_each(|view| graveyard.retire(point, view));
        // SAFETY: the field is not used again.
        let stream = unsafe { ManuallyDrop::take(&mut self.stream) };
        if self.is_exposed { graveyard.retire(point, stream) } else { graveyard.retire_stream(point, stream) }
    }
}
