//! CUDA's turn.

use std::{
    ffi::c_void,
    fmt,
    panic::{AssertUnwindSafe, RefUnwindSafe, UnwindSafe, catch_unwind, resume_unwind},
    sync::Arc,
    time::Duration,
};

use super::scope::Sink;
use crate::{
    error::Result,
    gpu::{Context, Gpu, Scope},
    os::Deadline,
    sync::{LaneSlot, StreamLane},
};

/// Takes CUDA's turns on shared resources. Its work runs in order, after the calls that enqueue it have returned.
pub struct Stream {
    slot: LaneSlot,
    context: Arc<Context>,
}

// A scope ends in order when its closure panics.
impl UnwindSafe for Stream {}
impl RefUnwindSafe for Stream {}

impl Gpu {
    /// A new stream, which does not synchronise with CUDA's null stream.
    pub fn stream(&self) -> Result<Stream> {
        Stream::new(&self.context)
    }

    /// Takes turns on the program's own `CUstream`, which may be null, and is never destroyed. Work that the program
    /// enqueues on it during a [scope](Stream::scope) may use the resources that the scope has taken by then.
    ///
    /// # Safety
    /// `stream` is a stream of [`Gpu::raw_cuda_context`] that outlives the result and the work enqueued through it.
    #[allow(unsafe_code)]
    pub unsafe fn borrow_stream(&self, stream: *mut c_void) -> Result<Stream> {
        let context = self.context.clone();
        let lane =
            context.compute.borrow_stream(stream as usize).and_then(|it| StreamLane::new(&context.core, it, true));
        Ok(Stream { slot: LaneSlot::keeping(&context.core, Box::new(context.health.note(lane)?)), context })
    }
}

impl Stream {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        Ok(Self { slot: context.health.note(LaneSlot::new(&context.core))?, context: context.clone() })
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
        let Self { slot, context } = self;
        context.health.check_known()?;
        let scope = Scope::new(context, Sink::Stream(context.health.note(slot.take())?));
        let result = catch_unwind(AssertUnwindSafe(|| body(&scope)));
        let Sink::Stream(mut lane) = scope.sink.into_inner() else { unreachable!("a scope keeps its sink") };
        let ended = context.health.note(lane.end());
        slot.put_back(lane);
        let ended = ended.and_then(|()| self.avoid_background_calls());
        let result = result.unwrap_or_else(|panic| {
            if let Err(error) = &ended {
                tracing::warn!("a scope that panicked did not end cleanly: {error}");
            }
            resume_unwind(panic)
        });
        result.and_then(|value| ended.map(|()| value))
    }

    /// Waits on the host until this stream's last scope has run.
    pub fn wait(&self) -> Result<()> {
        self.context.waiter.wait(self.slot.last())
    }

    /// As [`Stream::wait`], for at most `limit`. It gives whether the work has run, and only asks if the limit is zero.
    pub fn wait_for(&self, limit: Duration) -> Result<bool> {
        let has_run = Deadline::after(limit).wait(|_| self.context.timelines.is_reached(self.slot.last()))?;
        self.context.health.check().map(|()| has_run)
    }

    /// Where other threads may not call Vulkan, the collector is resting, and a stream's host thread must be out of
    /// Vulkan before the user goes in.
    fn avoid_background_calls(&self) -> Result<()> {
        let context = &self.context;
        if context.vulkan.quirks.avoids_background_calls() {
            context.try_collect();
            if !context.capabilities.imports_semaphores {
                context.waiter.wait_for_signal(self.slot.last())?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").finish_non_exhaustive()
    }
}
