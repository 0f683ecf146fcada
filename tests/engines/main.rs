//! vkcuda inside other people's programs: a Vulkan engine, wgpu, and a CUDA program with its own context.

mod borrowing;
#[path = "../common/mod.rs"]
mod common;
mod data_forms;
mod engine;
mod fault;
mod graphs;
mod host_program;
mod importing;
#[cfg(all(feature = "wgpu", feature = "window"))]
#[path = "../window/isolation.rs"]
#[allow(dead_code, reason = "the window tests use the rest")]
mod isolation;
#[path = "../../examples/common/messenger.rs"]
mod messenger;
mod spy;
mod stir;
#[cfg(feature = "wgpu")]
mod wgpu;
#[cfg(all(feature = "wgpu", feature = "window"))]
#[path = "../window/x11.rs"]
#[allow(dead_code, reason = "the window tests use the rest")]
mod x11;
