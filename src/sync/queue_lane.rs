//! Vulkan's side of a hand-off: one timeline, one command pool, and the resources that they hold.
#![allow(unsafe_code)]

use std::{mem::ManuallyDrop, sync::Arc};

use ash::vk;

use crate::{
    error::Result,
    sync::{
        Activity, Core, EventKind, Handoff, Lease, Ownership, Party, Point, Resource, Side, Target, holdings::Holdings,
    },
    vulkan::{self, Access, Barriers, Batch, CommandRing, Commands, Work},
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
    /// What the first of the commands is. For `Nothing` they bring their own barrier.
    pub consumer: Work,
    /// What the acquires themselves make the resources ready for.
    pub acquire_for: Option<Work>,
    /// Whether the resources are reserved for the lane.
    pub is_reserved: bool,
    pub binary_signal: Option<vk::Semaphore>,
}

pub(crate) trait Resources<'a>: Iterator<Item = &'a Arc<Resource>> + Clone {}
impl<'a, I: Iterator<Item = &'a Arc<Resource>> + Clone> Resources<'a> for I {}

pub(crate) struct QueueLane {
    pub queue: Arc<vulkan::Queue>,
    timeline: Lease,
    commands: ManuallyDrop<CommandRing>,
    /// Kept so that a warm hand-off does not allocate.
    handoff: Handoff,
    holdings: Holdings,
    max_pending: usize,
    core: Arc<Core>,
}

impl QueueLane {
    pub fn new(core: &Arc<Core>, queue: Arc<vulkan::Queue>) -> Result<Self> {
        let commands = CommandRing::new(&core.vulkan, queue.family, MAX_PENDING_SUBMITS)?;
        Ok(Self {
            timeline: core.health.note(core.lease(Side::Vulkan))?,
            commands: ManuallyDrop::new(commands),
            queue,
            handoff: Handoff::default(),
            holdings: Holdings::default(),
            max_pending: MAX_PENDING_SUBMITS,
            core: core.clone(),
        })
    }

    /// The point after which everything submitted here has finished.
    pub fn last(&self) -> Point {
        self.timeline.submitted()
    }

    pub fn party(&self) -> Party {
        self.timeline.party
    }

    /// Takes a new resource that the queue's family owns already.
    pub fn hold(&mut self, resource: &Arc<Resource>) {
        *resource.ownership() = Ownership::held_by(self.timeline.party);
        self.holdings.insert(resource);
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
        if !turn.is_reserved {
            resources.clone().try_for_each(|resource| resource.settle())?;
        }
        self.begin_commands()?;
        let access = turn.acquire_for.map_or(Access::NONE, Access::acquire_for);
        let claims = self.claim(resources.clone(), step, turn.general_layout, access)?;
        let Self { queue, timeline, commands: ring, handoff, core, .. } = self;

        let mut span = core.trace.vulkan_span(queue);
        handoff.signals = timeline.next_signals();
        let record = |commands: Commands<'_>| {
            // SAFETY: the span is for this queue, and is stopped and told of the submit below. The barriers are for
            // the claimed resources, which are retired until the signal.
            unsafe {
                span.iter_mut().for_each(|span| span.start(commands));
                commands.barriers(&handoff.acquire);
            }
            match turn.consumer {
                _ if step == Step::Release => {}
                Work::Nothing => {}
                // The pass of the frame before may have written to the same target.
                Work::ComputeShader => commands.order(Work::ComputeShader, Work::ComputeShader),
                consumer => commands.order(Work::Nothing, consumer),
            }
            body(commands)?;
            // SAFETY: as above.
            unsafe {
                commands.barriers(&handoff.release);
                span.iter().for_each(|span| span.stop(commands));
            }
            Ok(())
        };
        let device = &core.vulkan.raw;
        let uploads = core.unsent_uploads();
        if let Some(proxy) = core.proxy.get() {
            let mut record = Some(record);
            // SAFETY: a proxy gives a command buffer that is recording.
            let mut record_once =
                |raw| record.take().map_or(Ok(()), |record| record(unsafe { Commands::new(device, raw) }));
            // SAFETY: the resources are retired until this signal, and timelines outlive it.
            unsafe { proxy.submit(handoff, &mut record_once) }?;
        } else {
            let (commands, signals) = (ring.record(record)?, handoff.signals);
            let batch = Batch { waits: &handoff.waits, commands, signals, binary_signal: turn.binary_signal };
            // SAFETY: the resources and the command pool are retired until this signal, and timelines outlive it.
            unsafe { queue.submit(&core.vulkan, &batch) }?;
        }

