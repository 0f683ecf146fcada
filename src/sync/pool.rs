//! Blocks of staging memory, which are used again, bounded in bytes, and freed when they lie idle.
#![allow(unsafe_code)]

use std::{
    mem::{self, ManuallyDrop},
    ops::{Deref, DerefMut},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use super::{Point, timeline::Timelines, waiter::Waiter};
use crate::{error::Result, os::lock};

/// A pool makes no new block while it has this many bytes, so it exceeds them by one block at most.
pub(crate) const STAGING_BUDGET: usize = 256 << 20;

/// What the smallest blocks count as, which bounds their number.
const LEAST_CHARGE: usize = STAGING_BUDGET / 1024;

const SMALLEST_BLOCK: usize = 4096;

/// How long a block is kept after its last transfer began.
pub(super) const IDLE_TIME: Duration = Duration::from_secs(2);

pub(crate) struct Pool<M> {
    shelf: Mutex<Shelf<M>>,
    timelines: Arc<Timelines>,
}

struct Shelf<M> {
    /// Oldest first.
    parked: Vec<Parked<M>>,
    /// For the blocks that are parked and those that are taken but not lent.
    charged: usize,
}

struct Parked<M> {
    memory: M,
    size: usize,
    busy_until: Option<Point>,
    since: Instant,
}

enum Offer<M> {
    Reused(M),
    /// A new block has been charged for.
    Room,
}

/// Memory that no work uses when it is taken. Dropping it gives it back to its pool.
pub(crate) struct Block<M> {
    memory: ManuallyDrop<M>,
    size: usize,
    busy_until: Option<Point>,
    is_lent: bool,
    pool: Arc<Pool<M>>,
}

impl<M> Pool<M> {
    pub(super) fn new(timelines: Arc<Timelines>) -> Arc<Self> {
        Arc::new(Self { shelf: Mutex::new(Shelf { parked: Vec::new(), charged: 0 }), timelines })
    }

    /// A block of at least `bytes`. It waits while the pool is full. `make` allocates a new block of a given size.
    pub fn take(
        self: &Arc<Self>,
        waiter: &Waiter,
        bytes: usize,
        make: impl FnOnce(usize) -> Result<M>,
    ) -> Result<Block<M>> {
        let (size, mut offer) = (block_size(bytes), None);
        waiter.wait_until(|| {
            offer = self.offer(size);
            Ok(offer.is_some())
        })?;
        let memory = match offer {
            Some(Offer::Reused(memory)) => memory,
            _ => make(size).inspect_err(|_| lock(&self.shelf).charged -= charge(size))?,
        };
        Ok(Block { memory: ManuallyDrop::new(memory), size, busy_until: None, is_lent: false, pool: self.clone() })
    }

    fn offer(&self, size: usize) -> Option<Offer<M>> {
        // Before the lock, so that these are freed after it.
        let mut evicted = Vec::new();
        let (mut shelf, mut is_free) = (lock(&self.shelf), self.free_test());
        // The newest, so that the blocks that are not needed come to lie idle.
        if let Some(index) = shelf.parked.iter().rposition(|block| block.size == size && is_free(block)) {
            return Some(Offer::Reused(shelf.parked.remove(index).memory));
        }
        while shelf.charged >= STAGING_BUDGET {
            let index = shelf.parked.iter().position(&mut is_free)?;
            shelf.charged -= charge(shelf.parked[index].size);
            evicted.push(shelf.parked.remove(index));
        }
        shelf.charged += charge(size);
        Some(Offer::Room)
    }

    /// Frees the blocks that no work uses and that have not been taken for `idle_time`.
    pub(super) fn trim(&self, idle_time: Duration) {
        let (mut shelf, mut is_free) = (lock(&self.shelf), self.free_test());
        let is_idle = |block: &mut Parked<M>| block.since.elapsed() >= idle_time && is_free(block);
        let idle: Vec<_> = shelf.parked.extract_if(.., is_idle).collect();
        shelf.charged -= idle.iter().map(|block| charge(block.size)).sum::<usize>();
        drop(shelf);
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.shelf).parked.is_empty()
    }

    /// Tells whether a block's work has finished. It asks the driver once for a run of blocks on one timeline.
    fn free_test(&self) -> impl FnMut(&Parked<M>) -> bool {
        let mut asked = None;
        move |block| {
            let Some(point) = block.busy_until else { return true };
            let timeline = self.timelines.of(point.party);
            timeline.known_value() >= point.value
                || asked.replace(point.party) != Some(point.party) && timeline.has_reached(point.value).unwrap_or(false)
        }
    }
}

/// Rounds up by an eighth at most, so that transfers of about one size share their blocks.
fn block_size(bytes: usize) -> usize {
    let bytes = bytes.max(SMALLEST_BLOCK);
    if bytes < STAGING_BUDGET { bytes.next_multiple_of(bytes.next_power_of_two() / 16) } else { bytes }
}

fn charge(size: usize) -> usize {
    size.max(LEAST_CHARGE)
}

impl<M> Block<M> {
    /// Notes that work which has been enqueued uses the block until `point`.
    pub fn keep_until(&mut self, point: Point) {
        self.busy_until = Some(point);
    }

    /// Stops counting the block until it is dropped. It is for a block that is held while another may be taken, which
    /// would otherwise wait for room that only its own thread can make.
    pub fn lend(&mut self) {
        if !mem::replace(&mut self.is_lent, true) {
            lock(&self.pool.shelf).charged -= charge(self.size);
        }
    }
}

impl<M> Deref for Block<M> {
    type Target = M;

    fn deref(&self) -> &M {
        &self.memory
    }
}

impl<M> DerefMut for Block<M> {
    fn deref_mut(&mut self) -> &mut M {
        &mut self.memory
    }
}

impl<M> Drop for Block<M> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let memory = unsafe { ManuallyDrop::take(&mut self.memory) };
        let parked = Parked { memory, size: self.size, busy_until: self.busy_until, since: Instant::now() };
        let mut shelf = lock(&self.pool.shelf);
        shelf.charged += if self.is_lent { charge(self.size) } else { 0 };
        shelf.parked.push(parked);
    }
}
