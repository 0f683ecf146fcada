//! Vulkan's side of a hand-off: one timeline, one command pool, and the resources that they hold.
#![allow(unsafe_code)]

use std::{mem, sync::Arc};

use ash::vk;

use crate::{
    error::{Error, Result},
    sync::{Core, Handoff, Lease, Ownership, Party, Point, Resource, Side, Target},
    vulkan::{self, Access, Barriers, Batch, CommandRing, Commands, Consumer},
};

/// How many submits may be pending before the caller has to wait for the oldest.
const MAX_PENDING_SUBMITS: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Acquire,
    Release,
    /// Both, around work in the same submit.
    Turn,
}

/// The particulars of one of the library's own submits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Submission {
    /// What a trace calls it.
    pub label: &'static str,
    /// Whether images are in `GENERAL` during the turn, in place of their resting layouts.
    pub general_layout: bool,
    pub consumer: Consumer,
    pub binary_signal: Option<vk::Semaphore>,
}

pub(crate) trait Resources<'a>: Iterator<Item = &'a Arc<Resource>> + Clone {}
impl<'a, I: Iterator<Item = &'a Arc<Resource>> + Clone> Resources<'a> for I {}

/// Submits for every lane, on a device whose queue has a lock that its owner does not lend.
pub(crate) trait Proxy: Send + Sync {
    /// Enqueues the hand-off's waits, what `record` records, and the signal. After an error nothing is pending.
    ///
    /// # Safety
    /// All that the hand-off and the commands name lives until the work has finished.
    unsafe fn submit(&self, handoff: &Handoff, record: &mut dyn FnMut(vk::CommandBuffer) -> Result<()>) -> Result<()>;

    /// Waits for the work that a failed submit has left without a signal behind it.
    fn drain_unsignalled(&self) -> Result<()>;
}

pub(crate) struct QueueLane {
    pub queue: Arc<vulkan::Queue>,
    timeline: Lease,
    /// `None` only while dropping.
    commands: Option<CommandRing>,
    /// Kept so that a warm hand-off does not allocate.
    handoff: Handoff,
    held: Vec<Arc<Resource>>,
    /// Held, but dropped before the latest step began. Nobody can release them by name, so the next signal does.
    abandoned: Vec<Arc<Resource>>,
    max_pending: usize,
    core: Arc<Core>,
}

impl QueueLane {
    pub fn new(core: &Arc<Core>, queue: Arc<vulkan::Queue>) -> Result<Self> {
        Ok(Self {
            commands: Some(CommandRing::new(&core.vulkan, queue.family, MAX_PENDING_SUBMITS)?),
            timeline: core.health.note(core.lease(Side::Vulkan))?,
            queue,
            handoff: Handoff::default(),
            held: Vec::new(),
            abandoned: Vec::new(),
            max_pending: MAX_PENDING_SUBMITS,
            core: core.clone(),
        })
    }

    /// The point after which everything submitted here has finished.
    pub fn last(&self) -> Point {
        self.timeline.submitted()
    }

    /// Takes a new resource that the queue's family owns already.
    pub fn hold(&mut self, resource: &Arc<Resource>) {
        *resource.ownership() = Ownership::held_by(self.timeline.party);
        self.held.push(resource.clone());
    }

    /// In one submit: waits for the resources, acquires them, runs `body`'s commands, releases them and signals.
    pub fn turn<'a>(
        &mut self,
        resources: impl Resources<'a>,
        turn: Submission,
        body: impl FnOnce(Commands<'_>) -> Result<()>,
    ) -> Result<Point> {
        self.submit(resources, Step::Turn, turn, body)
    }

