//! The timelines of a context's queues and streams.

use std::{
    collections::VecDeque,
    ops::Deref,
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicU32, AtomicU64, Ordering},
    },
    time::Duration,
};

use ash::vk;

use crate::{
    backend::{self, SharedSemaphore},
    error::Result,
    os::lock,
    sync::{Party, Point, Resource, Side},
    vulkan,
};

/// Unit tests start just below 2^32, so that they all cross it.
const FIRST_VALUE: u64 = if cfg!(test) { (1 << 32) - 50 } else { 0 };

/// How many vacant timelines are tried before a new one is made. The others may still have work to finish.
const MAX_VACANCIES_TRIED: usize = 8;

/// The timelines of one side whose parties have gone, oldest first.
type Vacancies = Arc<Mutex<VecDeque<Arc<Timeline>>>>;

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
    /// Where a trace shows its work. A stream that takes it over brings its own.
    pub(super) track: AtomicU32,
    /// Resources that the user has dropped while this party held them.
    pub(super) abandoned: Mutex<Vec<Weak<Resource>>>,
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

    /// # Safety
    /// The timeline's stream is lost or idle, and so will give no signal of its own up to `value`.
    #[allow(unsafe_code)]
    pub unsafe fn signal_from_host(&self, value: u64) -> Result<()> {
        let _alone = lock(&self.host_signal);
        if !self.has_reached(value)? {
            // SAFETY: the caller's promise, and the value has not been reached.
            unsafe { self.semaphore.vulkan.signal(value) }?;
            self.reached.fetch_max(value, Ordering::AcqRel);
        }
        Ok(())
    }
}

/// The right to signal a timeline.
pub(crate) struct Lease {
    timeline: Arc<Timeline>,
    vacancies: Vacancies,
}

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
        self.promised.store(self.next().value, Ordering::Release);
    }

    /// Notes that the next signal has been enqueued.
    pub fn advance(&self) -> Point {
        let point = self.next();
        self.promised.store(point.value, Ordering::Release);
        self.submitted.store(point.value, Ordering::Release);
        point
    }
}

impl Deref for Lease {
    type Target = Timeline;

    fn deref(&self) -> &Timeline {
        &self.timeline
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        lock(&self.vacancies).push_back(self.timeline.clone());
    }
}

/// Timelines live as long as their context, because others may still be waiting on one whose party has gone.
/// An idle one goes to the next party and counts on from where it stood, so their number stays small.
#[derive(Default)]
pub(crate) struct Timelines {
    all: Mutex<Vec<Arc<Timeline>>>,
    /// Indexed by `Side as usize`.
    vacancies: [Vacancies; 3],
    tracks: AtomicU32,
}

impl Timelines {
    pub fn lease(&self, side: Side, vulkan: &Arc<vulkan::Device>, compute: &dyn backend::Device) -> Result<Lease> {
        let vacancies = self.vacancies[side as usize].clone();
        let timeline = take_idle(&vacancies)?.map_or_else(|| self.create(side, vulkan, compute), Ok)?;
        Ok(Lease { timeline, vacancies })
    }

    fn create(&self, side: Side, vulkan: &Arc<vulkan::Device>, compute: &dyn backend::Device) -> Result<Arc<Timeline>> {
        let semaphore = Arc::new(vulkan::Semaphore::new(vulkan, FIRST_VALUE)?);
        let imported = compute.import_semaphore(&semaphore)?;
        let needs_twin = side == Side::Vulkan && imported.is_some() && vulkan.quirks.needs_private_timelines;
        let twin = needs_twin.then(|| vulkan::Semaphore::private(vulkan, FIRST_VALUE)).transpose()?;
        let mut all = lock(&self.all);
        let timeline = Arc::new(Timeline {
            twin,
            party: Party { index: all.len() as u32, side },
            semaphore: SharedSemaphore { imported, vulkan: semaphore },
            submitted: FIRST_VALUE.into(),
            promised: FIRST_VALUE.into(),
            reached: FIRST_VALUE.into(),
            track: self.new_track().into(),
            abandoned: Mutex::default(),
            host_signal: Mutex::default(),
        });
        all.push(timeline.clone());
        Ok(timeline)
    }

    pub(super) fn new_track(&self) -> u32 {
        self.tracks.fetch_add(1, Ordering::Relaxed)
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

fn take_idle(vacancies: &Vacancies) -> Result<Option<Arc<Timeline>>> {
    let mut vacancies = lock(vacancies);
    for _ in 0..vacancies.len().min(MAX_VACANCIES_TRIED) {
        if vacancies[0].has_reached(vacancies[0].promised().value)? {
            return Ok(vacancies.pop_front());
        }
        vacancies.rotate_left(1);
    }
    Ok(None)
}
