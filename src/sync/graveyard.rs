//! Keeps dropped objects until the work that uses them has finished.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Mutex},
};

use crate::{
    os::lock,
    sync::{Point, Resource},
};

pub(super) enum Retired {
    Resource(Arc<Resource>),
    Object { until: Vec<Point>, _object: Box<dyn Send> },
}

impl Retired {
    fn is_unused(&self, is_reached: &impl Fn(Point) -> bool) -> bool {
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

#[derive(Default)]
pub(super) struct Graveyard {
    retired: Mutex<Vec<Retired>>,
    /// Held while objects are freed, so that a collection that has returned has left none half freed.
    collecting: Mutex<()>,
}

impl Graveyard {
    pub fn add(&self, retired: Retired) {
        lock(&self.retired).push(retired);
    }

    pub fn len(&self) -> usize {
        lock(&self.retired).len()
    }

    /// Frees what is no longer used.
    pub fn collect(&self, is_reached: impl Fn(Point) -> bool) {
        let _alone = lock(&self.collecting);
        self.free(&is_reached);
    }

    /// The same, unless another thread is at it: CUDA's frees wait for running kernels.
    pub fn try_collect(&self, is_reached: impl Fn(Point) -> bool) {
        if let Ok(_alone) = self.collecting.try_lock() {
            self.free(&is_reached);
        }
    }

    fn free(&self, is_reached: &impl Fn(Point) -> bool) {
        // Freed outside the lock, so that dropping a resource never waits for a driver.
        let unused: Vec<_> = lock(&self.retired).extract_if(.., |retired| retired.is_unused(is_reached)).collect();
        // An engine's owner may panic as it drops, which is no reason to stop collecting.
        unused.into_iter().for_each(|retired| drop(catch_unwind(AssertUnwindSafe(|| drop(retired)))));
    }
}
