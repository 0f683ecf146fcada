//! A CUDA context, and the objects that are freed in it.
#![allow(unsafe_code)]

use std::{ffi::c_int, marker::PhantomData, sync::Arc};

use super::{libraries, sys::*};
use crate::{
    backend::ffi::library::call,
    error::{Error, Result},
};

pub(super) struct Context {
    pub driver: &'static Driver,
    pub runtime: &'static Runtime,
    pub raw: Raw,
    pub device: c_int,
    /// Whether we hold a count on the primary context, rather than borrow the user's.
    retained: bool,
}

impl Context {
    pub fn primary(device: c_int) -> Result<Arc<Self>> {
        let (driver, runtime) = (libraries::driver()?, libraries::runtime()?);
        let mut raw = 0;
        // SAFETY: it writes one handle.
        unsafe { call!(driver.cuDevicePrimaryCtxRetain(&mut raw, device)) }?;
        Ok(Arc::new(Self { driver, runtime, raw, device, retained: true }))
    }

    /// # Safety
    /// `raw` is null or a `CUcontext` that outlives the result.
    pub unsafe fn borrow(raw: Raw) -> Result<Arc<Self>> {
        if raw == 0 {
            return Err(Error::invalid("the CUDA context is null"));
        }
        let (driver, runtime) = (libraries::driver()?, libraries::runtime()?);
        let mut context = Self { driver, runtime, raw, device: 0, retained: false };
        let _current = context.enter()?;
        // SAFETY: it writes one integer.
        unsafe { call!(driver.cuCtxGetDevice(&mut context.device)) }?;
        Ok(Arc::new(context))
    }

    /// Makes the context current on this thread until the result is dropped. Until then, too, our queries and frees
    /// do not end a graph capture that the program has under way, as by default they would from any thread.
    pub fn enter(&self) -> Result<Current> {
        let (driver, mut current) = (self.driver, 0);
        // SAFETY: it writes one handle.
        unsafe { call!(driver.cuCtxGetCurrent(&mut current)) }?;
        let pushed = current != self.raw;
        if pushed {
            // SAFETY: the context is alive.
            unsafe { call!(driver.cuCtxPushCurrent_v2(self.raw)) }?;
        }
        let mut capture_mode = CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: it swaps one integer, and fails only on an unknown mode.
        unsafe { (driver.cuThreadExchangeStreamCaptureMode)(&mut capture_mode) };
        Ok(Current { driver, pushed, capture_mode, on_this_thread: PhantomData })
    }

    pub fn attribute(&self, attribute: c_int) -> Result<u32> {
        self.driver.attribute(self.device, attribute).map(c_int::cast_unsigned)
    }

    /// Owns the object that `create` writes, with this context current.
    ///
    /// # Safety
    /// `free` is the function that destroys that object.
    pub unsafe fn own(self: &Arc<Self>, free: Free, create: impl FnOnce(&mut Raw) -> Result<()>) -> Result<Object> {
        let _current = self.enter()?;
        let mut raw = 0;
        create(&mut raw)?;
        Ok(Object { raw, free, context: self.clone() })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.retained {
            // SAFETY: this gives back our own count. Whoever else uses the context holds another.
            unsafe { (self.driver.cuDevicePrimaryCtxRelease_v2)(self.device) };
        }
    }
}

pub(super) struct Current {
    driver: &'static Driver,
    pushed: bool,
    /// The thread's own.
    capture_mode: c_int,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this undoes our swap and our push, on the same thread.
        unsafe {
            (self.driver.cuThreadExchangeStreamCaptureMode)(&mut self.capture_mode);
            if self.pushed {
                (self.driver.cuCtxPopCurrent_v2)(&mut 0);
            }
        }
    }
}

/// A function that destroys an object, by the library that it is in.
pub(super) enum Free {
    Driver(unsafe extern "C" fn(Raw) -> c_int),
    Runtime(unsafe extern "C" fn(Raw) -> c_int),
}

pub(super) struct Object {
    pub raw: Raw,
    pub context: Arc<Context>,
    free: Free,
}

impl Drop for Object {
    fn drop(&mut self) {
        // Nobody can try again after this.
        let outcome = self.context.enter().or_else(|_| self.context.enter()).and_then(|_current| match self.free {
            // SAFETY: whoever made the object named the function that destroys it.
            Free::Driver(free) => self.context.driver.check("freeing", unsafe { free(self.raw) }),
            // SAFETY: as above.
            Free::Runtime(free) => self.context.runtime.check("freeing", unsafe { free(self.raw) }),
        });
        if let Err(error) = outcome {
            tracing::debug!(%error, "a CUDA object was not freed");
        }
    }
}
