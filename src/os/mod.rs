//! What the crate needs from the operating system: handles, locks, deadlines, threads and the exit.

mod deadline;
pub(crate) mod exit;
mod handle;
mod lock;
mod worker;

pub(crate) use self::{
    deadline::Deadline,
    handle::ExternalHandle,
    lock::{exclusive, lock},
    worker::{Ticker, Worker},
};
