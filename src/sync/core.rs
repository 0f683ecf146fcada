//! The two devices, and the waiting and retiring that every object needs.

use std::{
    hint,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use super::{
    graveyard::{Graveyard, Retired},
    timeline::{Lease, Timeline, Timelines},
};
use crate::{
    backend,
    error::{Error, ErrorKind, Result},
    os::exit,
    sync::{Point, Proxy, Resource, Side, Tap},
    types::{Backend, next_id},
    vulkan,
};

/// How often a host wait looks at its deadline.
const WAIT_SLICE: Duration = Duration::from_millis(50);
/// How long a wait for results polls before it sleeps. Waking takes 40 to 90 us, and a round trip is shorter than this.
const SPIN: Duration = Duration::from_millis(1);
/// How often a wait for CUDA polls after that.
const POLL: Duration = Duration::from_micros(50);
/// With more retired objects than this, a thread that allocates frees them first, although that may make it wait.
const MAX_RETIRED: usize = 32;

/// Fields drop in order: what was retired first, and the devices last.
pub(crate) struct Core {
    pub id: u64,
    pub backend: Backend,
    pub timeout: Duration,
    graveyard: Graveyard,
    pub trace: Tap,
    pub timelines: Timelines,
    pub proxy: OnceLock<Arc<dyn Proxy>>,
    lost: OnceLock<Error>,
    has_foreign_submits: AtomicBool,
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
        Self {
            id: next_id(),
            backend,
            timeout,
            graveyard: Graveyard::default(),
            trace: Tap::default(),
            timelines: Timelines::new(first_value),
            proxy: OnceLock::new(),
            lost: OnceLock::new(),
            has_foreign_submits: AtomicBool::new(!vulkan.owned),
            compute,
            vulkan,
        }
    }

    pub fn lease(&self, side: Side) -> Result<Lease> {
        self.timelines.lease(side, &self.vulkan, &*self.compute)
    }

    /// Notes that the user submits to this device too.
    pub fn expect_foreign_submits(&self) {
        self.has_foreign_submits.store(true, Ordering::Relaxed);
    }

    /// Whether our threads must stay out of Vulkan while the user's may be in it. The user's own calls are not
    /// [serialised](vulkan::serialised) with ours, so the two could crash the validation layer.
    pub fn avoids_background_calls(&self) -> bool {
        vulkan::is_validating() && self.has_foreign_submits.load(Ordering::Relaxed)
    }

    /// Asks the back end whether a kernel has faulted.
    pub fn health(&self) -> Result<()> {
        self.lost.get().map_or_else(|| self.note_loss(self.compute.health()), |error| Err(error.duplicate()))
    }

    /// Reports a fault that is known already, without a driver call.
    pub fn known_health(&self) -> Result<()> {
        if self.backend.has_native_interop() && self.lost.get().is_none() { Ok(()) } else { self.health() }
    }

    /// Remembers a result that says that the back end is lost.
    pub fn note_loss<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            if error.kind() == ErrorKind::ComputeLost {
                self.lost.get_or_init(|| error.duplicate());
            }
        })
    }

    pub fn is_reached(&self, point: Point) -> Result<bool> {
        self.timelines.of(point.party).has_reached(point.value)
    }

    /// Waits for results: it fails if a kernel has faulted, because they may then be wrong.
    pub fn wait(&self, point: Point) -> Result<()> {
        let (start, timeline) = (Instant::now(), self.timelines.of(point.party));
        // Where threads of this process do the work or give the signal, spinning would take a core from them.
        while self.backend.has_native_interop() && start.elapsed() < SPIN && !timeline.has_reached(point.value)? {
            hint::spin_loop();
        }
        self.wait_since(start, point)?;
        self.health()
    }

    /// Waits for the signal alone, which comes also after a fault.
    pub fn wait_for_signal(&self, point: Point) -> Result<()> {
        self.wait_since(Instant::now(), point)
    }

    /// Waits for every signal that is enqueued now.
    pub fn drain(&self) -> Result<()> {
        self.wait_for_each(Timeline::submitted)
    }

    /// The same, and for work whose signal could not be enqueued. No scope may be open.
    pub fn drain_for_good(&self) -> Result<()> {
        self.wait_for_each(Timeline::promised)?;
        self.proxy.get().map_or(Ok(()), |proxy| proxy.drain_unsignalled())
    }

    fn wait_for_each(&self, point: fn(&Timeline) -> Point) -> Result<()> {
        let start = Instant::now();
        self.timelines.iter().try_for_each(|timeline| self.wait_since(start, point(&timeline)))
    }

    fn wait_since(&self, start: Instant, point: Point) -> Result<()> {
        let timeline = self.timelines.of(point.party);
        // CUDA's signal does not wake a thread in vkWaitSemaphores: NVIDIA's driver notices it only every 10 ms.
        let must_poll = self.backend.has_native_interop() && point.party.side == Side::Compute;
        while must_poll && !timeline.has_reached(point.value)? {
            self.check_deadline(start)?;
            thread::sleep(POLL);
        }
        while !timeline.wait(point.value, WAIT_SLICE.min(self.timeout))? {
            self.check_deadline(start)?;
        }
        Ok(())
    }

    pub fn check_deadline(&self, start: Instant) -> Result<()> {
        let timeout = if exit::has_begun() { self.timeout.min(exit::PATIENCE) } else { self.timeout };
        if start.elapsed() < timeout {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Timeout, format!("the device's work has not finished after {timeout:?}"))
            .with_remedy("look for a kernel or shader that never ends, or raise GpuBuilder::timeout"))
    }

    /// Drops `object` once `point` is reached.
    pub fn retire(&self, point: Point, object: impl Send + 'static) {
        self.graveyard.add(Retired::Object { until: vec![point], _object: Box::new(object) });
    }

    /// Drops `object` once the work that any stream has enqueued so far has finished.
    pub fn retire_after_streams(&self, object: impl Send + 'static) {
        let until = self.timelines.streams().map(|timeline| timeline.promised()).collect();
        self.graveyard.add(Retired::Object { until, _object: Box::new(object) });
    }

    pub fn retire_resource(&self, resource: Arc<Resource>) {
        self.graveyard.add(Retired::Resource(resource));
    }

    /// Frees what was retired and is no longer used.
    pub fn collect(&self) {
        self.graveyard.collect(|point| self.is_reached(point).unwrap_or(false));
    }

    /// The same, unless another thread is at it.
    pub fn try_collect(&self) {
        self.graveyard.try_collect(|point| self.is_reached(point).unwrap_or(false));
    }

    /// Runs `allocate`, and once more if memory ran out while retired objects still held some.
    pub fn allocating<T>(&self, mut allocate: impl FnMut() -> Result<T>) -> Result<T> {
        let retired = self.graveyard.len();
        if retired > MAX_RETIRED || self.avoids_background_calls() {
            self.try_collect();
        }
        match self.note_loss(allocate()) {
            Err(error) if error.kind() == ErrorKind::OutOfMemory && retired > 0 && self.drain().is_ok() => {
                self.collect();
                self.note_loss(allocate())
            }
            outcome => outcome,
        }
    }
}
