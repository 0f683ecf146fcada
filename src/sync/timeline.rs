//! The timelines of a context's queues and streams.

use std::{
    ops::Deref,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use ash::vk;

use crate::{
    backend::{self, SharedSemaphore},
    error::Result,
    os::lock,
    sync::{Party, Point, Side},
    vulkan,
};

pub(crate) struct Timeline {
    pub party: Party,
    pub semaphore: SharedSemaphore,
    /// See [`vulkan::Quirks::needs_private_timelines`].
    twin: Option<vulkan::Semaphore>,
    /// The highest value whose signal is enqueued.
    submitted: AtomicU64,
    /// One more than that while a stream has work enqueued whose signal is still to follow.
    promised: AtomicU64,
    /// The highest value seen so far, which saves asking the driver.
    reached: AtomicU64,
    leased: AtomicBool,
    /// Keeps two threads from giving the same signal from the host.
    host_signal: Mutex<()>,
}

impl Timeline {
    fn point(&self, value: &AtomicU64) -> Point {
        Point { party: self.party, value: value.load(Ordering::Acquire) }
    }

    pub fn submitted(&self) -> Point {
        self.point(&self.submitted)
    }

    /// The point after which all the work enqueued so far has finished.
    pub fn promised(&self) -> Point {
        self.point(&self.promised)
    }

    /// The semaphore that a Vulkan queue waits for.
    pub fn for_queues(&self) -> vk::Semaphore {
        self.twin.as_ref().unwrap_or(&self.semaphore.vulkan).raw()
    }

    pub fn value(&self) -> Result<u64> {
        let mut value = self.semaphore.vulkan.value()?;
        if let Some(twin) = &self.twin {
            value = value.min(twin.value()?);
        }
        self.reached.fetch_max(value, Ordering::AcqRel);
        Ok(value)
    }

    /// The highest value seen so far.
    pub fn known_value(&self) -> u64 {
        self.reached.load(Ordering::Acquire)
    }

    pub fn has_reached(&self, value: u64) -> Result<bool> {
        Ok(self.reached.load(Ordering::Acquire) >= value || self.value()? >= value)
    }

    /// Whether `value` was reached within `timeout`.
    pub fn wait(&self, value: u64, timeout: Duration) -> Result<bool> {
        for semaphore in self.twin.iter().chain([&*self.semaphore.vulkan]) {
            if self.reached.load(Ordering::Acquire) < value && !semaphore.wait(value, timeout)? {
                return Ok(false);
            }
        }
        self.reached.fetch_max(value, Ordering::AcqRel);
        Ok(true)
    }

    /// Signals for a stream that is lost or idle, and so will give no signal of its own up to `value`.
    pub fn signal_from_host(&self, value: u64) -> Result<()> {
        let _alone = lock(&self.host_signal);
        if !self.has_reached(value)? {
            self.semaphore.vulkan.signal(value)?;
            self.reached.fetch_max(value, Ordering::AcqRel);
        }
        Ok(())
    }
}

/// The right to signal a timeline.
pub(crate) struct Lease(Arc<Timeline>);

impl Lease {
    /// The point that the next signal will mark.
    pub fn next(&self) -> Point {
        Point { party: self.party, value: self.submitted().value + 1 }
    }

    /// What a queue signals to mark the next point: the timeline, and its twin if it has one.
    pub fn next_signals(&self) -> [Option<(vk::Semaphore, u64)>; 2] {
        let semaphores = [Some(&*self.semaphore.vulkan), self.twin.as_ref()];
        semaphores.map(|semaphore| Some((semaphore?.raw(), self.next().value)))
    }

    /// Notes that work is about to be enqueued, ahead of the next signal.
    pub fn promise(&self) {
        self.0.promised.store(self.next().value, Ordering::Release);
    }

    /// Notes that the next signal has been enqueued.
    pub fn advance(&self) -> Point {
        let point = self.next();
        self.0.promised.store(point.value, Ordering::Release);
        self.0.submitted.store(point.value, Ordering::Release);
        point
    }
}

impl Deref for Lease {
    type Target = Timeline;

    fn deref(&self) -> &Timeline {
        &self.0
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.0.leased.store(false, Ordering::Release);
    }
}

/// Timelines live as long as their context, because others may still be waiting on one whose party has gone.
/// An idle one goes to the next party and counts on from where it stood, so their number stays small.
pub(crate) struct Timelines {
    all: Mutex<Vec<Arc<Timeline>>>,
    first_value: u64,
}

impl Timelines {
    pub fn new(first_value: u64) -> Self {
        Self { all: Mutex::default(), first_value }
    }

    pub fn lease(&self, side: Side, vulkan: &Arc<vulkan::Device>, compute: &dyn backend::Device) -> Result<Lease> {
        let mut all = lock(&self.all);
        for timeline in all.iter().filter(|timeline| timeline.party.side == side) {
            if !timeline.leased.load(Ordering::Acquire) && timeline.has_reached(timeline.promised().value)? {
                timeline.leased.store(true, Ordering::Release);
                return Ok(Lease(timeline.clone()));
            }
        }
        let semaphore = Arc::new(vulkan::Semaphore::new(vulkan, self.first_value)?);
        let imported = compute.import_semaphore(&semaphore)?;
        let needs_twin = side == Side::Vulkan && imported.is_some() && vulkan.quirks.needs_private_timelines;
        let timeline = Arc::new(Timeline {
            twin: needs_twin.then(|| vulkan::Semaphore::private(vulkan, self.first_value)).transpose()?,
            party: Party { index: all.len() as u32, side },
            semaphore: SharedSemaphore { imported, vulkan: semaphore },
            submitted: self.first_value.into(),
            promised: self.first_value.into(),
            reached: self.first_value.into(),
            leased: true.into(),
            host_signal: Mutex::default(),
        });
        all.push(timeline.clone());
        Ok(Lease(timeline))
    }

    pub fn of(&self, party: Party) -> Arc<Timeline> {
        lock(&self.all)[party.index as usize].clone()
    }

    pub fn is_reached(&self, point: Point) -> Result<bool> {
        self.of(point.party).has_reached(point.value)
    }

    pub fn streams(&self) -> impl Iterator<Item = Arc<Timeline>> {
        self.iter().filter(|timeline| timeline.party.side == Side::Compute)
    }

    /// Every timeline, without holding the lock or allocating.
    pub fn iter(&self) -> impl Iterator<Item = Arc<Timeline>> {
        (0..).map_while(|index| lock(&self.all).get(index).cloned())
    }
}
