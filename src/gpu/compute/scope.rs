//! What kernels can do during a turn.

use std::{
    cell::{RefCell, RefMut},
    ffi::c_void,
    fmt,
    sync::Arc,
};

use super::{arguments::Tagged, in_queue::Script};
use crate::{
    backend::Handle,
    error::{Error, Result},
    gpu::Context,
    os::lock,
    sync::{Resource, StreamLane, ViewKey},
    types::next_id,
    vulkan::Launcher,
};

/// How many surface and texture objects a resource keeps. Beyond that the oldest is retired.
const MAX_CACHED_VIEWS: usize = 256;

/// Tells a scope from every other in the process. Its party would not: each `Gpu` numbers those from the same start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ScopeId(u64);

/// Where a scope's work goes.
pub(super) enum Sink {
    /// To a stream, at once.
    Stream(Box<StreamLane>),
    /// To a list, which a queue or an encoder plays when the scope ends.
    Queue(Script),
}

/// One turn of kernels and copies, on a [`Stream`](crate::Stream) or in a [`Queue`](crate::Queue). Nothing that it
/// gives out can outlive it.
pub struct Scope {
    pub(super) id: ScopeId,
    pub(super) sink: RefCell<Sink>,
    pub(super) context: Arc<Context>,
}

impl Scope {
    pub(super) fn new(context: &Arc<Context>, sink: Sink) -> Self {
        Self { id: ScopeId(next_id()), sink: RefCell::new(sink), context: context.clone() }
    }

    /// Whether this is the scope of a queue or an encoder, which refuses some of what a stream's allows.
    pub fn is_in_queue(&self) -> bool {
        matches!(*self.sink.borrow(), Sink::Queue(_))
    }

    /// The `CUstream`, for a launcher of your own. Work enqueued on it before the scope ends may use the resources
    /// that the scope has taken by then.
    pub fn raw_stream(&self) -> Result<*mut c_void> {
        let raw = self.context.health.note(self.stream_lane("raw_stream")?.expose())?;
        let unsupported = || Error::unsupported(format!("the {} back end has no CUDA stream", self.context.backend));
        raw.map(|raw| raw as _).ok_or_else(unsupported)
    }

    /// The stream, for `what` only a stream can do.
    pub(super) fn stream_lane(&self, what: &str) -> Result<RefMut<'_, StreamLane>> {
        let lane = RefMut::filter_map(self.sink.borrow_mut(), |sink| match sink {
            Sink::Stream(lane) => Some(&mut **lane),
            Sink::Queue(_) => None,
        });
        lane.map_err(|_| not_in_queue(what))
    }

    /// Refuses `what` in a queue's scope, wherever that runs.
    pub(super) fn needs_stream(&self, what: &str) -> Result<()> {
        if self.is_in_queue() { Err(not_in_queue(what)) } else { Ok(()) }
    }

    /// What launches this scope's kernels, if Vulkan does. They then take Vulkan's handles and addresses.
    pub(super) fn launcher(&self) -> Option<&Launcher> {
        self.context.launcher.as_deref().filter(|_| self.is_in_queue())
    }

    pub(super) fn take(&self, resource: &Arc<Resource>) -> Result<()> {
        self.context.health.note(match &mut *self.sink.borrow_mut() {
            Sink::Stream(lane) => lane.take(resource),
            Sink::Queue(script) => script.take(&self.context, resource),
        })
    }

    pub(super) fn tag(&self, resource: &Resource, raw: u64) -> Tagged<'_> {
        Tagged::new(raw, self.id, resource.id)
    }

    /// The back end's surface or texture object for `key`, which is made once and kept with the resource.
    pub(super) fn view(
        &self,
        resource: &Arc<Resource>,
        key: ViewKey,
        make: impl FnOnce() -> Result<Handle>,
    ) -> Result<Tagged<'_>> {
        let mut views = lock(&resource.views);
        if let Some((_, view)) = views.iter().find(|(known, _)| *known == key) {
            return Ok(self.tag(resource, view.raw));
        }
        let view = self.context.health.note(make())?;
        if views.len() >= MAX_CACHED_VIEWS {
            let mut evict = || views.remove(0).1;
            match &mut *self.sink.borrow_mut() {
                Sink::Stream(lane) => self.context.health.note(lane.retire_view(resource, evict))?,
                Sink::Queue(script) => script.evicted_views.push((evict(), resource.clone())),
            }
        }
        let tagged = self.tag(resource, view.raw);
        views.push((key, view));
        Ok(tagged)
    }
}

pub(super) fn not_in_queue(what: impl fmt::Display) -> Error {
    Error::unsupported(format!("a queue's scope has no {what}")).with_remedy("use a stream's scope for this")
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
