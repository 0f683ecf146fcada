//! Host waits that end.

use std::{
    os::fd::AsFd,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};

use crate::error::{Error, ErrorKind, Result};

pub(super) struct Deadline {
    start: Instant,
    patience: Duration,
}

impl Deadline {
    pub fn after(patience: Duration) -> Self {
        Self { start: Instant::now(), patience }
    }

    /// Waits until `socket` may be ready, and fails if the time was up already. The other process has then not `done`.
    pub fn poll(&self, socket: impl AsFd, events: PollFlags, done: &str) -> Result<()> {
        let left = self.patience.saturating_sub(self.start.elapsed());
        if left.is_zero() {
            let message = format!("the other process has not {done} after {:?}", self.patience);
            return Err(Error::new(ErrorKind::Timeout, message));
        }
        match poll(&mut [PollFd::new(&socket, events)], left.try_into().ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(Error::io("wait for the other process", error)),
        }
    }
}
