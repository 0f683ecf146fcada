//! Host waits for points on the timelines.

use std::{hint, ops::Range, sync::Arc, time::Duration};

use super::{
    Health, Point, Side,
    timeline::{Timeline, Timelines},
};
use crate::{backend::Capabilities, error::Result, os::Deadline, vulkan::Quirks};

/// How long a wait for results spins before it sleeps. Waking takes 40 to 90 us, and a round trip is shorter than this.
const SPIN: Duration = Duration::from_millis(1);

/// A long wait looks for progress this many times within its timeout, and at least once in `LONGEST_INTERVAL`.
const LOOKS_PER_TIMEOUT: u32 = 16;
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct Waiter {
    /// How long a wait goes on while the device makes no progress.
    pub timeout: Duration,
    /// Where threads of this process do the work or give the signal, spinning would take a core from them.
    spins: bool,
    polls_streams: bool,
    timelines: Arc<Timelines>,
    health: Arc<Health>,
}

impl Waiter {
    pub fn new(
        timelines: Arc<Timelines>,
        health: Arc<Health>,
        capabilities: &Capabilities,
        quirks: &Quirks,
        timeout: Duration,
    ) -> Self {
        let spins = capabilities.imports_semaphores;
        Self { timeout, spins, polls_streams: spins && quirks.polls_imported_timelines, timelines, health }
    }

    /// Waits for results: it fails if a kernel has faulted, because they may then be wrong.
    pub fn wait(&self, point: Point) -> Result<()> {
        let (timeline, spin) = (self.timelines.of(point.party), Deadline::after(SPIN));
        let is_cleared = self.spins && self.clear_streams_meanwhile(&timeline, point.value)?;
        while self.spins && !spin.remaining().is_zero() {
            if timeline.has_reached(point.value)? {
                return if is_cleared { self.health.check_known() } else { self.health.check() };
            }
            hint::spin_loop();
        }
        self.wait_on(&timeline, point.value)?;
        self.health.check()
    }

    /// Whether every stream is seen to have finished without a fault, before `value` is reached. Then none can spoil
    /// the results, and asking CUDA, which takes 2 us, need not come after a short wait.
    fn clear_streams_meanwhile(&self, awaited: &Timeline, value: u64) -> Result<bool> {
        if awaited.party.side == Side::Compute {
            return Ok(false);
        }
        for stream in self.timelines.streams() {
            if awaited.has_reached(value)? || !stream.has_reached(stream.promised().value)? {
                return Ok(false);
            }
        }
        Ok(self.health.check().is_ok())
    }

    /// Waits for the signal alone, which comes also after a fault.
    pub fn wait_for_signal(&self, point: Point) -> Result<()> {
        self.wait_on(&self.timelines.of(point.party), point.value)
    }

    /// Waits for every signal that is enqueued now.
    pub fn drain(&self) -> Result<()> {
        self.wait_for_each(Timeline::submitted)
    }

    /// The same, and for work whose signal could not be enqueued. No scope may be open.
    pub fn drain_promised(&self) -> Result<()> {
        self.wait_for_each(Timeline::promised)
    }

    /// Waits for a condition that the device's progress brings about.
    pub fn wait_until(&self, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        if is_done()? { Ok(()) } else { self.until(|_| is_done()) }
    }

    fn wait_for_each(&self, point: fn(&Timeline) -> Point) -> Result<()> {
        self.timelines.iter().try_for_each(|timeline| self.wait_on(&timeline, point(&timeline).value))
    }

    fn wait_on(&self, timeline: &Timeline, value: u64) -> Result<()> {
        if timeline.known_value() >= value {
            Ok(())
        } else if self.polls_streams && timeline.party.side == Side::Compute {
            self.until(|_| timeline.has_reached(value))
        } else {
            self.until(|slice| timeline.wait(value, slice))
        }
    }

    fn until(&self, mut is_done: impl FnMut(Duration) -> Result<bool>) -> Result<()> {
        let interval = (self.timeout / LOOKS_PER_TIMEOUT).min(LONGEST_INTERVAL);
        // Only a wait that outlasts one interval pays for a backlog.
        let (mut deadline, mut backlog) = (Deadline::after(self.timeout), None::<Backlog>);
        while !Deadline::after(interval.min(deadline.remaining())).wait(&mut is_done)? {
            if backlog.as_mut().is_none_or(Backlog::has_advanced) {
                deadline.restart();
            }
            backlog.get_or_insert_with(|| Backlog::of(&self.timelines));
            if deadline.remaining().is_zero() {
                return Err(deadline
                    .missed("the device's work has made no progress")
                    .with_remedy("look for a kernel or shader that never ends, or raise GpuBuilder::timeout"));
            }
        }
        Ok(())
    }
}

/// The work that was unfinished at one moment: for each timeline, the values that were still to come.
///
/// Later work does not count as progress, or a thread that kept submitting would keep every wait from timing out.
struct Backlog(Vec<(Arc<Timeline>, Range<u64>)>);

impl Backlog {
    fn of(timelines: &Timelines) -> Self {
        let unfinished = |timeline: Arc<Timeline>| {
            let values = timeline.known_value()..timeline.promised().value;
            (!values.is_empty()).then_some((timeline, values))
        };
        let mut backlog = Self(timelines.iter().filter_map(unfinished).collect());
        backlog.has_advanced();
        backlog
    }

    /// Whether any of it has finished since the last call.
    fn has_advanced(&mut self) -> bool {
        let mut has_advanced = false;
        self.0.retain_mut(|(timeline, values)| {
            let now = timeline.value().unwrap_or(values.start);
            has_advanced |= now > values.start;
            values.start = now.max(values.start);
            !values.is_empty()
        });
        has_advanced
    }
}
