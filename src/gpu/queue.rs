//! Vulkan's turn.
#![allow(unsafe_code)]

use std::{
    fmt, iter,
    sync::{Arc, Mutex},
};

use ash::vk;

use crate::{
    error::{Error, Result},
    gpu::{Completion, Context, Gpu, LateDrop, QueueScopes, Shared, completion::Kept, resources},
    os::lock,
    sync::{Handoff, QueueLane, Step, Submission},
    vulkan,
};

/// The work that a [`Queue`] is for. The least capable Vulkan queue that can do it is used, as it is the fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum QueueKind {
    /// Drawing, and everything below.
    Graphics,
    /// Compute shaders and copies.
    Compute,
    /// Copies alone. On NVIDIA GPUs this queue takes turns with CUDA without a context switch.
    Transfer,
}

/// Takes Vulkan's turns on shared resources. No method here waits for the device, unless 256 submits are pending.
///
/// ```no_run
/// # fn frame(queue: &mut vkcuda::Queue, image: &vkcuda::Image, draw_and_submit: fn()) -> vkcuda::Result<()> {
/// queue.acquire(&[image])?;
/// draw_and_submit();
/// queue.release(&[image])?;
/// # Ok(()) }
/// ```
///
/// A call that fails changes nothing. Dropping a queue releases what it holds.
pub struct Queue {
    /// Made for the first scope. The lock only makes the queue `Sync`.
    pub(super) scopes: Option<LateDrop<Mutex<QueueScopes>>>,
    pub(crate) lane: LateDrop<QueueLane>,
    /// What it was asked for, and not what this device's queue happens to do.
    pub(super) can_compute: bool,
    kept: LateDrop<Mutex<Kept>>,
}

impl Gpu {
    /// A new [`Queue`]. Several may share one `VkQueue`, and all do on a borrowed device.
    pub fn queue(&self, kind: QueueKind) -> Result<Queue> {
        let work = match kind {
            QueueKind::Graphics => vk::QueueFlags::GRAPHICS,
            QueueKind::Compute => vk::QueueFlags::COMPUTE,
            QueueKind::Transfer => vk::QueueFlags::TRANSFER,
        };
        Queue::new(&self.context, work, self.context.vulkan.queue_for(work)?.clone())
    }
}

impl Queue {
    pub(crate) fn new(context: &Arc<Context>, work: vk::QueueFlags, queue: Arc<vulkan::Queue>) -> Result<Self> {
        let can_compute = work.intersects(vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE)
            && queue.flags.contains(vk::QueueFlags::COMPUTE);
        let lane = LateDrop::new(QueueLane::new(&context.core, queue)?, context);
        Ok(Self { scopes: None, lane, can_compute, kept: LateDrop::new(Mutex::new(Kept::new(context)), context) })
    }

    /// Takes resources. Work submitted to the `VkQueue` after this sees every earlier write, and finds each image
    /// in its resting layout.
    pub fn acquire(&mut self, shared: &[&dyn Shared]) -> Result<()> {
        let turn = Submission { label: "acquire", ..Submission::default() };
        self.lane.submit(resources(shared), Step::Acquire, turn, |_| Ok(())).map(drop)
    }

    /// Gives resources up, after the work submitted so far. That work leaves each image in its resting layout.
    pub fn release(&mut self, shared: &[&dyn Shared]) -> Result<()> {
        let turn = Submission { label: "release", ..Submission::default() };
        self.lane.submit(resources(shared), Step::Release, turn, |_| Ok(())).map(drop)
    }

    /// A whole turn in one submit: acquires the resources, runs what `record` records, and releases them.
    ///
    /// `record` gets a command buffer that has begun, and does not end it. Whatever else its commands use must live
    /// until they have run: give it to [`Queue::keep`], or ask [`Queue::completion`] when that is.
    pub fn record(
        &mut self,
        shared: &[&dyn Shared],
        record: impl FnOnce(&ash::Device, vk::CommandBuffer) -> Result<()>,
    ) -> Result<()> {
        self.drop_unused();
        let turn = Submission { label: "record", ..Submission::default() };
        self.lane.turn(resources(shared), turn, |commands| record(commands.device, commands.raw)).map(drop)
    }

