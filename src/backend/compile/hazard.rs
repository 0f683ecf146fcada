//! Finds what would make a module behave otherwise in a Vulkan queue than on a stream, or is not known to work there.

use std::collections::{HashMap, HashSet};

use super::Symbol;
use crate::error::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Hazard {
    /// Vulkan's copy of the module has its own variables, and no call gives their addresses.
    ChangedVariable(String),
    /// A function that the CUDA driver supplies, such as `printf`.
    DriverFunction(String),
    /// Nothing is known of the stack that Vulkan gives to these three.
    Recursion(String),
    CallThroughPointer,
    LocalMemory(u32),
    Clusters,
    /// It would read them all with one sampler, whichever it was given.
    Textures,
    MachineCode,
}

impl Hazard {
    /// For a function that a module calls and does not define.
    pub fn of_import(linker_name: &str) -> Self {
        Self::DriverFunction(match linker_name {
            "vprintf" => "printf".into(),
            "__assertfail" => "assert".into(),
            _ => Symbol::new(linker_name).name,
        })
    }

    pub fn refusal(&self, kernel: &str) -> Error {
        const APART: &str = "use a stream, or keep that code in a module of its own";
        let (cause, remedy) = match self {
            Self::ChangedVariable(name) => (
                format!("may change the variable {name}, of which Vulkan has its own copy"),
                "keep what changes in a buffer, and declare the rest const or __constant__",
            ),
            Self::DriverFunction(name) if name == "assert" => ("calls assert".into(), "define NDEBUG, or use a stream"),
            Self::DriverFunction(name) => (format!("calls {name}"), APART),
            Self::Recursion(name) => (format!("has the recursive function {name}"), APART),
            Self::CallThroughPointer => ("calls a virtual function, or one through a pointer".into(), APART),
            Self::LocalMemory(bytes) => {
                (format!("gives it {bytes} bytes of local memory, which is over 1 KiB"), "use a stream")
            }
            Self::Clusters => ("has a kernel for clusters of blocks".into(), APART),
            Self::Textures => (
                "reads textures, and was not compiled for Vulkan's samplers".into(),
                "compile its source with NVRTC 12.9 or later, or use a stream",
            ),
            Self::MachineCode => {
                ("is a cubin or a fatbin, which cannot be checked".into(), "load its source or PTX, or use a stream")
            }
        };
        Error::unsupported(format!("the kernel {kernel} cannot run in a queue: its module {cause}")).with_remedy(remedy)
    }
}

/// A function, or the initial value of a variable.
#[derive(Default)]
pub(crate) struct Routine<'a> {
    /// The functions and variables that it names.
    pub names: Vec<&'a str>,
    /// For each value, those that are made from it and so may point where it does.
    pub flows: HashMap<&'a str, Vec<&'a str>>,
    /// Values that it writes through, or hands to something that might.
    pub exposed: HashSet<&'a str>,
    pub hazard: Option<Hazard>,
}

/// A module, as far as PTX and LLVM's IR are alike.
#[derive(Default)]
pub(crate) struct Program<'a> {
    pub kernels: Vec<&'a str>,
    /// Those that a kernel could write to.
    pub variables: HashSet<&'a str>,
    pub functions: HashSet<&'a str>,
    pub routines: HashMap<&'a str, Routine<'a>>,
}

impl<'a> Program<'a> {
    /// The first in what the kernels can reach.
    pub fn hazard(&self) -> Option<Hazard> {
        let (mut seen, mut open) = (HashSet::new(), HashSet::new());
        // A name comes up twice: to enter its routine, and to leave it.
        let mut stack: Vec<_> = self.kernels.iter().map(|&kernel| (kernel, true)).collect();
        while let Some((name, enters)) = stack.pop() {
            let Some(routine) = self.routines.get(name) else { continue };
            if !enters {
                open.remove(name);
            } else if open.contains(name) && self.functions.contains(name) {
                return Some(Hazard::Recursion(Symbol::new(name).name));
            } else if seen.insert(name) {
                if let Some(hazard) = routine.hazard.clone().or_else(|| self.changed_by(routine)) {
                    return Some(hazard);
                }
                open.insert(name);
                stack.push((name, false));
                stack.extend(routine.names.iter().map(|&name| (name, true)));
            }
        }
        None
    }

    fn changed_by(&self, routine: &Routine<'a>) -> Option<Hazard> {
        let mut seen = HashSet::new();
        let mut is_exposed = |variable: &'a str| {
            let mut values = vec![variable];
            while let Some(value) = values.pop() {
                if routine.exposed.contains(value) {
                    return true;
                }
                values.extend(routine.flows.get(value).into_iter().flatten().filter(|&&made| seen.insert(made)));
            }
            false
        };
        let variable = routine.names.iter().find(|&&name| self.variables.contains(name) && is_exposed(name))?;
        Some(Hazard::ChangedVariable(Symbol::new(variable).name))
    }
}

/// Whether a variable is the user's, and not a compiler's table.
pub(crate) fn is_users(linker_name: &str) -> bool {
    !linker_name.starts_with("_ZTV") && !Symbol::new(linker_name).is_private()
}
