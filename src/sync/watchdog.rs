//! The background threads: one notices a faulted kernel, the other frees retired objects.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use super::Core;
use crate::{
    error::{Error, ErrorKind, Result},
    os::exit,
    sync::Point,
};

const TICK: Duration = Duration::from_millis(50);
/// In ticks.
const COLLECTOR_PATIENCE: u32 = 40;

/// The signals that streams had enqueued at the last tick.
struct Signals(Vec<Point>);

impl Signals {
    /// With room enough that a tick does not allocate.
    fn new() -> Self {
        Self(Vec::with_capacity(64))
    }

    fn any_overdue(&mut self, core: &Core) -> bool {
        let is_overdue = self.0.drain(..).any(|point| !core.is_reached(point).unwrap_or(false));
        self.0.extend(core.timelines.streams().map(|timeline| timeline.submitted()));
        is_overdue
    }
}

/// A thread that does a chore on every tick, until it is dropped.
pub(crate) struct Ticker {
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Ticker {
    pub fn start(name: &str, mut chore: impl FnMut() + Send + 'static) -> Result<Self> {
        exit::watch();
        let stopped = Arc::new(AtomicBool::new(false));
        let seen = stopped.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            for tick in 1_u64.. {
                thread::park_timeout(TICK);
                if seen.load(Ordering::Acquire) {
                    return;
                }
                // Libraries add exit handlers as their parts are first used, which gets rarer with time.
                if tick.is_power_of_two() {
                    exit::watch();
                }
                exit::postponed(&mut chore);
            }
        });
        Ok(Self { stopped, thread: Some(thread.map_err(|error| Error::io("start a thread", error))?) })
    }

    /// CUDA's frees wait for running kernels, and hold up other threads' launches meanwhile. So this is apart from
    /// the watchdog, and stands back for a while during a long kernel.
    pub fn collector(core: Arc<Core>) -> Result<Self> {
        let (mut signals, mut ticks_waited) = (Signals::new(), 0);
        Self::start("vkcuda-collect", move || {
            if core.avoids_background_calls() {
                return;
            }
            if signals.any_overdue(&core) && ticks_waited < COLLECTOR_PATIENCE {
                ticks_waited += 1;
            } else {
                ticks_waited = 0;
                core.collect();
            }
        })
    }

    /// After a fault CUDA never gives its signals, so this gives them. It works while the program is blocked in a
    /// wait of its own, and it asks CUDA, so a slow kernel is never taken for a dead one.
    pub fn watchdog(core: Arc<Core>) -> Result<Self> {
        let mut signals = Signals::new();
        Self::start("vkcuda-watchdog", move || {
            let is_overdue = core.avoids_background_calls() || signals.any_overdue(&core);
            if is_overdue && core.health().is_err_and(|error| error.kind() == ErrorKind::ComputeLost) {
                for timeline in core.timelines.streams() {
                    if let Err(error) = timeline.signal_from_host(timeline.submitted().value) {
                        tracing::warn!("cannot release Vulkan from a lost stream: {error}");
                    }
                }
            }
        })
    }

    /// Stops the thread without waiting for it, where it may be stuck in a driver.
    pub fn abandon(mut self) {
        self.thread = None;
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::Release);
        // The chore itself may drop the last owner.
        if let Some(thread) = self.thread.take().filter(|it| it.thread().id() != thread::current().id()) {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}