    /// The point at which this queue's last [`record`](Queue::record), [`turn_with`](Queue::turn_with) or release has
    /// run. A scope need not count: [`Queue::wait`] waits for those.
    pub fn completion(&self) -> Completion {
        Completion { point: self.lane.last(), context: self.lane.context().clone() }
    }

    /// Keeps `objects` alive until the present [`completion`](Queue::completion), so call it after the release that
    /// follows your own submit.
    ///
    /// A later `record`, `keep` or `wait` drops them, on its caller's thread. Dropping the queue waits for that work,
    /// and then drops them.
    pub fn keep(&mut self, objects: impl Send + 'static) {
        lock(&self.kept).push(self.lane.last(), Box::new(objects));
        self.drop_unused();
    }

    fn drop_unused(&self) {
        // Outside the lock, because a drop may do anything.
        iter::from_fn(|| lock(&self.kept).pop_unused()).for_each(drop);
    }

    /// As [`Queue::acquire`], but `submit` folds the waits and barriers into a submit of its own.
    ///
    /// # Safety
    /// If `submit` succeeds it has submitted all of the [`Handoff`] to this `VkQueue`: the waits and the acquire
    /// barriers ahead of any use of the resources, the release barriers and the signal after. If it fails or panics
    /// it has submitted none of it.
    pub unsafe fn acquire_with<R>(
        &mut self,
        shared: &[&dyn Shared],
        submit: impl FnOnce(&Handoff) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        unsafe { self.lane.submit_with(resources(shared), Step::Acquire, submit) }
    }

    /// As [`Queue::release`], but `submit` folds the barriers and the signal into a submit of its own.
    ///
    /// # Safety
    /// As for [`Queue::acquire_with`].
    pub unsafe fn release_with<R>(
        &mut self,
        shared: &[&dyn Shared],
        submit: impl FnOnce(&Handoff) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        unsafe { self.lane.submit_with(resources(shared), Step::Release, submit) }
    }

    /// Acquires and releases within one submit of `submit`'s own, so that the hand-off adds none.
    ///
    /// # Safety
    /// As for [`Queue::acquire_with`].
    pub unsafe fn turn_with<R>(
        &mut self,
        shared: &[&dyn Shared],
        submit: impl FnOnce(&Handoff) -> Result<R>,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        unsafe { self.lane.submit_with(resources(shared), Step::Turn, submit) }
    }

    /// Calls `body` with the `VkQueue`, under its lock.
    ///
    /// Inside `body`, a call into this crate that has to submit fails with
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput). A queue that is dropped there releases what it holds, and a
    /// presenter its window, when `body` has returned.
    pub fn with_raw<R>(&self, body: impl FnOnce(vk::Queue) -> R) -> Result<R> {
        let context = self.lane.context();
        if context.proxy.get().is_some() {
            return Err(Error::unsupported("an engine behind a proxy, as wgpu is, does not lend its VkQueue")
                .with_remedy("use Queue::record"));
        }
        context.vulkan.quirks.expect_foreign_submits();
        self.lane.queue.with(body)
    }

    /// The queue's family index.
    pub fn family(&self) -> u32 {
        self.lane.queue.family
    }

    /// Waits on the host until this queue's last release, turn and scope have run.
    pub fn wait(&self) -> Result<()> {
        self.scopes.iter().try_for_each(|scopes| lock(scopes).wait())?;
        let waited = self.lane.context().waiter.wait(self.lane.last());
        self.drop_unused();
        waited
    }
}

impl fmt::Debug for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Queue").field("family", &self.family()).finish_non_exhaustive()
    }
}
