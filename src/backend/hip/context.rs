//! One HIP device, and the objects that are freed on it.
#![allow(unsafe_code)]

use std::{ffi::c_int, marker::PhantomData};

use super::sys::{Hip, Raw};
use crate::{backend::ffi::library::call, error::Result};

type Free = unsafe extern "C" fn(Raw) -> c_int;

#[derive(Clone, Copy)]
pub(super) struct Context {
    pub hip: &'static Hip,
    pub ordinal: c_int,
}

impl Context {
    /// Makes the device current on this thread until the result is dropped.
    pub fn enter(self) -> Result<Current> {
        let (hip, mut before) = (self.hip, 0);
        // SAFETY: it writes one integer.
        unsafe { call!(hip.hipGetDevice(&mut before)) }?;
        let before = (before != self.ordinal).then_some(Self { hip, ordinal: before });
        if before.is_some() {
            // SAFETY: it takes no pointer.
            unsafe { call!(hip.hipSetDevice(self.ordinal)) }?;
        }
        Ok(Current { before, on_this_thread: PhantomData })
    }

    /// Owns the object that `create` writes, with this device current.
    ///
    /// # Safety
    /// `free` is the function that destroys that object.
    pub unsafe fn own(self, free: Free, create: impl FnOnce(&mut Raw) -> Result<()>) -> Result<Object> {
        let (_current, mut raw) = (self.enter()?, 0);
        create(&mut raw)?;
        Ok(Object { raw, context: self, free })
    }

    /// # Safety
    /// `address` is device memory with room for `value`, which no kernel is using.
    pub unsafe fn write(self, address: Raw, value: impl bytemuck::NoUninit) -> Result<()> {
        let (hip, _current) = (self.hip, self.enter()?);
        // SAFETY: the caller's promise. The copy has finished when the call returns.
        unsafe { call!(hip.hipMemcpyHtoD(address, (&raw const value).cast(), size_of_val(&value))) }
    }
}

pub(super) struct Current {
    /// `None` where the device was current already.
    before: Option<Context>,
    on_this_thread: PhantomData<*const ()>,
}

impl Drop for Current {
    fn drop(&mut self) {
        if let Some(Context { hip, ordinal }) = self.before {
            // SAFETY: it takes no pointer.
            unsafe { (hip.hipSetDevice)(ordinal) };
        }
    }
}

pub(super) struct Object {
    pub raw: Raw,
    pub context: Context,
    free: Free,
}

impl Drop for Object {
    fn drop(&mut self) {
        // SAFETY: whoever made the object named the function that destroys it.
        let free = |_current| self.context.hip.check("freeing", unsafe { (self.free)(self.raw) });
        if let Err(error) = self.context.enter().and_then(free) {
            tracing::debug!(%error, "a HIP object was not freed");
        }
    }
}
