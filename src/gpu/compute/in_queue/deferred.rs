//! The work of a scope that has ended, until a present or someone who needs its resources submits it.

use std::{
    mem,
    sync::{Arc, Mutex},
};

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
    last: Point,
}

impl DeferredScript {
    pub fn new(core: &Arc<Core>, launcher: &Arc<Launcher>, queue: &Arc<vulkan::Queue>) -> Result<Arc<Self>> {
        let lane = QueueLane::new(core, queue.clone())?;
        let state = Mutex::new(State { script: Script::default(), last: lane.last(), lane: Some(lane) });
        let deferred = Arc::new(Self { state, launcher: launcher.clone(), core: core.clone() });
        core.deferrals.add(Arc::<Self>::downgrade(&deferred));
        Ok(deferred)
    }

    /// Submits the work before, and takes over that of `script`, which holds only what it has reserved.
    pub fn replace(self: &Arc<Self>, script: &mut Script) -> Result<()> {
        let mut state = lock(&self.state);
        self.submit_alone(&mut state)?;
        mem::swap(&mut state.script, script);
        state.script.reserved.iter().for_each(|resource| resource.ownership().defer(Arc::<Self>::downgrade(self)));
        Ok(())
    }

    /// Submits, and gives the point after which all the work so far has run.
    pub fn flush(&self) -> Result<Point> {
        let mut state = lock(&self.state);
        self.submit_alone(&mut state).map(|()| state.last)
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
        if let State { script, lane: Some(lane), last } = state
            && script.has_work()
        {
            *last = script.submit((&self.core, &self.launcher), lane, SCOPE, &mut |_| Ok(()))?;
            script.clear(&self.core);
        }
        Ok(())
    }
}

impl Deferred for DeferredScript {
    fn submit(&self) -> Result<()> {
        self.flush().map(drop)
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
        state.last = state.script.submit((&self.core, &self.launcher), lane, submission, body)?;
        state.script.clear(&self.core);
        Ok(Some(state.last))
    }
}
