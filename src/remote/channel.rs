//! The socket that carries turns, and who has each resource. Both processes use it alike. There is no driver call here.

use std::{
    os::fd::OwnedFd,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    io::Errno,
    net::{self, AddressFamily, RecvFlags, SendFlags, Shutdown, SocketFlags, SocketType},
};

use super::{description::MAX_RESOURCES, socket::wait_for};
use crate::{
    error::{Error, ErrorKind, Result},
    os::{Deadline, lock},
};

/// A value of the sender's timeline, then a mask of resources.
const MESSAGE_BYTES: usize = 16;

/// Some of a link's resources, a bit for each.
pub(super) type Mask = u64;

pub(super) fn indices(mask: Mask) -> impl Iterator<Item = usize> + Clone {
    (0..MAX_RESOURCES).filter(move |index| mask >> index & 1 == 1)
}

enum End {
    /// The other process said that all its signals had fired, so the turns that it sent are good.
    Closed,
    Broken(String),
}

struct State {
    theirs: Mask,
    /// For each resource that has come, the value of the other timeline after which it may be touched.
    ready_at: [u64; MAX_RESOURCES],
    sent: u64,
    received: u64,
    end: Option<End>,
}

pub(super) struct Channel {
    socket: OwnedFd,
    state: Mutex<State>,
}

