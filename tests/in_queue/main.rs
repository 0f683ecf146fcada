//! Kernels in Vulkan's queue. On the CPU back end these test the fallback, and on a GPU the launches themselves.
//!
//! No kernel here may fault or trap: that has never been tried in a queue, and could harm a card.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../src/bin/vkcuda/check/suite/handles.rs"]
mod handles;
#[cfg(feature = "wgpu")]
#[path = "../../examples/common/messenger.rs"]
mod messenger;

mod arguments;
mod copies;
mod deferring;
mod encoder;
mod hazards;
mod refusals;
mod rig;
mod surfaces;
mod table;
mod textures;
mod turns;
#[cfg(feature = "wgpu")]
mod wgpu;
#[cfg(feature = "window")]
mod window;
