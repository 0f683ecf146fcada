//! Keeps a thread that holds a queue's lock from waiting for another, or for the same one.
//!
//! It holds for every queue of every device, because several of ours may stand for one `VkQueue` and its lock.

use std::cell::{Cell, RefCell};

use crate::error::{Error, Result};

thread_local! {
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static POSTPONED: RefCell<Vec<Box<dyn FnOnce()>>> = const { RefCell::new(Vec::new()) };
}

/// Marks this thread as holding a queue's lock. Dropping it does what was postponed.
pub(super) struct Inside(());

pub(super) fn enter() -> Result<Inside> {
    check()?;
    IS_INSIDE.set(true);
    Ok(Inside(()))
}

/// Fails if this thread may not submit. It comes before any lock that is held during a submit.
pub(crate) fn check() -> Result<()> {
    if IS_INSIDE.get() {
        return Err(Error::invalid("this call needs a Vulkan queue, and was made inside Queue::with_raw")
            .with_remedy("make it before or after with_raw"));
    }
    Ok(())
}

/// Does `work` now or, if this thread holds a queue's lock, as soon as it has let go.
pub(crate) fn outside(work: impl FnOnce() + 'static) {
    if IS_INSIDE.get() {
        // On a thread that is ending, `work` is dropped instead.
        let _ = POSTPONED.try_with(|postponed| postponed.borrow_mut().push(Box::new(work)));
    } else {
        work();
    }
}

impl Drop for Inside {
    fn drop(&mut self) {
        IS_INSIDE.set(false);
        POSTPONED.try_with(RefCell::take).into_iter().flatten().for_each(|work| work());
    }
}
