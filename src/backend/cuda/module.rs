//! Loaded code and its kernels.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ffi::{CStr, CString, c_int},
    ptr,
    sync::Arc,
};

use object::{Object as _, ObjectSection, ObjectSymbol, read::elf::ElfFile64};

use super::{
    code::Code,
    context::{Context, Free, Object},
    hazard,
    libraries::introspection,
    nvrtc::Compiled,
    ptx,
    status::is_sticky,
    sys::*,
    texel_sizes::{POINTER_SYMBOL, TexelSizes},
};
use crate::{
    backend::{
        Contents, Global, Kernel, Module,
        compile::{Hazard, Symbol},
        ffi::library::call,
    },
    error::{DriverCode, Error, ErrorKind, Result},
    vulkan::KernelTables,
};

/// The variable of the prelude through which a kernel in a Vulkan queue reports a trap.
pub(super) const TRAP_REPORT_SYMBOL: &str = "_ZN14vkcuda_checked11trap_reportIvEE";
const LOG_BYTES: usize = 16 << 10;

pub(super) struct CudaModule {
    object: Object,
    contents: Contents,
    /// By kernel, where PTX tells.
    parameter_sizes: HashMap<String, Option<Vec<usize>>>,
    /// For Vulkan, with those of the prelude's pointers that it uses.
    code: Code,
    pointers: Vec<&'static str>,
    _texel_sizes: Arc<TexelSizes>,
}

impl CudaModule {
    pub fn load(context: &Arc<Context>, texel_sizes: &Arc<TexelSizes>, name: &str, compiled: Compiled) -> Result<Self> {
        let (driver, code) = (context.driver, Code::new(&compiled.code)?);
        let load = |raw: &mut Raw| {
            let mut log = vec![0u8; LOG_BYTES + 1];
            let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
            let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
            let image = code.words.as_ptr().cast();
            // SAFETY: the code is whole, and the log has the room that is stated.
            match unsafe { (driver.cuModuleLoadDataEx)(raw, image, 2, options.as_mut_ptr(), values.as_mut_ptr()) } {
                status if matches!(status, CUDA_SUCCESS | CUDA_ERROR_OUT_OF_MEMORY) || is_sticky(status) => {
                    driver.check("cuModuleLoadDataEx", status)
                }
                status => {
                    let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
                    Err(refusal(context, name, &code, status, &log)?.with_code(DriverCode::Cuda(status)))
                }
            }
        };
        // SAFETY: that is how a module is destroyed.
        let object = unsafe { context.own(Free::Driver(driver.cuModuleUnload), load) }?;
        let Compiled { code: bytes, ptx, reads_samplers, warnings, instances } = compiled;
        let ptx = if code.ptx_version.is_some() { String::from_utf8_lossy(&bytes).into() } else { ptx };
        let mut declared = ptx::declarations(&ptx);
        let _current = context.enter()?;
        if ptx.is_empty() {
            declared.kernels = kernel_names(&object)?.into_iter().map(|name| (name, None)).collect();
            declared.variables = cubin_variables(bytemuck::cast_slice(&code.words));
        }
        let mut kernels: Vec<_> = declared.kernels.keys().map(|name| Symbol::new(name)).collect();
        kernels.sort_by(|a, b| a.name.cmp(&b.name).then(a.parameters.cmp(&b.parameters)));
        let variables = declared.variables.iter().map(|name| Symbol::new(name)).filter(|it| !it.is_private()).collect();
        let hazard = if ptx.is_empty() { Some(Hazard::MachineCode) } else { hazard::of_ptx(&ptx, reads_samplers) };
        let contents = Contents { kernels, variables, instances, warnings, hazard };
        // One mention is its declaration.
        let is_used = |symbol: &&str| ptx.matches(symbol).nth(1).is_some();
        let pointers = [POINTER_SYMBOL, TRAP_REPORT_SYMBOL].into_iter().filter(is_used).collect();
        let (parameter_sizes, _texel_sizes) = (declared.kernels, texel_sizes.clone());
        let module = Self { object, contents, parameter_sizes, code, pointers, _texel_sizes };
        if module.pointers.contains(&POINTER_SYMBOL)
            && let Some(pointer) = module.global(POINTER_SYMBOL)?.filter(|pointer| pointer.bytes == size_of::<Raw>())
        {
            let table = texel_sizes.address();
            // SAFETY: both sides have that size, and the second call takes no pointer.
            unsafe {
                call!(driver.cuMemcpyHtoD_v2(pointer.address, (&raw const table).cast(), pointer.bytes))?;
                // The copy may still be under way, and our streams do not wait for the null stream.
                call!(driver.cuStreamSynchronize(0))?;
            }
        }
        Ok(module)
    }

