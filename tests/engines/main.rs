//! vkcuda inside other people's programs: a Vulkan engine, wgpu, and a CUDA program with its own context.

mod addresses;
mod borrowing;
#[path = "../common/mod.rs"]
mod common;
mod completion;
mod data_forms;
mod engine;
mod fault;
mod graphs;
mod host_program;
mod importing;
#[cfg(all(any(feature = "wgpu", feature = "wgpu-30"), feature = "window"))]
#[path = "../window/isolation.rs"]
#[allow(dead_code, reason = "the window tests use the rest")]
mod isolation;
#[path = "../../examples/common/messenger.rs"]
mod messenger;
mod proxy;
mod spy;
mod stir;
#[cfg(feature = "wgpu")]
#[path = "wgpu/v31.rs"]
mod wgpu;
#[cfg(feature = "wgpu-30")]
#[path = "wgpu/v30.rs"]
mod wgpu_30;
#[cfg(all(any(feature = "wgpu", feature = "wgpu-30"), feature = "window"))]
#[path = "../window/x11.rs"]
#[allow(dead_code, reason = "the window tests use the rest")]
mod x11;
