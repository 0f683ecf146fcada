//! Where a kernel says that it has trapped, since a real trap would make ROCm abort the process.
#![allow(unsafe_code)]

use std::ptr;

use super::{
    context::{Context, Object},
    libraries::text,
    sys::*,
};
use crate::{
    backend::ffi::library::call,
    error::{Error, ErrorKind, Result},
};

/// It mirrors `TrapReport` in `shaders/runtime/hip/functions.h`.
#[repr(C)]
struct Report {
    trapped: u32,
    reason: [u8; 124],
}

/// Host memory that kernels can write.
pub(super) struct TrapReport(Object);

impl TrapReport {
    pub fn new(context: Context) -> Result<Self> {
        let (hip, flags) = (context.hip, hipHostMallocCoherent.cast_unsigned());
        // SAFETY: it writes the address of that many new bytes.
        unsafe {
            let memory =
                context.own(hip.hipHostFree, |raw| call!(hip.hipHostMalloc(raw, size_of::<Report>(), flags)))?;
            ptr::write_bytes(memory.raw as *mut Report, 0, 1);
            Ok(Self(memory))
        }
    }

    /// The host and the device know the memory by the same address.
    pub fn address(&self) -> Raw {
        self.0.raw
    }

    pub fn check(&self) -> Result<()> {
        let report = self.0.raw as *const Report;
        // SAFETY: the memory is alive, and any bytes are valid. Only the device writes it, hence the volatile reads.
        let reason = unsafe {
            if (&raw const (*report).trapped).read_volatile() == 0 {
                return Ok(());
            }
            (&raw const (*report).reason).read_volatile()
        };
        Err(Error::new(ErrorKind::ComputeLost, format!("a kernel faulted on {}", text(&reason)))
            .with_remedy("fix the kernel, and open a new Gpu"))
    }
}
