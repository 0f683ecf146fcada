//! Who holds a resource, and what its next holder must wait for. There is no driver call here.

use crate::error::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Vulkan,
    Compute,
    /// A link, which holds what another process has.
    #[cfg_attr(not(feature = "serde"), expect(dead_code))]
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
}

/// A resource is free only once its last holder's signal is enqueued, so no wait can precede its signal.
#[derive(Debug, Default)]
pub(crate) struct Ownership {
    state: State,
    last: Option<Point>,
    last_vulkan: Option<Point>,
    last_compute: Option<Point>,
}

impl Ownership {
    pub fn held_by(party: Party) -> Self {
        Self { state: State::Held(party), ..Self::default() }
    }

    pub fn holder(&self) -> Option<Party> {
        match self.state {
            State::Free => None,
            State::Held(party) | State::Releasing(party) => Some(party),
        }
    }

    /// Takes a free resource, and gives what `party` must wait for before it touches it.
    pub fn acquire(&mut self, party: Party) -> Result<impl Iterator<Item = Point> + use<>> {
        if let Some(holder) = self.holder() {
            let (who, remedy) = match holder.side {
                Side::Remote => ("a link has lent it to another process", "call take on that link first"),
                _ if holder == party => {
                    ("this queue already holds it", "name each resource once, and release it first")
                }
                Side::Vulkan => ("a Vulkan queue holds it", "call release on that queue first"),
                Side::Compute => ("a stream holds it", "let that stream's scope end first"),
            };
            return Err(
                Error::new(ErrorKind::OutOfTurn, format!("cannot take the resource: {who}")).with_remedy(remedy)
            );
        }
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
        self.state = State::Free;
        self.last = Some(point);
        match point.party.side {
            Side::Vulkan => self.last_vulkan = Some(point),
            Side::Compute => self.last_compute = Some(point),
            Side::Remote => {}
        }
    }

    /// The end of the last turn that a stream took, or `None` while the resource is held.
    pub fn last_stream_turn(&self) -> Option<Point> {
        self.last_compute.filter(|_| self.state == State::Free)
    }

    /// The points after which nothing uses the resource, or `None` while it is held.
    pub fn last_uses(&self) -> Option<impl Iterator<Item = Point> + use<>> {
        (self.state == State::Free).then(|| [self.last, self.last_vulkan].into_iter().flatten())
    }
}
