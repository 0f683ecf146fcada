//! Compiled device code.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    fmt,
    ops::Deref,
    sync::{Arc, Mutex, OnceLock},
};

use ash::vk;

use super::{Entry, Function};
use crate::{
    backend::{
        self,
        compile::{Symbol, find_symbol},
    },
    error::{Error, ErrorKind, Result},
    gpu::{Context, Gpu},
    os::{exclusive, lock},
    types::Source,
    vulkan::{KernelModule, Launcher, reentry},
};

/// The most bytes of PTX, cubin or fatbin that are accepted.
const MAX_CODE_BYTES: usize = 1 << 30;

/// The back end's module, and Vulkan's copy of it once a queue has needed that.
#[derive(Clone)]
pub(crate) struct Build(Arc<Copies>);

struct Copies {
    back_end: Box<dyn backend::Module>,
    vulkan: Mutex<Option<Arc<KernelModule>>>,
}

impl From<Box<dyn backend::Module>> for Build {
    fn from(module: Box<dyn backend::Module>) -> Self {
        Self(Arc::new(Copies { back_end: module, vulkan: Mutex::default() }))
    }
}

impl Deref for Build {
    type Target = dyn backend::Module;

    fn deref(&self) -> &Self::Target {
        &*self.0.back_end
    }
}

impl Build {
    /// Vulkan's handle for a kernel, which lives as long as this build.
    ///
    /// # Safety
    /// The build has this kernel, and is of the launcher's device.
    pub(super) unsafe fn vulkan_function(&self, launcher: &Launcher, linker_name: &str) -> Result<vk::CuFunctionNVX> {
        let mut copy = lock(&self.0.vulkan);
        let module = match copy.take() {
            Some(module) => module,
            None => {
                let (words, len) = self.code_for_vulkan(launcher.tables()?)?;
                // SAFETY: CUDA has loaded this code, in which only two pointers have changed since.
                unsafe { launcher.load(&bytemuck::cast_slice(&words)[..len]) }?
            }
        };
        // SAFETY: the caller's promise.
        unsafe { launcher.function(copy.insert(module), linker_name) }
    }
}

struct State {
    /// A new instance of a template needs a new build. Functions use the latest that there is when they are first used.
    latest: Build,
    /// Those that functions may still be using.
    earlier: Vec<Build>,
    /// Whether anything depends on the latest build's variables.
    is_used: bool,
    /// With the instances so far. `None` for code that was loaded.
    source: Option<Source>,
    entries: Vec<(String, Arc<Entry>)>,
}

struct Loaded {
    name: String,
    warnings: String,
    state: Mutex<State>,
    /// The first variable that the host may have changed.
    changed_variable: OnceLock<String>,
    context: Arc<Context>,
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let state = exclusive(&mut self.state);
        self.context.graveyard.retire_after_all((state.latest.clone(), state.earlier.clone()));
    }
}

/// Loaded device code. It stays loaded for as long as one of its functions or variables exists or is in use.
#[derive(Clone)]
pub struct Module(Arc<Loaded>);

impl Gpu {
    /// Compiles CUDA C++ for this device. It may include `<vkcuda.cuh>`, and the standard and toolkit headers that
    /// device code uses. A compile error carries the log.
    pub fn compile(&self, source: impl Into<Source>) -> Result<Module> {
        let source = source.into();
        source.validate()?;
        self.module(self.context.compute.compile(&source), Some(source))
    }

    /// Loads PTX, on the CUDA back end.
    ///
    /// Its surface accesses in trap mode run in zero mode, because the hardware's trap can stop the GPU from drawing.
    pub fn load_ptx(&self, ptx: &str) -> Result<Module> {
        let ptx = ptx.strip_prefix('\u{feff}').unwrap_or(ptx).trim_end_matches('\0');
        check_size(ptx.as_bytes())?;
        // Safe code must not get a forged cubin past the driver, which trusts what it parses.
        if ptx.starts_with('\x7f') || ptx.contains('\0') {
            return Err(Error::invalid("this is not PTX text").with_remedy("load a cubin or fatbin with load_binary"));
        }
        self.module(self.context.compute.load(&[ptx.as_bytes(), b"\0"].concat()), None)
    }

