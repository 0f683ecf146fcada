//! Sharing with another process.

#[path = "../common/mod.rs"]
mod common;
mod death;
mod description;
mod kernels;
mod process;
mod refusals;
mod sharing;
mod transport;
