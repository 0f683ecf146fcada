//! Runs a kernel's threads on a stack of their own, so that one of them can stop and go on later.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    ops::Range,
    ptr,
    sync::{Condvar, LazyLock, Mutex, PoisonError},
};

use corosensei::{
    Coroutine, CoroutineResult, Yielder,
    stack::{DefaultStack, Stack, StackPointer},
};

use super::abi::{Answer, Run, RunFn, Stop};
use crate::{
    error::{Error, ErrorKind, Result},
    os::lock,
    types::Grid,
};

/// The 512 KiB of local memory that CUDA allows a thread, and room for the calls around it.
const STACK_BYTES: usize = 768 << 10;

/// A stack with its guard page is two mappings, of the 65,530 that Linux allows a process.
const MOST_WAITING_THREADS: usize = 16 << 10;

pub(super) const NO_ANSWER: Answer = Answer { values: ptr::null(), present: 0, votes: 0 };

/// The tops of the stacks are staggered, or they would all compete for the same few lines of a cache.
struct Staggered(DefaultStack, usize);

// SAFETY: it is a `DefaultStack` less a small multiple of the alignment at its top.
unsafe impl Stack for Staggered {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0.base().get() - self.1).unwrap_or(self.0.base())
    }

    fn limit(&self) -> StackPointer {
        self.0.limit()
    }
}

/// The stacks that no fiber has. They are the process's, as the limit on mappings is.
pub(super) struct Stacks(Mutex<Vec<Staggered>>);

impl Stacks {
    /// With room enough that kernels which never wait do not allocate.
    pub fn shared() -> &'static Self {
        static STACKS: LazyLock<Stacks> = LazyLock::new(|| Stacks(Mutex::new(Vec::with_capacity(1024))));
        &STACKS
    }

    fn take(&self) -> Result<Staggered> {
        lock(&self.0).pop().map_or_else(Self::create, Ok)
    }

    fn create() -> Result<Staggered> {
        let stack = DefaultStack::new(STACK_BYTES).map_err(|error| {
            Error::io("map a stack", error).explained(ErrorKind::ComputeLost, "a kernel's thread cannot start")
        })?;
        let offset = stack.base().get() / 4096 % 61 * 64;
        Ok(Staggered(stack, offset))
    }
}

/// A share of [`MOST_WAITING_THREADS`], for a block whose threads wait for each other.
pub(super) struct Permit(usize);

static WAITING_THREADS: (Mutex<usize>, Condvar) = (Mutex::new(0), Condvar::new());

impl Permit {
    pub fn wait_for(threads: usize) -> Self {
        let (count, freed) = &WAITING_THREADS;
        let is_full = |count: &mut usize| *count + threads > MOST_WAITING_THREADS;
        *freed.wait_while(lock(count), is_full).unwrap_or_else(PoisonError::into_inner) += threads;
        Self(threads)
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        *lock(&WAITING_THREADS.0) -= self.0;
        WAITING_THREADS.1.notify_all();
    }
}

/// A kernel with its grid and its arguments, for which whoever made it has vouched.
#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    run: RunFn,
    pub grid: Grid,
    /// The address of the argument pointers, which every core only reads.
    arguments: usize,
    stacks: &'a Stacks,
}

impl<'a> Launch<'a> {
    /// # Safety
    /// `run` is a kernel's, whose module outlives the result, and the kernel is sound with this grid and these arguments.
    pub unsafe fn new(run: RunFn, grid: Grid, arguments: &'a [*const c_void], stacks: &'a Stacks) -> Self {
        Self { run, grid, arguments: arguments.as_ptr() as usize, stacks }
    }

    /// A fiber that will run `blocks` in order, from the thread `first_thread` of the first.
    pub fn fiber(&self, blocks: Range<u64>, first_thread: [u32; 3]) -> Result<Fiber<'a>> {
        let (Self { run, grid, arguments, stacks }, Range { start, end }) = (*self, blocks);
        let coroutine = Coroutine::with_stack(stacks.take()?, move |yielder: &Yielder<Answer, Stop>, _| {
            let (Grid { blocks, threads, .. }, fiber) = (grid, ptr::from_ref(yielder).cast());
            let arguments = arguments as *const *const c_void;
            // SAFETY: the promise of `Launch::new`. The fiber borrows the arguments, and so cannot outlive them.
            unsafe {
                run(&Run { blocks, threads, arguments, first_block: start, end_block: end, first_thread, stop, fiber })
            }
        });
        Ok(Fiber { coroutine: Some(coroutine), stacks })
    }
}

/// # Safety
/// `fiber` is the one of the [`Run`] whose thread calls this.
unsafe extern "C" fn stop(fiber: *const c_void, stop: &Stop) -> Answer {
    // SAFETY: the caller's promise.
    unsafe { &*fiber.cast::<Yielder<Answer, Stop>>() }.suspend(*stop)
}

/// It stays on its thread, whose thread-local storage is its block's shared memory.
pub(super) struct Fiber<'a> {
    /// `None` only while dropping.
    coroutine: Option<Coroutine<Answer, Stop, u32, Staggered>>,
    stacks: &'a Stacks,
}

pub(super) enum Progress {
    Stopped(Stop),
    Finished { threads_past_the_end: u32 },
}

impl Fiber<'_> {
    /// # Safety
    /// The fiber has neither trapped nor finished, and `answer` is what its last stop asked for.
    pub unsafe fn resume(&mut self, answer: Answer) -> Progress {
        match self.coroutine.as_mut().map(|coroutine| coroutine.resume(answer)) {
            Some(CoroutineResult::Yield(stop)) => Progress::Stopped(stop),
            Some(CoroutineResult::Return(threads_past_the_end)) => Progress::Finished { threads_past_the_end },
            None => Progress::Finished { threads_past_the_end: 0 },
        }
    }
}

impl Drop for Fiber<'_> {
    fn drop(&mut self) {
        if let Some(mut coroutine) = self.coroutine.take() {
            // SAFETY: no Rust frame on the stack has anything to drop, and a GPU abandons a kernel's frames too.
            unsafe { coroutine.force_reset() };
            lock(&self.stacks.0).push(coroutine.into_stack());
        }
    }
}
