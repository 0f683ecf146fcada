//! Numbers that are never given out twice in a process.

use std::sync::atomic::{AtomicU64, Ordering};

/// Identifies a loaded kernel. It is the same each time a module is asked for that name, and no other kernel in the
/// process ever has it, so a kernel that is compiled again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct FunctionId(u64);

impl FunctionId {
    pub(crate) fn next() -> Self {
        Self(next_id())
    }

    /// The id as a number.
    pub const fn get(self) -> u64 {
        self.0
    }
}

/// Identifies an image or a buffer. No other in the process ever has the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(transparent))]
pub struct ResourceId(u64);

impl ResourceId {
    pub(crate) fn next() -> Self {
        Self(next_id())
    }

    /// The id as a number.
    pub const fn get(self) -> u64 {
        self.0
    }
}

pub(crate) fn next_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
