//! The conformance suite: seeded random images and buffers, which must cross both ways exactly.
//!
//! The tests include this module as it is, so it depends on nothing but the library's public API.
#![allow(unsafe_code)]

mod buffer;
pub mod case;
pub mod commands;
pub mod handles;
mod image;
pub mod kernels;
pub mod ledger;
pub mod random;
pub mod report;
pub mod rig;
mod scopes;

use std::{ops::ControlFlow, sync::Mutex, thread};

use vkcuda::{Gpu, Result};

use self::{case::Case, kernels::Kernels, report::Report, rig::Rig};

/// A case mostly waits for its turns, so several at once take hardly longer than one.
const MAX_THREADS: usize = 12;

/// A device that refuses this many cases for each one that is asked for is not asked any further.
const REFUSALS_PER_CASE: u64 = 50;

#[derive(Default)]
struct Progress {
    report: Report,
    drawn: u64,
    is_stopped: bool,
}

/// Runs the cases of `seed`, on a stream or `in_queue`, in order until `count` of them were not refused, and shows
/// `watch` the report after each. It stops early if `watch` breaks, or the device is lost or times out.
pub fn run(
    gpu: &Gpu,
    (seed, in_queue): (u64, bool),
    count: u64,
    watch: impl Fn(&Report) -> ControlFlow<()> + Sync,
) -> Result<Report> {
    let (kernels, progress) = (Kernels::compile(gpu)?, Mutex::<Progress>::default());
    let lock = || progress.lock().expect("no thread panics with the lock");
    let draw = || {
        let mut progress = lock();
        let (drawn, refused) = (progress.drawn, progress.report.total().refused);
        let goes_on = !progress.is_stopped && drawn - refused < count && refused / REFUSALS_PER_CASE < count;
        progress.drawn += u64::from(goes_on);
        goes_on.then_some(drawn)
    };
    let work = || {
        let mut rig = Rig::new(gpu, &kernels)?;
        while let Some(number) = draw() {
            let case = Case::new(seed, number, in_queue);
            let outcome = rig.run(&case);
            let mut progress = lock();
            progress.report.add(number, case, outcome);
            progress.is_stopped |= watch(&progress.report).is_break() || rig.is_stuck;
        }
        Ok(())
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(count as usize);
    thread::scope(|scope| -> Result<()> {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a case does not panic"))
    })?;
    Ok(std::mem::take(&mut lock().report))
}
