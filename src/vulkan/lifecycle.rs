//! Keeps apart what NVIDIA's driver cannot do at once: creating and destroying instances and devices, and ending threads.
//!
//! Vulkan lets threads create and destroy at once, but the driver is reported to crash when they do. It also cleans up
//! after each thread that has called it, in a destructor of thread-specific data. With driver 580, that destructor and
//! another thread's `vkDestroyDevice` can wait for each other for good. So can that call and one that creates or
//! destroys a CUDA module or function in Vulkan.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    ptr,
    sync::{LazyLock, Mutex, MutexGuard},
};

use crate::os::lock;

static ALONE: Mutex<()> = Mutex::new(());

/// Its value is null, `HAS_CALLED`, or the boxed guard of a thread that is ending. Destructors run in the order of their
/// keys, and this one is made before the driver is loaded.
static KEY: LazyLock<Option<libc::pthread_key_t>> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: it writes one key, whose values are all as the destructor expects.
    (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_end)) } == 0).then_some(key)
});
const HAS_CALLED: *mut c_void = ptr::without_provenance_mut(1);

/// Held while an instance, a device or Vulkan's copy of a CUDA module is created or destroyed, or devices are listed. An
/// ending thread has it already.
pub(super) fn lifecycle_lock() -> Option<MutexGuard<'static, ()>> {
    (note_call() == HAS_CALLED).then(|| lock(&ALONE))
}

/// Notes that this thread calls the driver, so that it takes the lock as it ends. Gives its value of the key.
pub(super) fn note_call() -> *mut c_void {
    let Some(key) = *KEY else { return HAS_CALLED };
    // SAFETY: the key is never deleted, and its destructor takes this value.
    unsafe {
        let value = libc::pthread_getspecific(key);
        if !value.is_null() {
            return value;
        }
        libc::pthread_setspecific(key, HAS_CALLED);
    }
    HAS_CALLED
}

/// Takes the lock in the first round of destructors. Setting the key again brings a second, which gives the lock up.
///
/// # Safety
/// `value` was this thread's value of the key.
unsafe extern "C" fn at_thread_end(value: *mut c_void) {
    // SAFETY: the key is alive, and any other value is the box that this thread made in the round before.
    unsafe {
        match *KEY {
            Some(key) if value == HAS_CALLED => {
                libc::pthread_setspecific(key, Box::into_raw(Box::new(lock(&ALONE))).cast());
            }
            _ => drop(Box::from_raw(value.cast::<MutexGuard<'static, ()>>())),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{
        sync::atomic::{AtomicBool, Ordering},
        thread,
    };

    use super::*;

    #[test]
    fn a_drivers_destructor_runs_under_the_lock() {
        static WAS_ALONE: AtomicBool = AtomicBool::new(false);
        extern "C" fn drivers_destructor(_: *mut c_void) {
            WAS_ALONE.store(lifecycle_lock().is_none() && ALONE.try_lock().is_err(), Ordering::SeqCst);
        }
        let call_driver = || {
            let (mut key, ours) = (0, KEY.unwrap());
            note_call();
            // SAFETY: new keys, whose destructor ignores its value. Another test may have freed an earlier one.
            unsafe {
                while key <= ours {
                    assert_eq!(libc::pthread_key_create(&mut key, Some(drivers_destructor)), 0);
                }
                libc::pthread_setspecific(key, HAS_CALLED);
            }
        };
        thread::spawn(call_driver).join().unwrap();
        assert!(WAS_ALONE.load(Ordering::SeqCst));
        assert!(lifecycle_lock().is_some());
    }
}
