//! A compiled module, loaded into this process.
#![allow(unsafe_code)]

use std::{collections::HashMap, mem, path::Path, ptr, slice, sync::Mutex};

use object::{
    Object, ObjectSection, ObjectSegment, ObjectSymbol, SectionKind, SymbolFlags, SymbolKind, elf, read::elf::Dyn,
};

use super::{
    abi::RunFn,
    block::Fault,
    compiler::SOURCE_FILE,
    scan::{DYNAMIC_SHARED_BYTES, DYNAMIC_SHARED_SYMBOL},
};
use crate::{
    backend::{
        Contents, Global, Kernel, Module,
        compile::{Symbol, did_not_compile},
    },
    error::{Error, ErrorKind, Result},
    os::lock,
    types::Source,
};

/// What the symbol of a pointer to the entry of one of [`Source::kernels`] starts with.
pub(super) const INSTANCE_PREFIX: &str = "vkcuda_instance_";
/// Exported by the prelude, so that the addresses of the other symbols can be worked out.
const ANCHOR: &str = "vkcuda_anchor";
/// Parts of the names of what the prelude keeps for each thread.
const OWN_VARIABLES: [&str; 5] = ["vkcuda_", "threadIdx", "blockIdx", "blockDim", "gridDim"];
const MOST_STATIC_SHARED_BYTES: u64 = 48 << 10;

/// Held while the host copies to or from a variable, which two streams may ask for at once.
pub(super) static VARIABLE_ACCESS: Mutex<()> = Mutex::new(());

type File<'a> = object::read::elf::ElfFile64<'a>;
type Segment<'a, 'b> = object::read::elf::ElfSegment64<'a, 'b>;

pub(super) struct LoadedKernel {
    name: String,
    source_name: String,
    pub run: RunFn,
    parameter_sizes: Vec<usize>,
}

impl LoadedKernel {
    pub fn explain(&self, fault: Fault) -> Error {
        let (block, thread, reason, place) = match fault {
            Fault::Kernel { block, thread, reason, place } => (block, thread, reason, place),
            Fault::Host(error) => return error,
        };
        let place = place.map_or(String::new(), |(file, line)| {
            format!(" at {}:{line}", if file.ends_with(SOURCE_FILE) { &self.source_name } else { &file })
        });
        let message =
            format!("the kernel {} trapped in block {block:?}, thread {thread:?}: {reason}{place}", self.name);
        Error::new(ErrorKind::ComputeLost, message).with_remedy("fix the kernel, and open a new Gpu")
    }
}

/// Whether the dynamic linker would call anything in this shared object, or it cannot be read.
pub(super) fn runs_code_at_load(bytes: &[u8]) -> bool {
    let check = || {
        let file = File::parse(bytes).ok()?;
        let (entries, _) = file.elf_section_table().dynamic(file.endian(), bytes).ok()??;
        let calls = [elf::DT_INIT, elf::DT_FINI, elf::DT_INIT_ARRAY, elf::DT_FINI_ARRAY, elf::DT_PREINIT_ARRAY];
        let is_resolver =
            |flags| matches!(flags, SymbolFlags::Elf { st_info, .. } if st_info.st_type() == elf::STT_GNU_IFUNC);
        Some(
            entries.iter().any(|entry| calls.contains(&entry.d_tag(file.endian())))
                || file.symbols().any(|symbol| !symbol.is_undefined() && is_resolver(symbol.flags())),
        )
    };
    check().unwrap_or(true)
}

pub(super) struct SharedObject {
    contents: Contents,
    kernels: HashMap<String, LoadedKernel>,
    variables: HashMap<String, Global>,
    /// Of all its kernels together, since symbols do not tell whose each array is.
    static_shared_bytes: u32,
    _library: libloading::Library,
}