    /// Calls a function of the driver that looks a name up in this module. Gives whether it is there.
    fn find(&self, call: &str, name: &str, look_up: impl FnOnce(&Driver, &CStr) -> c_int) -> Result<bool> {
        let (context, _current) = (&self.object.context, self.object.context.enter()?);
        match CString::new(name).ok().filter(|name| !name.is_empty()).map(|name| look_up(context.driver, &name)) {
            None | Some(CUDA_ERROR_NOT_FOUND) => Ok(false),
            Some(status) => context.driver.check(call, status).map(|()| true),
        }
    }

    fn global(&self, linker_name: &str) -> Result<Option<Global>> {
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is alive, and it writes an address and a size.
        let is_there = self.find("cuModuleGetGlobal", linker_name, |driver, name| unsafe {
            match (driver.cuModuleGetGlobal_v2)(&mut address, &mut bytes, self.object.raw, name.as_ptr()) {
                // It is a kernel's name.
                CUDA_ERROR_INVALID_VALUE => CUDA_ERROR_NOT_FOUND,
                status => status,
            }
        })?;
        Ok(is_there.then_some(Global { address, bytes, is_writable: true }))
    }

    /// The offset and the size of each parameter, unless the driver is too old to tell.
    fn parameters(&self, name: &str, function: Raw) -> Result<Option<(Vec<usize>, Vec<usize>)>> {
        let Some(asking) = introspection() else { return Ok(None) };
        let count = self.parameter_sizes.get(name).and_then(|sizes| Some(sizes.as_ref()?.len()));
        let (mut offsets, mut sizes) = (Vec::new(), Vec::new());
        while Some(sizes.len()) != count {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: it writes two sizes.
            match unsafe { (asking.cuFuncGetParamInfo)(function, sizes.len(), &mut offset, &mut size) } {
                // The driver tells the count only by this failure, which compute-sanitizer reports as an error.
                CUDA_ERROR_INVALID_VALUE => break,
                status => self.object.context.driver.check("cuFuncGetParamInfo", status)?,
            }
            offsets.push(offset);
            sizes.push(size);
        }
        Ok(Some((offsets, sizes)))
    }
}

/// None under a driver that is too old to tell.
fn kernel_names(module: &Object) -> Result<Vec<String>> {
    let (driver, mut count) = (module.context.driver, 0);
    let Some(asking) = introspection() else { return Ok(Vec::new()) };
    // SAFETY: it writes one integer.
    driver.check("cuModuleGetFunctionCount", unsafe { (asking.cuModuleGetFunctionCount)(&mut count, module.raw) })?;
    let mut functions = vec![0; count as usize];
    if count > 0 {
        // SAFETY: there is room for that many.
        let status = unsafe { (asking.cuModuleEnumerateFunctions)(functions.as_mut_ptr(), count, module.raw) };
        driver.check("cuModuleEnumerateFunctions", status)?;
    }
    let name = |function| {
        let mut name = c"".as_ptr();
        // SAFETY: it writes a pointer to a C string that lives as long as the module.
        unsafe {
            driver.check("cuFuncGetName", (asking.cuFuncGetName)(&mut name, function)).map(|()| CStr::from_ptr(name))
        }
    };
    functions.into_iter().map(|function| Ok(name(function)?.to_string_lossy().into())).collect()
}

/// None for a fatbin, whose parts may be compressed.
fn cubin_variables(code: &[u8]) -> Vec<String> {
    let Ok(file): Result<ElfFile64<'_>, _> = ElfFile64::parse(code) else { return Vec::new() };
    let names = file.symbols().filter(|symbol| symbol.size() > 0).filter_map(|symbol| {
        let section = file.section_by_index(symbol.section_index()?).ok()?.name().ok()?;
        (section.starts_with(".nv.global") || section == ".nv.constant3").then(|| symbol.name().ok())?
    });
    names.map(Into::into).collect()
}

