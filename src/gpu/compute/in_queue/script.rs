//! The work of a queue's scope, as a list that can be played into a command buffer or onto a stream.
#![allow(unsafe_code)]

use std::{collections::HashSet, mem, ops::Range, sync::Arc};

use ash::vk::ImageLayout as Layout;

use super::{QueueKernel, copy::VulkanCopy};
use crate::{
    backend::{self, BoxCopy, Handle},
    error::{Error, ErrorKind, Result},
    gpu::{
        Entry, Module,
        compute::{copy::Span, launch::Pointers},
    },
    sync::{Activity, Core, EventKind, Party, Point, QueueLane, Resource, Side, StreamLane, Submission, Target},
    types::{Grid, ResourceId},
    vulkan::{Commands, Launcher, Work},
};

enum Action {
    Launch {
        entry: Arc<Entry>,
        /// Keeps the kernel, unless it is built in. A module that is dropped after the submit outlives the work.
        #[cfg_attr(not(any(feature = "wgpu", feature = "wgpu-30")), expect(dead_code))]
        module: Option<Module>,
        grid: Grid,
        /// In [`Script::arguments`].
        arguments: Range<usize>,
    },
    Copy(BoxCopy, VulkanCopy),
}

struct Step {
    action: Action,
    /// In [`Script::named`].
    named: Range<usize>,
}

impl Step {
    fn work(&self) -> Work {
        if matches!(self.action, Action::Copy(..)) { Work::Copy } else { Work::Kernel }
    }
}

/// It keeps its memory from one scope to the next, so that a warm one does not allocate.
#[derive(Default)]
pub(crate) struct Script {
    /// Whom free resources are reserved for. An encoder has nobody, and takes no such resource.
    pub(super) party: Option<Party>,
    /// Those that were free. Their turn begins and ends with this work.
    pub(super) reserved: Vec<Arc<Resource>>,
    /// Those that are with Vulkan already and stay there, in their resting layouts.
    pub(super) held: Vec<Arc<Resource>>,
    /// The back end's views that have left a resource's cache, and that this or earlier work may use.
    pub evicted_views: Vec<(Handle, Arc<Resource>)>,
    taken: HashSet<ResourceId>,
    steps: Vec<Step>,
    arguments: Vec<u8>,
    named: Vec<ResourceId>,
}

impl Script {
    pub fn take(&mut self, core: &Core, resource: &Arc<Resource>) -> Result<()> {
        if self.has(resource) {
            return Ok(());
        }
        resource.check_context(core)?;
        if self.party.is_some() {
            resource.settle()?;
        }
        let mut ownership = resource.ownership();
        match (self.party, ownership.holder()) {
            (Some(party), holder) if holder != Some(party) => {
                ownership.reserve(party)?;
                self.reserved.push(resource.clone());
            }
            (_, holder) if holder.is_some_and(|holder| holder.side == Side::Vulkan) || ownership.is_unshared() => {
                self.held.push(resource.clone());
            }
            _ => {
                return Err(Error::new(ErrorKind::OutOfTurn, "an encoder cannot take a resource that no queue holds")
                    .with_remedy("acquire it on the queue that the command buffer goes to"));
            }
        }
        self.taken.insert(resource.id);
        Ok(())
    }

    pub(super) fn has(&self, resource: &Resource) -> bool {
        self.taken.contains(&resource.id)
    }

    pub(super) fn has_work(&self) -> bool {
        !self.steps.is_empty() || !self.evicted_views.is_empty()
    }

