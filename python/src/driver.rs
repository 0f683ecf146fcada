//! The calls to CUDA's driver that concern a framework's streams and memory.

use std::{
    ffi::{c_int, c_uint, c_void},
    mem::ManuallyDrop,
    ops::Range,
    ptr,
};

use libloading::Library;

use crate::error::{Error, Result};

const NOT_READY: c_int = 600;
const EVENT_DISABLE_TIMING: c_uint = 2;
const CAPTURE_MODE_RELAXED: c_int = 2;
const POINTER_MEMORY_TYPE: c_int = 2;
const POINTER_IS_MANAGED: c_int = 8;
const POINTER_DEVICE_ORDINAL: c_int = 9;
const POINTER_RANGE_START: c_int = 11;
const POINTER_RANGE_SIZE: c_int = 12;
const MEMORY_TYPE_DEVICE: u64 = 2;

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        #[allow(non_snake_case)]
        struct Functions {
            $($name: unsafe extern "C" fn($($argument),*) -> c_int,)*
        }

        impl Functions {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the crate has loaded this library already, it is never unloaded, and the types follow cuda.h.
                unsafe {
                    let library = ManuallyDrop::new(Library::new("libcuda.so.1")?);
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* })
                }
            }
        }
    };
}

functions! {
    cuCtxPushCurrent_v2(usize);
    cuCtxPopCurrent_v2(*mut usize);
    cuCtxGetDevice(*mut c_int);
    cuCtxSynchronize();
    cuEventCreate(*mut usize, c_uint);
    cuEventDestroy_v2(usize);
    cuEventRecord(usize, usize);
    cuEventQuery(usize);
    cuStreamWaitEvent(usize, usize, c_uint);
    cuStreamIsCapturing(usize, *mut c_int);
    cuThreadExchangeStreamCaptureMode(*mut c_int);
    cuPointerGetAttributes(c_uint, *const c_int, *const *mut c_void, u64);
}

macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        check(stringify!($name), ($driver.functions.$name)($($argument),*))
    };
}

fn check(call: &str, status: c_int) -> Result<()> {
    match status {
        0 => Ok(()),
        _ => Err(Error::Own("Error", format!("{call} failed with CUDA status {status}"), None)),
    }
}

/// A `CUevent` of a [`Driver`].
#[derive(Clone, Copy)]
pub struct Event(usize);

pub struct Driver {
    functions: Functions,
    context: usize,
    pub ordinal: c_int,
}

/// The driver, with its context current on this thread, and the thread's earlier capture mode.
pub struct Current<'a>(&'a Driver, c_int);

impl Driver {
    /// # Safety
    /// `context` is a `CUcontext` that outlives the result.
    pub unsafe fn new(context: *mut c_void) -> Result<Self> {
        let functions = Functions::load()
            .map_err(|error| Error::new("UnavailableError", error.to_string(), "update NVIDIA's driver"))?;
        let (driver, mut ordinal) = (Self { functions, context: context as usize, ordinal: 0 }, 0);
        let current = driver.enter()?;
        // SAFETY: it writes one integer.
        unsafe { call!(driver, cuCtxGetDevice(&mut ordinal)) }?;
        drop(current);
        Ok(Self { ordinal, ..driver })
    }

    /// By default, our queries would end a graph capture that any thread has under way.
    pub fn enter(&self) -> Result<Current<'_>> {
        let mut capture_mode = CAPTURE_MODE_RELAXED;
        // SAFETY: the context is alive. The second call swaps one integer, and fails only on an unknown mode.
        unsafe {
            call!(self, cuCtxPushCurrent_v2(self.context))?;
            (self.functions.cuThreadExchangeStreamCaptureMode)(&mut capture_mode);
        }
        Ok(Current(self, capture_mode))
    }
}

