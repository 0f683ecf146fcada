//! Takes this crate's threads out of the drivers when the process exits.
//!
//! `exit` destroys the state of NVIDIA's driver and of the validation layer while other threads run on, and a call made
//! then crashes. A [`Gpu`](crate::Gpu) is still open at that point after `process::exit`, in a static, or when it has
//! timed out.
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    ffi::c_int,
    mem,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use super::Deadline;
use crate::error::{Error, ErrorKind, Result};

/// How long anything is waited for during the exit. A thread may be in a kernel that never ends.
pub(super) const TIMEOUT: Duration = Duration::from_millis(500);

static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
static BUSY_THREADS: AtomicUsize = AtomicUsize::new(0);
thread_local!(static IS_BUSY: Cell<bool> = const { Cell::new(false) });

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Handlers run last to first, so this is called again whenever a driver or a layer may have added one.
pub(crate) fn watch() {
    extern "C" fn wait_for_threads() {
        if !HAS_BEGUN.swap(true, SeqCst) {
            Deadline::after(TIMEOUT).poll(|| BUSY_THREADS.load(SeqCst) == 0);
        }
    }
    atexit(wait_for_threads);
}

/// Whether the threads have been stopped, so that nothing should wait for them.
pub(crate) fn has_begun() -> bool {
    HAS_BEGUN.load(SeqCst)
}

/// Does a background thread's `work` while the exit waits, or not at all once that has begun.
pub(crate) fn postponed<R>(work: impl FnOnce() -> R) -> Option<R> {
    BUSY_THREADS.fetch_add(1, SeqCst);
    IS_BUSY.set(true);
    let result = if has_begun() {
        // It may own driver objects.
        mem::forget(work);
        None
    } else {
        Some(work())
    };
    IS_BUSY.set(false);
    BUSY_THREADS.fetch_sub(1, SeqCst);
    result
}

/// The same for a thread that owns driver objects. It stops for good, because ending would destroy them.
pub(crate) fn postponed_or_halt<R>(work: impl FnOnce() -> R) -> R {
    postponed(work).unwrap_or_else(|| {
        loop {
            thread::park();
        }
    })
}

/// Ends a wait that is keeping the exit waiting. The program's own threads are left alone.
pub(crate) fn check() -> Result<()> {
    if has_begun() && IS_BUSY.get() {
        return Err(Error::new(ErrorKind::VulkanLost, "the process is exiting"));
    }
    Ok(())
}
