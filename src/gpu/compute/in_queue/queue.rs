//! A queue's scopes.

use std::{
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{Arc, Mutex},
};

use super::{
    Script,
    deferred::{DeferredScript, SCOPE},
};
use crate::{
    error::{Error, Result},
    gpu::{Context, LateDrop, Queue, Scope, Stream, compute::scope::Sink},
    os::exclusive,
    sync::{Deferred, QueueLane, Step, Submission},
    vulkan::reentry,
};

/// What a queue keeps from one scope to the next.
pub(crate) struct QueueScopes {
    deferred: Option<Arc<DeferredScript>>,
    /// Where Vulkan cannot launch.
    stream: Option<Stream>,
    scope: Scope,
}

impl Queue {
    /// As [`Stream::scope`], but Vulkan launches the kernels, in one submit to this queue when `body` has ended. That
    /// saves the switch between CUDA and Vulkan, which takes longer than most frames.
    ///
    /// The device has to be opened with [`GpuBuilder::allow_in_queue`](crate::GpuBuilder::allow_in_queue).
    ///
    /// It takes resources that are free, and those that this queue holds, which stay held. What it cannot do exactly
    /// as a stream does is refused with [`Unsupported`](crate::ErrorKind::Unsupported). Where Vulkan
    /// [cannot launch](crate::Gpu::supports_in_queue), the work runs on a stream, and the same things are refused.
    ///
    /// ```no_run
    /// # use vkcuda::{Function, Grid, Image, Queue, Result};
    /// # fn fill(queue: &mut Queue, image: &Image, kernel: &Function) -> Result<()> {
    /// queue.scope(|cuda| {
    ///     let (surface, [width, height]) = (cuda.image(image)?.surface(0)?, image.size());
    ///     // SAFETY: the kernel takes these three arguments and checks its bounds.
    ///     unsafe { cuda.launch(kernel, Grid::cover(width, height), (surface, width, height)) }
    /// })
    /// # }
    /// ```
    pub fn scope<R>(&mut self, body: impl FnOnce(&Scope) -> Result<R>) -> Result<R> {
        self.run_scope(false, body)
    }

    /// As [`Queue::scope`], but the submit is put off, so that [`Presenter::present`](crate::Presenter::present) of an
    /// image that the scope took makes one submit for both.
    ///
    /// The work is also submitted when anything else takes one of its resources, and by [`Queue::flush`],
    /// [`Queue::wait`], the next deferred scope and a drop. A scope is not put off on a borrowed device, or if it
    /// takes a resource which this queue holds.
    pub fn deferred_scope<R>(&mut self, body: impl FnOnce(&Scope) -> Result<R>) -> Result<R> {
        self.run_scope(true, body)
    }

    /// Submits the work of a [deferred scope](Queue::deferred_scope), if it is still waiting.
    pub fn flush(&mut self) -> Result<()> {
        let deferred = self.scopes.as_mut().and_then(|scopes| exclusive(scopes).deferred.as_ref());
        deferred.map_or(Ok(()), |deferred| deferred.submit())
    }

    fn run_scope<R>(&mut self, may_defer: bool, body: impl FnOnce(&Scope) -> Result<R>) -> Result<R> {
        if !self.can_compute {
            return Err(Error::unsupported("a queue for transfers has no scopes").with_remedy("use QueueKind::Compute"));
        }
        reentry::check()?;
        let Self { scopes, lane, .. } = self;
        lane.context().health.check_known()?;
        let scopes = exclusive(scopes.get_or_insert_with(|| QueueScopes::new(lane.context())));
        scopes.scope.script().party = Some(lane.party());
        // As on a stream, the work before an error or a panic still runs.
        let result = catch_unwind(AssertUnwindSafe(|| body(&scopes.scope)));
        let ended = catch_unwind(AssertUnwindSafe(|| scopes.play(lane, may_defer)));
        scopes.scope.clear_script();
        let result = result.unwrap_or_else(|panic| resume_unwind(panic));
        let ended = ended.unwrap_or_else(|panic| resume_unwind(panic));
        result.and_then(|value| ended.map(|()| value))
    }
}

impl Scope {
    /// The script of a queue's or an encoder's scope, and its context.
    pub(super) fn script_and_context(&mut self) -> (&mut Script, &Arc<Context>) {
        match self.sink.get_mut() {
            Sink::Queue(script) => (script, &self.context),
            Sink::Stream(_) => unreachable!("only a queue or an encoder asks, about the scope that it made"),
        }
    }

    fn script(&mut self) -> &mut Script {
        self.script_and_context().0
    }

    /// Forgets the work that a queue's scope has so far.
    #[cfg(feature = "window")]
    pub(crate) fn forget_work(&self) {
        if let Sink::Queue(script) = &mut *self.sink.borrow_mut() {
            script.forget_steps();
        }
    }

    pub(super) fn clear_script(&mut self) {
        let (script, context) = self.script_and_context();
        script.clear(context);
    }
}

impl QueueScopes {
    fn new(context: &Arc<Context>) -> LateDrop<Mutex<Self>> {
        let scope = Scope::new(context, Sink::Queue(Script::default()));
        LateDrop::new(Mutex::new(Self { deferred: None, stream: None, scope }), context)
    }

    fn play(&mut self, lane: &mut QueueLane, may_defer: bool) -> Result<()> {
        let (script, context) = self.scope.script_and_context();
        if !script.has_work() {
            return Ok(());
        }
        let Some(launcher) = &context.launcher else {
            let stream = self.stream.take().map_or_else(|| Stream::new(context), Ok)?;
            return play_on_stream(script, lane, self.stream.insert(stream));
        };
        // An engine may take the resources while it holds its queue's lock, when nobody can submit for them.
        if may_defer && script.held.is_empty() && context.vulkan.owned {
            let deferred =
                self.deferred.take().map_or_else(|| DeferredScript::new(&context.core, launcher, &lane.queue), Ok)?;
            return self.deferred.insert(deferred).replace(script);
        }
        script.submit((context, launcher), lane, SCOPE, &mut |_| Ok(()))?;
        if context.vulkan.quirks.avoids_background_calls() {
            // The collector is resting.
            context.try_collect();
        }
        Ok(())
    }

    /// Waits for the scopes that did not go through the queue's own lane.
    pub fn wait(&self) -> Result<()> {
        self.deferred.iter().try_for_each(|deferred| deferred.wait())?;
        self.stream.iter().try_for_each(Stream::wait)
    }
}

/// Lends the stream what the queue holds, and takes it back.
fn play_on_stream(script: &mut Script, lane: &mut QueueLane, stream: &mut Stream) -> Result<()> {
    let mut hand_over = |script: &Script, step, label| {
        let wanted = script.held.iter().filter(|resource| step == Step::Release || !resource.is_abandoned());
        let submission = Submission { label, ..Submission::default() };
        if script.held.is_empty() { Ok(()) } else { lane.submit(wanted, step, submission, |_| Ok(())).map(drop) }
    };
    hand_over(script, Step::Release, "release")?;
    let played = stream.scope(|cuda| cuda.context.health.note(script.enqueue(&mut *cuda.stream_lane("stream")?)));
    // The caller counts on holding them, so this is worth a second try.
    let mut take_back = || hand_over(script, Step::Acquire, "acquire");
    played.and(take_back().or_else(|_| take_back()))
}

impl Drop for QueueScopes {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.deferred.as_ref().map(|deferred| deferred.close()) {
            tracing::warn!("a dropped queue cannot submit its deferred scope: {error}");
        }
    }
}