fn refusal(context: &Context, name: &str, code: &Code, status: c_int, log: &str) -> Result<Error> {
    let (version, architecture) = (context.driver.version()?, context.driver.architecture(context.device)?);
    let failure = format!("cuModuleLoadDataEx failed with {}\n{log}", context.driver.describe(status));
    let error =
        |cause: &str| Error::new(ErrorKind::Compile, format!("{name} did not load: {cause}{failure}").trim_end());
    Ok(match (status, &code.ptx_version) {
        (CUDA_ERROR_UNSUPPORTED_PTX_VERSION, ptx) => {
            let ptx = ptx.as_ref().map_or("its PTX".into(), |ptx| format!("PTX version {ptx}"));
            error(&format!("{ptx} is newer than this driver, which is for CUDA {version}: ")).with_remedy(format!(
                "update the driver, or build with CUDA {version} or older, or build a cubin for sm_{architecture}"
            ))
        }
        (CUDA_ERROR_NO_BINARY_FOR_GPU, _) => error(&format!("it has no code for this GPU, an sm_{architecture}: "))
            .with_remedy(format!("build it with -arch=sm_{architecture}")),
        _ => error(""),
    })
}

impl Module for CudaModule {
    fn contents(&self) -> &Contents {
        &self.contents
    }

    fn kernel(&self, linker_name: &str) -> Result<Option<Kernel>> {
        let (context, mut raw) = (&self.object.context, 0);
        let (driver, _current) = (context.driver, context.enter()?);
        // SAFETY: the module is alive, and it writes one handle.
        let look_up = |driver: &Driver, name: &CStr| unsafe {
            (driver.cuModuleGetFunction)(&mut raw, self.object.raw, name.as_ptr())
        };
        if !self.find("cuModuleGetFunction", linker_name, look_up)? {
            return Ok(None);
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { call!(driver.cuFuncGetAttribute(&mut value, attribute, raw)) }.map(|()| value.cast_unsigned())
        };
        // A kernel has to opt in to more than 48 KiB. What a launch does not ask for stays with the cache.
        let static_shared_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
        let max_shared_bytes = (context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
            .saturating_sub(static_shared_bytes);
        let dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: it takes no pointer.
        unsafe { call!(driver.cuFuncSetAttribute(raw, dynamic, max_shared_bytes.cast_signed())) }?;
        let (parameter_offsets, sizes) = self.parameters(linker_name, raw)?.unzip();
        Ok(Some(Kernel {
            raw,
            parameter_sizes: sizes.or_else(|| self.parameter_sizes.get(linker_name).cloned().flatten()),
            parameter_offsets,
            static_shared_bytes,
            max_block_threads: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_shared_bytes,
            hazard: hazard::of_local_memory(attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?),
        }))
    }

    unsafe fn blocks_per_multiprocessor(&self, kernel: &Kernel, threads: u32, shared_bytes: u32) -> Result<u32> {
        let (driver, _current, mut blocks) = (self.object.context.driver, self.object.context.enter()?, 0);
        let (threads, shared_bytes) = (threads.cast_signed(), shared_bytes as usize);
        // SAFETY: the kernel is alive, and it writes one integer.
        unsafe {
            call!(driver.cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, kernel.raw, threads, shared_bytes))
        }?;
        Ok(blocks.cast_unsigned())
    }

    fn variable(&self, linker_name: &str) -> Result<Option<Global>> {
        if Symbol::new(linker_name).is_private() { Ok(None) } else { self.global(linker_name) }
    }

    unsafe fn read(&self, address: u64, into: &mut [u8]) -> Result<()> {
        let (driver, _current) = (self.object.context.driver, self.object.context.enter()?);
        // SAFETY: the caller's promise. The copy has finished when the call returns.
        unsafe { call!(driver.cuMemcpyDtoH_v2(into.as_mut_ptr().cast(), address, into.len())) }
    }

    fn code_for_vulkan(&self, tables: &KernelTables) -> Result<(Vec<u64>, usize)> {
        let mut code = self.code.clone();
        for &symbol in &self.pointers {
            let address =
                if symbol == POINTER_SYMBOL { tables.texel_sizes_address() } else { tables.trap_report_address() };
            code.set_pointer(symbol, address).ok_or_else(|| {
                Error::unsupported("NVRTC gave no cubin for this GPU, which a launch in a queue needs")
                    .with_remedy("install a newer NVRTC")
            })?;
        }
        Ok((code.words, code.len))
    }

    fn raw(&self) -> Option<u64> {
        Some(self.object.raw)
    }
}
