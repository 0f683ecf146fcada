//! vkcuda inside other people's programs: a Vulkan engine, wgpu, and a CUDA program with its own context.

mod borrowing;
#[path = "../common/mod.rs"]
mod common;
mod data_forms;
mod engine;
mod fault;
mod host_program;
mod importing;
#[path = "../../examples/common/messenger.rs"]
mod messenger;
mod spy;
mod stir;
#[cfg(feature = "wgpu")]
mod wgpu;
