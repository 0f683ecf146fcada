//! Work whose submit is put off, so that it can share one with the present pass.

use std::sync::{Arc, Mutex, Weak};

use super::{Point, QueueLane, Resource, Submission};
use crate::{error::Result, os::lock, vulkan::Commands};

/// Whoever wants one of its resources has it submitted first. After a failure it is still to be submitted.
pub(crate) trait Deferred: Send + Sync {
    fn submit(&self) -> Result<()>;

    /// Submits it in one turn of `lane` with `body`, which follows it and uses only `resource`. Gives `None`, and does
    /// nothing, if it no longer holds that.
    fn submit_before(
        &self,
        lane: &mut QueueLane,
        resource: &Arc<Resource>,
        submission: Submission,
        body: &mut dyn FnMut(Commands<'_>) -> Result<()>,
    ) -> Result<Option<Point>>;
}

/// All that may have such work.
#[derive(Default)]
pub(crate) struct Deferrals(Mutex<Vec<Weak<dyn Deferred>>>);

impl Deferrals {
    pub fn add(&self, work: Weak<dyn Deferred>) {
        let mut all = lock(&self.0);
        all.retain(|work| work.strong_count() > 0);
        all.push(work);
    }

    pub fn submit(&self) -> Result<()> {
        let all = lock(&self.0).clone();
        all.iter().filter_map(Weak::upgrade).try_for_each(|work| work.submit())
    }
}
