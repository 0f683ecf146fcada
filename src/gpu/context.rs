//! What all the objects of one [`Gpu`](crate::Gpu) share.

use std::{
    mem,
    ops::Deref,
    sync::{Arc, Mutex, MutexGuard},
};

use ash::vk;

use crate::{
    error::{Error, ErrorKind, Result},
    gpu::{
        compute::MipKernels,
        resource::{Copier, Writers},
    },
    os::{Ticker, lock},
    sync::{Core, Party, QueueLane, Side, watchdog},
    vulkan::{self, reentry},
};

/// Every public object holds this, and nothing retired does, so the last public object to go shuts it down.
pub(crate) struct Context {
    /// On the first queue, which can clear any resource.
    home: OwnLane,
    /// Where there is a less capable queue, copies go there: it runs beside kernels and drawing.
    copies: Option<OwnLane>,
    pub(super) writers: Writers,
    pub(super) copier: Copier,
    pub(super) mip_kernels: Mutex<MipKernels>,
    threads: Vec<Ticker>,
    is_shut_down: bool,
    pub name: String,
    pub uuid: [u8; 16],
    pub fallback_reason: Option<Error>,
    /// Set where the core has no launcher.
    pub in_queue_refusal: Option<Error>,
    pub core: Arc<Core>,
}

/// A lane for the library's own zeroing, uploads and read-backs.
pub(super) struct OwnLane {
    lane: Mutex<QueueLane>,
    pub party: Party,
}

impl OwnLane {
    fn new(core: &Arc<Core>, queue: &Arc<vulkan::Queue>) -> Result<Self> {
        QueueLane::new(core, queue.clone()).map(|lane| Self { party: lane.last().party, lane: Mutex::new(lane) })
    }
}

impl Context {
    pub fn start(core: Core) -> Result<Self> {
        let core = Arc::new(core);
        let identity = core.vulkan.instance.identify(core.vulkan.physical)?;
        let (first, least) = (&core.vulkan.queues[0], core.vulkan.queue_for(vk::QueueFlags::TRANSFER)?);
        let home = OwnLane::new(&core, first)?;
        let is_better = least.flags != first.flags && copies_any_box(&core.vulkan, least);
        let copies = is_better.then(|| OwnLane::new(&core, least)).transpose()?;
        // The upload at closing needs a timeline, and none can be made once CUDA is lost. So one is left vacant.
        core.launcher.iter().try_for_each(|_| core.lease(Side::Vulkan).map(drop))?;
        let mut threads = vec![watchdog::collector(core.clone())?];
        if !core.capabilities.signals_after_fault {
            threads.push(watchdog::watchdog(core.clone())?);
        }
        let (name, uuid) = (identity.name, identity.uuid.0);
        Ok(Self {
            home,
            copies,
            writers: Writers::default(),
            copier: Copier::default(),
            mip_kernels: Mutex::default(),
            threads,
            is_shut_down: false,
            name,
            uuid,
            fallback_reason: None,
            in_queue_refusal: None,
            core,
        })
    }

    /// The library's lane on the first queue, with room for a submit.
    pub fn home(&self) -> Result<MutexGuard<'_, QueueLane>> {
        self.lane_with_room(&self.home)
    }

    /// The lane for a copy to or from the host. Only a graphics queue can copy to a depth image.
    pub(super) fn copy_lane(&self, is_depth: bool) -> &OwnLane {
        self.copies.as_ref().filter(|_| !is_depth).unwrap_or(&self.home)
    }

    /// Threads wait for room side by side, and not under the lock.
    pub(super) fn lane_with_room<'a>(&self, own: &'a OwnLane) -> Result<MutexGuard<'a, QueueLane>> {
        reentry::check()?;
        loop {
            let lane = lock(&own.lane);
            let Some(point) = lane.backlog()? else { return Ok(lane) };
            drop(lane);
            self.waiter.wait_for_signal(point)?;
        }
    }

    /// Waits for the work in flight and stops the threads. If the work does not end, everything is leaked, because
    /// freeing what a device still uses is worse.
    pub fn shut_down(&mut self) -> Result<()> {
        if mem::replace(&mut self.is_shut_down, true) {
            return Ok(());
        }
        let drained = drain_for_good(&self.core);
        if drained.is_err() {
            mem::forget(mem::take(&mut *lock(&self.mip_kernels)));
            self.threads.drain(..).for_each(Ticker::abandon);
        }
        self.threads.clear();
        // Only now, because it calls the engine's hook, which may panic.
        drained.and_then(|()| finish_uploads(self.core.clone()))
    }
}

/// After an error the core is leaked.
fn drain_for_good(core: &Arc<Core>) -> Result<()> {
    let drain = || {
        core.waiter.drain_promised()?;
        core.proxy.get().map_or(Ok(()), |proxy| proxy.drain_unsignalled())
    };
    let drained = drain().or_else(|error| if error.kind() == ErrorKind::Timeout { Err(error) } else { drain() });
    drained.inspect_err(|_| mem::forget(core.clone()))
}

/// Inside `with_raw` it fails, and is done as soon as that has returned.
fn finish_uploads(core: Arc<Core>) -> Result<()> {
    if core.unsent_uploads().is_none() {
        return Ok(());
    }
    if let Err(error) = reentry::check() {
        reentry::outside(move || warn_of(finish_uploads(core)));
        return Err(error);
    }
    let sent = core.send_uploads().or_else(|_| core.send_uploads());
    drain_for_good(&core).and(sent)
}

fn warn_of(closed: Result<()>) {
    if let Err(error) = closed {
        tracing::warn!("a device cannot be freed, and may leak: {error}");
    }
}

/// A queue that can only transfer may be limited to whole tiles, or whole levels.
fn copies_any_box(device: &vulkan::Device, queue: &vulkan::Queue) -> bool {
    let granularity = device.instance.families(device.physical)[queue.family as usize].min_image_transfer_granularity;
    granularity == vk::Extent3D { width: 1, height: 1, depth: 1 }
}

impl Deref for Context {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.core
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        warn_of(self.shut_down());
    }
}
