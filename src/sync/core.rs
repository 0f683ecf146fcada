//! The two devices, and the parts that keep them in step.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use super::{Health, Lease, Proxy, Side, Tap, graveyard::Graveyard, timeline::Timelines, waiter::Waiter};
use crate::{
    backend::{self, Capabilities},
    error::{ErrorKind, Result},
    types::{Backend, next_id},
    vulkan,
};

/// With more retired objects than this, a thread that allocates frees them first, although that may make it wait.
const MAX_RETIRED: usize = 32;

/// Fields drop in order: what was retired first, and the devices last.
pub(crate) struct Core {
    pub id: u64,
    pub backend: Backend,
    pub capabilities: &'static Capabilities,
    pub graveyard: Graveyard,
    pub trace: Tap,
    pub waiter: Waiter,
    pub timelines: Arc<Timelines>,
    pub proxy: OnceLock<Arc<dyn Proxy>>,
    pub health: Arc<Health>,
    pub compute: Arc<dyn backend::Device>,
    pub vulkan: Arc<vulkan::Device>,
}

impl Core {
    pub fn new(
        backend: Backend,
        compute: Arc<dyn backend::Device>,
        vulkan: Arc<vulkan::Device>,
        timeout: Duration,
        first_value: u64,
    ) -> Self {
        let capabilities = backend.capabilities();
        let timelines = Arc::new(Timelines::new(first_value));
        let health = Arc::new(Health::new(compute.clone(), capabilities));
        let waiter = Waiter::new(timelines.clone(), health.clone(), capabilities, &vulkan.quirks, timeout);
        Self {
            id: next_id(),
            backend,
            capabilities,
            graveyard: Graveyard::new(timelines.clone()),
            trace: Tap::default(),
            waiter,
            timelines,
            proxy: OnceLock::new(),
            health,
            compute,
            vulkan,
        }
    }

    pub fn lease(&self, side: Side) -> Result<Lease> {
        self.timelines.lease(side, &self.vulkan, &*self.compute)
    }

    /// Runs `allocate`, and once more if memory ran out while retired objects still held some.
    pub fn allocating<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        let retired = self.graveyard.len();
        if retired > MAX_RETIRED || self.vulkan.quirks.avoids_background_calls() {
            self.graveyard.try_collect();
        }
        match self.health.note(allocate()) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && retired > 0 && self.waiter.drain().is_ok() => {
                self.graveyard.collect();
                self.health.note(allocate())
            }
            outcome => outcome,
        }
    }
}
