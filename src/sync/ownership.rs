//! Who holds a resource, and what its next holder must wait for. There is no driver call here.

use std::sync::{Arc, Weak};

use super::Deferred;
use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Vulkan,
    Compute,
    /// A link, which holds what another process has.
    Remote,
}

/// A queue or stream, known by the one timeline that it alone signals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Party {
    pub index: u32,
    pub side: Side,
}

/// A value on a party's timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub party: Party,
    pub value: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum State {
    #[default]
    Free,
    Held(Party),
    /// Named in a release whose signal is not enqueued yet.
    Releasing(Party),
    /// The engine's own, which no party ever holds.
    Unshared,
}

/// A resource is free only once its last holder's signal is enqueued, so no wait can precede its signal.
#[derive(Debug, Default)]
pub(crate) struct Ownership {
    state: State,
    /// The only party that may acquire it. A queue's scope has taken it, and its work is not submitted yet.
    reserved_for: Option<Party>,
    /// That work, once the scope has ended and put the submit off.
    deferred: Option<Weak<dyn Deferred>>,
    last: Option<Point>,
    last_vulkan: Option<Point>,
    last_compute: Option<Point>,
}

impl Ownership {
    pub fn held_by(party: Party) -> Self {
        Self { state: State::Held(party), ..Self::default() }
    }

    pub fn unshared() -> Self {
        Self { state: State::Unshared, ..Self::default() }
    }

    pub fn is_unshared(&self) -> bool {
        self.state == State::Unshared
    }

    pub fn holder(&self) -> Option<Party> {
        match self.state {
            State::Free | State::Unshared => None,
            State::Held(party) | State::Releasing(party) => Some(party),
        }
    }

    fn is_free(&self) -> bool {
        self.state == State::Free && self.reserved_for.is_none()
    }

    fn check_free_for(&self, party: Party) -> Result<()> {
        let (who, remedy) = match self.holder() {
            None if self.is_unshared() => ("it is not shared", "use it only in an Encoder's scope, or import it"),
            None if self.reserved_for.is_none_or(|reserved| reserved == party) => return Ok(()),
            None => ("a queue's scope holds it", "let that scope end first, and flush the queue if it was deferred"),
            Some(holder) => match holder.side {
                Side::Remote => ("a link has lent it to another process", "call take on that link first"),
                _ if holder == party => {
                    ("this queue already holds it", "name each resource once, and release it first")
                }
                Side::Vulkan => ("a Vulkan queue holds it", "call release on that queue first"),
                Side::Compute => ("a stream holds it", "let that stream's scope end first"),
            },
        };
        Err(Error::new(ErrorKind::OutOfTurn, format!("cannot take the resource: {who}")).with_remedy(remedy))
    }

    /// Keeps a free resource for `party`, until it is released or the reservation is cancelled.
    pub fn reserve(&mut self, party: Party) -> Result<()> {
        self.check_free_for(party).map(|()| self.reserved_for = Some(party))
    }

    /// Hands a reservation to the party that will do the work.
    pub fn pass_reservation(&mut self, party: Party) {
        self.reserved_for = Some(party);
    }

    /// Does nothing if `party` has released the resource since.
    pub fn cancel_reservation(&mut self, party: Party) {
        if self.reserved_for == Some(party) {
            (self.reserved_for, self.deferred) = (None, None);
        }
    }

    pub(super) fn defer(&mut self, work: Weak<dyn Deferred>) {
        self.deferred = Some(work);
    }

    pub fn deferred(&self) -> Option<Arc<dyn Deferred>> {
        self.deferred.as_ref()?.upgrade()
    }

    /// Takes a free resource, and gives what `party` must wait for before it touches it.
    pub fn acquire(&mut self, party: Party) -> Result<impl Iterator<Item = Point> + use<>> {
        self.check_free_for(party)?;
        self.state = State::Held(party);
        // A stream's own work is in order already. A queue also waits for the last other queue, although the stream
        // between them has: a lost stream's signal is given by the host, and the validation layer cannot see CUDA.
        Ok(match party.side {
            Side::Compute => [self.last.filter(|last| last.party != party), None],
            Side::Remote => [self.last.filter(|last| last.party != party), self.last_vulkan],
            Side::Vulkan => [self.last, self.last_vulkan.filter(|last| last.party != party)],
        }
        .into_iter()
        .flatten())
    }

    /// Undoes an acquire for which nothing was enqueued.
    pub fn cancel_acquire(&mut self) {
        self.state = State::Free;
    }

    pub fn begin_release(&mut self, party: Party) -> Result<()> {
        if self.state != State::Held(party) {
            return Err(Error::new(ErrorKind::OutOfTurn, "cannot release the resource: this queue does not hold it")
                .with_remedy("release each resource once, on the queue that acquired it"));
        }
        self.state = State::Releasing(party);
        Ok(())
    }

    pub fn cancel_release(&mut self, party: Party) {
        self.state = State::Held(party);
    }

    /// Frees the resource. Its holder has enqueued the signal of `point`.
    pub fn release(&mut self, point: Point) {
        (self.state, self.reserved_for, self.deferred) = (State::Free, None, None);
        self.last = Some(point);
        match point.party.side {
            Side::Vulkan => self.last_vulkan = Some(point),
            Side::Compute => self.last_compute = Some(point),
            Side::Remote => {}
        }
    }

    /// The end of the last turn that a stream took, or `None` while the resource is held.
    pub fn last_stream_turn(&self) -> Option<Point> {
        self.last_compute.filter(|_| self.is_free())
    }

    /// The points after which nothing uses the resource, or `None` while it is held.
    pub fn last_uses(&self) -> Option<impl Iterator<Item = Point> + use<>> {
        (self.is_free() || self.is_unshared()).then(|| [self.last, self.last_vulkan].into_iter().flatten())
    }
}
