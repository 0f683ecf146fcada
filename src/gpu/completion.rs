//! Knowing when a queue's commands have run, and keeping what they use until then.

use std::{collections::VecDeque, fmt, mem, sync::Arc};

use crate::{error::Result, gpu::Context, sync::Point};

/// The moment at which the commands of a queue have run, from [`Queue::completion`](crate::Queue::completion).
#[derive(Clone)]
pub struct Completion {
    pub(super) point: Point,
    pub(super) context: Arc<Context>,
}

impl Completion {
    /// Whether the commands have run. It does not wait.
    pub fn is_done(&self) -> Result<bool> {
        self.context.timelines.is_reached(self.point)
    }

    /// Waits on the host for the commands, and for no later ones. It fails if a kernel has faulted.
    pub fn wait(&self) -> Result<()> {
        self.context.waiter.wait(self.point)
    }
}

impl fmt::Debug for Completion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completion").finish_non_exhaustive()
    }
}

/// The user's objects, oldest first. They may hold the `Gpu`, so they cannot be retired like the library's own.
pub(super) struct Kept {
    objects: VecDeque<(Point, Box<dyn Send>)>,
    context: Arc<Context>,
}

impl Kept {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { objects: VecDeque::new(), context: context.clone() }
    }

    pub fn push(&mut self, until: Point, objects: Box<dyn Send>) {
        self.objects.push_back((until, objects));
    }

    /// Gives the oldest objects, if their commands have run.
    pub fn pop_unused(&mut self) -> Option<Box<dyn Send>> {
        let &(until, _) = self.objects.front()?;
        self.context.timelines.is_reached(until).ok()?.then(|| self.objects.pop_front())?.map(|(_, objects)| objects)
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        if let Some(Err(error)) = self.objects.back().map(|&(until, _)| self.context.waiter.wait_for_signal(until)) {
            tracing::warn!("leaking objects that a dropped queue's commands may still use: {error}");
            mem::forget(mem::take(&mut self.objects));
        }
    }
}