    /// Gives a new resource its first contents and releases it. `body` leaves an image in `GENERAL`.
    pub fn initialise(
        &mut self,
        resource: &Arc<Resource>,
        body: impl FnOnce(Commands<'_>) -> Result<()>,
    ) -> Result<Point> {
        *resource.ownership() = Ownership::held_by(self.timeline.party);
        let turn = Submission { label: "zero", general_layout: true, ..Submission::default() };
        self.submit([resource].into_iter(), Step::Release, turn, body)
            .inspect_err(|_| resource.ownership().cancel_acquire())
    }

    /// Does a step in a submit of the lane's own.
    pub fn submit<'a>(
        &mut self,
        resources: impl Resources<'a>,
        step: Step,
        turn: Submission,
        body: impl FnOnce(Commands<'_>) -> Result<()>,
    ) -> Result<Point> {
        let reuse = self.make_room()?;
        let claims = self.claim(resources.clone(), step, turn.general_layout, Access::NONE)?;
        let Self { queue, timeline, commands, handoff, core, .. } = self;
        let ring = commands.as_mut().ok_or_else(|| Error::invalid("the queue has been dropped"))?;

        let mut span = core.trace.vulkan_span(queue);
        handoff.signals = timeline.next_signals();
        let record = |commands: Commands<'_>| {
            span.iter_mut().for_each(|span| span.start(commands));
            commands.barriers(&handoff.acquire);
            if step != Step::Release {
                commands.make_visible(turn.consumer);
            }
            body(commands)?;
            commands.barriers(&handoff.release);
            span.iter().for_each(|span| span.stop(commands));
            Ok(())
        };
        let device = &core.vulkan.raw;
        if let Some(proxy) = core.proxy.get() {
            let mut record = Some(record);
            let mut record_once = |raw| record.take().map_or(Ok(()), |record| record(Commands { device, raw }));
            // SAFETY: the resources are retired until this signal, and timelines outlive it.
            unsafe { proxy.submit(handoff, &mut record_once) }?;
        } else {
            let (commands, signals) = (ring.record(reuse, record)?, handoff.signals);
            let batch = Batch { waits: &handoff.waits, commands, signals, binary_signal: turn.binary_signal };
            // SAFETY: as above, and so is the command pool.
            unsafe { queue.submit(&core.vulkan, &batch) }?;
        }

        let point = timeline.advance();
        ring.submitted(point.value);
        if let Some(span) = span {
            span.submitted(core, point, turn.label, resources);
        }
        self.commit(claims, Some(point));
        Ok(point)
    }

