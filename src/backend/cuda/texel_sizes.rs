//! Tells kernels how many bytes each surface's texels have, which the hardware does not. They need it to check an access
//! that is narrower than a texel: see `shaders/runtime/cuda/prelude.h`.
#![allow(unsafe_code)]

use std::{
    ptr, slice,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering},
    },
};

use super::{
    context::{Context, Free, Object},
    sys::*,
};
use crate::{backend::ffi::library::call, error::Result};

/// The variable of the prelude that points to the table.
pub(super) const POINTER_SYMBOL: &str = "_ZN14vkcuda_checked11texel_sizesIvEE";
const KNOWN_HANDLES: usize = 1 << 20;

/// A byte for each handle, in host memory that kernels can read. So setting one needs no stream and no wait.
pub(super) struct TexelSizes(Object);

/// Forgets its surface when it is dropped.
pub(super) struct Registration(Arc<TexelSizes>, Raw);

impl TexelSizes {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let (driver, flags) = (context.driver, CU_MEMHOSTALLOC_DEVICEMAP.cast_unsigned());
        // SAFETY: it writes the address of that many new bytes, which that function frees.
        unsafe {
            let allocate = |raw: &mut Raw| call!(driver.cuMemHostAlloc(raw, KNOWN_HANDLES, flags));
            let memory = context.own(Free::Driver(driver.cuMemFreeHost), allocate)?;
            ptr::write_bytes(memory.raw as *mut u8, 0, KNOWN_HANDLES);
            Ok(Arc::new(Self(memory)))
        }
    }

    /// The host and the device know the memory by the same address.
    pub fn address(&self) -> Raw {
        self.0.raw
    }

    pub fn register(self: &Arc<Self>, surface: Raw, bytes: u8) -> Registration {
        self.set(surface, bytes);
        Registration(self.clone(), surface)
    }

    fn set(&self, surface: Raw, bytes: u8) {
        // SAFETY: the memory is alive and initialised, and the host reaches it only through this slice.
        let table = unsafe { slice::from_raw_parts(self.0.raw as *const AtomicU8, KNOWN_HANDLES) };
        table.get(surface as usize).inspect(|size| size.store(bytes, Ordering::SeqCst));
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        self.0.set(self.1, 0);
    }
}
