//! Which public types may cross threads. Users rely on it, so a private field must never change it.

use vkcuda::{trace::*, *};

const fn is_send_and_sync<T: Send + Sync>() {}

const _: () = {
    is_send_and_sync::<(Gpu, GpuBuilder, Image, Buffer<u8>, Ring<Image>, Queue, Stream, Error)>();
    is_send_and_sync::<(Source, Module, Function, Survey, Recorder, Trace, Event, Presenter)>();
    is_send_and_sync::<(Requirements, BorrowedQueue, EngineMemory, Handoff)>();
};

const fn is_unwind_safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}

const _: () = is_unwind_safe::<Stream>();

#[cfg(feature = "window")]
const _: () = {
    const fn is_send<T: Send>() {}
    is_send::<window::Window>();
    is_send_and_sync::<(window::WindowBuilder, window::Frame)>();
};

#[cfg(feature = "serde")]
const _: () = is_send_and_sync::<(remote::Link, remote::Export, remote::Importer, remote::Description)>();

#[cfg(feature = "wgpu")]
const _: () =
    is_send_and_sync::<(vkcuda::wgpu::Interop, vkcuda::wgpu::SharedTexture, vkcuda::wgpu::SharedBuffer<u8>)>();