        let point = timeline.advance();
        ring.submitted(point.value);
        if let Some((uploads, mark)) = uploads {
            core.graveyard.retire(point, uploads.take(mark));
        }
        if let Some(span) = span {
            span.submitted(core, point, Activity::new(EventKind::Submit, turn.label, resources.map(|it| it.id)));
        }
        self.commit(claims, Some(point));
        // This takes over a microsecond, so it is done while the device works. If it fails, the next submit tries again.
        if matches!(self.backlog(), Ok(None)) {
            let _ = self.begin_commands();
        }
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
        // The caller may hold a borrowed queue's lock.
        if self.core.vulkan.owned {
            resources.clone().try_for_each(|resource| resource.settle())?;
        }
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

    /// The point that the next submit has to wait for, if too many are pending.
    pub fn backlog(&self) -> Result<Option<Point>> {
        let oldest = self.commands.oldest().filter(|_| self.commands.len() >= self.max_pending);
        match oldest {
            Some(value) if !self.timeline.has_reached(value)? => Ok(Some(Point { party: self.timeline.party, value })),
            _ => Ok(None),
        }
    }

    /// Has a command buffer begun, unless a proxy brings its own. It waits if too many are pending.
    fn begin_commands(&mut self) -> Result<()> {
        if self.commands.has_begun() || self.core.proxy.get().is_some() {
            return Ok(());
        }
        if let Some(point) = self.backlog()? {
            self.core.waiter.wait_for_signal(point)?;
        }
        let is_free = self.commands.oldest().map_or(Ok(false), |oldest| self.timeline.has_reached(oldest))?;
        let reuse = is_free && self.commands.pick_finished(self.timeline.known_value());
        // SAFETY: the buffer that is reused has finished.
        unsafe { self.commands.begin(reuse) }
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
        self.holdings.notice_abandoned(&self.timeline);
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
        // Barriers order the submits to one queue.
        if point.party == self.timeline.party || (is_for_queue && quirks.has_one_queue) {
            return Ok(());
        }
        if is_for_queue && quirks.hides_waits_for_queues && !self.core.capabilities.imports_semaphores {
            return self.core.waiter.wait_for_signal(point);
        }
        // An engine may chain its submits with binary semaphores, as wgpu does. Those may depend only on signals that
        // have been submitted, and a host thread's are not, until they come.
        if !is_for_queue && !self.core.capabilities.imports_semaphores && self.core.proxy.get().is_some() {
            self.core.waiter.wait_for_signal(point)?;
        }
        self.handoff.waits.add(self.core.timelines.of(point.party).for_queues(), point.value);
        Ok(())
    }

    /// Notes that the step is enqueued, with a signal of `point` if it has one.
    fn commit<'a>(&mut self, mut claims: Claims<'a, impl Resources<'a>>, point: Option<Point>) {
        claims.count = 0;
        for resource in claims.resources.clone() {
            match point {
                Some(point) if claims.step != Step::Acquire => {
                    self.holdings.remove(resource);
                    resource.ownership().release(point);
                }
                _ => self.holdings.insert(resource),
            }
        }
        if let Some(point) = point {
            self.holdings.release_abandoned(point);
        }
    }
}

impl Drop for QueueLane {
    fn drop(&mut self) {
        if !self.holdings.is_empty() {
            // A wait for room could time out, and then nobody would ever release these.
            self.max_pending = usize::MAX;
            let (held, turn) = (self.holdings.take_named(), Submission { label: "release", ..Submission::default() });
            let mut release = || self.submit(held.iter(), Step::Release, turn, |_| Ok(()));
            if let Err(error) = release().or_else(|_| release()) {
                tracing::warn!("a dropped queue cannot release what it holds: {error}");
            }
        }
        // SAFETY: the field is not used again.
        let commands = unsafe { ManuallyDrop::take(&mut self.commands) };
        self.core.graveyard.retire(self.last(), commands);
    }
}

/// Between turns a resource belongs to the external family, which is how CUDA finds it.
#[inline]
fn add_barrier(barriers: &mut Barriers, resource: &Resource, general: bool, families: [u32; 2], access: Access) {
    match resource.target {
        Target::Image { raw, second_plane, aspect, resting_layout, released_layout } => {
            let held_layout = if general { vk::ImageLayout::GENERAL } else { resting_layout };
            let layout = |family| if family == vk::QUEUE_FAMILY_EXTERNAL { released_layout } else { held_layout };
            let mut add = |raw| barriers.add_image(raw, aspect, families.map(layout), families, access);
            add(raw);
            if let Some(raw) = second_plane {
                add(raw);
            }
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
