//! Long runs that must leave descriptors and memory where they were.
//!
//! They measure the whole process and the whole card, so each has a process of its own, and they take turns.

#[path = "../common/mod.rs"]
mod common;
#[path = "../sharing/kernels.rs"]
#[expect(dead_code, reason = "the sharing tests use the rest")]
mod kernels;
mod leaks;
mod limits;
mod soak;
mod usage;

use std::sync::Mutex;

/// As [`common::ran_in_child`], while no other test of this program runs.
fn ran_alone(seconds: u32) -> bool {
    static ALONE: Mutex<()> = Mutex::new(());
    let _alone = ALONE.lock();
    common::ran_in_child(seconds, &[])
}
