//! The second process of a test.

use std::{
    env, io,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    process::{self, Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use vkcuda::remote::{Export, Importer};

pub const TIMEOUT: Duration = Duration::from_secs(30);

/// Killed when dropped.
pub struct Peer {
    child: Child,
    pub socket: UnixStream,
}

impl Peer {
    /// Runs the calling test again in a new process, where this call runs `role` and exits. Call it first.
    pub fn playing(role: impl FnOnce(UnixStream) -> vkcuda::Result<()>) -> Self {
        const MARK: &str = "VKCUDA_TEST_PEER";
        if env::var_os(MARK).is_some() {
            role(io::stdin().as_fd().try_clone_to_owned().unwrap().into()).unwrap();
            process::exit(0);
        }
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([thread::current().name().unwrap(), "--exact", "--include-ignored", "--nocapture"]);
        Self::running(command.env(MARK, "1").stdout(Stdio::null()))
    }

    /// Runs a program with the socket as its standard input.
    pub fn running(command: &mut Command) -> Self {
        let (socket, other_end) = UnixStream::pair().unwrap();
        let child = command.stdin(OwnedFd::from(other_end)).spawn().unwrap();
        command.stdin(Stdio::null());
        Self { child, socket }
    }

    pub fn kill(&mut self) {
        self.child.kill().unwrap();
    }

    pub fn assert_succeeds(mut self) {
        let start = Instant::now();
        while self.child.try_wait().unwrap().is_none() {
            assert!(start.elapsed() < TIMEOUT, "the other process hangs");
            thread::sleep(Duration::from_millis(10));
        }
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.kill();
        self.child.wait().unwrap();
    }
}

pub fn import(socket: &UnixStream) -> vkcuda::Result<Importer> {
    crate::common::importer(Export::receive(socket, TIMEOUT)?)
}

/// Stays alive until killed, or until the other process goes.
pub fn linger(mut socket: &UnixStream) -> vkcuda::Result<()> {
    io::copy(&mut socket, &mut io::sink()).map(drop).map_err(vkcuda::Error::other)
}
