//! The two devices, and the parts that keep them in step.

use std::{
    iter,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use ash::vk;

use super::{
    Health, Lease, QueueLane, QueueProxy, Resource, Side, Submission, Tap,
    deferred::Deferrals,
    graveyard::Graveyard,
    lane_slot::LaneSlots,
    pool::{IDLE_TIME, Pool},
    timeline::Timelines,
    waiter::Waiter,
};
use crate::{
    backend::{self, Capabilities},
    error::{ErrorKind, Result},
    types::{Backend, next_id},
    vulkan::{self, HostBuffer, Launcher, UploadMark, Uploads},
};

/// Fields drop in order: what was retired first, and the devices last.
pub(crate) struct Core {
    pub id: u64,
    pub backend: Backend,
    pub capabilities: &'static Capabilities,
    /// What uploads and read-backs pass through.
    pub host_staging: Arc<Pool<HostBuffer>>,
    /// Shared buffers, in which an upload waits for a resource that is busy.
    pub device_staging: Arc<Pool<(Arc<Resource>, vk::Buffer)>>,
    pub graveyard: Graveyard,
    pub deferrals: Deferrals,
    pub(super) lane_slots: Mutex<LaneSlots>,
    pub trace: Tap,
    pub waiter: Waiter,
    pub timelines: Arc<Timelines>,
    pub proxy: OnceLock<Arc<dyn QueueProxy>>,
    pub health: Arc<Health>,
    /// `None` where a queue's scope runs on a stream.
    pub launcher: Option<Arc<Launcher>>,
    pub compute: Arc<dyn backend::Device>,
    pub vulkan: Arc<vulkan::Device>,
}

impl Core {
    pub fn new(
        backend: Backend,
        compute: Arc<dyn backend::Device>,
        vulkan: Arc<vulkan::Device>,
        launcher: Option<Launcher>,
        timeout: Duration,
    ) -> Self {
        let capabilities = backend.capabilities();
        let timelines = Arc::<Timelines>::default();
        let launcher = launcher.map(Arc::new);
        let health = Arc::new(Health::new(compute.clone(), capabilities, launcher.clone()));
        let waiter = Waiter::new(timelines.clone(), health.clone(), capabilities, &vulkan.quirks, timeout);
        Self {
            id: next_id(),
            backend,
            capabilities,
            host_staging: Pool::new(timelines.clone()),
            device_staging: Pool::new(timelines.clone()),
            graveyard: Graveyard::new(timelines.clone()),
            deferrals: Deferrals::default(),
            lane_slots: Mutex::default(),
            trace: Tap::default(),
            waiter,
            timelines,
            proxy: OnceLock::new(),
            health,
            launcher,
            compute,
            vulkan,
        }
    }

    pub fn lease(&self, side: Side) -> Result<Lease> {
        self.timelines.lease(side, &self.vulkan, &*self.compute)
    }

    /// What a submit that begins now will send.
    pub fn unsent_uploads(&self) -> Option<(&Uploads, UploadMark)> {
        let uploads = &self.launcher.as_ref()?.uploads;
        Some((uploads, uploads.mark()?))
    }

    /// Makes a submit, if Vulkan's copy of a module [needs one](Uploads) before it can be freed.
    pub fn send_uploads(self: &Arc<Self>) -> Result<()> {
        if self.unsent_uploads().is_none() {
            return Ok(());
        }
        // A lane of its own, because this may be an engine's callback within a submit of any other.
        let mut lane = QueueLane::new(self, self.vulkan.queues[0].clone())?;
        lane.turn(iter::empty(), Submission { label: "upload", ..Submission::default() }, |_| Ok(())).map(drop)
    }

    /// A stream with no work: a dropped one that has finished, or else a new one.
    pub fn stream(&self) -> Result<Box<dyn backend::Stream>> {
        self.graveyard.reuse_stream().map_or_else(|| self.allocating(|| self.compute.create_stream()), Ok)
    }

    /// Runs `allocate`, and once more if memory ran out while retired objects or staging blocks still held some.
    pub fn allocating<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        let has_spare = !(self.graveyard.is_empty() && self.host_staging.is_empty() && self.device_staging.is_empty());
        if self.graveyard.is_crowded() || self.vulkan.quirks.avoids_background_calls() {
            self.try_collect();
        }
        match self.health.note(allocate()) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && has_spare && self.waiter.drain().is_ok() => {
                self.collect_all();
                self.health.note(allocate())
            }
            outcome => outcome,
        }
    }

    /// Frees the retired objects that are no longer used, and the staging memory that has lain idle. It leaves the
    /// retired objects to another thread that is at it.
    pub fn try_collect(&self) {
        self.trim_staging(IDLE_TIME);
        self.graveyard.try_collect();
    }

    /// Frees all that no work uses.
    pub fn collect_all(&self) {
        self.trim_staging(Duration::ZERO);
        self.graveyard.collect();
    }

    fn trim_staging(&self, idle_time: Duration) {
        self.host_staging.trim(idle_time);
        self.device_staging.trim(idle_time);
    }
}
