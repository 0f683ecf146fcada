//! The one way in which the crate runs a thread.

use std::{
    convert::Infallible,
    sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{Deadline, exit};
use crate::error::{Error, Result};

/// As much as a C program's thread has, which is what drivers are tested with.
const STACK_BYTES: usize = 8 << 20;

const TICK: Duration = Duration::from_millis(50);

/// A thread with an inbox. Dropping it closes the inbox, and waits for the thread to end.
pub(crate) struct Worker<Job> {
    running: Option<(SyncSender<Job>, JoinHandle<()>)>,
    join_timeout: Duration,
}

/// A worker that takes no jobs, and does a chore on every tick.
pub(crate) type Ticker = Worker<Infallible>;

impl<Job: Send + 'static> Worker<Job> {
    /// The inbox has room for `capacity` jobs. A thread that is still busy `join_timeout` after it has closed is left
    /// to end alone.
    pub fn start(
        name: &str,
        capacity: usize,
        join_timeout: Duration,
        serve: impl FnOnce(Receiver<Job>) + Send + 'static,
    ) -> Result<Self> {
        let (jobs, inbox) = mpsc::sync_channel(capacity);
        let thread = (thread::Builder::new().name(name.into()).stack_size(STACK_BYTES).spawn(move || serve(inbox)))
            .map_err(|error| Error::io(format_args!("start the thread {name}"), error))?;
        Ok(Self { running: Some((jobs, thread)), join_timeout })
    }
}

impl<Job> Worker<Job> {
    /// Waits while the inbox is full. Gives the job back if the thread has ended.
    pub fn send(&self, job: Job) -> Result<(), Job> {
        match &self.running {
            Some((jobs, _)) => jobs.send(job).map_err(|unsent| unsent.0),
            None => Err(job),
        }
    }

    /// Closes the inbox, and waits for the thread to end.
    pub fn finish(&mut self) {
        let Some((jobs, thread)) = self.running.take() else { return };
        drop(jobs);
        // A job may drop the last owner of its own worker.
        if thread.thread().id() == thread::current().id() {
            return;
        }
        if Deadline::after(self.join_timeout).poll(|| thread.is_finished()) {
            // Joining also waits for its thread-local destructors, which call into drivers.
            let _ = thread.join();
        } else {
            tracing::debug!(name = thread.thread().name(), "leaving a busy thread to end alone");
        }
    }

    /// Closes the inbox without waiting for a thread that may be stuck in a driver.
    pub fn abandon(mut self) {
        self.running = None;
    }
}

impl Ticker {
    pub fn every_tick(name: &str, mut chore: impl FnMut() + Send + 'static) -> Result<Self> {
        exit::watch();
        Self::start(name, 1, Duration::MAX, move |inbox| {
            for tick in (1_u64..).take_while(|_| inbox.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout)) {
                // Libraries add exit handlers as their parts are first used, which gets rarer with time.
                if tick.is_power_of_two() {
                    exit::watch();
                }
                exit::postponed(&mut chore);
            }
        })
    }
}

impl<Job> Drop for Worker<Job> {
    fn drop(&mut self) {
        self.finish();
    }
}