    /// Loads a cubin or a fatbin, on the CUDA back end. Its surface accesses are not checked.
    ///
    /// # Safety
    /// `code` came from NVIDIA's tools. Truncation is detected, but the driver trusts the rest of it.
    pub unsafe fn load_binary(&self, code: &[u8]) -> Result<Module> {
        check_size(code)?;
        self.module(self.context.compute.load(code), None)
    }

    fn module(&self, build: Result<Box<dyn backend::Module>>, source: Option<Source>) -> Result<Module> {
        let latest: Build = self.context.health.note(build)?.into();
        // A program that reloads its kernels may make no other submit that we know of.
        if reentry::check().is_ok() {
            self.context.core.send_uploads()?;
        }
        Ok(Module(Arc::new(Loaded {
            name: source.as_ref().map_or("the module", |source| &source.name).into(),
            warnings: latest.contents().warnings.trim_end().into(),
            state: Mutex::new(State { latest, earlier: Vec::new(), is_used: false, source, entries: Vec::new() }),
            changed_variable: OnceLock::new(),
            context: self.context.clone(),
        })))
    }
}

fn check_size(code: &[u8]) -> Result<()> {
    if (1..=MAX_CODE_BYTES).contains(&code.len()) {
        return Ok(());
    }
    Err(Error::invalid(format!("{} bytes of device code are outside the limit of 1 byte to 1 GiB", code.len())))
}

impl Module {
    /// The `__global__` function that the source calls `name`, such as `render`, `fx::blur` or `fill<7>`.
    ///
    /// Namespaces and template arguments can be left out while only one kernel fits. An overload is chosen by its
    /// parameters, as in `scale(float*, int)`. A linker name works too.
    ///
    /// For an instance of a template that the module lacks, its source is compiled again. That would reset its
    /// variables, so in a module that has any, ask for every instance before the first launch, or name them in
    /// [`Source::with_kernel`].
    pub fn function(&self, name: &str) -> Result<Function> {
        let mut state = lock(&self.0.state);
        let entry = match state.entries.iter().find(|(asked, _)| asked == name) {
            Some((_, entry)) => entry.clone(),
            None => {
                let entry = self.0.context.health.note(self.find(&mut state, name))?;
                state.entries.push((name.into(), entry.clone()));
                entry
            }
        };
        Ok(Function { entry, module: self.clone() })
    }

    fn find(&self, state: &mut State, name: &str) -> Result<Arc<Entry>> {
        let can_instantiate = state.source.is_some() && name.contains('<') && !name.ends_with(')');
        let mut symbol = kernel_named(&state.latest, name, !can_instantiate)?;
        if symbol.is_none() && can_instantiate {
            symbol = match self.instantiate(state, name) {
                Ok(()) => kernel_named(&state.latest, name, false)?,
                Err(error) => Some(kernel_named(&state.latest, name, true)?.ok_or(error)?),
            };
        }
        // A fatbin's kernels cannot be listed under every driver.
        let symbol = symbol.unwrap_or_else(|| Symbol::new(name));
        if let Some((_, entry)) = state.entries.iter().find(|(_, entry)| entry.linker_name == symbol.linker_name) {
            return Ok(entry.clone());
        }
        let kernel = state.latest.kernel(&symbol.linker_name)?.ok_or_else(|| {
            let error = self.lacks("kernel", name, &state.latest.contents().kernels);
            match state.source {
                Some(_) => {
                    error.with_remedy("name a __global__ function, and a template with its arguments, as in fill<7>")
                }
                None => error.with_remedy("a template has to be instantiated in the file that was compiled"),
            }
        })?;
        Ok(Arc::new(Entry::new(symbol, kernel)))
    }

