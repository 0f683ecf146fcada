//! Runs blocks on one core. Threads run one after another until one has to wait, and then each gets a fiber.
#![allow(unsafe_code)]

use std::{
    cell::Cell,
    ffi::{CStr, c_char},
    ops::Range,
};

use super::{
    abi::{Answer, Caller, Cause, Stop},
    fiber::{Fiber, Launch, NO_ANSWER, Permit, Progress},
    grid_barrier::GridBarrier,
};
use crate::error::Error;

/// Why a launch has ended early.
pub(super) enum Fault {
    Kernel { block: [u32; 3], thread: [u32; 3], reason: String, place: Option<(String, u32)> },
    Host(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Host(error)
    }
}

fn text<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: this is given only the texts of a stop, which are literals of a module that is running.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

fn fault(stop: &Stop, reason: &str) -> Fault {
    let place = text(stop.caller.file).map(|file| (file.to_string_lossy().into(), stop.caller.line));
    Fault::Kernel { block: stop.block, thread: stop.thread, reason: reason.into(), place }
}

fn is_same_place(a: Caller, b: Caller) -> bool {
    a.line == b.line && (a.file == b.file || text(a.file) == text(b.file))
}

/// Resumes a fiber that has neither trapped nor finished, with the answer to its last stop.
unsafe fn resume(fiber: &mut Fiber<'_>, answer: Answer) -> Result<Progress, Fault> {
    // SAFETY: the caller's promise.
    match unsafe { fiber.resume(answer) } {
        Progress::Stopped(stop) if stop.cause == Cause::Trap => {
            Err(fault(&stop, &text(stop.reason).unwrap_or_default().to_string_lossy()))
        }
        progress => Ok(progress),
    }
}

/// Runs `blocks`, which are numbered with x counting fastest. Only a cooperative launch has a `grid` barrier.
pub(super) fn run(launch: &Launch<'_>, mut blocks: Range<u64>, grid: Option<&GridBarrier>) -> Result<(), Fault> {
    let (size, mut permit) = (launch.grid.threads.iter().product::<u32>() as usize, None);
    while !blocks.is_empty() {
        let mut fiber = launch.fiber(blocks.clone(), [0; 3])?;
        // SAFETY: it is new.
        let Progress::Stopped(stop) = unsafe { resume(&mut fiber, NO_ANSWER) }? else { break };
        // The blocks of a cooperative launch are few, and must not wait for each other here.
        permit.get_or_insert_with(|| Permit::wait_for(if grid.is_some() { 0 } else { size }));
        blocks.start = number(stop.block, launch.grid.blocks) + 1;
        Block::start(launch, size, fiber, stop)?.finish(grid)?;
    }
    Ok(())
}

fn number([x, y, z]: [u32; 3], [width, height, _]: [u32; 3]) -> u64 {
    (u64::from(z) * u64::from(height) + u64::from(y)) * u64::from(width) + u64::from(x)
}

struct Thread<'a> {
    fiber: Fiber<'a>,
    stop: Stop,
    /// Set once what it waits for has happened.
    answer: Option<Answer>,
}

/// A block whose threads wait for each other. Each round runs all that can run, and then ends the waits that can end.
struct Block<'a> {
    /// By rank, and `None` for those that have finished.
    threads: Vec<Option<Thread<'a>>>,
    /// What each thread gave to its last exchange.
    exchanged: Vec<Cell<u64>>,
    threads_past_the_end: u32,
}

impl<'a> Block<'a> {
    /// Runs each thread after the one that has stopped as far as its own first stop.
    fn start(launch: &Launch<'a>, size: usize, fiber: Fiber<'a>, first: Stop) -> Result<Self, Fault> {
        let exchanged = vec![Cell::new(0); size.next_multiple_of(32)];
        let mut block = Self { threads: Vec::with_capacity(size), exchanged, threads_past_the_end: 0 };
        let (index, sides @ [width, height, _]) = (number(first.block, launch.grid.blocks), launch.grid.threads);
        let (mut fiber, mut stop) = (fiber, first);
        loop {
            block.threads_past_the_end += stop.threads_past_the_end;
            block.threads.resize_with(number(stop.thread, sides) as usize, || None);
            block.threads.push(Some(Thread { fiber, stop, answer: None }));
            let next = block.threads.len() as u32;
            if next as usize == size {
                return Ok(block);
            }
            fiber = launch.fiber(index..index + 1, [next % width, next / width % height, next / width / height])?;
            // SAFETY: it is new.
            match unsafe { resume(&mut fiber, NO_ANSWER) }? {
                Progress::Stopped(later) => stop = later,
                Progress::Finished { threads_past_the_end } => {
                    block.threads_past_the_end += threads_past_the_end;
                    return Ok(block);
                }
            }
        }
    }

