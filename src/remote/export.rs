//! A description with its descriptors, and their way over a Unix socket.

use std::{
    io::{IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    time::Duration,
};

use rustix::{
    event::PollFlags,
    io::{Errno, retry_on_intr},
    net::{
        self, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
        SendAncillaryMessage, SendFlags, SocketType, sockopt,
    },
};

use super::{
    Description,
    description::{MAX_RESOURCES, check_length},
    socket::wait_for,
};
use crate::{
    error::{Error, ErrorKind, Result},
    os::Deadline,
};

/// The turn socket and the two timelines, which come before the resources' memory.
const COMMON_DESCRIPTORS: usize = 3;

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(COMMON_DESCRIPTORS + MAX_RESOURCES));

/// Everything that one [`Importer`](super::Importer) needs: a [`Description`] and owned descriptors.
///
/// Dropping it unused tells the [`Link`](super::Link) that its peer is lost.
#[derive(Debug)]
pub struct Export {
    pub(super) description: Description,
    pub(super) turns: OwnedFd,
    pub(super) exporter_timeline: OwnedFd,
    pub(super) importer_timeline: OwnedFd,
    pub(super) memory: Vec<OwnedFd>,
}

impl Export {
    /// What is exported.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// Adds text of the program's own to the description, such as the shape of the data in a buffer.
    #[must_use]
    pub fn with_note(mut self, note: impl Into<String>) -> Self {
        self.description.note = note.into();
        self
    }

    /// Takes it apart, for a transport of your own. Close the descriptors once they are sent: a death is noticed only
    /// when the last copy of the first one closes.
    pub fn into_parts(self) -> (Description, Vec<OwnedFd>) {
        let common = [self.turns, self.exporter_timeline, self.importer_timeline];
        (self.description, common.into_iter().chain(self.memory).collect())
    }

    /// Undoes [`Export::into_parts`], and checks all that can be checked without a GPU. Nothing can check the sizes
    /// of the allocations, which is why [`Importer::new`](super::Importer::new) is `unsafe`.
    pub fn from_parts(description: Description, descriptors: Vec<OwnedFd>) -> Result<Self> {
        description.validate()?;
        let (given, needed) = (descriptors.len(), COMMON_DESCRIPTORS + description.resources().len());
        let mut rest = descriptors.into_iter();
        let (Some(turns), Some(exporter_timeline), Some(importer_timeline), true) =
            (rest.next(), rest.next(), rest.next(), given == needed)
        else {
            return Err(Error::invalid(format!(
                "the description needs {needed} descriptors, and {given} came with it"
            )));
        };
        if sockopt::socket_type(&turns) != Ok(SocketType::SEQPACKET) {
            return Err(Error::invalid("the first descriptor is not the SOCK_SEQPACKET socket that carries turns"));
        }
        Ok(Self { description, turns, exporter_timeline, importer_timeline, memory: rest.collect() })
    }

    /// Sends it to [`Export::receive`] at the other end of `socket`, which is then free for other uses or to close.
    /// It waits, for `timeout` at most, only if the socket is full. If it fails with part of the export sent, the
    /// socket is spent: it is shut down for writing, and the error says so.
    pub fn send(self, socket: &UnixStream, timeout: Duration) -> Result<()> {
        let (deadline, (description, descriptors)) = (Deadline::after(timeout), self.into_parts());
        let json = description.to_json();
        check_length(json.len())?;
        let message = [&(json.len() as u32).to_le_bytes(), json.as_bytes()].concat();

        let descriptors: Vec<_> = descriptors.iter().map(AsFd::as_fd).collect();
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&descriptors));
        let (mut rest, flags) = (&message[..], SendFlags::NOSIGNAL | SendFlags::DONTWAIT);
        while !rest.is_empty() {
            let step = match retry_on_intr(|| net::sendmsg(socket, &[IoSlice::new(rest)], &mut control, flags)) {
                Ok(sent) => {
                    rest = &rest[sent..];
                    control.clear();
                    Ok(())
                }
                Err(Errno::AGAIN) => wait_for(socket, PollFlags::OUT, &deadline, "read the export"),
                Err(error) => Err(failed("send the export", error)),
            };
            step.map_err(
                |error| if rest.len() < message.len() { spent(socket, Shutdown::Write, error) } else { error },
            )?;
        }
        Ok(())
    }

    /// Waits, for `timeout` at most, for an export from the other end of `socket`, and checks it as
    /// [`Export::from_parts`] does. It reads nothing that follows the export.
    ///
    /// After a timeout with nothing received it can be called again. If it fails with part of an export received, the
    /// socket is spent: it is shut down for reading, and this error and later ones say so.
    pub fn receive(socket: &UnixStream, timeout: Duration) -> Result<Self> {
        let (deadline, mut descriptors, mut length) = (Deadline::after(timeout), Vec::new(), [0; 4]);
        fill(socket, &deadline, &mut length[..1], &mut descriptors)?;
        let mut read_rest = || {
            fill(socket, &deadline, &mut length[1..], &mut descriptors)?;
            let length = u32::from_le_bytes(length) as usize;
            check_length(length)?;
            let mut json = vec![0; length];
            fill(socket, &deadline, &mut json, &mut descriptors).map(|()| json)
        };
        let json = read_rest().map_err(|error| spent(socket, Shutdown::Read, error))?;
        Self::from_parts(Description::from_json(json)?, descriptors)
    }
}

fn fill(socket: &UnixStream, deadline: &Deadline, mut rest: &mut [u8], descriptors: &mut Vec<OwnedFd>) -> Result<()> {
    let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
    while !rest.is_empty() {
        let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        match retry_on_intr(|| net::recvmsg(socket, &mut [IoSliceMut::new(rest)], &mut control, flags)) {
            Ok(received) if received.bytes == 0 => return Err(failed("receive the export", Errno::PIPE)),
            Ok(received) if received.flags.contains(ReturnFlags::CTRUNC) => {
                let most = COMMON_DESCRIPTORS + MAX_RESOURCES;
                let reason = format!("it has over {most} descriptors, or this process may open no more");
                let error = Error::io("receive the export", std::io::Error::other(reason));
                return Err(spent(socket, Shutdown::Read, error));
            }
            Ok(received) => rest = &mut rest[received.bytes..],
            Err(Errno::AGAIN) => wait_for(socket, PollFlags::IN, deadline, "sent a whole export")?,
            Err(error) => return Err(failed("receive the export", error)),
        }
        for message in control.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                descriptors.extend(rights);
            }
        }
    }
    Ok(())
}

/// Ends one direction of a socket that has stopped in the middle of an export, so that the rest of that is never taken
/// for the start of another.
fn spent(socket: &UnixStream, direction: Shutdown, error: Error) -> Error {
    // Once it is shut down nothing more arrives, so this ends.
    if socket.shutdown(direction).is_ok() && direction == Shutdown::Read {
        while matches!(retry_on_intr(|| net::recv(socket, &mut [0; 4096], RecvFlags::DONTWAIT)), Ok((1.., _))) {}
    }
    error.with_remedy("the socket is spent, because it stopped in the middle of an export: connect again")
}

fn failed(action: &str, error: Errno) -> Error {
    match error {
        Errno::PIPE | Errno::CONNRESET => {
            let cause = "the other process has closed the socket, or an export that was cut short has left it spent";
            Error::new(ErrorKind::PeerLost, format!("cannot {action}: {cause}"))
        }
        _ => Error::io(action, error),
    }
}
