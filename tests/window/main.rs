//! The presenter and the window: offscreen, on a stand-in for the swapchain, on X11 (Xvfb) and on Wayland (headless Weston).
#![cfg(feature = "window")]

mod borrowed;
#[path = "../common/mod.rs"]
mod common;
mod desktop;
mod drawing_over;
mod dropping;
mod frames;
mod heap;
mod input;
#[allow(dead_code, reason = "other test programs use the rest")]
mod isolation;
#[path = "../../examples/common/messenger.rs"]
mod messenger;
mod offscreen;
mod pattern;
mod routes;
mod scaling;
mod show;
mod stand_in;
mod swapchains;
#[cfg(feature = "ui")]
mod ui;
mod validation;
mod wayland;
mod x11;