    fn finish(mut self, grid: Option<&GridBarrier>) -> Result<(), Fault> {
        while let Some(first) = self.threads.iter().flatten().next().map(|thread| thread.stop) {
            if !self.end_warp_waits(Cause::Exchange)? && !self.end_warp_waits(Cause::ActiveLanes)? {
                self.end_barrier(&first, grid)?;
            }
            for slot in &mut self.threads {
                let Some(thread) = slot else { continue };
                let Some(answer) = thread.answer.take() else { continue };
                // SAFETY: a thread that finishes leaves its slot, one that traps ends the block, and `exchanged` stays.
                match unsafe { resume(&mut thread.fiber, answer) }? {
                    Progress::Stopped(stop) => thread.stop = stop,
                    Progress::Finished { threads_past_the_end } => {
                        self.threads_past_the_end += threads_past_the_end;
                        *slot = None;
                    }
                }
            }
        }
        Ok(())
    }

    /// Answers each group of lanes that is complete, and gives whether there was one. As in CUDA, a lane that has
    /// finished is not waited for.
    fn end_warp_waits(&mut self, cause: Cause) -> Result<bool, Fault> {
        let mut has_answered = false;
        for (warp, values) in self.threads.chunks_mut(32).zip(self.exchanged.chunks(32)) {
            let lanes_where = |warp: &[Option<Thread<'_>>], holds: &dyn Fn(&Stop) -> bool| {
                warp.iter()
                    .rev()
                    .fold(0, |mask, it| mask << 1 | u32::from(it.as_ref().is_some_and(|it| holds(&it.stop))))
            };
            let mut waiting = lanes_where(warp, &|stop| stop.cause == cause);
            while let Some(Some(Thread { stop: first, .. })) = warp.get(waiting.trailing_zeros() as usize) {
                let is_beside = |stop: &Stop| match cause {
                    Cause::Exchange => stop.mask == first.mask,
                    _ => is_same_place(stop.caller, first.caller),
                };
                let present = waiting & lanes_where(warp, &is_beside);
                waiting &= !present;
                if cause == Cause::Exchange && present & !first.mask != 0 {
                    return Err(fault(first, "a warp function whose mask leaves out a lane that calls it"));
                }
                if cause == Cause::Exchange && present != first.mask & lanes_where(warp, &|_| true) {
                    continue;
                }
                let lanes = warp.iter_mut().zip(values).enumerate().filter(|(lane, _)| present >> lane & 1 == 1);
                for (thread, value) in lanes.filter_map(|(_, (thread, value))| Some((thread.as_mut()?, value))) {
                    value.set(thread.stop.value);
                    thread.answer = Some(Answer { values: values.as_ptr().cast(), present, votes: 0 });
                }
                has_answered = true;
            }
        }
        Ok(has_answered)
    }

    /// No warp can go on, so every thread must be at the same barrier as `first`.
    fn end_barrier(&mut self, first: &Stop, grid: Option<&GridBarrier>) -> Result<(), Fault> {
        let stops = || self.threads.iter().flatten().map(|thread| &thread.stop);
        if let Some(stop) = stops().find(|stop| stop.cause == Cause::Exchange) {
            return Err(fault(stop, "a warp function that some lanes of its mask never reach"));
        }
        let is_elsewhere = |stop: &Stop| stop.cause != first.cause || !is_same_place(stop.caller, first.caller);
        if self.threads_past_the_end > 0 || stops().any(is_elsewhere) {
            return Err(fault(first, "a barrier that some threads of the block never reach"));
        }
        if first.cause == Cause::GridBarrier {
            let grid =
                grid.ok_or_else(|| fault(first, "a barrier for the grid in a launch that is not cooperative"))?;
            if !grid.wait() {
                return Err(fault(first, "a barrier that some blocks of the grid never reach"));
            }
        }
        let votes = stops().filter(|stop| stop.value != 0).count() as u32;
        self.threads.iter_mut().flatten().for_each(|thread| thread.answer = Some(Answer { votes, ..NO_ANSWER }));
        Ok(())
    }
}
