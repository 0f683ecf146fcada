//! Scopes in an engine's own command buffers.
#![allow(unsafe_code)]

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use ash::vk;

use super::Script;
use crate::{
    error::{Error, Result},
    gpu::{Context, Gpu, Scope, compute::scope::Sink},
    os::exclusive,
    sync::{Lease, Side},
    vulkan::{Commands, Launcher, Work},
};

/// Records kernels into an engine's own command buffers, between its passes, with no submit or semaphore of its own.
///
/// ```no_run
/// # use vkcuda::{Encoder, Function, Grid, Image, Result, ash::vk};
/// # fn blur(encoder: &mut Encoder, commands: vk::CommandBuffer, picture: &Image, kernel: &Function) -> Result<()> {
/// // The engine has ended the pass that draws `picture`.
/// // SAFETY: the kernel takes these arguments, and the engine keeps it and the picture until the frame has finished.
/// unsafe {
///     encoder.scope(commands, |cuda| {
///         let (surface, [width, height]) = (cuda.image(picture)?.surface(0)?, picture.size());
///         cuda.launch(kernel, Grid::cover(width, height), (surface, width, height))
///     })
/// }
/// // Its next pass reads what the kernel wrote.
/// # }
/// ```
pub struct Encoder {
    /// Never signalled. It gives the encoder a track in a trace.
    track: Lease,
    launcher: Arc<Launcher>,
    /// The commands before and after a scope.
    engine: Work,
    /// The lock only makes the encoder `Sync`.
    scope: Mutex<Scope>,
}

impl Gpu {
    /// A new [`Encoder`]. No stream can run in the middle of a command buffer, so this fails where
    /// [`Gpu::supports_in_queue`] does, and [`Queue::scope`](crate::Queue::scope) between two submits takes its place.
    pub fn encoder(&self) -> Result<Encoder> {
        let context = &self.context;
        self.supports_in_queue()?;
        let launcher = context.launcher.clone().ok_or_else(|| Error::unsupported("Vulkan cannot launch kernels"))?;
        let scope = Mutex::new(Scope::new(context, Sink::Queue(Script::default())));
        Ok(Encoder { track: context.health.note(context.lease(Side::Vulkan))?, launcher, engine: Work::Any, scope })
    }
}

impl Encoder {
    /// States all the ways in which the engine's commands use the resources of a scope, before and after it. The
    /// barriers then cover only those, which saves about 3 us a scope. The default is every access.
    #[must_use]
    pub fn with_accesses(self, accesses: vk::AccessFlags) -> Self {
        Self { engine: Work::Stated(accesses), ..self }
    }

    /// As [`Queue::scope`](crate::Queue::scope), into `commands`, with barriers that put the work after all earlier
    /// commands and before all later ones. If `body` fails or panics, nothing is recorded.
    ///
    /// It takes shared resources that a queue holds, and the engine's own from [`Gpu::unshared_image`] and
    /// [`Gpu::unshared_buffer`]. Images are in their resting layouts before and after. Bind the compute pipeline and its
    /// descriptors again afterwards: nothing says which state a launch keeps.
    ///
    /// # Safety
    /// - `commands` is of this device, is recording outside a render pass, and goes to a queue that can compute.
    /// - While it runs, that queue holds the shared resources that the scope took, and owns the others.
    /// - The commands around it make only the [stated accesses](Encoder::with_accesses), which that queue supports.
    /// - The [`Gpu`], and every function and resource that the scope used, live until it has finished.
    pub unsafe fn scope<R>(
        &mut self,
        commands: vk::CommandBuffer,
        body: impl FnOnce(&Scope) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        self.scope_with(body, |work| unsafe { work.record(commands) }).map(|(value, ())| value)
    }

    /// Runs `body`, and gives its work to `record`.
    pub(crate) fn scope_with<R, S>(
        &mut self,
        body: impl FnOnce(&Scope) -> Result<R>,
        record: impl FnOnce(&Encoded<'_>) -> Result<S>,
    ) -> Result<(R, S)> {
        let scope = ClearOnDrop(exclusive(&mut self.scope));
        scope.0.context.health.check_known()?;
        let value = body(scope.0)?;
        let (script, context) = scope.0.script_and_context();
        let recorded = record(&Encoded { script, launcher: &self.launcher, engine: self.engine, context })?;
        // The submit is the engine's, so there is no knowing when timestamps could be read.
        context.trace.on_host(context, self.track.party, script.activities());
        Ok((value, recorded))
    }
}

/// The work of an encoder's scope that has ended.
pub(crate) struct Encoded<'a> {
    script: &'a Script,
    launcher: &'a Launcher,
    engine: Work,
    context: &'a Context,
}

impl Encoded<'_> {
    /// # Safety
    /// As for [`Encoder::scope`].
    pub unsafe fn record(&self, raw: vk::CommandBuffer) -> Result<()> {
        if !self.script.has_work() {
            return Ok(());
        }
        // SAFETY: the caller's promise, and an encoder reserves nothing.
        unsafe {
            let commands = Commands::new(&self.context.vulkan.raw, raw);
            self.script.record(self.launcher, commands, (Some(self.engine), self.engine), |_, step| step())
        }
    }

    #[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
    pub fn resources(&self) -> &[Arc<crate::sync::Resource>] {
        &self.script.held
    }

    /// What must live until the work has run. It does not keep the [`Gpu`] open.
    #[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
    pub fn needs(&self) -> impl Send + use<> {
        (self.script.needs(), self.context.launcher.clone(), self.context.built_in_kernels())
    }
}

struct ClearOnDrop<'a>(&'a mut Scope);

impl Drop for ClearOnDrop<'_> {
    fn drop(&mut self) {
        self.0.clear_script();
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Encoder").finish_non_exhaustive()
    }
}