    fn instantiate(&self, state: &mut State, name: &str) -> Result<()> {
        if state.is_used
            && let Some(variable) = state.latest.contents().variables.first()
        {
            let message = format!("compiling {name} now would reset the variable {} of {}", variable.name, self.0.name);
            return Err(Error::invalid(message)
                .with_remedy("ask for it before the module is first used, or name it in Source::with_kernel"));
        }
        let Some(source) = state.source.clone().map(|source| source.with_kernel(name)) else { return Ok(()) };
        source.validate()?;
        let build = self.0.context.compute.compile(&source).map_err(|error| match error.kind() {
            ErrorKind::Compile => error.explained(ErrorKind::Compile, format_args!("there is no kernel {name}")),
            _ => error,
        })?;
        let replaced = std::mem::replace(&mut state.latest, build.into());
        if state.is_used {
            state.earlier.push(replaced);
        } else {
            // Unloading waits for running kernels.
            self.0.context.graveyard.retire_after_streams(replaced);
        }
        state.source = Some(source);
        Ok(())
    }

    /// The names of its kernels. A template is there only as the instances that have been compiled.
    pub fn function_names(&self) -> Vec<String> {
        let build = self.peek();
        let kernels = &build.contents().kernels;
        kernels.iter().map(|kernel| kernel.unique_name(kernels)).collect()
    }

    /// What the compiler had to say, or nothing.
    pub fn warnings(&self) -> &str {
        &self.0.warnings
    }

    /// The `CUmodule`, on the CUDA back end. It is valid for as long as this module, and must not be unloaded.
    ///
    /// Its variables could be changed through it, so a module that has any no longer runs in a queue.
    pub fn raw(&self) -> Result<*mut c_void> {
        let unsupported = || Error::unsupported(format!("the {} back end has no CUDA module", self.0.context.backend));
        self.peek().raw().ok_or_else(unsupported)?;
        let build = self.use_latest();
        build.contents().variables.first().inspect(|variable| self.note_change(&variable.name));
        build.raw().map(|raw| raw as _).ok_or_else(unsupported)
    }

    pub(super) fn note_change(&self, variable: &str) {
        self.0.changed_variable.get_or_init(|| variable.into());
    }

    pub(super) fn changed_variable(&self) -> Option<&str> {
        self.0.changed_variable.get().map(String::as_str)
    }

    pub(super) fn context(&self) -> &Context {
        &self.0.context
    }

    /// Every build that a function may use.
    #[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
    pub(super) fn builds(&self) -> Vec<Build> {
        let state = lock(&self.0.state);
        state.earlier.iter().chain([&state.latest]).cloned().collect()
    }

    /// The latest build, only to look at.
    pub(super) fn peek(&self) -> Build {
        lock(&self.0.state).latest.clone()
    }

    /// The latest build, which from now on stays loaded and keeps the module's variables.
    pub(super) fn use_latest(&self) -> Build {
        let mut state = lock(&self.0.state);
        state.is_used = true;
        state.latest.clone()
    }

    pub(super) fn lacks(&self, what: &str, name: &str, symbols: &[Symbol]) -> Error {
        let names: Vec<_> = symbols.iter().map(|symbol| symbol.unique_name(symbols)).collect();
        let others = if names.is_empty() { String::new() } else { format!("; it has {}", names.join(", ")) };
        Error::invalid(format!("{} has no {what} named {name:?}{others}", self.0.name))
    }

    pub(super) fn check_context(&self, context: &Context, what: impl fmt::Display) -> Result<()> {
        if self.0.context.id == context.id {
            Ok(())
        } else {
            Err(Error::invalid(format!("{what} belongs to another Gpu")))
        }
    }
}

fn kernel_named(build: &Build, name: &str, may_shorten: bool) -> Result<Option<Symbol>> {
    let contents = build.contents();
    let instance = contents.instances.iter().find(|(asked, _)| asked == name);
    Ok(find_symbol(&contents.kernels, instance.map_or(name, |(_, linker_name)| linker_name), may_shorten)?.cloned())
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Module").field("name", &self.0.name).finish_non_exhaustive()
    }
}
