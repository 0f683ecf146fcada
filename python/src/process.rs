//! What a forked child, such as a data loader's worker, must leave alone.

use std::{
    mem::ManuallyDrop,
    process,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::error::{Error, Result};

/// A value that only the process that made it uses or drops. A child has neither the drivers' threads nor ours.
pub struct Unforked<T> {
    value: ManuallyDrop<T>,
    process: u32,
}

impl<T> Unforked<T> {
    pub fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), process: process::id() }
    }

    pub fn get(&self) -> Result<&T> {
        if self.process == process::id() {
            return Ok(&self.value);
        }
        Err(Error::new(
            "UnsupportedError",
            "this process was forked after the device had been opened",
            "start it with multiprocessing's \"spawn\" method",
        ))
    }
}

impl<T> Drop for Unforked<T> {
    fn drop(&mut self) {
        if self.process == process::id() {
            // SAFETY: the field is not used again.
            unsafe { ManuallyDrop::drop(&mut self.value) };
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
