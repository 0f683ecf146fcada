//! Loaded code and its kernels.
#![allow(unsafe_code)]

use std::{ffi::CString, sync::Arc};

use super::{
    HipDevice,
    compiler::{Entry, entries},
    context::Object,
    trap::TrapReport,
};
use crate::{
    backend::{Kernel, Module, ffi::library::call, no_such_kernel},
    error::Result,
};

pub(super) struct HipModule {
    object: Object,
    name: String,
    entries: Vec<Entry>,
    shared_bytes: u32,
    /// HIP may read the code for as long as the module is loaded.
    _code: Vec<u8>,
    _traps: Arc<TrapReport>,
}

impl HipModule {
    /// `code` is what hipRTC made from a source with our prelude.
    pub fn load(device: &HipDevice, name: &str, code: Vec<u8>) -> Result<Self> {
        let (context, hip, entries) = (device.context, device.context.hip, entries(&code)?);
        let (_current, mut variable, mut size) = (context.enter()?, 0, 0);
        // SAFETY: the code is whole, and the prelude declares that variable as a pointer.
        let object = unsafe {
            let object =
                context.own(hip.hipModuleUnload, |raw| call!(hip.hipModuleLoadData(raw, code.as_ptr().cast())))?;
            call!(hip.hipModuleGetGlobal(&mut variable, &mut size, object.raw, c"vkcuda_trap_report".as_ptr()))?;
            context.write(variable, device.traps.address())?;
            object
        };
        let (name, shared_bytes) = (name.into(), device.shared_bytes);
        Ok(Self { object, name, entries, shared_bytes, _code: code, _traps: device.traps.clone() })
    }
}

impl Module for HipModule {
    fn kernel(&self, name: &str) -> Result<Kernel> {
        let entry = self.entries.iter().find(|entry| entry.name == name);
        let Some((entry, symbol)) = entry.zip(CString::new(name).ok()) else {
            let names: Vec<_> = self.entries.iter().map(|entry| entry.name.clone()).collect();
            return Err(no_such_kernel(&self.name, name, &names));
        };
        let (hip, _current, mut raw) = (self.object.context.hip, self.object.context.enter()?, 0);
        // SAFETY: the module is alive, and it writes one handle.
        unsafe { call!(hip.hipModuleGetFunction(&mut raw, self.object.raw, symbol.as_ptr())) }?;
        Ok(Kernel {
            raw,
            parameter_sizes: entry.parameter_sizes.clone(),
            max_block_threads: entry.max_block_threads,
            max_shared_bytes: self.shared_bytes.saturating_sub(entry.static_shared_bytes),
        })
    }
}
