//! What the crate itself costs the CPU in a frame: its time beyond the drivers', and its heap allocations.
//!
//! A second thread interrupts the frame loop and notes whether it is in this program, which holds the crate, or in a
//! shared library, which the drivers are.

use std::{
    ffi::{c_int, c_void},
    io, mem, ptr,
    sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use anyhow::{Result, ensure};
use vkcuda::Gpu;

use crate::{
    design::{Case, Design, Kind, SMALL, median},
    heap,
    library::{self, Library},
    report::Report,
};

/// Fewer than the presenter lets be in flight, so that no call waits.
const BURST: u32 = 48;
const BURSTS: u32 = 100;

static IS_ENQUEUEING: AtomicBool = AtomicBool::new(false);
static SAMPLES: AtomicU64 = AtomicU64::new(0);
static OWN_SAMPLES: AtomicU64 = AtomicU64::new(0);

pub fn measure(gpu: &Gpu, report: &mut Report) -> Result<()> {
    let mut library = Library::new(gpu, &library::compile(gpu)?, Kind::Vkcuda, Case::rgba8(SMALL, 8))?;
    library.run(8 * BURST)?;
    let (mut per_frame, before) = (Vec::with_capacity(BURSTS as usize), heap::allocations());
    for _ in 0..BURSTS {
        per_frame.push(library.run(BURST)?.enqueued / f64::from(BURST));
    }
    let allocations = heap::allocations() - before;

    sample(|| {
        for _ in 0..2 * BURSTS {
            IS_ENQUEUEING.store(true, Relaxed);
            library.enqueue(BURST)?;
            IS_ENQUEUEING.store(false, Relaxed);
            library.finish()?;
        }
        Ok(())
    })?;
    ensure!(library.wrong_pixels()? == 0, "the last frame is wrong");

    let (all, samples) = (median(per_frame), SAMPLES.load(Relaxed));
    ensure!(samples >= 100, "only {samples} samples fell in the frame loop");
    let own = all * OWN_SAMPLES.load(Relaxed) as f64 / samples as f64;
    report.table("overhead", &[("frames", 6), ("cpu_us", 6), ("own_cpu_us", 10), ("samples", 7), ("allocations", 11)]);
    report.row(&[(BURST * BURSTS).into(), all.into(), own.into(), samples.into(), allocations.into()]);
    report.at_most("CPU time beyond the driver calls: us a frame", own, 3.0);
    report.at_most("Heap allocations once warm", allocations as f64, 0.0);

    let mut library = Library::new(gpu, &library::compile(gpu)?, Kind::VkcudaInQueue, Case::rgba8(SMALL, 1))?;
    library.run(8 * BURST)?;
    let before = heap::allocations();
    library.run(BURST * BURSTS)?;
    report.at_most("In the queue: heap allocations once warm", (heap::allocations() - before) as f64, 0.0);
    ensure!(library.wrong_pixels()? == 0, "the last frame in the queue is wrong");
    Ok(())
}

fn sample(body: impl FnOnce() -> Result<()>) -> Result<()> {
    // SAFETY: zeros are a valid `sigaction`, and the handler touches only atomics.
    let this_thread = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = note_place as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        ensure!(libc::sigaction(libc::SIGPROF, &action, ptr::null_mut()) == 0, io::Error::last_os_error());
        libc::pthread_self()
    };
    let is_done = AtomicBool::new(false);
    thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Relaxed) {
                thread::sleep(Duration::from_micros(20));
                if IS_ENQUEUEING.load(Relaxed) {
                    // SAFETY: that thread outlives this one.
                    unsafe { libc::pthread_kill(this_thread, libc::SIGPROF) };
                }
            }
        });
        let outcome = body();
        is_done.store(true, Relaxed);
        outcome
    })
}

extern "C" fn note_place(_signal: c_int, _info: *const libc::siginfo_t, context: *const c_void) {
    // The linker puts these at the two ends of this program's code.
    unsafe extern "C" {
        static __executable_start: u8;
        static etext: u8;
    }
    // SAFETY: the third argument of a handler with `SA_SIGINFO` is the interrupted thread's state.
    let registers = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext };
    #[cfg(target_arch = "x86_64")]
    let place = registers.gregs[libc::REG_RIP as usize] as *const u8;
    #[cfg(target_arch = "aarch64")]
    let place = registers.pc as *const u8;
    if IS_ENQUEUEING.load(Relaxed) {
        SAMPLES.fetch_add(1, Relaxed);
        OWN_SAMPLES.fetch_add((&raw const __executable_start..&raw const etext).contains(&place).into(), Relaxed);
    }
}
