//! Loaded code and its kernels.
#![allow(unsafe_code)]

use std::{
    collections::HashMap,
    ffi::{CStr, CString, c_int},
    ptr,
    sync::Arc,
};

use super::{
    code::{Code, parameter_counts},
    context::{Context, Free, Object},
    status::is_sticky,
    sys::*,
};
use crate::{
    backend::{Kernel, Module, ffi::library::call, no_such_kernel},
    error::{DriverCode, Error, ErrorKind, Result},
};

const LOG_BYTES: usize = 16 << 10;

pub(super) struct CudaModule {
    object: Object,
    name: String,
    /// By kernel, where PTX tells.
    parameter_counts: HashMap<String, usize>,
}

impl CudaModule {
    /// `ptx` is what the compiler made `bytes` from, or empty.
    pub fn load(context: &Arc<Context>, name: &str, bytes: &[u8], ptx: &[u8]) -> Result<Self> {
        let (driver, code) = (context.driver, Code::new(bytes)?);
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
        Ok(Self { object, name: name.into(), parameter_counts: parameter_counts(ptx) })
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        let (driver, mut count) = (self.object.context.driver, 0);
        // SAFETY: it writes one integer.
        unsafe { call!(driver.cuModuleGetFunctionCount(&mut count, self.object.raw)) }?;
        let mut functions = vec![0; count as usize];
        if count > 0 {
            // SAFETY: there is room for that many.
            unsafe { call!(driver.cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, self.object.raw)) }?;
        }
        let name = |function| {
            let mut name = c"".as_ptr();
            // SAFETY: it writes a pointer to a C string that lives as long as the module.
            unsafe { call!(driver.cuFuncGetName(&mut name, function)).map(|()| CStr::from_ptr(name)) }
        };
        functions.into_iter().map(|function| Ok(name(function)?.to_string_lossy().into())).collect()
    }

    fn parameter_sizes(&self, name: &str, function: Raw) -> Result<Vec<usize>> {
        let (driver, mut sizes) = (self.object.context.driver, Vec::new());
        while self.parameter_counts.get(name) != Some(&sizes.len()) {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: it writes two sizes.
            match unsafe { (driver.cuFuncGetParamInfo)(function, sizes.len(), &mut offset, &mut size) } {
                // The driver tells the count only by this failure, which compute-sanitizer reports as an error.
                CUDA_ERROR_INVALID_VALUE => break,
                status => driver.check("cuFuncGetParamInfo", status)?,
            }
            sizes.push(size);
        }
        Ok(sizes)
    }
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
    fn kernel(&self, name: &str) -> Result<Kernel> {
        let context = &self.object.context;
        let (driver, _current, mut raw) = (context.driver, context.enter()?, 0);
        // SAFETY: the module is alive, and it writes one handle.
        let find = |name: CString| unsafe { (driver.cuModuleGetFunction)(&mut raw, self.object.raw, name.as_ptr()) };
        match CString::new(name).ok().filter(|name| !name.is_empty()).map(find) {
            None | Some(CUDA_ERROR_NOT_FOUND) => return Err(no_such_kernel(&self.name, name, &self.kernel_names()?)),
            Some(status) => driver.check("cuModuleGetFunction", status)?,
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { call!(driver.cuFuncGetAttribute(&mut value, attribute, raw)) }.map(|()| value.cast_unsigned())
        };
        // A kernel has to opt in to more than 48 KiB. What a launch does not ask for stays with the cache.
        let max_shared_bytes = (context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?)
            .saturating_sub(attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?);
        let dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: it takes no pointer.
        unsafe { call!(driver.cuFuncSetAttribute(raw, dynamic, max_shared_bytes.cast_signed())) }?;
        Ok(Kernel {
            raw,
            parameter_sizes: self.parameter_sizes(name, raw)?,
            max_block_threads: attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_shared_bytes,
        })
    }
}