    /// # Safety
    /// As for [`Scope::launch`](crate::Scope::launch). The grid and the sizes of the values have been checked, and the
    /// handles among them are those of this script's scope.
    pub unsafe fn add_launch<'a>(
        &mut self,
        (entry, module): (&Arc<Entry>, Option<&Module>),
        grid: Grid,
        values: impl Iterator<Item = &'a [u8]>,
        resources: impl Iterator<Item = ResourceId>,
    ) -> Result<()> {
        let start = self.arguments.len();
        for (value, place) in values.zip(&prepared(entry)?.parameters) {
            self.arguments.resize(start + place.start, 0);
            self.arguments.extend_from_slice(value);
        }
        let arguments = start..self.arguments.len();
        self.add(Action::Launch { entry: entry.clone(), module: module.cloned(), grid, arguments }, resources);
        Ok(())
    }

    /// # Safety
    /// `copy` is of these spans, which are apart, and lie in resources that the script has taken if they lie in any.
    pub(in crate::gpu::compute) unsafe fn add_copy(
        &mut self,
        copy: BoxCopy,
        [from, to]: [Span; 2],
        resources: impl Iterator<Item = ResourceId>,
    ) -> Result<()> {
        VulkanCopy::new(from, to).map(|command| self.add(Action::Copy(copy, command), resources))
    }

    fn add(&mut self, action: Action, resources: impl Iterator<Item = ResourceId>) {
        let start = self.named.len();
        self.named.extend(resources);
        self.steps.push(Step { action, named: start..self.named.len() });
    }

    /// Forgets the work, and frees the resources that are still reserved for it.
    pub(super) fn clear(&mut self, core: &Core) {
        for resource in self.reserved.drain(..) {
            self.party.inspect(|&party| resource.ownership().cancel_reservation(party));
        }
        if !self.evicted_views.is_empty() {
            core.graveyard.retire_after_streams(mem::take(&mut self.evicted_views));
        }
        self.held.clear();
        self.taken.clear();
        self.forget_steps();
    }

    pub(super) fn forget_steps(&mut self) {
        self.steps.clear();
        self.arguments.clear();
        self.named.clear();
    }

    /// What must live until the work has run.
    #[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
    pub(super) fn needs(&self) -> impl Send + use<> {
        let module = |step: &Step| if let Action::Launch { module, .. } = &step.action { module.clone() } else { None };
        (self.held.clone(), self.steps.iter().filter_map(module).flat_map(|it| it.builds()).collect::<Vec<_>>())
    }

    fn pass_to(&mut self, party: Party) {
        if self.party.replace(party) != Some(party) {
            self.reserved.iter().for_each(|resource| resource.ownership().pass_reservation(party));
        }
    }

    pub(super) fn activities(&self) -> impl Iterator<Item = Activity> {
        self.steps.iter().map(|step| self.describe(step))
    }

    fn describe(&self, step: &Step) -> Activity {
        let resources = self.named[step.named.clone()].iter().copied();
        match &step.action {
            Action::Launch { entry, grid, .. } => Activity::launch(entry.id, &entry.name, *grid, resources),
            Action::Copy(..) => Activity::new(EventKind::Copy, "copy", resources),
        }
    }

    /// Submits the work in one turn of `lane`, ahead of `then`, which is what `submission.consumer` says. The lane
    /// holds what the script found held.
    pub(super) fn submit(
        &mut self,
        (core, launcher): (&Core, &Launcher),
        lane: &mut QueueLane,
        submission: Submission,
        then: &mut dyn FnMut(Commands<'_>) -> Result<()>,
    ) -> Result<Point> {
        self.pass_to(lane.party());
        let mut spans: Vec<_> = self.steps.iter().map_while(|_| core.trace.vulkan_span(&lane.queue)).collect();
        // A barrier costs the CPU a call, and each access in one costs the GPU. So only a lone resource's acquire has one.
        let is_lone = self.held.is_empty() && self.reserved.len() == 1;
        let acquire_for = self.steps.first().filter(|_| is_lone).map(Step::work);
        let turn =
            Submission { general_layout: true, consumer: Work::Nothing, acquire_for, is_reserved: true, ..submission };
        // Nothing is known of the commands that use a held resource before and after.
        let [last, next] = if self.held.is_empty() { [Work::Nothing, submission.consumer] } else { [Work::Any; 2] };
        let neighbours = (acquire_for.is_none().then_some(last), next);
        let point = lane.turn(self.reserved.iter(), turn, |commands| {
            let around = |index: usize, work: &dyn Fn()| match spans.get_mut(index) {
                // SAFETY: the span is for this queue, and is told of the submit below.
                Some(span) => unsafe {
                    span.start(commands);
                    work();
                    span.stop(commands);
                },
                None => work(),
            };
            // SAFETY: the turn holds the reserved resources, in `GENERAL`. They, the held ones and the modules are
            // retired until a signal that follows this work.
            unsafe { self.record(launcher, commands, neighbours, around) }?;
            then(commands)
        })?;
        spans.into_iter().zip(self.activities()).for_each(|(span, what)| span.submitted(core, point, what));
        Ok(point)
    }

    /// Records the work, with barriers that put it between `last` and `next`. There is no `last` if the first step has
    /// its barrier already. `around` is given the number of each step, and calls what records it.
    ///
    /// # Safety
    /// The commands go to a queue that can compute and holds all the resources, the reserved ones in `GENERAL`. Those
    /// and the modules live until the work has finished.
    pub(super) unsafe fn record(
        &self,
        launcher: &Launcher,
        commands: Commands<'_>,
        (mut last, next): (Option<Work>, Work),
        mut around: impl FnMut(usize, &dyn Fn()),
    ) -> Result<()> {
        // SAFETY: the caller's promise, and held images are at rest.
        unsafe { self.change_held_layouts(commands, |resting| [resting, Layout::GENERAL]) };
        for (index, step) in self.steps.iter().enumerate() {
            if let Some(last) = last.replace(step.work()) {
                commands.order(last, step.work());
            }
            match &step.action {
                Action::Launch { entry, grid, arguments, .. } => {
                    let (function, arguments) = (prepared(entry)?.function, &self.arguments[arguments.clone()]);
                    // SAFETY: the promises of the caller and of `add_launch`.
                    around(index, &|| unsafe { launcher.launch(commands, function, grid, arguments) });
                }
                // SAFETY: the promises of the caller and of `add_copy`.
                Action::Copy(_, copy) => around(index, &|| unsafe { copy.record(commands) }),
            }
        }
        // SAFETY: they were put in `GENERAL` above.
        unsafe { self.change_held_layouts(commands, |resting| [Layout::GENERAL, resting]) };
        let last = last.unwrap_or(Work::Nothing);
        if next != Work::Nothing {
            commands.order(last, next);
        }
        // The present pass of the frame before wrote to the same target, and a barrier after a kernel covers that.
        if next == Work::ComputeShader && last != Work::Kernel {
            commands.order(next, next);
        }
        Ok(())
    }

    /// # Safety
    /// The held images outlive the work, and each is in the first of its `layouts`.
    unsafe fn change_held_layouts(&self, commands: Commands<'_>, layouts: impl Fn(Layout) -> [Layout; 2]) {
        for resource in &self.held {
            match resource.target {
                Target::Image { raw, aspect, resting_layout, .. } if resting_layout != Layout::GENERAL => {
                    // SAFETY: the caller's promise.
                    unsafe { commands.transition(raw, aspect, layouts(resting_layout)) };
                }
                _ => {}
            }
        }
    }

    /// Enqueues the work within a stream's scope. The resources that it found held have been released.
    pub(super) fn enqueue(&mut self, lane: &mut StreamLane) -> Result<()> {
        self.pass_to(lane.timeline.party);
        self.reserved.iter().chain(&self.held).try_for_each(|resource| lane.take(resource))?;
        for step in &self.steps {
            let work = |stream: &mut dyn backend::Stream| match &step.action {
                Action::Launch { entry, grid, arguments, .. } => {
                    let value = |place: &Range<usize>| self.arguments[arguments.start + place.start..].as_ptr().cast();
                    let pointers: Pointers = prepared(entry)?.parameters.iter().map(value).collect();
                    // SAFETY: the promise of `add_launch`, and a module is retired until its launches have run.
                    unsafe { stream.launch(entry.bound().ok_or_else(unprepared)?, grid, &pointers) }
                }
                // SAFETY: the promise of `add_copy`, and the stream holds both sides.
                Action::Copy(copy, _) => unsafe { stream.copy(copy) },
            };
            lane.enqueue(|| self.describe(step), work)?;
        }
        Ok(())
    }
}

fn prepared(entry: &Entry) -> Result<&QueueKernel> {
    entry.in_queue.get().ok_or_else(unprepared)
}

fn unprepared() -> Error {
    Error::invalid("a kernel was not prepared for its queue")
}
