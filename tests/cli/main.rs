//! Drives the `vkcuda` program as a user does.

#[path = "../common/mod.rs"]
mod common;
mod declarations;
mod desktop;
mod drawing;
mod files;
mod gallery;
mod in_queue;
mod input;
#[path = "../window/isolation.rs"]
#[allow(dead_code, reason = "these tests need only X11")]
mod isolation;
mod playground;
mod program;
mod recording;
mod session;
mod usage;
#[path = "../window/x11.rs"]
#[allow(dead_code, reason = "these tests open no window of their own")]
mod x11;
