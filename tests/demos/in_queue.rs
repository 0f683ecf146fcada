//! With `--in-queue`, an example draws what it draws on a stream.

use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    example::{picture, picture_with},
};

on_every_backend!(ash_engine, fluid);

fn assert_same_by_both_routes(name: &str, backend: Backend, frames: u32) {
    let (in_queue, said) = picture_with(name, backend, [160, 90], frames, &["--in-queue"]);
    let fallback = "Running the queue's scopes on a stream: Vulkan cannot launch the cpu back end's kernels\n";
    assert_eq!(said, if backend == Backend::Cpu { fallback } else { "" });
    assert!(in_queue == picture(name, backend, [160, 90], frames));
}

fn ash_engine(backend: Backend) {
    assert_same_by_both_routes("ash_engine", backend, 3);
}

fn fluid(backend: Backend) {
    assert_same_by_both_routes("fluid", backend, 45);
}
