//! The background threads: one notices a faulted kernel, the other frees retired objects.

use std::sync::Arc;

use super::Core;
use crate::{error::Result, os::Ticker, sync::Point};

/// How long the collector stands back for a running kernel.
const MOST_TICKS_WAITED: u32 = 40;

/// The signals that streams had enqueued at the last tick.
struct Signals(Vec<Point>);

impl Signals {
    /// With room enough that a tick does not allocate.
    fn new() -> Self {
        Self(Vec::with_capacity(64))
    }

    fn any_overdue(&mut self, core: &Core) -> bool {
        let is_overdue = self.0.drain(..).any(|point| !core.timelines.is_reached(point).unwrap_or(false));
        self.0.extend(core.timelines.streams().map(|timeline| timeline.submitted()));
        is_overdue
    }
}

/// CUDA's frees wait for running kernels, and hold up other threads' launches meanwhile. So this is apart from
/// the watchdog, and stands back for a while during a long kernel.
pub(crate) fn collector(core: Arc<Core>) -> Result<Ticker> {
    let (mut signals, mut ticks_waited) = (Signals::new(), 0);
    Ticker::every_tick("vkcuda-collect", move || {
        if core.vulkan.quirks.avoids_background_calls() {
            return;
        }
        if signals.any_overdue(&core) && ticks_waited < MOST_TICKS_WAITED {
            ticks_waited += 1;
        } else {
            ticks_waited = 0;
            core.try_collect();
        }
    })
}

/// After a fault CUDA never gives its signals, so this gives them. It works while the program is blocked in a
/// wait of its own, and it asks CUDA, so a slow kernel is never taken for a dead one.
pub(crate) fn watchdog(core: Arc<Core>) -> Result<Ticker> {
    let mut signals = Signals::new();
    Ticker::every_tick("vkcuda-watchdog", move || {
        let is_overdue = core.vulkan.quirks.avoids_background_calls() || signals.any_overdue(&core);
        if is_overdue && core.health.are_streams_lost() {
            for timeline in core.timelines.streams() {
                // SAFETY: the streams are lost.
                #[allow(unsafe_code)]
                if let Err(error) = unsafe { timeline.signal_from_host(timeline.submitted().value) } {
                    tracing::warn!("cannot release Vulkan from a lost stream: {error}");
                }
            }
        }
    })
}
