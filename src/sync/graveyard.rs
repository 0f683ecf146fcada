//! Keeps dropped objects until the work that uses them has finished.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use crate::{
    os::lock,
    sync::{Point, Resource, timeline::Timelines},
};

enum Retired {
    Resource(Arc<Resource>),
    Object { until: Vec<Point>, _object: Box<dyn Send> },
}

impl Retired {
    fn is_unused(&self, timelines: &Timelines) -> bool {
        let is_reached = |point| timelines.is_reached(point).unwrap_or(false);
        match self {
            // wgpu's references go in callbacks under its locks, which are no place to wait for CUDA's frees.
            Self::Resource(resource) if Arc::strong_count(resource) > 1 => false,
            Self::Resource(resource) => {
                let last_uses = resource.ownership().last_uses();
                last_uses.is_some_and(|mut points| points.all(is_reached))
            }
            Self::Object { until, .. } => until.iter().copied().all(is_reached),
        }
    }
}

pub(crate) struct Graveyard {
    retired: Mutex<Vec<Retired>>,
    /// Held while objects are freed, so that a collection that has returned has left none half freed.
    collecting: Mutex<()>,
    timelines: Arc<Timelines>,
}

impl Graveyard {
    pub(super) fn new(timelines: Arc<Timelines>) -> Self {
        Self { retired: Mutex::default(), collecting: Mutex::default(), timelines }
    }

    /// Drops `object` once `point` is reached.
    pub fn retire(&self, point: Point, object: impl Send + 'static) {
        lock(&self.retired).push(Retired::Object { until: vec![point], _object: Box::new(object) });
    }

    /// Drops `object` once the work that any stream has enqueued so far has finished.
    pub fn retire_after_streams(&self, object: impl Send + 'static) {
        let until = self.timelines.streams().map(|timeline| timeline.promised()).collect();
        lock(&self.retired).push(Retired::Object { until, _object: Box::new(object) });
    }

    pub fn retire_resource(&self, resource: Arc<Resource>) {
        lock(&self.retired).push(Retired::Resource(resource));
    }

    pub fn len(&self) -> usize {
        lock(&self.retired).len()
    }

    /// Frees what is no longer used.
    pub fn collect(&self) {
        let _alone = lock(&self.collecting);
        self.free();
    }

    /// The same, unless another thread is at it: CUDA's frees wait for running kernels.
    pub fn try_collect(&self) {
        if let Ok(_alone) = self.collecting.try_lock() {
            self.free();
        }
    }

    fn free(&self) {
        // Freed outside the lock, so that dropping a resource never waits for a driver.
        let unused: Vec<_> = lock(&self.retired).extract_if(.., |retired| retired.is_unused(&self.timelines)).collect();
        // An engine's owner may panic as it drops, which is no reason to stop collecting.
        unused.into_iter().for_each(|retired| drop(catch_unwind(AssertUnwindSafe(|| drop(retired)))));
    }
}