impl Current<'_> {
    pub fn event(&self) -> Result<Event> {
        let mut raw = 0;
        // SAFETY: it writes one handle.
        unsafe { call!(self.0, cuEventCreate(&mut raw, EVENT_DISABLE_TIMING)) }.map(|()| Event(raw))
    }

    /// # Safety
    /// The event is not used again.
    pub unsafe fn destroy(&self, event: Event) {
        // SAFETY: the caller's promise.
        unsafe { (self.0.functions.cuEventDestroy_v2)(event.0) };
    }

    /// Makes the streams in `waiting` wait for what `stream` has been given so far, which `event` then stands for.
    ///
    /// # Safety
    /// The streams are alive. 1 and 2 are the legacy and the per-thread default stream.
    pub unsafe fn order(&self, stream: usize, event: Event, waiting: &[usize]) -> Result<()> {
        // SAFETY: the caller's promise. A wait is for the recording before it, so the event can be recorded again.
        unsafe {
            call!(self.0, cuEventRecord(event.0, stream))?;
            waiting.iter().try_for_each(|&other| call!(self.0, cuStreamWaitEvent(other, event.0, 0)))
        }
    }

    /// Waiting for a captured stream would draw ours into its graph.
    ///
    /// # Safety
    /// As [`Current::order`].
    pub unsafe fn refuse_capture(&self, stream: usize) -> Result<()> {
        let mut status = 0;
        // SAFETY: the caller's promise, and it writes one integer.
        unsafe { call!(self.0, cuStreamIsCapturing(stream, &mut status)) }?;
        match status {
            0 => Ok(()),
            _ => Err(Error::invalid("the stream is being captured into a CUDA graph", "call this after the capture")),
        }
    }

    pub fn has_happened(&self, event: Event) -> Result<bool> {
        // SAFETY: the event is alive.
        match unsafe { (self.0.functions.cuEventQuery)(event.0) } {
            NOT_READY => Ok(false),
            status => check("cuEventQuery", status).map(|()| true),
        }
    }

    pub fn wait_for_every_stream(&self) -> Result<()> {
        // SAFETY: it takes nothing.
        unsafe { call!(self.0, cuCtxSynchronize()) }
    }

    /// Checks that CUDA knows all these addresses as this device's memory. They may span allocations that adjoin, as
    /// those of a growing pool do.
    pub fn check_memory(&self, bytes: Range<u64>) -> Result<()> {
        let mut next = bytes.start;
        while next < bytes.end {
            next = self.end_of_allocation(next)?.unwrap_or(bytes.end);
        }
        // A range can be one that is reserved, and mapped only in part.
        self.end_of_allocation(bytes.end - 1).map(drop)
    }

    fn end_of_allocation(&self, address: u64) -> Result<Option<u64>> {
        let asked =
            [POINTER_MEMORY_TYPE, POINTER_IS_MANAGED, POINTER_DEVICE_ORDINAL, POINTER_RANGE_START, POINTER_RANGE_SIZE];
        let mut answers = [0_u64; 5];
        let places = answers.each_mut().map(|answer| ptr::from_mut(answer).cast());
        // SAFETY: no answer has over 8 bytes, and a shorter one fills the low ones. An unknown address gives defaults.
        unsafe { call!(self.0, cuPointerGetAttributes(5, asked.as_ptr(), places.as_ptr(), address)) }?;
        let [memory_type, is_managed, ordinal, start, size] = answers;
        if memory_type == 0 {
            return Err(Error::invalid(
                format!("the tensor reaches the address {address:#x}, which is not memory that CUDA knows"),
                "check its shape and strides, and that it has not been freed",
            ));
        }
        if memory_type == MEMORY_TYPE_DEVICE && is_managed == 0 && ordinal as c_int != self.0.ordinal {
            return Err(Error::invalid(
                format!("the tensor is on GPU {}, and this is GPU {}", ordinal as c_int, self.0.ordinal),
                format!("pass device={}, or move the tensor", ordinal as c_int),
            ));
        }
        Ok(start.checked_add(size).filter(|&end| end > address))
    }
}

impl Drop for Current<'_> {
    fn drop(&mut self) {
        // SAFETY: these undo the calls of `enter`, and each writes one value.
        unsafe {
            (self.0.functions.cuThreadExchangeStreamCaptureMode)(&mut self.1);
            (self.0.functions.cuCtxPopCurrent_v2)(&mut 0);
        }
    }
}
