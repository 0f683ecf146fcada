//! What an exporter shares with its importer besides memory, and the two threads that look after it.

use std::{sync::Arc, time::Duration};

use super::{
    channel::{Channel, Mask},
    description::MAX_RESOURCES,
};
use crate::{
    error::Result,
    os::{Ticker, Worker, exit},
    sync::{Borrower, Core, Party},
    vulkan::Semaphore,
};

/// How often the courier looks whether the link has ended.
const WAIT_SLICE: Duration = Duration::from_millis(50);

/// A value of the exporter's timeline, and the resources that it hands over.
type Notice = (u64, Mask);

pub(super) struct Wire {
    pub channel: Channel,
    pub ours: Semaphore,
    pub theirs: Semaphore,
    pub borrower: Arc<Borrower>,
}

/// Announces each turn once its signal has fired, so that the importer never has a stream waiting on this process.
///
/// CUDA alone could not release that stream if this process died. It has no signal from the host, and one from another
/// stream is held up by a module load, a full launch queue or a shared hardware queue.
pub(super) struct Courier(Worker<Notice>);

impl Courier {
    pub fn start(wire: Arc<Wire>) -> Result<Self> {
        let worker = Worker::start("vkcuda-courier", MAX_RESOURCES, Duration::MAX, move |inbox| {
            let deliver = |(value, mask)| exit::postponed(|| wire.deliver(value, mask)).unwrap_or(Ok(()));
            if let Err(error) = inbox.iter().try_for_each(deliver) {
                wire.channel.hang_up(error.message());
            }
        });
        worker.map(Self)
    }

    /// Never blocks: each turn under way has a resource of its own.
    pub fn carry(&self, value: u64, mask: Mask) {
        // If the thread has gone the link has ended, and the next call says so.
        let _ = self.0.send((value, mask));
    }

    /// Waits until every turn is announced, or the link has ended.
    pub fn finish(&mut self) {
        self.0.finish();
    }
}

impl Wire {
    fn deliver(&self, value: u64, mask: Mask) -> Result<()> {
        while !self.ours.wait(value, WAIT_SLICE)? {
            if self.channel.has_ended() {
                return self.channel.health();
            }
        }
        self.channel.announce(value, mask)
    }
}

/// Gives the signals that a dead importer owes. It goes on until the waits of `party` have passed, because a signal that
/// was on its way when the importer died can put the timeline back.
pub(super) fn watchdog(core: Arc<Core>, wire: Arc<Wire>, party: Party) -> Result<Ticker> {
    let rescue = move || {
        let Wire { channel, theirs, borrower, .. } = &*wire;
        if !channel.has_ended() || core.timelines.is_reached(core.timelines.of(party).submitted())? {
            return Ok(());
        }
        let (signalled, announced) = (theirs.value()?, channel.received());
        if signalled >= announced {
            return Ok(());
        }
        borrower.stopped_at(signalled);
        // SAFETY: the value is above the current one, and the only other signaller is gone.
        #[allow(unsafe_code)]
        unsafe {
            theirs.signal(announced)
        }
    };
    Ticker::every_tick("vkcuda-link", move || {
        if let Err(error) = rescue() {
            tracing::warn!("cannot release Vulkan from a lost process: {error}");
        }
    })
}
