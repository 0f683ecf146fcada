//! Turns Ctrl-C and SIGTERM into a request to stop, and ends a run that cannot.

use std::{
    io::{self, Read},
    sync::{
        Arc, LazyLock, RwLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    thread,
    time::Duration,
};

use anyhow::Result;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag, low_level,
};

/// How long a run has to stop by itself. One whose kernel loops for ever never does.
const GRACE: Duration = Duration::from_secs(2);

/// The status that shells give a program that this signal ended, or 0.
static STATUS: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static MAY_EXIT: RwLock<()> = RwLock::new(());

/// Gives the flag that either signal sets from now on.
pub fn catch() -> Result<Arc<AtomicBool>> {
    let (stop, (mut signals, sender)) = (Arc::<AtomicBool>::default(), io::pipe()?);
    for signal in [SIGINT, SIGTERM] {
        flag::register_usize(signal, STATUS.clone(), 128 + signal as usize)?;
        flag::register(signal, stop.clone())?;
        low_level::pipe::register(signal, sender.try_clone()?)?;
    }
    thread::Builder::new().name("interrupt".into()).spawn(move || {
        if signals.read_exact(&mut [0]).is_ok() {
            exit_after_grace(1);
        }
    })?;
    Ok(stop)
}

/// Ends the process unless it ends by itself soon. Closing a device would wait for a kernel that may never return.
pub fn end_soon(status: u8) -> Result<()> {
    Ok(thread::Builder::new().name("exit".into()).spawn(move || exit_after_grace(status)).map(drop)?)
}

fn exit_after_grace(status: u8) {
    thread::sleep(GRACE);
    let _alone = MAY_EXIT.write();
    low_level::exit(exit_status().unwrap_or(status).into());
}

/// The status to exit with, once a signal has come.
pub fn exit_status() -> Option<u8> {
    u8::try_from(STATUS.load(Ordering::SeqCst)).ok().filter(|&status| status != 0)
}

/// Runs `work` to its end even if the grace runs out, so that it leaves no temporary file.
pub fn shielded<R>(work: impl FnOnce() -> R) -> R {
    let _shield = MAY_EXIT.read();
    work()
}
