//! Runs a test with the validation layer and without. The library synchronises differently under the layer, and users
//! run without it.

use std::{env, ops::Deref};

use vkcuda::{Backend, Gpu, GpuBuilder};

use crate::{
    common::Messages,
    isolation::{Server, isolated_with},
};

const VARIABLE: &str = "VKCUDA_TEST_WINDOW_VALIDATION";

/// Runs the calling test twice, each time in a process of its own.
pub fn both_ways(server: Server, test: impl FnOnce() -> anyhow::Result<()>) {
    isolated_with(server, &[&[(VARIABLE, "on")], &[(VARIABLE, "off")]], test);
}

pub fn is_validated() -> bool {
    env::var(VARIABLE).expect("the test runs in `both_ways`") == "on"
}

/// The device closes before its messages are checked, so that leaks count.
pub struct Opened {
    gpu: Gpu,
    _messages: Messages,
}

impl Deref for Opened {
    type Target = Gpu;

    fn deref(&self) -> &Gpu {
        &self.gpu
    }
}

pub fn open(backend: Backend) -> Opened {
    open_from(Gpu::builder().backend(backend))
}

pub fn open_from(builder: GpuBuilder) -> Opened {
    let messages = Messages::default();
    let builder = if is_validated() { builder.validation(messages.reporter()) } else { builder };
    Opened { gpu: builder.open().unwrap(), _messages: messages }
}
