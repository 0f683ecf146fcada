//! Host waits for points on the timelines.

use std::{hint, sync::Arc, time::Duration};

use super::{
    Health, Point, Side,
    timeline::{Timeline, Timelines},
};
use crate::{backend::Capabilities, error::Result, os::Deadline, vulkan::Quirks};

/// How long a wait for results spins before it sleeps. Waking takes 40 to 90 us, and a round trip is shorter than this.
const SPIN: Duration = Duration::from_millis(1);

pub(crate) struct Waiter {
    /// The time that each wait has.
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
        let (deadline, spin) = (Deadline::after(self.timeout), Deadline::after(SPIN));
        let timeline = self.timelines.of(point.party);
        while self.spins && !spin.remaining().is_zero() && !timeline.has_reached(point.value)? {
            hint::spin_loop();
        }
        self.wait_within(deadline, point)?;
        self.health.check()
    }

    /// Waits for the signal alone, which comes also after a fault.
    pub fn wait_for_signal(&self, point: Point) -> Result<()> {
        self.wait_within(Deadline::after(self.timeout), point)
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
        if is_done()? { Ok(()) } else { until(Deadline::after(self.timeout), |_| is_done()) }
    }

    fn wait_for_each(&self, point: fn(&Timeline) -> Point) -> Result<()> {
        let deadline = Deadline::after(self.timeout);
        self.timelines.iter().try_for_each(|timeline| self.wait_within(deadline, point(&timeline)))
    }

    fn wait_within(&self, deadline: Deadline, point: Point) -> Result<()> {
        let timeline = self.timelines.of(point.party);
        if timeline.known_value() >= point.value {
            Ok(())
        } else if self.polls_streams && point.party.side == Side::Compute {
            until(deadline, |_| timeline.has_reached(point.value))
        } else {
            until(deadline, |slice| timeline.wait(point.value, slice))
        }
    }
}

fn until(deadline: Deadline, is_done: impl FnMut(Duration) -> Result<bool>) -> Result<()> {
    if deadline.wait(is_done)? {
        return Ok(());
    }
    Err(deadline
        .missed("the device's work has not finished")
        .with_remedy("look for a kernel or shader that never ends, or raise GpuBuilder::timeout"))
}
