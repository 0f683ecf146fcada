//! The work of a scope that has ended, until a present or someone who needs its resources submits it.

use std::{
    mem,
    sync::{Arc, Mutex},
};

use smallvec::SmallVec;

use super::Script;
use crate::{
    error::Result,
    os::lock,
    sync::{Core, Deferred, Point, QueueLane, Resource, Submission},
    vulkan::{self, Commands, Launcher, Work},
};

pub(super) const SCOPE: Submission = Submission {
    label: "scope",
    general_layout: true,
    consumer: Work::Nothing,
    acquire_for: None,
    is_reserved: true,
    binary_signal: None,
};

pub(super) struct DeferredScript {
    state: Mutex<State>,
    launcher: Arc<Launcher>,
    core: Arc<Core>,
}

struct State {
    script: Script,
    /// Its own, because any thread may have to submit.
    lane: Option<QueueLane>,
    /// The last submit of each lane that has taken work along.
    last: SmallVec<[Point; 2]>,
}

impl State {
    fn submitted(&mut self, core: &Core, point: Point) {
        self.script.clear(core);
        self.last.retain(|earlier| earlier.party != point.party);
        self.last.push(point);
    }
}

impl DeferredScript {
    pub fn new(core: &Arc<Core>, launcher: &Arc<Launcher>, queue: &Arc<vulkan::Queue>) -> Result<Arc<Self>> {
        let lane = QueueLane::new(core, queue.clone())?;
        let state = Mutex::new(State { script: Script::default(), last: SmallVec::new(), lane: Some(lane) });
        let deferred = Arc::new(Self { state, launcher: launcher.clone(), core: core.clone() });
        core.deferrals.add(Arc::<Self>::downgrade(&deferred));
        Ok(deferred)
    }

    /// Submits the work before, and takes over that of `script`, which holds only what it has reserved.
    pub fn replace(self: &Arc<Self>, script: &mut Script) -> Result<()> {
        let mut state = lock(&self.state);
        self.submit_alone(&mut state)?;
        mem::swap(&mut state.script, script);
        state.script.reserved.iter().for_each(|resource| resource.defer(Arc::<Self>::downgrade(self)));
        Ok(())
    }

    /// Submits, and waits for all the work so far.
    pub fn wait(&self) -> Result<()> {
        self.submit()?;
        let points = lock(&self.state).last.clone();
        points.into_iter().try_for_each(|point| self.core.waiter.wait(point))
    }

    /// Submits, or else gives the work up. What it needs goes now, and not on whichever thread lets go of this last.
    pub fn close(&self) -> Result<()> {
        let mut state = lock(&self.state);
        let outcome = self.submit_alone(&mut state).or_else(|_| self.submit_alone(&mut state));
        state.script.clear(&self.core);
        state.lane = None;
        outcome
    }

    fn submit_alone(&self, state: &mut State) -> Result<()> {
        if let State { script, lane: Some(lane), .. } = state
            && script.has_work()
        {
            let point = script.submit((&self.core, &self.launcher), lane, SCOPE, &mut |_| Ok(()))?;
            state.submitted(&self.core, point);
        }
        Ok(())
    }
}

impl Deferred for DeferredScript {
    fn submit(&self) -> Result<()> {
        self.submit_alone(&mut lock(&self.state))
    }

    fn submit_before(
        &self,
        lane: &mut QueueLane,
        resource: &Arc<Resource>,
        submission: Submission,
        body: &mut dyn FnMut(Commands<'_>) -> Result<()>,
    ) -> Result<Option<Point>> {
        let mut state = lock(&self.state);
        if !state.script.has(resource) {
            return Ok(None);
        }
        let point = state.script.submit((&self.core, &self.launcher), lane, submission, body)?;
        state.submitted(&self.core, point);
        Ok(Some(point))
    }
}
