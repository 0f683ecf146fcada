//! The resources that a queue holds. Each operation takes the same time however many there are.

use std::{
    mem,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use super::{Point, Resource, timeline::Timeline};
use crate::os::lock;

#[derive(Default)]
pub(super) struct Holdings {
    /// Each knows its index here, as its `slot`.
    held: Vec<Arc<Resource>>,
    /// Held, but dropped before the latest step began. Nobody can release them by name, so the next signal does.
    abandoned: Vec<Arc<Resource>>,
}

impl Holdings {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty() && self.abandoned.is_empty()
    }

    pub fn insert(&mut self, resource: &Arc<Resource>) {
        resource.slot.store(self.held.len(), Relaxed);
        self.held.push(resource.clone());
    }

    pub fn remove(&mut self, resource: &Arc<Resource>) -> Option<Arc<Resource>> {
        let slot = resource.slot.load(Relaxed);
        self.held.get(slot).filter(|held| Arc::ptr_eq(held, resource))?;
        let removed = self.held.swap_remove(slot);
        if let Some(moved) = self.held.get(slot) {
            moved.slot.store(slot, Relaxed);
        }
        Some(removed)
    }

    /// Takes out all that can still be released by name.
    pub fn take_named(&mut self) -> Vec<Arc<Resource>> {
        mem::take(&mut self.held)
    }

    /// Sets aside what has been dropped since the last call. `timeline` is the queue's.
    pub fn notice_abandoned(&mut self, timeline: &Timeline) {
        let dropped = mem::take(&mut *lock(&timeline.abandoned));
        for resource in dropped.iter().filter_map(|resource| resource.upgrade()) {
            let removed = self.remove(&resource);
            self.abandoned.extend(removed);
        }
    }

    pub fn release_abandoned(&mut self, point: Point) {
        self.abandoned.drain(..).for_each(|resource| resource.ownership().release(point));
    }
}
