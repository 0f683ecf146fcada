//! A module's `__constant__` and `__device__` variables.
#![allow(unsafe_code)]

use std::{any::type_name, fmt, iter, marker::PhantomData, sync::OnceLock};

use bytemuck::Pod;

use super::{Module, Scope, Stream};
use crate::{
    backend::{
        Global,
        compile::{Symbol, find_symbol, mangled_variable},
    },
    error::{Error, Result},
    sync::{Activity, EventKind},
};

/// A `__constant__` or `__device__` variable, as an array of `T`. A variable that is one `T` has the length 1.
///
/// ```no_run
/// # fn sum(module: &vkcuda::Module, stream: &mut vkcuda::Stream) -> vkcuda::Result<()> {
/// let taps = module.variable::<i32>("taps")?; // __constant__ int taps[3];
/// stream.scope(|cuda| cuda.write_variable(&taps, &[1, 2, 3]))?;
/// assert_eq!(stream.read_variable(&taps)?, [1, 2, 3]);
/// # Ok(()) }
/// ```
///
/// It is not a shared resource, so nothing orders its use on one stream with its use on another.
#[derive(Clone)]
pub struct Variable<T: Pod> {
    symbol: Symbol,
    len: usize,
    /// In the module's build at the first use.
    bound: OnceLock<Global>,
    module: Module,
    element: PhantomData<fn(T) -> T>,
}

impl Module {
    /// The names of its variables, as [`Module::variable`] takes them. A fatbin's may not be listed.
    pub fn variable_names(&self) -> Vec<String> {
        let build = self.peek();
        let listed = &build.contents().variables;
        let is_unique = |symbol: &Symbol| listed.iter().filter(|other| other.name == symbol.name).count() == 1;
        listed.iter().map(|symbol| if is_unique(symbol) { &symbol.name } else { &symbol.linker_name }.clone()).collect()
    }

    /// The variable that the source calls `name`, such as `taps` or `fx::taps`. Its size is a whole number of `T`s.
    ///
    /// Namespaces can be left out while only one variable fits, except in a fatbin.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Variable<T>> {
        let build = self.peek();
        let listed = &build.contents().variables;
        let symbol = find_symbol(listed, name, true)?.cloned().unwrap_or_else(|| Symbol::new(&mangled_variable(name)));
        let global = self.context().health.note(build.variable(&symbol.linker_name))?;
        let Global { bytes, .. } = global.ok_or_else(|| self.lacks("variable", name, listed))?;
        if bytes.checked_rem(size_of::<T>()) != Some(0) {
            return Err(Error::invalid(format!(
                "the variable {} has {bytes} bytes, which are not a whole number of {}, at {} bytes each",
                symbol.name,
                type_name::<T>(),
                size_of::<T>()
            )));
        }
        Ok(Variable {
            symbol,
            len: bytes / size_of::<T>(),
            bound: OnceLock::new(),
            module: self.clone(),
            element: PhantomData,
        })
    }
}

impl<T: Pod> Variable<T> {
    /// The variable's name, with its namespaces.
    pub fn name(&self) -> &str {
        &self.symbol.name
    }

    /// The number of elements.
    #[expect(clippy::len_without_is_empty, reason = "a variable is never empty")]
    pub fn len(&self) -> usize {
        self.len
    }

    fn bind(&self, scope: &Scope) -> Result<Global> {
        self.module.check_context(&scope.context, format_args!("the variable {}", self.name()))?;
        if let Some(&global) = self.bound.get() {
            return Ok(global);
        }
        let global = scope.context.health.note(self.module.use_latest().variable(&self.symbol.linker_name))?;
        let global = global.filter(|global| global.bytes == self.len * size_of::<T>()).ok_or_else(|| {
            Error::invalid(format!("the variable {} has changed in its source, which was compiled again", self.name()))
        })?;
        Ok(*self.bound.get_or_init(|| global))
    }
}

impl Scope {
    /// Replaces all of a variable. Kernels that were launched on this stream before see the old values, and later ones
    /// the new. The host does not wait.
    pub fn write_variable<T: Pod>(&self, variable: &Variable<T>, values: &[T]) -> Result<()> {
        if values.len() != variable.len {
            let (name, element) = (variable.name(), type_name::<T>());
            return Err(Error::invalid(format!(
                "the variable {name} holds {} of {element}, not {}",
                variable.len,
                values.len()
            ))
            .with_remedy("match its type, or write a part of it with write_variable_at"));
        }
        self.write_variable_at(variable, 0, values)
    }

    /// As [`Scope::write_variable`], for the elements from `start` on.
    pub fn write_variable_at<T: Pod>(&self, variable: &Variable<T>, start: usize, values: &[T]) -> Result<()> {
        let (name, end) = (variable.name(), start.saturating_add(values.len()));
        if end > variable.len {
            return Err(Error::invalid(format!(
                "{start}..{end} is not within the {} elements of {name}",
                variable.len
            )));
        }
        let (mut lane, global) = (self.stream_lane("write_variable")?, variable.bind(self)?);
        if !global.is_writable {
            return Err(Error::invalid(format!("the variable {name} is const, so kernels would not see a change")));
        }
        variable.module.note_change(name);
        let address = global.address + (start * size_of::<T>()) as u64;
        let describe = || Activity::new(EventKind::Copy, "write variable", iter::empty());
        // SAFETY: the bytes lie within the variable, and its module is retired until this stream's work has run.
        let write =
            |stream: &mut dyn crate::backend::Stream| unsafe { stream.write(address, bytemuck::cast_slice(values)) };
        self.context.health.note(lane.enqueue(describe, write))
    }
}

impl Stream {
    /// Waits for this stream's work so far, and gives all of a variable.
    pub fn read_variable<T: Pod>(&mut self, variable: &Variable<T>) -> Result<Vec<T>> {
        // The signal of this scope also follows what the owner of a borrowed stream has enqueued.
        let global =
            self.scope(|cuda| cuda.stream_lane("variables")?.prepare_work().and_then(|()| variable.bind(cuda)))?;
        self.wait()?;
        let mut values = bytemuck::try_zeroed_vec(variable.len)
            .map_err(|()| Error::out_of_memory(format!("the host cannot spare {} bytes", global.bytes)))?;
        // SAFETY: the values have the variable's size. A module with variables keeps the build that is in use.
        let outcome = unsafe { variable.module.peek().read(global.address, bytemuck::cast_slice_mut(&mut values)) };
        variable.module.context().health.note(outcome).map(|()| values)
    }
}

impl<T: Pod> fmt::Debug for Variable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Variable").field("name", &self.name()).field("element", &type_name::<T>()))
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}
