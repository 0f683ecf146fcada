//! What a stream can do during its turn.

use std::{cell::RefCell, ffi::c_void, fmt, sync::Arc};

use super::arguments::Tagged;
use crate::{
    backend::{self, Handle},
    error::{Error, Result},
    gpu::Context,
    os::lock,
    sync::{Point, Resource, StreamLane, ViewKey},
    types::next_id,
};

/// How many surface and texture objects a resource keeps. Beyond that the oldest is retired.
const MAX_CACHED_VIEWS: usize = 256;

/// Tells a stream from every other in the process. Its party would not: each `Gpu` numbers those from the same start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct StreamId(u64);

/// One turn of a [`Stream`](crate::Stream). Nothing that it gives out can outlive it.
pub struct Scope {
    pub(super) stream_id: StreamId,
    pub(super) lane: RefCell<StreamLane>,
    pub(super) context: Arc<Context>,
}

impl Scope {
    pub(crate) fn new(context: &Arc<Context>, stream: Box<dyn backend::Stream>, is_borrowed: bool) -> Result<Self> {
        let lane = RefCell::new(StreamLane::new(&context.core, stream, is_borrowed)?);
        Ok(Self { stream_id: StreamId(next_id()), lane, context: context.clone() })
    }

    pub(crate) fn begin(&self) -> Result<()> {
        self.context.health.check_known()
    }

    pub(crate) fn end(&self) -> Result<()> {
        let (context, mut lane) = (&self.context, self.lane.borrow_mut());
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

    pub(crate) fn last(&self) -> (Arc<Context>, Point) {
        (self.context.clone(), self.lane.borrow().timeline.submitted())
    }

    /// The `CUstream`, for a launcher of your own. Work enqueued on it before the scope ends may use the resources
    /// that the scope has taken by then.
    pub fn raw_stream(&self) -> Result<*mut c_void> {
        let raw = self.context.health.note(self.lane.borrow_mut().expose())?;
        let unsupported = || Error::unsupported(format!("the {} back end has no CUDA stream", self.context.backend));
        raw.map(|raw| raw as _).ok_or_else(unsupported)
    }

    pub(super) fn take(&self, resource: &Arc<Resource>) -> Result<()> {
        self.context.health.note(self.lane.borrow_mut().take(resource))
    }

    pub(super) fn tag(&self, resource: &Resource, raw: u64) -> Tagged<'_> {
        Tagged::new(raw, self.stream_id, resource.id)
    }

    /// The surface or texture object for `key`, which is made once and kept with the resource.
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
        if views.len() == MAX_CACHED_VIEWS {
            self.context.health.note(self.lane.borrow_mut().retire_view(resource, || views.remove(0).1))?;
        }
        let tagged = self.tag(resource, view.raw);
        views.push((key, view));
        Ok(tagged)
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").finish_non_exhaustive()
    }
}
