//! Who holds each resource, and the waits and signals that hand it on. Nothing here knows the public objects.

mod activity;
mod core;
mod deferred;
mod graveyard;
mod handoff;
mod health;
mod holdings;
mod lane_slot;
mod loan;
mod ownership;
mod pool;
mod proxy;
mod queue_lane;
mod resource;
mod stream_lane;
mod tap;
mod timeline;
mod waiter;
pub(crate) mod watchdog;

#[cfg(feature = "serde")]
pub(crate) use self::loan::Borrower;
pub use self::{activity::EventKind, handoff::Handoff, proxy::QueueProxy, resource::Resource};
pub(crate) use self::{
    activity::{Activity, TimedActivity},
    core::Core,
    deferred::Deferred,
    health::Health,
    lane_slot::LaneSlot,
    loan::Loans,
    ownership::{Ownership, Party, Point, Side},
    pool::{Block, STAGING_BUDGET},
    queue_lane::{QueueLane, Resources, Step, Submission},
    resource::{Binding, Target, ViewKey},
    stream_lane::StreamLane,
    tap::Tap,
    timeline::Lease,
};
