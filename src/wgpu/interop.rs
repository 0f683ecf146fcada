//! The part of the wgpu integration that every version shares. Each version's file includes it, and gives it the crate
//! `wgpu` and the module `version`, which has all that differs.
#![deny(unsafe_code)]

mod bridge;
mod buffer;
mod device;
mod in_queue;
mod texture;

use std::{
    error::Error as StdError,
    fmt, iter,
    pin::pin,
    sync::Arc,
    task::{Context, Poll, Waker},
    time::Duration,
};

use self::bridge::Bridge;
pub use self::{
    buffer::SharedBuffer,
    device::{enable_sharing, find_adapter, request_device},
    texture::SharedTexture,
};
use super::{version, wgpu};
use crate::{
    error::{Error, ErrorKind, Result},
    gpu::{Encoder, Gpu, Queue, Shared},
};

/// A wgpu device and a [`Gpu`] on one Vulkan device, and wgpu's turns on the resources that they share.
///
/// Clone [`Interop::device`] and [`Interop::queue`] freely, and use them from any thread. All of these, the `Gpu` and
/// the resources can be dropped in any order. Dropping the `Interop` releases what wgpu holds.
///
/// Whatever the `Gpu` submits goes through wgpu's queue, and so runs wgpu's callbacks as any submit does. A callback
/// must not create, read or write a shared resource.
pub struct Interop {
    turns: Queue,
    /// Made for the first scope in a command encoder.
    encoder: Option<Encoder>,
    bridge: Arc<Bridge>,
    gpu: Gpu,
    adapter: wgpu::Adapter,
}

impl Interop {
    /// wgpu's device.
    pub fn device(&self) -> &wgpu::Device {
        &self.bridge.device
    }

    /// wgpu's queue.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.bridge.queue
    }

    /// The same device, for kernels and streams.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// [Releases](Interop::release) the resources, calls `body`, and [acquires](Interop::acquire) them again, also if
    /// `body` fails or panics.
    pub fn lend<R>(&mut self, shared: &[&dyn Shared], body: impl FnOnce() -> Result<R>) -> Result<R> {
        self.release(shared)?;
        let mut unwinding = AcquireOnUnwind(Some((&mut *self, shared)));
        let result = body();
        unwinding.0 = None;
        drop(unwinding);
        let acquired = self.acquire(shared);
        result.and_then(|value| acquired.map(|()| value))
    }

    /// Gives resources up, after the work submitted to wgpu's queue so far and its pending writes.
    ///
    /// wgpu cannot be stopped from using them before they are acquired again. That races with the kernels, and leaves
    /// unspecified values in them. A command buffer counts as using them when it is submitted, not when it is encoded.
    pub fn release(&mut self, shared: &[&dyn Shared]) -> Result<()> {
        self.turns.release(shared)
    }

    /// Takes resources back. All that is submitted to wgpu's queue after this waits for their last turn, so call it as
    /// late as you can.
    #[allow(unsafe_code)]
    pub fn acquire(&mut self, shared: &[&dyn Shared]) -> Result<()> {
        // A signal would cost a second submit, and nobody waits for an acquire.
        // SAFETY: the bridge submits all of a hand-off or none. What is held lives until the next signal, or for ever.
        unsafe { self.turns.acquire_with(shared, |handoff| self.bridge.submit_acquire(handoff)) }
    }
}

struct AcquireOnUnwind<'a>(Option<(&'a mut Interop, &'a [&'a dyn Shared])>);

impl Drop for AcquireOnUnwind<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.take().map(|(interop, shared)| interop.acquire(shared)) {
            tracing::warn!("what was lent to a closure that panicked cannot be taken back: {error}");
        }
    }
}

impl fmt::Debug for Interop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Interop").field("gpu", &self.gpu).finish_non_exhaustive()
    }
}

/// The result of one of wgpu's futures, which are ready at once outside a browser.
fn now<T>(future: impl Future<Output = T>) -> Option<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => Some(value),
        Poll::Pending => None,
    }
}

pub(super) fn refusal(kind: ErrorKind, what: &str, error: &dyn StdError) -> Error {
    let causes: Vec<_> = iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    Error::new(kind, format!("wgpu refuses {what}: {}", causes.join(": ")))
}

pub(super) fn timed_out(timeout: Duration) -> Error {
    Error::new(ErrorKind::Timeout, format!("wgpu's queue has not finished after {timeout:?}"))
}

pub(super) fn not_vulkan() -> Error {
    Error::unsupported("only wgpu's Vulkan back end can share with CUDA")
        .with_remedy("get the adapter from vkcuda's find_adapter")
}
