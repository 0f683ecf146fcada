//! What the crate needs from the operating system.

pub(crate) mod exit;
mod lock;

pub(crate) use self::lock::{exclusive, lock};
