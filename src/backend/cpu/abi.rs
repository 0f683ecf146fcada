//! What passes between the host and a compiled kernel. It mirrors `shaders/runtime/cpu/launch.h`.

use std::ffi::{c_char, c_void};

/// Why a thread has stopped.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
#[expect(dead_code, reason = "kernels make these")]
pub(super) enum Cause {
    Trap,
    BlockBarrier,
    GridBarrier,
    /// Gives a value to the lanes of a mask, and takes theirs.
    Exchange,
    ActiveLanes,
}

/// A place in the source. The file is null where it is not known.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Caller {
    pub file: *const c_char,
    pub line: u32,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Stop {
    pub cause: Cause,
    pub mask: u32,
    pub value: u64,
    pub reason: *const c_char,
    pub caller: Caller,
    pub block: [u32; 3],
    pub thread: [u32; 3],
    /// How many threads have got to the kernel's closing brace since this fiber last ran.
    pub threads_past_the_end: u32,
}

/// What a stopped thread goes on with.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Answer {
    /// One for each lane of the warp.
    pub values: *const u64,
    pub present: u32,
    pub votes: u32,
}

/// Threads to run in order, until one of them has waited.
#[repr(C)]
pub(super) struct Run {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub arguments: *const *const c_void,
    pub first_block: u64,
    pub end_block: u64,
    pub first_thread: [u32; 3],
    pub stop: unsafe extern "C" fn(*const c_void, &Stop) -> Answer,
    pub fiber: *const c_void,
}

/// Gives how many threads got to the kernel's closing brace since the last stop.
pub(super) type RunFn = unsafe extern "C" fn(&Run) -> u32;