impl Channel {
    /// The exporter's end, which starts with every resource, and the socket of the importer's.
    pub fn exporter() -> Result<(Self, OwnedFd)> {
        let (socket, other) = net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)
            .map_err(|error| Error::io("create a socket pair", error))?;
        Ok((Self::new(socket, 0), other))
    }

    pub fn importer(socket: OwnedFd, resources: usize) -> Self {
        Self::new(socket, (0..resources).fold(0, |mask, index| mask | 1 << index))
    }

    fn new(socket: OwnedFd, theirs: Mask) -> Self {
        Self { socket, state: Mutex::new(State { theirs, ready_at: [0; _], sent: 0, received: 0, end: None }) }
    }

    /// Waits until all of `mask` has come, and gives the value of the other timeline to wait for.
    pub fn wait_for(&self, mask: Mask, timeout: Duration) -> Result<u64> {
        let deadline = Deadline::after(timeout);
        loop {
            let state = self.read();
            if state.theirs & mask == 0 && !matches!(state.end, Some(End::Broken(_))) {
                return Ok(state.ready_at(mask));
            }
            state.health()?;
            drop(state);
            wait_for(&self.socket, PollFlags::IN, &deadline, "handed the resources over")?;
        }
    }

    /// The value of the other timeline that ends its last turn on `mask`.
    pub fn ready_at(&self, mask: Mask) -> u64 {
        lock(&self.state).ready_at(mask)
    }

    /// The value that the next turn's signal must have.
    pub fn next_value(&self) -> u64 {
        lock(&self.state).sent + 1
    }

    /// Notes that the signal of [`Channel::next_value`] is enqueued, and hands `mask` over.
    pub fn send(&self, mask: Mask) -> Result<()> {
        self.announce(self.reserve(mask), mask)
    }

    /// The first half of [`Channel::send`]. Gives the signal's value.
    pub fn reserve(&self, mask: Mask) -> u64 {
        let mut state = lock(&self.state);
        (state.sent, state.theirs) = (state.sent + 1, state.theirs | mask);
        state.sent
    }

    /// The second half, in the same order.
    pub fn announce(&self, value: u64, mask: Mask) -> Result<()> {
        self.write(value, mask).or_else(|error| {
            // The socket may still hold the other side's last word, which names the cause better.
            self.health()?;
            self.hang_up(&format!("a turn could not be sent: {error}"));
            self.health()
        })
    }

    /// Fails once the other process has gone, for whatever reason.
    pub fn health(&self) -> Result<()> {
        self.read().health()
    }

    /// Fails if signals that the other process announced may never have fired.
    pub fn check_turns_were_good(&self) -> Result<()> {
        let state = self.read();
        if matches!(state.end, Some(End::Closed)) { Ok(()) } else { state.health() }
    }

    /// The last value that the other process announced.
    pub fn received(&self) -> u64 {
        lock(&self.state).received
    }

    /// Whether the link has ended. Until then it reads nothing, which would leave [`Channel::wait_for`] asleep.
    pub fn has_ended(&self) -> bool {
        let mut hung_up = [PollFd::new(&self.socket, PollFlags::RDHUP)];
        poll(&mut hung_up, Some(&Timespec::default())) == Ok(1) && self.read().end.is_some()
    }

    /// Ends the link in good order. Every signal that this side announced has fired.
    pub fn close(&self) {
        let sent = lock(&self.state).sent;
        // If this fails, nobody is left to tell.
        let _ = self.write(sent, 0);
        self.hang_up("this side has closed the link");
    }

    /// Ends the link as a death would.
    pub fn hang_up(&self, reason: &str) {
        self.finish(&mut lock(&self.state), End::Broken(reason.into()));
    }

    fn finish(&self, state: &mut State, end: End) {
        state.end.get_or_insert(end);
        // Unlike closing, this also reaches the copies that a fork has made.
        let _ = net::shutdown(&self.socket, Shutdown::Both);
    }

    /// Never blocks: at most one message for each resource is on its way.
    fn write(&self, value: u64, mask: Mask) -> rustix::io::Result<()> {
        let message = [value, mask].map(u64::to_le_bytes);
        net::send(&self.socket, message.as_flattened(), SendFlags::NOSIGNAL | SendFlags::DONTWAIT).map(drop)
    }

    /// The state, after every message that has come.
    fn read(&self) -> MutexGuard<'_, State> {
        let mut state = lock(&self.state);
        while state.end.is_none() {
            let mut words = [[0; 8]; 3];
            let end = match net::recv(&self.socket, words.as_flattened_mut(), RecvFlags::DONTWAIT) {
                Ok((MESSAGE_BYTES, _)) => state.accept(u64::from_le_bytes(words[0]), u64::from_le_bytes(words[1])),
                Ok((0, _)) => Some(End::Broken("the other process has died or dropped the link".into())),
                Ok(_) => Some(breach(format!("a message that is not {MESSAGE_BYTES} bytes long"))),
                Err(Errno::AGAIN) => break,
                // A reset is reported once, ahead of messages that are still there to read.
                Err(Errno::INTR | Errno::CONNRESET) => None,
                Err(error) => Some(End::Broken(format!("the link's socket has failed: {error}"))),
            };
            if let Some(end) = end {
                self.finish(&mut state, end);
            }
        }
        state
    }
}

impl State {
    fn ready_at(&self, mask: Mask) -> u64 {
        indices(mask).map(|index| self.ready_at[index]).max().unwrap_or(0)
    }

    fn accept(&mut self, value: u64, mask: Mask) -> Option<End> {
        let expected = self.received + u64::from(mask != 0);
        if value != expected {
            return Some(breach(format!("the value {value} where {expected} was due")));
        }
        if let Some(index) = indices(mask & !self.theirs).next() {
            return Some(breach(format!("resource {index}, which it did not have")));
        }
        (self.received, self.theirs) = (value, self.theirs & !mask);
        indices(mask).for_each(|index| self.ready_at[index] = value);
        (mask == 0).then_some(End::Closed)
    }

    fn health(&self) -> Result<()> {
        let reason = match &self.end {
            None => return Ok(()),
            Some(End::Closed) => "the other process has closed the link",
            Some(End::Broken(reason)) => reason,
        };
        Err(Error::new(ErrorKind::PeerLost, reason).with_remedy("drop this end of the link, and export again"))
    }
}

fn breach(sent: String) -> End {
    End::Broken(format!("the other process broke the protocol: it sent {sent}"))
}
