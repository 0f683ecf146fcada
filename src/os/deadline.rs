//! The one way in which the crate waits on the host.

use std::{
    fmt, thread,
    time::{Duration, Instant},
};

use super::exit;
use crate::error::{Error, ErrorKind};

/// The longest that one attempt may block, so that a wait notices the exit.
const SLICE: Duration = Duration::from_millis(50);
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(1);

/// The time that a wait has. It is cut short once the process has begun to exit.
#[derive(Clone, Copy)]
pub(crate) struct Deadline {
    start: Instant,
    timeout: Duration,
}

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self { start: Instant::now(), timeout }
    }

    fn timeout(&self) -> Duration {
        if exit::has_begun() { self.timeout.min(exit::TIMEOUT) } else { self.timeout }
    }

    pub fn remaining(&self) -> Duration {
        self.timeout().saturating_sub(self.start.elapsed())
    }

    /// Gives the wait all its time again, unless the process is exiting.
    pub fn restart(&mut self) {
        if !exit::has_begun() {
            self.start = Instant::now();
        }
    }

    /// Calls `is_done` until it says yes, fails, or the time is up, and gives its last answer.
    ///
    /// `is_done` may block for as long as it is told. If it returns sooner, this sleeps for a small part of the time
    /// that has been waited so far.
    pub fn wait<E>(&self, mut is_done: impl FnMut(Duration) -> Result<bool, E>) -> Result<bool, E> {
        loop {
            let (asked, remaining) = (Instant::now(), self.remaining());
            let done = is_done(remaining.min(SLICE))?;
            if done || remaining.is_zero() {
                return Ok(done);
            }
            let pause = (self.start.elapsed() / 64).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            thread::sleep(pause.saturating_sub(asked.elapsed()));
        }
    }

    /// The same for a condition that cannot fail or block.
    pub fn poll(&self, mut is_done: impl FnMut() -> bool) -> bool {
        self.wait(|_| Ok::<_, ()>(is_done())) == Ok(true)
    }

    /// The error for a wait that ran out while `state` still held.
    pub fn missed(&self, state: impl fmt::Display) -> Error {
        Error::new(ErrorKind::Timeout, format!("{state} after {:?}", self.timeout()))
    }
}
