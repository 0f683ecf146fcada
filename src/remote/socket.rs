//! Waits for the other process.

use std::os::fd::AsFd;

use rustix::{
    event::{PollFd, PollFlags, poll},
    io::Errno,
};

use crate::{
    error::{Error, Result},
    os::Deadline,
};

/// Waits until `socket` is ready. If the time runs out, the other process has not `done`.
pub(super) fn wait_for(socket: impl AsFd, events: PollFlags, deadline: &Deadline, done: &str) -> Result<()> {
    // A process that keeps the socket ready and gets nowhere must not outlast the deadline either.
    let is_ready = !deadline.remaining().is_zero()
        && deadline.wait(|slice| match poll(&mut [PollFd::new(&socket, events)], slice.try_into().ok().as_ref()) {
            Err(Errno::INTR) => Ok(false),
            ready => ready.map(|count| count > 0).map_err(|error| Error::io("wait for the other process", error)),
        })?;
    if is_ready { Ok(()) } else { Err(deadline.missed(format_args!("the other process has not {done}"))) }
}
