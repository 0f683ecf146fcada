//! Compiled kernels.
#![allow(unsafe_code)]

use std::{
    fmt, mem,
    sync::{Arc, Mutex},
};

use crate::{
    backend::{self, Kernel},
    error::{Error, Result},
    gpu::{Context, Gpu},
    os::lock,
    sync::Core,
    types::{FunctionId, Source},
};

/// The most bytes of PTX, cubin or fatbin that are accepted.
const MAX_CODE_BYTES: usize = 1 << 30;

/// An entry point, valid for as long as its module.
pub(crate) struct Entry {
    pub id: FunctionId,
    pub name: Arc<str>,
    pub kernel: Kernel,
}

impl Entry {
    fn find(module: &dyn backend::Module, name: &str) -> Result<Self> {
        Ok(Self { kernel: module.kernel(name)?, id: FunctionId::next(), name: name.into() })
    }
}

/// A kernel of the library's own, which lives as long as its context.
pub(crate) struct BuiltIn {
    pub entry: Entry,
    _module: Box<dyn backend::Module>,
}

impl Context {
    /// Compiled on first use.
    pub(crate) fn mip_kernel(&self) -> Result<Arc<BuiltIn>> {
        let mut cached = lock(&self.mip_kernel);
        if let Some(kernel) = &*cached {
            return Ok(kernel.clone());
        }
        let module = self.compute.compile(&Source::new("mips.cu", include_str!("../../../shaders/runtime/mips.cu")))?;
        let entry = Entry::find(&*module, "downsample")?;
        Ok(cached.insert(Arc::new(BuiltIn { entry, _module: module })).clone())
    }
}

struct Loaded {
    /// `None` only while dropping.
    module: Option<Box<dyn backend::Module>>,
    entries: Mutex<Vec<Arc<Entry>>>,
    context: Arc<Context>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.context.graveyard.retire_after_streams(mem::take(&mut self.module));
    }
}

/// Loaded device code. It stays loaded for as long as one of its functions exists or runs.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

/// A kernel to [launch](crate::Scope::launch).
#[derive(Clone)]
pub struct Function {
    pub(crate) entry: Arc<Entry>,
    module: Module,
}

impl Gpu {
    /// Compiles CUDA C++ for this device. It may `#include <vkcuda.cuh>`. A compile error carries the log.
    pub fn compile(&self, source: impl Into<Source>) -> Result<Module> {
        let source = source.into();
        source.validate()?;
        self.module(self.context.compute.compile(&source))
    }

    /// Loads PTX, on the CUDA back end.
    pub fn load_ptx(&self, ptx: &str) -> Result<Module> {
        let ptx = ptx.strip_prefix('\u{feff}').unwrap_or(ptx).trim_end_matches('\0');
        check_size(ptx.as_bytes())?;
        // Safe code must not get a forged cubin past the driver, which trusts what it parses.
        if ptx.starts_with('\x7f') || ptx.contains('\0') {
            return Err(Error::invalid("this is not PTX text").with_remedy("load a cubin or fatbin with load_binary"));
        }
        self.module(self.context.compute.load(&[ptx.as_bytes(), b"\0"].concat()))
    }

    /// Loads a cubin or a fatbin, on the CUDA back end.
    ///
    /// # Safety
    /// `code` came from NVIDIA's tools. Truncation is detected, but the driver trusts the rest of it.
    pub unsafe fn load_binary(&self, code: &[u8]) -> Result<Module> {
        check_size(code)?;
        self.module(self.context.compute.load(code))
    }

    fn module(&self, module: Result<Box<dyn backend::Module>>) -> Result<Module> {
        let module = Some(self.context.health.note(module)?);
        Ok(Module(Arc::new(Loaded { module, entries: Mutex::default(), context: self.context.clone() })))
    }
}

fn check_size(code: &[u8]) -> Result<()> {
    if (1..=MAX_CODE_BYTES).contains(&code.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!("{} bytes of device code are outside the limit of 1 byte to 1 GiB", code.len())))
}

impl Module {
    /// The `extern "C" __global__` function of this name.
    pub fn function(&self, name: &str) -> Result<Function> {
        let mut entries = lock(&self.0.entries);
        let entry = match entries.iter().find(|entry| *entry.name == *name) {
            Some(entry) => entry.clone(),
            None => {
                let module = self.0.module.as_deref().ok_or_else(|| Error::invalid("the module has been dropped"))?;
                let entry = Arc::new(Entry::find(module, name)?);
                entries.push(entry.clone());
                entry
            }
        };
        Ok(Function { entry, module: self.clone() })
    }
}

impl Function {
    /// The number by which a trace knows this kernel.
    pub fn id(&self) -> FunctionId {
        self.entry.id
    }

    /// The kernel's name.
    pub fn name(&self) -> &str {
        &self.entry.name
    }

    /// The size in bytes of each parameter.
    pub fn parameter_sizes(&self) -> &[usize] {
        &self.entry.kernel.parameter_sizes
    }

    pub(crate) fn check_context(&self, core: &Core) -> Result<()> {
        if self.module.0.context.id == core.id {
            return Ok(());
        }
        Err(Error::invalid(format!("the kernel {} belongs to another Gpu", self.name())))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").finish_non_exhaustive()
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Function").field("id", &self.id()).field("name", &self.name()).finish_non_exhaustive()
    }
}
