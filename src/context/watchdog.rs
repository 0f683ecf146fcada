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
use crate::{Error, ErrorKind, Result, ownership::Side};

const TICK: Duration = Duration::from_millis(50);

/// A thread that does a chore on every tick, until it is dropped.
pub(crate) struct Ticker {
    stopped: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Ticker {
    pub fn start(name: &str, mut chore: impl FnMut() + Send + 'static) -> Result<Self> {
        let stopped = Arc::new(AtomicBool::new(false));
        let seen = stopped.clone();
        let thread = thread::Builder::new().name(name.into()).spawn(move || {
            loop {
                thread::park_timeout(TICK);
                if seen.load(Ordering::Acquire) {
                    return;
                }
                chore();
            }
        });
        Ok(Self { stopped, thread: Some(thread.map_err(|error| Error::io("start a thread", error))?) })
    }

    /// Apart from the watchdog, because CUDA's frees wait for running kernels.
    pub fn collector(core: Arc<Core>) -> Result<Self> {
        Self::start("vkcuda-collect", move || {
            if !core.avoids_background_calls() {
                core.collect();
            }
        })
    }

    /// After a fault CUDA never gives its signals, so this gives them. It works while the program is blocked in a
    /// wait of its own, and it asks CUDA, so a slow kernel is never taken for a dead one.
    pub fn watchdog(core: Arc<Core>) -> Result<Self> {
        let mut awaited = Vec::with_capacity(64);
        Self::start("vkcuda-watchdog", move || {
            // Only an overdue signal is worth a call into CUDA, which the program may be capturing a graph from.
            let may_ask = !core.avoids_background_calls();
            let is_overdue = awaited.drain(..).any(|point| !(may_ask && core.is_reached(point).unwrap_or(false)));
            let is_lost = is_overdue && core.health().is_err_and(|error| error.kind() == ErrorKind::ComputeLost);
            for timeline in core.timelines.iter().filter(|timeline| timeline.party.side == Side::Compute) {
                awaited.push(timeline.submitted());
                if is_lost && let Err(error) = timeline.signal_from_host(timeline.submitted().value) {
                    tracing::warn!("cannot release Vulkan from a lost stream: {error}");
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
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}