impl SharedObject {
    /// # Safety
    /// `path` holds `bytes`, which were built from `source` behind our prelude, and run no code when they are loaded.
    pub unsafe fn load(path: &Path, bytes: &[u8], source: &Source, mut contents: Contents) -> Result<Self> {
        let failed = |error: libloading::Error| {
            let reason = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
            Error::new(ErrorKind::Compile, format!("cannot load the compiled {}: {reason}", source.name))
                .with_remedy("set TMPDIR to a folder whose files may be run")
                .with_source(error)
        };
        let file = File::parse(bytes).map_err(|error| did_not_compile(source, &error.to_string()))?;
        let anchor = file.symbol_by_name(ANCHOR).ok_or_else(|| did_not_compile(source, "it has no symbols"))?;
        // SAFETY: the caller's promise.
        let library = unsafe { libloading::Library::new(path) }.map_err(failed)?;
        // SAFETY: only its address is used.
        let base = *unsafe { library.get::<*const u8>(ANCHOR) }.map_err(failed)? as u64 - anchor.address();

        // The source can define any symbol, so nothing that one points to is trusted to lie in the module.
        let words = |address: u64, count: u64| {
            let (start, bytes) = (address.checked_sub(base)?, count.checked_mul(8)?);
            let holds = |it: &Segment<'_, '_>| {
                start.checked_sub(it.address()).is_some_and(|at| at.saturating_add(bytes) <= it.size())
            };
            // SAFETY: the bytes lie in a segment, which is mapped, and none of the module's code has run yet.
            let read = || unsafe { slice::from_raw_parts(address as *const u8, bytes as usize) };
            file.segments().any(|segment| holds(&segment)).then(|| bytemuck::pod_collect_to_vec::<u8, u64>(read()))
        };

        let (mut kernels, mut variables, mut instances) = (HashMap::new(), HashMap::new(), Vec::new());
        let (mut entries, mut static_shared_bytes) = (HashMap::new(), 0_u64);
        for symbol in file.symbols().filter(|symbol| symbol.size() > 0) {
            let (name, address) = (symbol.name().unwrap_or_default(), base + symbol.address());
            let Some(section) = symbol.section_index().and_then(|index| file.section_by_index(index).ok()) else {
                continue;
            };
            if symbol.kind() == SymbolKind::Tls
                && name != DYNAMIC_SHARED_SYMBOL
                && symbol.size() > MOST_STATIC_SHARED_BYTES
            {
                let log = format!("{} uses too much shared data: the limit is 48 KiB", Symbol::new(name).name);
                return Err(did_not_compile(source, &log).with_remedy("make it extern __shared__"));
            } else if symbol.kind() != SymbolKind::Data {
                let is_own = OWN_VARIABLES.iter().any(|own| name.contains(own));
                static_shared_bytes += if symbol.kind() == SymbolKind::Tls && !is_own { symbol.size() } else { 0 };
                continue;
            } else if let Some(kernel) = kernel_of_entry(name) {
                let Some([run, count, sizes]) = words(address, 3).and_then(|entry| <[u64; 3]>::try_from(entry).ok())
                else {
                    continue;
                };
                let Some(sizes) = words(sizes, count).filter(|_| run != 0) else { continue };
                // SAFETY: it is not null, and whoever launches the kernel vouches for its code.
                let run = unsafe { mem::transmute::<usize, RunFn>(run as usize) };
                let (source_name, parameter_sizes) =
                    (source.name.clone(), sizes.iter().map(|&size| size as usize).collect());
                kernels
                    .insert(name.into(), LoadedKernel { name: kernel.name.clone(), source_name, run, parameter_sizes });
                entries.insert(address, name);
                contents.kernels.push(kernel);
            } else if let Some(index) = name.strip_prefix(INSTANCE_PREFIX).and_then(|it| it.parse::<usize>().ok()) {
                instances.extend(words(address, 1).map(|entry| (index, entry[0])));
            } else {
                let is_relocated = section.name().is_ok_and(|name| name.starts_with(".data.rel.ro"));
                let is_writable =
                    matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData) && !is_relocated;
                variables.insert(name.into(), Global { address, bytes: symbol.size() as usize, is_writable });
                contents.variables.push(Symbol::new(name));
            }
        }
        let named =
            |(index, entry)| Some((source.kernels.get::<usize>(index)?.clone(), entries.get(&entry)?.to_string()));
        contents.instances = instances.into_iter().filter_map(named).collect();
        contents.variables.retain(|variable| !variable.is_private() && !variable.name.contains("vkcuda_kernel_"));
        variables.retain(|name, _| contents.variables.iter().any(|variable| variable.linker_name == *name));
        let static_shared_bytes = static_shared_bytes.min(MOST_STATIC_SHARED_BYTES) as u32;
        Ok(Self { contents, kernels, variables, static_shared_bytes, _library: library })
    }
}

/// The kernel in the symbol of `vkcuda_cpu::EntryOf<&kernel>::entry`.
fn kernel_of_entry(symbol: &str) -> Option<Symbol> {
    let demangled = symbol.starts_with("_ZN10vkcuda_cpu7EntryOfI").then(|| Symbol::demangle(symbol))??;
    let kernel = demangled.strip_prefix("vkcuda_cpu::EntryOf<&")?.strip_suffix(">::entry")?.trim();
    let kernel = kernel
        .strip_prefix('(')
        .and_then(|it| it.strip_suffix(')'))
        .filter(|_| !kernel.starts_with("(anon"))
        .unwrap_or(kernel);
    Some(Symbol::of_signature(symbol, kernel.trim_start_matches("void ")))
}

impl Module for SharedObject {
    fn contents(&self) -> &Contents {
        &self.contents
    }

    fn kernel(&self, linker_name: &str) -> Result<Option<Kernel>> {
        Ok(self.kernels.get(linker_name).map(|kernel| Kernel {
            raw: ptr::from_ref(kernel) as u64,
            parameter_sizes: Some(kernel.parameter_sizes.clone()),
            parameter_offsets: None,
            max_block_threads: 1024,
            static_shared_bytes: self.static_shared_bytes,
            max_shared_bytes: DYNAMIC_SHARED_BYTES,
            hazard: None,
        }))
    }

    /// A block's shared memory belongs to its core.
    unsafe fn blocks_per_multiprocessor(&self, _kernel: &Kernel, _threads: u32, _shared_bytes: u32) -> Result<u32> {
        Ok(1)
    }

    fn variable(&self, linker_name: &str) -> Result<Option<Global>> {
        Ok(self.variables.get(linker_name).copied())
    }

    unsafe fn read(&self, address: u64, into: &mut [u8]) -> Result<()> {
        let _alone = lock(&VARIABLE_ACCESS);
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(address as *const u8, into.as_mut_ptr(), into.len()) };
        Ok(())
    }
}
