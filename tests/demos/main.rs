//! The examples, run as programs: their pictures, their physics, their flags, and real input under Xvfb.
//!
//! A plain `cargo test` builds them. With `--test demos` it does not, so run `cargo build --examples` first.
#![cfg(feature = "window")]

#[path = "../common/mod.rs"]
mod common;
mod engines;
mod example;
mod flags;
mod fluid;
mod guide;
mod in_queue;
mod input;
#[path = "../window/isolation.rs"]
#[allow(dead_code, reason = "the window tests use the rest")]
mod isolation;
mod pictures;
#[path = "../window/x11.rs"]
#[allow(dead_code, reason = "the window tests use the rest")]
mod x11;
