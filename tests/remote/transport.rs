//! An export's way between processes, with ordinary files standing in for the GPU's descriptors.

use std::{
    fs::File,
    io::{Read, Write},
    os::{
        fd::OwnedFd,
        unix::{fs::FileExt, net::UnixStream},
    },
    process::Command,
    time::Duration,
};

use rustix::{
    io::{FdFlags, fcntl_getfd},
    net::{AddressFamily, SocketFlags, SocketType, socketpair},
};
use vkcuda::{
    ErrorKind, Result,
    remote::{Description, Export},
};

use crate::{
    common::assert_fails,
    description::VERSION_1,
    process::{Peer, TIMEOUT, linger},
};

/// A turn socket, then five files that hold the bytes 1 to 5.
fn descriptors() -> Vec<OwnedFd> {
    let (turns, _) = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None).unwrap();
    let file = |number| {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[number]).unwrap();
        file.into()
    };
    [turns].into_iter().chain((1..=5).map(file)).collect()
}

fn export() -> Result<Export> {
    Export::from_parts(Description::from_json(VERSION_1)?, descriptors())
}

#[test]
fn an_export_arrives_whole_and_the_socket_stays_usable() -> Result<()> {
    let note = "a \"note\"\n\u{1f600}".repeat(3000);
    let mut peer = Peer::playing(|mut socket| {
        export()?.with_note(&note).send(&socket, TIMEOUT)?;
        socket.write_all(b"more").map_err(vkcuda::Error::other)
    });
    let (description, descriptors) = Export::receive(&peer.socket, TIMEOUT)?.into_parts();
    assert_eq!(&description, export()?.with_note(note).description());
    for (number, descriptor) in descriptors.into_iter().enumerate().skip(1) {
        assert_eq!(fcntl_getfd(&descriptor), Ok(FdFlags::CLOEXEC));
        let mut held = [0];
        File::from(descriptor).read_exact_at(&mut held, 0).unwrap();
        assert_eq!(held, [number as u8]);
    }
    let mut rest = String::new();
    peer.socket.read_to_string(&mut rest).unwrap();
    assert_eq!(rest, "more");
    peer.assert_succeeds();
    Ok(())
}

#[test]
fn another_language_can_read_it_as_documented() -> Result<()> {
    let script = "
import json, os, socket
source = socket.socket(fileno=0)
length, fds, _, _ = socket.recv_fds(source, 4, 67)
description = json.loads(source.recv(int.from_bytes(length, 'little'), socket.MSG_WAITALL))
assert description['resources'][0]['contents']['buffer']['bytes'] == 921600
assert socket.socket(fileno=fds[0]).type == socket.SOCK_SEQPACKET
assert [os.pread(fd, 1, 0)[0] for fd in fds[1:]] == [1, 2, 3, 4, 5]";
    let peer = Peer::running(Command::new("python3").args(["-c", script]));
    export()?.send(&peer.socket, TIMEOUT)?;
    peer.assert_succeeds();
    Ok(())
}

#[test]
fn a_process_that_is_killed_half_way_is_lost() {
    let mut peer = Peer::playing(|mut socket| {
        socket.write_all(b"!\xc8\0\0\0{\"version\"").unwrap();
        linger(&socket)
    });
    peer.socket.read_exact(&mut [0]).unwrap();
    peer.kill();
    assert_fails(Export::receive(&peer.socket, TIMEOUT), ErrorKind::PeerLost, &["closed the socket"]);
}

#[test]
fn a_socket_that_is_silent_full_or_closed_is_no_hang() -> Result<()> {
    let ((mut socket, other_end), brief) = (UnixStream::pair().unwrap(), Duration::from_millis(20));
    assert_fails(Export::receive(&socket, brief), ErrorKind::Timeout, &["20ms"]);
    socket.set_nonblocking(true).unwrap();
    while socket.write(&[0; 4096]).is_ok() {}
    socket.set_nonblocking(false).unwrap();
    assert_fails(export()?.send(&socket, brief), ErrorKind::Timeout, &["read the export"]);
    drop(other_end);
    assert_fails(export()?.send(&socket, TIMEOUT), ErrorKind::PeerLost, &["closed the socket"]);
    Ok(())
}

#[test]
fn a_timeout_in_the_middle_of_an_export_spends_the_socket() -> Result<()> {
    let brief = Duration::from_millis(20);
    let message = [&(VERSION_1.len() as u32).to_le_bytes(), VERSION_1.as_bytes()].concat();
    for cut in [1, 4, 30] {
        let (mut sender, receiver) = UnixStream::pair().unwrap();
        sender.write_all(&message[..cut]).unwrap();
        assert_fails(Export::receive(&receiver, brief), ErrorKind::Timeout, &["spent"]);
        assert_eq!(sender.write_all(&message[cut..]).unwrap_err().kind(), std::io::ErrorKind::BrokenPipe);
        assert_fails(Export::receive(&receiver, brief), ErrorKind::PeerLost, &["spent"]);
    }

    let (sender, receiver) = UnixStream::pair().unwrap();
    assert_fails(Export::receive(&receiver, brief), ErrorKind::Timeout, &[]);
    export()?.send(&sender, brief)?;
    assert_eq!(Export::receive(&receiver, brief)?.description(), export()?.description());

    rustix::net::sockopt::set_socket_send_buffer_size(&sender, 4096).unwrap();
    assert_fails(export()?.with_note("x".repeat(60_000)).send(&sender, brief), ErrorKind::Timeout, &["spent"]);
    assert_fails(Export::receive(&receiver, TIMEOUT), ErrorKind::PeerLost, &["spent"]);
    Ok(())
}

#[test]
fn lengths_and_descriptors_are_checked() -> Result<()> {
    let receive = |bytes: &[u8]| {
        let (mut sender, receiver) = UnixStream::pair().unwrap();
        sender.write_all(bytes).unwrap();
        Export::receive(&receiver, TIMEOUT)
    };
    assert_fails(receive(b"GET / HTTP/1.1"), ErrorKind::InvalidInput, &["over the limit of 65536"]);
    assert_fails(receive(b"\x02\0\0\0{}"), ErrorKind::InvalidInput, &["malformed"]);
    let bare = [&(VERSION_1.len() as u32).to_le_bytes(), VERSION_1.as_bytes()].concat();
    assert_fails(receive(&bare), ErrorKind::InvalidInput, &["needs 6 descriptors", "0 came"]);

    let (description, mut shuffled) = export()?.into_parts();
    shuffled.swap(0, 1);
    assert_fails(Export::from_parts(description, shuffled), ErrorKind::InvalidInput, &["SOCK_SEQPACKET"]);
    let unchecked = serde_json::from_str(&VERSION_1.replace("921600", "0")).unwrap();
    assert_fails(Export::from_parts(unchecked, descriptors()), ErrorKind::InvalidInput, &["0 bytes"]);
    let (socket, _other_end) = UnixStream::pair().unwrap();
    assert_fails(export()?.with_note("x".repeat(65_536)).send(&socket, TIMEOUT), ErrorKind::InvalidInput, &["limit"]);
    Ok(())
}
