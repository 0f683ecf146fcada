//! Images and buffers going back and forth between Vulkan and each back end.

#[path = "../common/mod.rs"]
mod common;
mod pattern;
