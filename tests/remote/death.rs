//! Either process dies, and the other goes on.

use std::{
    io::{Read, Write},
    thread,
    time::{Duration, Instant},
};

use vkcuda::{Backend, ErrorKind, Result};

use crate::{
    common::{assert_fails, open},
    kernels::{Kernels, WORDS, add_in_exporter},
    process::{Peer, TIMEOUT, import, linger},
    sharing::{python, words},
};

/// How long a kernel runs that is to be killed, in milliseconds. A test that waits it out fails.
const ENDLESS: u64 = 25_000;

/// Kills `peer` once `blocked` has had time to block, and asserts that this ends it.
fn kill_during<R>(peer: &mut Peer, blocked: impl FnOnce() -> R) -> R {
    let (start, delay) = (Instant::now(), Duration::from_millis(300));
    let result = thread::scope(|threads| {
        threads.spawn(|| {
            thread::sleep(delay);
            peer.kill();
        });
        blocked()
    });
    let after = start.elapsed() - delay;
    println!("released {after:?} after the kill");
    assert!(after < Duration::from_secs(5));
    result
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_queue_and_a_stream_that_wait_for_a_killed_importer_are_released() -> Result<()> {
    let mut peer = Peer::playing(|socket| {
        let mut importer = import(&socket)?;
        let kernels = Kernels::load(importer.raw_cuda_context());
        importer.turn(&[0, 1], TIMEOUT, |cuda| kernels.add(cuda.raw_stream(), cuda.raw_pointer(0)?, ENDLESS))?;
        linger(&socket)
    });
    let gpu = open(Backend::Cuda);
    let (a, b, kept) = (words(&gpu)?, words(&gpu)?, words(&gpu)?);
    let _warm = add_in_exporter(&gpu, &b, 0)?;
    let (mut link, export) = gpu.export(&[&a, &b, &kept])?;
    export.send(&peer.socket, TIMEOUT)?;
    link.give(&[&a, &b, &kept])?;
    link.take(&[&a, &b], TIMEOUT)?;
    kill_during(&mut peer, || {
        let _waiting = add_in_exporter(&gpu, &b, 0)?;
        assert_fails(a.read(..), ErrorKind::PeerLost, &["died"]);
        assert_fails(b.read(..), ErrorKind::PeerLost, &["died"]);
        Ok::<_, vkcuda::Error>(())
    })?;
    assert_fails(link.wait(), ErrorKind::PeerLost, &["died"]);
    assert_fails(link.give(&[&a]), ErrorKind::PeerLost, &["died"]);
    assert_fails(link.take(&[&kept], TIMEOUT), ErrorKind::PeerLost, &["died"]);
    drop(link);
    assert_eq!([a.read(..)?, b.read(..)?, kept.read(..)?], [[0; WORDS], [2; WORDS], [0; WORDS]]);
    gpu.wait_idle()
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_kernel_fault_in_a_live_importer_releases_the_exporter() -> Result<()> {
    let peer = Peer::playing(|socket| {
        let mut importer = import(&socket)?;
        let kernels = Kernels::load(importer.raw_cuda_context());
        importer.turn(&[0], TIMEOUT, |cuda| kernels.add(cuda.raw_stream(), 0, 500))?;
        linger(&socket)?;
        assert_fails(importer.wait(TIMEOUT), ErrorKind::ComputeLost, &[]);
        Ok(())
    });
    let gpu = open(Backend::Cuda);
    let buffer = words(&gpu)?;
    let (mut link, export) = gpu.export(&[&buffer])?;
    export.send(&peer.socket, TIMEOUT)?;
    link.give(&[&buffer])?;
    link.take(&[&buffer], TIMEOUT)?;
    assert_fails(link.wait(), ErrorKind::PeerLost, &[]);
    assert_fails(buffer.read(..), ErrorKind::PeerLost, &["died"]);
    peer.socket.shutdown(std::net::Shutdown::Both).unwrap();
    peer.assert_succeeds();
    Ok(())
}

/// Gives a buffer whose write never ends, once the importer says that it is ready.
fn stalled_exporter() -> Peer {
    Peer::playing(|mut socket| {
        let gpu = open(Backend::Cuda);
        let buffer = words(&gpu)?;
        let (mut link, export) = gpu.export(&[&buffer])?;
        export.send(&socket, TIMEOUT)?;
        socket.read_exact(&mut [0]).unwrap();
        let _running = add_in_exporter(&gpu, &buffer, ENDLESS)?;
        link.give(&[&buffer])?;
        socket.write_all(&[0]).unwrap();
        linger(&socket)
    })
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn an_importer_that_waits_for_a_killed_exporter_is_released() -> Result<()> {
    let mut peer = stalled_exporter();
    let mut importer = import(&peer.socket)?;
    peer.socket.write_all(&[0]).unwrap();
    peer.socket.read_exact(&mut [0]).unwrap();
    // A turn that began would leave the stream waiting for a signal that never comes.
    let outcome = kill_during(&mut peer, || importer.turn(&[0], TIMEOUT, |_| -> Result<()> { unreachable!() }));
    assert_fails(outcome, ErrorKind::PeerLost, &["died"]);
    importer.wait(Duration::ZERO)?;
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU and PyTorch"]
fn pytorch_is_released_from_a_killed_exporter() -> Result<()> {
    let mut exporter = stalled_exporter();
    let export = vkcuda::remote::Export::receive(&exporter.socket, TIMEOUT)?;
    let mut importer = python(
        "
    os.write(0, b'.')
    try:
        with importer.turn(0):
            raise AssertionError('the turn began')
    except PeerLost:
        os.write(0, b'.')",
    );
    export.send(&importer.socket, TIMEOUT)?;
    importer.socket.read_exact(&mut [0]).unwrap();
    exporter.socket.write_all(&[0]).unwrap();
    exporter.socket.read_exact(&mut [0]).unwrap();
    kill_during(&mut exporter, || importer.socket.read_exact(&mut [0]).unwrap());
    importer.assert_succeeds();
    Ok(())
}
