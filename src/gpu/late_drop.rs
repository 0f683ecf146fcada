//! Holds an object whose drop submits, which it cannot do inside [`Queue::with_raw`](crate::Queue::with_raw).
#![allow(unsafe_code)]

use std::{
    mem::ManuallyDrop,
    ops::{Deref, DerefMut},
    sync::Arc,
};

use crate::{gpu::Context, vulkan::reentry};

/// Drops its value, and then its context, once the thread holds no queue's lock.
pub(crate) struct LateDrop<T: 'static>(ManuallyDrop<(T, Arc<Context>)>);

impl<T> LateDrop<T> {
    pub fn new(value: T, context: &Arc<Context>) -> Self {
        Self(ManuallyDrop::new((value, context.clone())))
    }

    pub fn context(&self) -> &Arc<Context> {
        &self.0.1
    }
}

impl<T> Deref for LateDrop<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.0
    }
}

impl<T> DerefMut for LateDrop<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0.0
    }
}

impl<T> Drop for LateDrop<T> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let parts = unsafe { ManuallyDrop::take(&mut self.0) };
        reentry::outside(move || drop(parts));
    }
}
