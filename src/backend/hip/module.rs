//! Loaded code and its kernels.
#![allow(unsafe_code)]

use std::{ffi::CString, sync::Arc};

use object::{Object as _, ObjectSection, ObjectSymbol, SymbolKind, read::elf::ElfFile64};

use super::{
    HipDevice,
    compiler::{Compiled, Entry, entries},
    context::Object,
    trap::TrapReport,
};
use crate::{
    backend::{
        Contents, Global, Kernel, Module,
        compile::{Hazard, Symbol, hazard::is_users},
        ffi::library::call,
    },
    error::Result,
};

pub(super) struct HipModule {
    object: Object,
    contents: Contents,
    entries: Vec<Entry>,
    shared_bytes: u32,
    /// HIP may read the code for as long as the module is loaded.
    _code: Vec<u8>,
    _traps: Arc<TrapReport>,
}

impl HipModule {
    pub fn load(device: &HipDevice, Compiled { code, warnings, instances }: Compiled) -> Result<Self> {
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
        let kernels = entries.iter().map(|entry| Symbol::new(&entry.name)).collect();
        let contents = Contents { kernels, variables: variables(&code), instances, warnings, hazard: hazard(&code) };
        Ok(Self {
            object,
            contents,
            entries,
            shared_bytes: device.shared_bytes,
            _code: code,
            _traps: device.traps.clone(),
        })
    }
}

pub(super) fn variables(code: &[u8]) -> Vec<Symbol> {
    let Ok(file): Result<ElfFile64<'_>, _> = ElfFile64::parse(code) else { return Vec::new() };
    let names = file.dynamic_symbols().filter(|it| it.kind() == SymbolKind::Data).filter_map(|it| it.name().ok());
    // Each kernel has a descriptor among them.
    names.filter(|name| !name.ends_with(".kd")).map(Symbol::new).filter(|symbol| !symbol.is_private()).collect()
}

/// What would keep the same source out of a Vulkan queue on an NVIDIA GPU, as far as a code object tells.
pub(super) fn hazard(code: &[u8]) -> Option<Hazard> {
    let has = |text: &[u8]| code.windows(text.len()).any(|bytes| bytes == text);
    if has(b"hidden_hostcall_buffer") {
        return Some(Hazard::DriverFunction("printf or malloc".into()));
    }
    if has(b"vkcuda_failed_assert") {
        return Some(Hazard::DriverFunction("assert".into()));
    }
    // The byte is MessagePack's `true`.
    if has(b".uses_dynamic_stack\xc3") {
        return Some(Hazard::CallThroughPointer);
    }
    let file: ElfFile64<'_> = ElfFile64::parse(code).ok()?;
    file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data).find_map(|symbol| {
        let (name, section) = (symbol.name().ok()?, file.section_by_index(symbol.section_index()?).ok()?);
        let is_writable = matches!(section.name(), Ok(".data" | ".bss")) && is_users(name);
        is_writable.then(|| Hazard::ChangedVariable(Symbol::new(name).name))
    })
}

impl Module for HipModule {
    fn contents(&self) -> &Contents {
        &self.contents
    }

    fn kernel(&self, linker_name: &str) -> Result<Option<Kernel>> {
        let entry = self.entries.iter().find(|entry| entry.name == linker_name);
        let Some((entry, symbol)) = entry.zip(CString::new(linker_name).ok()) else { return Ok(None) };
        let (hip, _current, mut raw) = (self.object.context.hip, self.object.context.enter()?, 0);
        // SAFETY: the module is alive, and it writes one handle.
        unsafe { call!(hip.hipModuleGetFunction(&mut raw, self.object.raw, symbol.as_ptr())) }?;
        Ok(Some(Kernel {
            raw,
            parameter_sizes: Some(entry.parameter_sizes.clone()),
            parameter_offsets: None,
            max_block_threads: entry.max_block_threads,
            static_shared_bytes: entry.static_shared_bytes,
            max_shared_bytes: self.shared_bytes.saturating_sub(entry.static_shared_bytes),
            hazard: None,
        }))
    }

    unsafe fn blocks_per_multiprocessor(&self, kernel: &Kernel, threads: u32, shared_bytes: u32) -> Result<u32> {
        let (hip, _current, mut blocks) = (self.object.context.hip, self.object.context.enter()?, 0);
        let (threads, shared_bytes) = (threads.cast_signed(), shared_bytes as usize);
        // SAFETY: the kernel is alive, and it writes one integer.
        unsafe {
            call!(hip.hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                kernel.raw,
                threads,
                shared_bytes
            ))
        }?;
        Ok(blocks.cast_unsigned())
    }

    fn variable(&self, linker_name: &str) -> Result<Option<Global>> {
        let is_listed = self.contents.variables.iter().any(|symbol| symbol.linker_name == linker_name);
        let Some(symbol) = CString::new(linker_name).ok().filter(|_| is_listed) else { return Ok(None) };
        let (hip, _current, mut address, mut bytes) = (self.object.context.hip, self.object.context.enter()?, 0, 0);
        // SAFETY: the module is alive, and it writes an address and a size.
        unsafe { call!(hip.hipModuleGetGlobal(&mut address, &mut bytes, self.object.raw, symbol.as_ptr())) }?;
        Ok(Some(Global { address, bytes, is_writable: true }))
    }

    unsafe fn read(&self, address: u64, into: &mut [u8]) -> Result<()> {
        let (hip, _current) = (self.object.context.hip, self.object.context.enter()?);
        // SAFETY: the caller's promise. The copy has finished when the call returns.
        unsafe { call!(hip.hipMemcpyDtoH(into.as_mut_ptr().cast(), address, into.len())) }
    }
}
