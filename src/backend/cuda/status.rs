//! Turns the statuses of the driver and the runtime into errors.
#![allow(unsafe_code, non_upper_case_globals)]

use std::{
    ffi::{CStr, c_int},
    ptr,
};

use super::{libraries, sys::*};
use crate::error::{DriverCode, Error, ErrorKind, Result};

impl Driver {
    pub(super) fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == CUDA_SUCCESS { Ok(()) } else { Err(error(call, status, &self.describe(status))) }
    }

    /// Whether the work that a query asked about has finished.
    pub(super) fn check_ready(&self, call: &str, status: c_int) -> Result<bool> {
        if status == CUDA_ERROR_NOT_READY { Ok(false) } else { self.check(call, status).map(|()| true) }
    }

    #[cold]
    pub(super) fn describe(&self, status: c_int) -> String {
        let [name, meaning] = [self.cuGetErrorName, self.cuGetErrorString].map(|look_up| {
            let mut text = ptr::null();
            // SAFETY: it writes null or a pointer to a static C string.
            unsafe { (look_up(status, &mut text) == CUDA_SUCCESS && !text.is_null()).then(|| CStr::from_ptr(text)) }
        });
        match name.zip(meaning) {
            Some((name, meaning)) => format!("{} ({status}: {})", name.to_string_lossy(), meaning.to_string_lossy()),
            None => format!("status {status}"),
        }
    }
}

impl Runtime {
    pub(super) fn check(&self, call: &str, status: c_int) -> Result<()> {
        if status == CUDA_SUCCESS {
            return Ok(());
        }
        // The program may use this same runtime, and must not find our failure when it asks for its own.
        // SAFETY: it takes no arguments.
        unsafe { (self.cudaGetLastError)() };
        let driver = libraries::driver().ok();
        let mut text = driver.map_or_else(|| format!("status {status}"), |driver| driver.describe(status));
        if status == cudaErrorInsufficientDriver
            && let (Some(Ok(driver)), Some(runtime)) = (driver.map(Driver::version), self.version())
        {
            text += &format!(": the driver is for CUDA {driver}, and the runtime is of {runtime}");
        }
        Err(error(call, status, &text))
    }
}

/// Whether every later call in the process fails too.
pub(super) fn is_sticky(status: c_int) -> bool {
    matches!(
        status,
        CUDA_ERROR_ECC_UNCORRECTABLE
            | CUDA_ERROR_NVLINK_UNCORRECTABLE
            | CUDA_ERROR_CONTAINED
            | CUDA_ERROR_ILLEGAL_ADDRESS
            | CUDA_ERROR_LAUNCH_TIMEOUT
            | CUDA_ERROR_ASSERT
            | CUDA_ERROR_HARDWARE_STACK_ERROR
            ..=CUDA_ERROR_LAUNCH_FAILED
                | CUDA_ERROR_TENSOR_MEMORY_LEAK
                | CUDA_ERROR_MPS_CLIENT_TERMINATED
                | CUDA_ERROR_EXTERNAL_DEVICE
    )
}

#[cold]
pub(super) fn error(call: &str, status: c_int, description: &str) -> Error {
    let message = format!("{call} failed with {description}");
    let error = match status {
        CUDA_ERROR_LAUNCH_TIMEOUT => Error::new(
            ErrorKind::ComputeLost,
            format!("the display's watchdog ended a kernel that ran for seconds, and CUDA is lost for this process: {message}"),
        )
        .with_remedy("restart the program; split the work into shorter launches, or use a GPU that drives no display"),
        _ if is_sticky(status) => Error::new(
            ErrorKind::ComputeLost,
            format!("a kernel faulted, and CUDA is lost for this process: {message}"),
        )
        .with_remedy(match status {
            CUDA_ERROR_ILLEGAL_ADDRESS => {
                "restart the program; compute-sanitizer finds the access at fault. If every Vulkan program now hangs \
                 when it draws, as on an H200, the GPU needs a restart too"
            }
            _ => "restart the program; compute-sanitizer finds the access at fault",
        }),
        CUDA_ERROR_OUT_OF_MEMORY => Error::out_of_memory(message),
        CUDA_ERROR_NO_DEVICE => Error::new(ErrorKind::NoDevice, message)
            .with_remedy("check that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it"),
        CUDA_ERROR_STUB_LIBRARY => Error::new(ErrorKind::Missing, message)
            .with_remedy("take the toolkit's stubs folder off the library path, and install NVIDIA's driver"),
        cudaErrorInsufficientDriver => Error::new(ErrorKind::Missing, message)
            .with_remedy("the driver is older than the CUDA runtime: update it, or use the runtime of CUDA 12"),
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => Error::new(ErrorKind::Missing, message)
            .with_remedy("libcuda and the kernel module differ in version: reboot after updating the driver"),
        CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => Error::new(ErrorKind::Missing, message).with_remedy(
            "this libcuda is that of the cuda-compat package, which only data-centre GPUs support: take its folder off \
             the library path, or reboot if the driver was just updated",
        ),
        CUDA_ERROR_UNKNOWN if call == "cuInit" => Error::new(ErrorKind::Driver, message).with_remedy(
            "the kernel module nvidia_uvm is missing or stuck, as after a suspend: reload it or reboot, and give a \
             container /dev/nvidia-uvm",
        ),
        CUDA_ERROR_NOT_SUPPORTED => Error::unsupported(message),
        _ => Error::new(ErrorKind::Driver, message),
    };
    error.with_code(DriverCode::Cuda(status))
}
