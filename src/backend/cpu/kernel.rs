//! Loads compiled kernels and calls them.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_char, c_void},
    marker::PhantomData,
    path::Path,
    slice,
};

use super::{compiler::SOURCE_FILE, scan::Scanned};
use crate::{
    backend::{Kernel, Module},
    error::{Error, ErrorKind, Result},
    types::Grid,
};

/// What the symbol of a kernel's [`Entry`] starts with.
pub(super) const ENTRY_PREFIX: &str = "vkcuda_entry_";

/// This and the next two mirror `shaders/runtime/cpu/launch.h`.
#[repr(C)]
pub(super) struct Launch<'a> {
    blocks: [u32; 3],
    threads: [u32; 3],
    /// The address of the argument pointers, which every core only reads.
    arguments: usize,
    borrow: PhantomData<&'a ()>,
}

#[repr(C)]
#[derive(Default)]
struct Fault {
    reason: *const c_char,
    file: *const c_char,
    line: u32,
    block: [u32; 3],
    thread: [u32; 3],
}

#[repr(C)]
struct Entry {
    run: Run,
    parameters: usize,
    parameter_sizes: *const usize,
}

type Run = unsafe extern "C" fn(&Launch<'_>, u64, u64, &mut Fault) -> bool;

impl<'a> Launch<'a> {
    pub fn new(grid: &Grid, arguments: &'a [*const c_void]) -> Self {
        Self { blocks: grid.blocks, threads: grid.threads, arguments: arguments.as_ptr() as usize, borrow: PhantomData }
    }
}

pub(super) struct LoadedKernel {
    name: String,
    source_name: String,
    run: Run,
    parameter_sizes: Vec<usize>,
}

impl LoadedKernel {
    /// Runs `count` blocks from number `first`, where x counts fastest.
    ///
    /// # Safety
    /// The arguments have the kernel's sizes, and the kernel is sound with them.
    pub unsafe fn run(&self, launch: &Launch<'_>, first: u64, count: u64) -> Result<()> {
        let mut fault = Fault::default();
        // SAFETY: the caller's promise. A trap unwinds no further than the C++ side of this call.
        if unsafe { (self.run)(launch, first, count, &mut fault) } {
            return Ok(());
        }
        // SAFETY: a trap's texts are literals of the module, which is still loaded.
        let text = |text: *const c_char| (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy());
        let place = text(fault.file).map(|file| {
            format!(" at {}:{}", if file.ends_with(SOURCE_FILE) { &self.source_name } else { &*file }, fault.line)
        });
        let Fault { block, thread, .. } = fault;
        let (reason, place) = (text(fault.reason).unwrap_or_default(), place.unwrap_or_default());
        let message =
            format!("the kernel {} trapped in block {block:?}, thread {thread:?}: {reason}{place}", self.name);
        Err(Error::new(ErrorKind::ComputeLost, message).with_remedy("mend the kernel, and open a new Gpu"))
    }
}

pub(super) struct SharedObject {
    source_name: String,
    kernels: Vec<LoadedKernel>,
    /// Kernels that lack `extern "C"`.
    mangled: Vec<String>,
    _library: libloading::Library,
}

impl SharedObject {
    /// # Safety
    /// `path` was built from `scanned`, and runs no code when it is loaded or unloaded.
    pub unsafe fn load(path: &Path, source_name: &str, scanned: Scanned) -> Result<Self> {
        let failed = |error: libloading::Error| {
            let reason = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error::new(ErrorKind::Compile, format!("cannot load the compiled {source_name}: {reason}"))
                .with_remedy("set TMPDIR to a folder whose files may be run")
        };
        // SAFETY: the caller's promise.
        let library = unsafe { libloading::Library::new(path) }.map_err(failed)?;
        let load_kernel = |name: String| {
            // SAFETY: the scan defined this symbol as a constant `Entry`, with that many sizes.
            let (run, sizes) = unsafe {
                let entry = &**library.get::<*const Entry>(format!("{ENTRY_PREFIX}{name}").as_str()).map_err(failed)?;
                (entry.run, slice::from_raw_parts(entry.parameter_sizes, entry.parameters))
            };
            Ok(LoadedKernel { name, source_name: source_name.into(), run, parameter_sizes: sizes.into() })
        };
        let kernels = scanned.kernels.into_iter().map(load_kernel).collect::<Result<_>>()?;
        Ok(Self { source_name: source_name.into(), kernels, mangled: scanned.mangled, _library: library })
    }
}

impl Module for SharedObject {
    fn kernel(&self, name: &str) -> Result<Kernel> {
        let Some(kernel) = self.kernels.iter().find(|kernel| kernel.name == name) else {
            let names: Vec<_> = self.kernels.iter().map(|kernel| kernel.name.as_str()).collect();
            let remedy = if names.is_empty() || self.mangled.iter().any(|mangled| mangled == name) {
                format!("declare it as extern \"C\" __global__ void {name}(...)")
            } else {
                format!("its extern \"C\" kernels are {}", names.join(", "))
            };
            return Err(
                Error::invalid(format!("{} has no kernel named {name:?}", self.source_name)).with_remedy(remedy)
            );
        };
        Ok(Kernel {
            raw: std::ptr::from_ref(kernel) as u64,
            parameter_sizes: kernel.parameter_sizes.clone(),
            max_block_threads: 1024,
            max_shared_bytes: 0,
        })
    }
}
