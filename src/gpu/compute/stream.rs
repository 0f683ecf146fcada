//! CUDA's turn.

use std::{
    ffi::c_void,
    fmt,
    sync::{Arc, Mutex},
    time::Duration,
};

use super::scope::Sink;
use crate::{
    backend,
    error::Result,
    gpu::{Context, Gpu, Scope},
    os::{Deadline, exclusive, lock},
    sync::{Point, StreamLane},
};

/// Takes CUDA's turns on shared resources. Its work runs in order, after the calls that enqueue it have returned.
pub struct Stream {
    /// Only makes the stream `Sync`: a scope has it exclusively, and takes no lock.
    scope: Mutex<Scope>,
}

impl Gpu {
    /// A new stream, which does not synchronise with CUDA's null stream.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(&self.context, self.context.stream(), false)
    }

    /// Takes turns on the program's own `CUstream`, which may be null, and is never destroyed. Work that the program
    /// enqueues on it during a [scope](Stream::scope) may use the resources that the scope has taken by then.
    ///
    /// # Safety
    /// `stream` is a stream of [`Gpu::raw_cuda_context`] that outlives the result and the work enqueued through it.
    #[allow(unsafe_code)]
    pub unsafe fn borrow_stream(&self, stream: *mut c_void) -> Result<Stream> {
        Stream::new(&self.context, self.context.compute.borrow_stream(stream as usize), true)
    }
}

impl Stream {
    pub(super) fn new(
        context: &Arc<Context>,
        stream: Result<Box<dyn backend::Stream>>,
        is_borrowed: bool,
    ) -> Result<Self> {
        let lane =
            context.health.note(stream.and_then(|stream| StreamLane::new(&context.core, stream, is_borrowed)))?;
        Ok(Self { scope: Mutex::new(Scope::new(context, Sink::Stream(lane))) })
    }

    /// Takes one turn. The resources that `body` takes through the [`Scope`] are given up when it returns, fails or
    /// panics. Any number of resources costs one signal, and the host waits only if the stream's queue is full.
    ///
    /// ```no_run
    /// # use vkcuda::{Function, Grid, Image, Result, Stream};
    /// # fn fill(stream: &mut Stream, image: &Image, kernel: &Function) -> Result<()> {
    /// stream.scope(|cuda| {
    ///     let (surface, [width, height]) = (cuda.image(image)?.surface(0)?, image.size());
    ///     // SAFETY: the kernel takes these three arguments and checks its bounds.
    ///     unsafe { cuda.launch(kernel, Grid::cover(width, height), (surface, width, height)) }
    /// })
    /// # }
    /// ```
    pub fn scope<R>(&mut self, body: impl FnOnce(&Scope) -> Result<R>) -> Result<R> {
        let scope = &*exclusive(&mut self.scope);
        scope.context.health.check_known()?;
        let mut unwinding = EndOnUnwind(Some(scope));
        let result = body(scope);
        unwinding.0 = None;
        let ended = end(scope);
        result.and_then(|value| ended.map(|()| value))
    }

    /// Waits on the host until this stream's last scope has run.
    pub fn wait(&self) -> Result<()> {
        let (context, point) = self.last()?;
        context.waiter.wait(point)
    }

    /// As [`Stream::wait`], for at most `limit`. It gives whether the work has run, and only asks if the limit is zero.
    pub fn wait_for(&self, limit: Duration) -> Result<bool> {
        let (context, point) = self.last()?;
        let has_run = Deadline::after(limit).wait(|_| context.timelines.is_reached(point))?;
        context.health.check().map(|()| has_run)
    }

    fn last(&self) -> Result<(Arc<Context>, Point)> {
        let scope = lock(&self.scope);
        Ok((scope.context.clone(), scope.stream_lane("stream")?.timeline.submitted()))
    }
}

fn end(scope: &Scope) -> Result<()> {
    let (context, mut lane) = (&scope.context, scope.stream_lane("stream")?);
    context.health.note(lane.end())?;
    if context.vulkan.quirks.avoids_background_calls() {
        // The collector is resting, and a stream's host thread must be out of Vulkan before the user goes in.
        context.try_collect();
        if !context.capabilities.imports_semaphores {
            context.waiter.wait_for_signal(lane.timeline.submitted())?;
        }
    }
    Ok(())
}

struct EndOnUnwind<'a>(Option<&'a Scope>);

impl Drop for EndOnUnwind<'_> {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.0.map(end) {
            tracing::warn!("a scope that panicked did not end cleanly: {error}");
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}
