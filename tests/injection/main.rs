//! Fails every Vulkan and CUDA call in turn. `drivers/` has the stand-ins that do it.

#[path = "../common/mod.rs"]
mod common;
#[allow(dead_code, reason = "the window tests use the rest")]
#[path = "../window/isolation.rs"]
mod isolation;
#[allow(dead_code, reason = "the window tests use the rest")]
#[path = "../window/x11.rs"]
mod x11;

mod borrowing;
mod descriptors;
mod drivers;
mod every_call;
mod in_queue;
mod links;
mod losses;
mod scenes;
mod submits;
mod sweep;
mod toolchain;
mod uploads;
