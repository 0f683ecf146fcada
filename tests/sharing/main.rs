//! Images and buffers going back and forth between Vulkan and each back end.

mod bad_input;
mod basics;
#[path = "../common/mod.rs"]
mod common;
mod exiting;
mod faults;
mod kernels;
mod lifetimes;
mod many_streams;
mod misuse;
mod pattern;
mod protocol;
mod readback;
mod reentry;
mod regions;
mod reopening;
mod threads;
mod trace;
mod transfers;
mod waiting;
