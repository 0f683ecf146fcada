//! Takes timestamps around work, and turns them into events once the work has run.
#![allow(unsafe_code)]

use std::{
    collections::VecDeque,
    iter,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use super::{Activity, EventKind, TimedActivity, activity::Track};
use crate::{
    backend::{self, Timestamp},
    error::{Error, Result},
    os::{Deadline, lock},
    sync::{Core, Party, Point, Resources},
    vulkan::{self, Commands, Timestamps},
};

/// How many events may be waiting for their work to run. Further ones are dropped.
const MAX_PENDING: usize = 8192;

/// How long the end of a trace waits for timestamps. Later ones are of turns that have not ended.
const LAST_TIMESTAMP_TIMEOUT: Duration = Duration::from_secs(1);

enum Times {
    Stream([Box<dyn Timestamp>; 2]),
    Queue { pair: u32, bits: u32, point: Point },
    Host(Instant),
}

#[derive(Default)]
struct Log {
    pending: VecDeque<(Activity, Track, Times)>,
    events: VecDeque<TimedActivity>,
    dropped: u64,
}

struct Recording {
    timestamps: Timestamps,
    start: Instant,
    capacity: usize,
    log: Mutex<Log>,
}

impl Recording {
    /// Logs an event, or counts it as dropped where it has no times.
    fn add(&self, core: &Core, what: Activity, party: Party, times: Option<Times>) {
        let track = Track { number: core.timelines.of(party).track.load(Ordering::Relaxed), side: party.side };
        let mut log = lock(&self.log);
        self.settle(core, &mut log);
        match times {
            // A queue's events are bounded by its queries, which must be read to be freed.
            Some(times) if log.pending.len() < MAX_PENDING || matches!(times, Times::Queue { .. }) => {
                log.pending.push_back((what, track, times));
            }
            _ => log.dropped += 1,
        }
    }

    /// Turns the oldest pending events, as far as their work has run, into finished ones.
    fn settle(&self, core: &Core, log: &mut Log) {
        while let Some(read) = log.pending.front().and_then(|(_, _, times)| self.read(core, times).transpose()) {
            let (Some((what, track, _)), Ok([start, end])) = (log.pending.pop_front(), read) else {
                log.dropped += 1;
                continue;
            };
            if log.events.len() == self.capacity {
                log.events.pop_front();
                log.dropped += 1;
            }
            log.events.push_back(TimedActivity { what, track, start: start - self.start, duration: end - start });
        }
    }

    fn read(&self, core: &Core, times: &Times) -> Result<Option<[Instant; 2]>> {
        Ok(match *times {
            Times::Stream([ref start, ref end]) => match end.read()? {
                Some(end) => start.read()?.map(|start| [start, end]),
                None => None,
            },
            Times::Queue { pair, bits, point } if core.timelines.is_reached(point)? => {
                // SAFETY: the submit that wrote the pair ends at `point`.
                Some(unsafe { self.timestamps.finish(pair, bits) }?)
            }
            Times::Queue { .. } => None,
            Times::Host(moment) => Some([moment; 2]),
        })
    }
}

/// Where streams and queues look for a recording.
#[derive(Default)]
pub(crate) struct Tap {
    is_on: AtomicBool,
    recording: Mutex<Option<Arc<Recording>>>,
}

impl Tap {
    /// Starts a recording that keeps the latest `capacity` events.
    pub fn start(&self, core: &Core, capacity: usize) -> Result<()> {
        let mut current = lock(&self.recording);
        if current.is_some() {
            return Err(Error::invalid("this Gpu is being traced already").with_remedy("finish that recorder first"));
        }
        let timestamps = Timestamps::new(&core.vulkan)?;
        core.health.note(core.compute.calibrate_clock())?;
        *current = Some(Arc::new(Recording { timestamps, start: Instant::now(), capacity, log: Mutex::default() }));
        self.is_on.store(true, Ordering::Release);
        Ok(())
    }

    /// Waits for the turns that have ended. Gives their events, and the number of those that were dropped.
    pub fn finish(&self, core: &Core) -> Result<(Vec<TimedActivity>, u64)> {
        let recording = self.recording().ok_or_else(|| Error::invalid("nothing is being traced"))?;
        core.deferrals.submit()?;
        self.is_on.store(false, Ordering::Release);
        core.waiter.drain()?;
        let mut log = lock(&recording.log);
        // A stream's last timestamp follows its signal, so it may not have come yet.
        Deadline::after(LAST_TIMESTAMP_TIMEOUT).poll(|| {
            recording.settle(core, &mut log);
            log.pending.is_empty()
        });
        Ok((std::mem::take(&mut log.events).into(), log.dropped + log.pending.len() as u64))
    }

    pub fn stop(&self, core: &Core) {
        self.is_on.store(false, Ordering::Release);
        core.graveyard.retire_after_streams(lock(&self.recording).take());
    }

    fn recording(&self) -> Option<Arc<Recording>> {
        self.is_on.load(Ordering::Acquire).then(|| lock(&self.recording).clone())?
    }

    /// Enqueues `work`, between two timestamps if a trace is on. A timestamp that fails costs only its event.
    pub fn on_stream(
        &self,
        core: &Core,
        stream: &mut dyn backend::Stream,
        party: Party,
        describe: impl FnOnce() -> Activity,
        work: impl FnOnce(&mut dyn backend::Stream) -> Result<()>,
    ) -> Result<()> {
        let Some(recording) = self.recording() else { return work(stream) };
        let start = stream.timestamp();
        work(stream)?;
        let times = start.and_then(|start| Ok(Times::Stream([start, stream.timestamp()?])));
        recording.add(core, describe(), party, times.ok());
        Ok(())
    }

    pub fn vulkan_span(&self, queue: &Arc<vulkan::Queue>) -> Option<VulkanSpan> {
        self.recording().map(|recording| VulkanSpan { recording, queue: queue.clone(), pair: None })
    }

    pub fn foreign_submit<'a>(&self, core: &Core, party: Party, resources: impl Resources<'a>) {
        let ids = resources.map(|resource| resource.id);
        self.on_host(core, party, iter::once_with(|| Activity::new(EventKind::EngineSubmit, "engine submit", ids)));
    }

    /// Logs work whose submit is not ours, at the time of this call.
    pub fn on_host(&self, core: &Core, party: Party, all: impl Iterator<Item = Activity>) {
        if let Some(recording) = self.recording() {
            all.for_each(|what| recording.add(core, what, party, Some(Times::Host(Instant::now()))));
        }
    }
}

