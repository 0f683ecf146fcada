//! The presenter and the window: offscreen, on X11 (Xvfb) and on Wayland (headless Weston).
#![cfg(feature = "window")]

mod borrowed;
#[path = "../common/mod.rs"]
mod common;
mod desktop;
mod frames;
mod heap;
mod isolation;
#[path = "../../examples/common/messenger.rs"]
mod messenger;
mod offscreen;
mod pattern;
mod routes;
mod wayland;
mod x11;
