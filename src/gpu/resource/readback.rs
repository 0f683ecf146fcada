//! A read that is started now and collected later.
#![allow(unsafe_code)]

use std::{fmt, marker::PhantomData, sync::Arc};

use bytemuck::Pod;

use super::{
    part::Part,
    transfer::{DeviceBlock, Download, elements, zeroed_vec},
};
use crate::{
    error::Result,
    gpu::Context,
    sync::{Party, Point, Resource, Side},
};

/// The contents that a resource had when [`Buffer::start_read`](crate::Buffer::start_read) or
/// [`ImageRegion::start_read`](crate::ImageRegion::start_read) took its turn. Later turns do not change them.
///
/// It can be sent to another thread. Dropping it never waits, and gives its staging memory back.
#[must_use = "a read that is not collected does nothing"]
pub struct Readback<T: Pod = u8> {
    stage: Stage,
    len: usize,
    /// Whether a wait has succeeded, after which no later fault can spoil the elements.
    is_collected: bool,
    /// Tells whether another process died in its turn.
    source: Option<Arc<Resource>>,
    /// Last, because it must outlive the rest.
    context: Arc<Context>,
    element: PhantomData<fn() -> T>,
}

enum Stage {
    Empty,
    /// A stream copies the bytes aside once the kernels have finished, and only then does Vulkan fetch them.
    OnDevice(DeviceBlock, Point),
    OnHost(Download),
}

impl<T: Pod> Readback<T> {
    fn new(context: &Arc<Context>, stage: Stage, len: usize, source: Option<&Arc<Resource>>) -> Self {
        Self {
            stage,
            len,
            is_collected: false,
            source: source.cloned(),
            context: context.clone(),
            element: PhantomData,
        }
    }

    /// For `len` elements that work which has been submitted copies to staging memory.
    pub(crate) fn of(context: &Arc<Context>, download: Download, len: usize) -> Self {
        Self::new(context, Stage::on_host(download), len, None)
    }

    pub(super) fn empty(context: &Arc<Context>) -> Self {
        Self::new(context, Stage::Empty, 0, None)
    }

    /// # Safety
    /// `part` lies within `resource`, which can be copied from, and is a whole number of `T`.
    pub(super) unsafe fn start(context: &Arc<Context>, resource: &Arc<Resource>, part: Part) -> Result<Self> {
        let stage = match context.busy_party(resource)? {
            // SAFETY: the caller's promise.
            None => Stage::on_host(unsafe { context.submit_read(resource, part) }?),
            Some(busy) => {
                let mut aside = context.staging_on_device(part.len())?;
                let (copy, both) = (part.stream_read(&aside.0, resource), [&aside.0, resource]);
                // SAFETY: the caller's promise, the block is long enough, and the turn holds both.
                let copied = context.writers.turn(&context.core, busy, "read", &both, |it| unsafe { it.copy(&copy) });
                let point = context.health.note(copied)?;
                aside.keep_until(point);
                aside.lend();
                Stage::OnDevice(aside, point)
            }
        };
        Ok(Self::new(context, stage, part.len() / size_of::<T>(), Some(resource)))
    }

    /// Whether [`Readback::wait`] would return at once. It does not wait for the resource's turn or for the copy.
    pub fn is_ready(&mut self) -> Result<bool> {
        if let Stage::OnDevice(_, point) = self.stage
            && self.context.timelines.is_reached(point)?
        {
            self.fetch()?;
        }
        match self.stage {
            Stage::Empty => Ok(true),
            Stage::OnDevice(..) => Ok(false),
            Stage::OnHost((_, point)) => self.context.timelines.is_reached(point),
        }
    }

    /// Waits for the elements, and gives them where they lie, in staging memory. After a timeout you can wait again.
    ///
    /// It fails if a kernel has faulted, even a later one. Only a fault in the last millisecond, of a kernel that the
    /// elements do not depend on, may go unseen. Once it has succeeded, it always does.
    pub fn wait(&mut self) -> Result<&[T]> {
        self.fetch()?;
        let Stage::OnHost((staging, point)) = &mut self.stage else { return Ok(&[]) };
        if !self.is_collected {
            self.context.waiter.wait(*point)?;
            self.source.as_ref().map_or(Ok(()), |source| source.loans.check())?;
            (self.is_collected, self.source) = (true, None);
        }
        // SAFETY: the copy into the block has finished.
        Ok(unsafe { elements(staging, self.len * size_of::<T>()) }?)
    }

    /// Waits for the elements, and copies them to a new `Vec`.
    pub fn to_vec(&mut self) -> Result<Vec<T>> {
        let (context, mut values) = (self.context.clone(), zeroed_vec(self.len)?);
        let bytes: &[u8] = bytemuck::cast_slice(self.wait()?);
        let len = bytes.len();
        context.copier.copy((bytes, len), (bytemuck::cast_slice_mut(&mut values), len), len, 1);
        Ok(values)
    }

    /// Waits for bytes that are being copied aside, and sends them on to the host.
    fn fetch(&mut self) -> Result<()> {
        let Stage::OnDevice(aside, point) = &mut self.stage else { return Ok(()) };
        self.context.waiter.wait(*point)?;
        let part = Part::bytes(aside.1, 0, (self.len * size_of::<T>()) as u64);
        // SAFETY: the block is at least this long.
        let download = unsafe { self.context.submit_read(&aside.0, part) }?;
        aside.keep_until(download.1);
        self.stage = Stage::on_host(download);
        Ok(())
    }
}

impl Stage {
    fn on_host(mut download: Download) -> Self {
        download.0.lend();
        Self::OnHost(download)
    }
}

impl Context {
    /// The stream, or the other process, whose turn on `resource` has still to run.
    fn busy_party(&self, resource: &Resource) -> Result<Option<Party>> {
        let last_uses = resource.ownership().last_uses();
        match last_uses.into_iter().flatten().find(|point| point.party.side == Side::Remote) {
            Some(point) if !self.timelines.is_reached(point)? => Ok(Some(point.party)),
            _ => self.busy_stream(resource),
        }
    }
}

impl<T: Pod> fmt::Debug for Readback<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Readback").field("len", &self.len).finish_non_exhaustive()
    }
}
