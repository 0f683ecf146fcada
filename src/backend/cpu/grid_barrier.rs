//! Where the blocks of a cooperative launch meet.

use std::sync::{Condvar, Mutex, PoisonError};

use crate::os::lock;

#[derive(Default)]
struct State {
    arrived: u64,
    /// Once a block has ended, no later barrier can be complete.
    has_ended: bool,
}

pub(super) struct GridBarrier {
    blocks: u64,
    state: Mutex<State>,
    changed: Condvar,
}

impl GridBarrier {
    pub fn new(blocks: u64) -> Self {
        Self { blocks, state: Mutex::default(), changed: Condvar::new() }
    }

    /// Gives whether every block came.
    pub fn wait(&self) -> bool {
        let mut state = lock(&self.state);
        state.arrived += 1;
        self.changed.notify_all();
        let complete = state.arrived.next_multiple_of(self.blocks);
        let state = self.changed.wait_while(state, |state| state.arrived < complete && !state.has_ended);
        state.unwrap_or_else(PoisonError::into_inner).arrived >= complete
    }

    /// Notes that a block has ended, and gives whether it is the first to.
    pub fn leave(&self) -> bool {
        let is_first = !std::mem::replace(&mut lock(&self.state).has_ended, true);
        self.changed.notify_all();
        is_first
    }
}