    /// Does a step in a submit of the caller's.
    ///
    /// # Safety
    /// `submit` enqueues all of the hand-off on this lane's queue and succeeds, or none of it and fails.
    pub unsafe fn submit_with<'a, R>(
        &mut self,
        resources: impl Resources<'a>,
        step: Step,
        submit: impl FnOnce(&Handoff) -> Result<R>,
    ) -> Result<R> {
        let claims = self.claim(resources.clone(), step, false, Access::ACQUIRE)?;
        let signals = step != Step::Acquire;
        if signals {
            self.handoff.signals = self.timeline.next_signals();
        }
        let result = submit(&self.handoff)?;
        let point = signals.then(|| self.timeline.advance());
        self.core.trace.foreign_submit(&self.core, self.timeline.party, resources);
        self.commit(claims, point);
        Ok(result)
    }

    /// Whether the oldest command buffer is free, which it is made to be when too many are pending.
    fn make_room(&mut self) -> Result<bool> {
        let Some((oldest, ring)) = self.commands.as_mut().and_then(|ring| Some((ring.oldest()?, ring))) else {
            return Ok(false);
        };
        let is_free = self.timeline.has_reached(oldest)? && ring.pick_finished(self.timeline.known_value());
        if is_free || ring.len() < self.max_pending {
            return Ok(is_free);
        }
        self.core.waiter.wait_for_signal(Point { party: self.timeline.party, value: oldest }).map(|()| true)
    }

    /// Claims every resource or none, and writes the step's waits and barriers to `self.handoff`.
    fn claim<'a, I: Resources<'a>>(
        &mut self,
        resources: I,
        step: Step,
        general: bool,
        acquire: Access,
    ) -> Result<Claims<'a, I>> {
        let (party, family) = (self.timeline.party, self.queue.family);
        let mut claims = Claims { resources: resources.clone(), count: 0, step, party };
        // Not after the submit: by then another thread may have used a resource behind the signal, and dropped it.
        self.abandoned.extend(self.held.extract_if(.., |resource| resource.is_abandoned()));
        let mut last_wait = None;
        self.handoff.clear();
        for resource in resources {
            resource.check_context(&self.core)?;
            if step == Step::Release {
                resource.ownership().begin_release(party)?;
            } else {
                let waits = resource.ownership().acquire(party)?;
                for point in waits.filter(|&point| last_wait.replace(point) != Some(point)) {
                    self.add_wait(point).inspect_err(|_| resource.ownership().cancel_acquire())?;
                }
                add_barrier(&mut self.handoff.acquire, resource, general, [vk::QUEUE_FAMILY_EXTERNAL, family], acquire);
            }
            claims.count += 1;
            if step != Step::Acquire {
                let families = [family, vk::QUEUE_FAMILY_EXTERNAL];
                add_barrier(&mut self.handoff.release, resource, general, families, Access::RELEASE);
            }
        }
        Ok(claims)
    }

    fn add_wait(&mut self, point: Point) -> Result<()> {
        let (quirks, is_for_queue) = (&self.core.vulkan.quirks, point.party.side == Side::Vulkan);
        if is_for_queue && quirks.has_one_queue {
            return Ok(());
        }
        if is_for_queue && quirks.hides_waits_for_queues && !self.core.capabilities.imports_semaphores {
            return self.core.waiter.wait_for_signal(point);
        }
        self.handoff.waits.add(self.core.timelines.of(point.party).for_queues(), point.value);
        Ok(())
    }

    /// Notes that the step is enqueued, with a signal of `point` if it has one.
    fn commit<'a>(&mut self, mut claims: Claims<'a, impl Resources<'a>>, point: Option<Point>) {
        claims.count = 0;
        for resource in claims.resources.clone() {
            match point {
                Some(point) if claims.step != Step::Acquire => resource.ownership().release(point),
                _ => self.held.push(resource.clone()),
            }
        }
        let Some(point) = point else { return };
        self.abandoned.drain(..).for_each(|resource| resource.ownership().release(point));
        self.held.retain(|resource| resource.ownership().holder() == Some(point.party));
    }
}

impl Drop for QueueLane {
    fn drop(&mut self) {
        let held = mem::take(&mut self.held);
        if !held.is_empty() || !self.abandoned.is_empty() {
            // A wait for room could time out, and then nobody would ever release these.
            self.max_pending = usize::MAX;
            let turn = Submission { label: "release", ..Submission::default() };
            let mut release = || self.submit(held.iter(), Step::Release, turn, |_| Ok(()));
            if let Err(error) = release().or_else(|_| release()) {
                tracing::warn!("a dropped queue cannot release what it holds: {error}");
            }
        }
        self.core.graveyard.retire(self.last(), self.commands.take());
    }
}

/// Between turns a resource belongs to the external family, which is how CUDA finds it.
fn add_barrier(barriers: &mut Barriers, resource: &Resource, general: bool, families: [u32; 2], access: Access) {
    match resource.target {
        Target::Image { raw, format, resting_layout, released_layout } => {
            let held_layout = if general { vk::ImageLayout::GENERAL } else { resting_layout };
            let layout = |family| if family == vk::QUEUE_FAMILY_EXTERNAL { released_layout } else { held_layout };
            barriers.add_image(raw, format, families.map(layout), families, access);
        }
        Target::Buffer(raw) => barriers.add_buffer(raw, families, access),
    }
}

/// The first `count` resources of a step, which go back to how they were on an error or a panic.
struct Claims<'a, I: Iterator<Item = &'a Arc<Resource>> + Clone> {
    resources: I,
    count: usize,
    step: Step,
    party: Party,
}

impl<'a, I: Iterator<Item = &'a Arc<Resource>> + Clone> Drop for Claims<'a, I> {
    fn drop(&mut self) {
        for resource in self.resources.clone().take(self.count) {
            match self.step {
                Step::Release => resource.ownership().cancel_release(self.party),
                Step::Acquire | Step::Turn => resource.ownership().cancel_acquire(),
            }
        }
    }
}
