//! Declarations, as in ROCm 6.2 and later. Statuses, enums and handles are integers.
#![allow(unsafe_code, non_snake_case, non_camel_case_types, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_uint, c_void};

// HIP copied these layouts from CUDA.
pub(super) use crate::backend::cuda::sys::{
    Raw, cudaExternalMemoryBufferDesc as hipExternalMemoryBufferDesc,
    cudaExternalMemoryHandleDesc as hipExternalMemoryHandleDesc, cudaResourceDesc as hipResourceDesc,
    cudaTextureDesc as hipTextureDesc,
};
use crate::backend::ffi::{
    descriptor::Descriptor,
    library::{constants, function_table},
};

function_table! {
    /// `libamdhip64`. Its semaphore functions are left out: on Linux, importing one can abort the process.
    Hip {
        hipRuntimeGetVersion(*mut c_int);
        hipGetLastError();
        hipDrvGetErrorName(c_int, *mut *const c_char);
        hipGetDeviceCount(*mut c_int);
        hipGetDevicePropertiesR0600(*mut hipDeviceProp_tR0600, c_int);
        hipDeviceGetAttribute(*mut c_int, c_int, c_int);
        hipGetDevice(*mut c_int);
        hipSetDevice(c_int);
        hipImportExternalMemory(*mut Raw, *const Descriptor<hipExternalMemoryHandleDesc>);
        hipDestroyExternalMemory(Raw);
        hipExternalMemoryGetMappedBuffer(*mut Raw, Raw, *const Descriptor<hipExternalMemoryBufferDesc>);
        hipMalloc(*mut Raw, usize);
        hipFree(Raw);
        hipHostMalloc(*mut Raw, usize, c_uint);
        hipHostFree(Raw);
        hipMemcpyHtoD(Raw, *const c_void, usize);
        hipMemcpyDtoH(*mut c_void, Raw, usize);
        hipMemcpyDtoDAsync(Raw, Raw, usize, Raw);
        hipMemcpy2DAsync(Raw, usize, Raw, usize, usize, usize, c_int, Raw);
        hipCreateTextureObject(
            *mut Raw, *const Descriptor<hipResourceDesc>, *const Descriptor<hipTextureDesc>, *const c_void
        );
        hipDestroyTextureObject(Raw);
        hipStreamCreateWithFlags(*mut Raw, c_uint);
        hipStreamDestroy(Raw);
        hipStreamSynchronize(Raw);
        hipModuleLoadData(*mut Raw, *const c_void);
        hipModuleUnload(Raw);
        hipModuleGetFunction(*mut Raw, Raw, *const c_char);
        hipModuleGetGlobal(*mut Raw, *mut usize, Raw, *const c_char);
        hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Raw, c_int, usize);
        hipModuleLaunchCooperativeKernel(Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *const *const c_void);
        hipModuleLaunchKernel(
            Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *const *const c_void, *mut *mut c_void
        );
    }
}

function_table! {
    /// `libhiprtc`
    Hiprtc {
        hiprtcVersion(*mut c_int, *mut c_int);
        hiprtcCreateProgram(*mut Raw, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
        hiprtcDestroyProgram(*mut Raw);
        hiprtcCompileProgram(Raw, c_int, *const *const c_char);
        hiprtcAddNameExpression(Raw, *const c_char);
        hiprtcGetLoweredName(Raw, *const c_char, *mut *const c_char);
        hiprtcGetProgramLogSize(Raw, *mut usize);
        hiprtcGetProgramLog(Raw, *mut c_char);
        hiprtcGetCodeSize(Raw, *mut usize);
        hiprtcGetCode(Raw, *mut c_char);
    }
}

/// The fields that we read, with the bytes between them.
#[derive(Clone, Copy, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct hipDeviceProp_tR0600 {
    pub name: [u8; 256],
    _identity: [u8; 40],
    pub sharedMemPerBlock: u64,
    _registers: [u8; 20],
    pub maxThreadsDim: [u32; 3],
    pub maxGridSize: [u32; 3],
    _clock: [u8; 20],
    pub textureAlignment: u64,
    pub texturePitchAlignment: u64,
    _overlap: u32,
    pub multiProcessorCount: u32,
    _modes: [u8; 24],
    pub maxTexture1DLinear: u32,
    pub maxTexture2D: [u32; 2],
    _arrays: [u8; 156],
    pub pciBusID: u32,
    pub pciDeviceID: u32,
    pub pciDomainID: u32,
    _features: [u8; 564],
    pub gcnArchName: [u8; 256],
    _amd: [u8; 56],
}

constants! {
    hipSuccess = 0;
    hipErrorOutOfMemory = 2;
    hipErrorNoDevice = 100;
    hipErrorNotSupported = 801;
    hipDeviceAttributeImageSupport = 10014;
    hipMemcpyDeviceToDevice = 3;
    hipStreamNonBlocking = 1;
    hipHostMallocCoherent = 0x4000_0000;
}