/// The timestamps around some commands of one submit.
pub(crate) struct VulkanSpan {
    recording: Arc<Recording>,
    queue: Arc<vulkan::Queue>,
    pair: Option<u32>,
}

impl VulkanSpan {
    /// # Safety
    /// `commands` goes to the span's queue. If it is submitted, the span is stopped before and told after.
    pub unsafe fn start(&mut self, commands: Commands<'_>) {
        // SAFETY: the caller's promise, and `submitted` retires the recording until the work has run.
        self.pair = unsafe { self.recording.timestamps.start(commands, &self.queue) };
    }

    /// # Safety
    /// It is called once, with the commands that the span was started with.
    pub unsafe fn stop(&self, commands: Commands<'_>) {
        if let Some(pair) = self.pair {
            // SAFETY: the caller's promise.
            unsafe { self.recording.timestamps.stop(commands, pair) };
        }
    }

    pub fn submitted(mut self, core: &Core, point: Point, what: Activity) {
        let times = self.pair.take().map(|pair| Times::Queue { pair, bits: self.queue.timestamp_bits, point });
        self.recording.add(core, what, point.party, times);
        // The query pool must outlive the submit, even if the recorder does not.
        core.graveyard.retire(point, self.recording.clone());
    }
}

impl Drop for VulkanSpan {
    fn drop(&mut self) {
        if let Some(pair) = self.pair {
            self.recording.timestamps.cancel(pair);
        }
    }
}
