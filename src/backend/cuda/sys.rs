//! Declarations: the functions that are loaded, and what `cuda-runtime-sys` lacks.
//!
//! Statuses and enums are integers, because a driver may be newer than any list of them. Handles are integers too.
#![allow(unsafe_code, non_snake_case, non_camel_case_types, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_uint, c_void};

pub(crate) use cuda_runtime_sys::{
    cudaArrayColorAttachment, cudaArrayCubemap, cudaArrayLayered, cudaArraySurfaceLoadStore, cudaChannelFormatKind,
    cudaExternalMemoryBufferDesc, cudaExternalMemoryHandleDesc, cudaExternalMemoryHandleType,
    cudaExternalMemoryMipmappedArrayDesc, cudaExternalSemaphoreHandleDesc, cudaExternalSemaphoreSignalParams,
    cudaExternalSemaphoreWaitParams, cudaResourceDesc, cudaResourceType, cudaTextureReadMode,
};

use crate::backend::ffi::{
    descriptor::Descriptor,
    library::{constants, function_table},
};

/// A pointer to a driver object, a device address, or a surface or texture object.
pub(crate) type Raw = u64;
const _: () = assert!(size_of::<*const c_void>() == size_of::<Raw>(), "CUDA needs a 64-bit target");

function_table! {
    /// `libcuda`
    Driver {
        cuInit(c_uint);
        cuDriverGetVersion(*mut c_int);
        cuGetErrorName(c_int, *mut *const c_char);
        cuGetErrorString(c_int, *mut *const c_char);
        cuDeviceGetCount(*mut c_int);
        cuDeviceGet(*mut c_int, c_int);
        cuDeviceGetName(*mut c_char, c_int, c_int);
        cuDeviceGetUuid_v2(*mut [u8; 16], c_int);
        cuDeviceGetAttribute(*mut c_int, c_int, c_int);
        cuDevicePrimaryCtxRetain(*mut Raw, c_int);
        cuDevicePrimaryCtxRelease_v2(c_int);
        cuCtxGetCurrent(*mut Raw);
        cuCtxGetDevice(*mut c_int);
        cuCtxPushCurrent_v2(Raw);
        cuCtxPopCurrent_v2(*mut Raw);
        cuThreadExchangeStreamCaptureMode(*mut c_int);
        cuStreamCreate(*mut Raw, c_uint);
        cuStreamDestroy_v2(Raw);
        cuStreamGetCtx(Raw, *mut Raw);
        cuStreamQuery(Raw);
        cuStreamIsCapturing(Raw, *mut c_int);
        cuStreamSynchronize(Raw);
        cuEventCreate(*mut Raw, c_uint);
        cuEventDestroy_v2(Raw);
        cuEventRecord(Raw, Raw);
        cuEventQuery(Raw);
        cuEventSynchronize(Raw);
        cuEventElapsedTime(*mut f32, Raw, Raw);
        cuModuleLoadDataEx(*mut Raw, *const c_void, c_uint, *mut c_int, *mut *mut c_void);
        cuModuleUnload(Raw);
        cuModuleGetFunction(*mut Raw, Raw, *const c_char);
        cuModuleGetGlobal_v2(*mut Raw, *mut usize, Raw, *const c_char);
        cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Raw, c_int, usize);
        cuFuncGetAttribute(*mut c_int, c_int, Raw);
        cuFuncSetAttribute(Raw, c_int, c_int);
        cuLaunchKernel(
            Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *const *const c_void, *mut *mut c_void
        );
        cuLaunchCooperativeKernel(Raw, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Raw, *const *const c_void);
        cuMemcpyHtoD_v2(Raw, *const c_void, usize);
        cuMemcpyDtoH_v2(*mut c_void, Raw, usize);
        cuMemcpyHtoDAsync_v2(Raw, *const c_void, usize, Raw);
        cuMemHostAlloc(*mut Raw, usize, c_uint);
        cuMemFreeHost(Raw);
        cuMemcpyDtoDAsync_v2(Raw, Raw, usize, Raw);
        cuMemcpy3DAsync_v2(*const CUDA_MEMCPY3D, Raw);
        cuMemGetAllocationGranularity(*mut usize, *const Descriptor<CUmemAllocationProp>, c_int);
        cuMemCreate(*mut Raw, usize, *const Descriptor<CUmemAllocationProp>, u64);
        cuMemRelease(Raw);
        cuMemExportToShareableHandle(*mut c_int, Raw, c_int, u64);
        cuMemImportFromShareableHandle(*mut Raw, usize, c_int);
        cuMemAddressReserve(*mut Raw, usize, usize, Raw, u64);
        cuMemAddressFree(Raw, usize);
        cuMemMap(Raw, usize, usize, Raw, u64);
        cuMemUnmap(Raw, usize);
        cuMemSetAccess(Raw, usize, *const Descriptor<CUmemAccessDesc>, usize);
    }
}

function_table! {
    /// What `libcuda` has gained by driver 550. Only cubins and fatbins need it, for their names and parameters.
    Introspection {
        cuModuleGetFunctionCount(*mut c_uint, Raw);
        cuModuleEnumerateFunctions(*mut Raw, c_uint, Raw);
        cuFuncGetName(*mut *const c_char, Raw);
        cuFuncGetParamInfo(Raw, usize, *mut usize, *mut usize);
    }
}

function_table! {
    /// `libcudart`. In version 12 the plain names of the semaphore calls take the short parameters of CUDA 10.
    Runtime {
        cudaRuntimeGetVersion(*mut c_int);
        cudaGetLastError();
        cudaImportExternalMemory(*mut Raw, *const Descriptor<cudaExternalMemoryHandleDesc>);
        cudaDestroyExternalMemory(Raw);
        cudaExternalMemoryGetMappedBuffer(*mut Raw, Raw, *const Descriptor<cudaExternalMemoryBufferDesc>);
        cudaFree(Raw);
        cudaExternalMemoryGetMappedMipmappedArray(
            *mut Raw, Raw, *const Descriptor<cudaExternalMemoryMipmappedArrayDesc>
        );
        cudaFreeMipmappedArray(Raw);
        cudaGetMipmappedArrayLevel(*mut Raw, Raw, c_uint);
        cudaCreateSurfaceObject(*mut Raw, *const Descriptor<cudaResourceDesc>);
        cudaDestroySurfaceObject(Raw);
        cudaCreateTextureObject(
            *mut Raw, *const Descriptor<cudaResourceDesc>, *const Descriptor<cudaTextureDesc>, *const c_void
        );
        cudaDestroyTextureObject(Raw);
        cudaImportExternalSemaphore(*mut Raw, *const Descriptor<cudaExternalSemaphoreHandleDesc>);
        cudaDestroyExternalSemaphore(Raw);
        cudaSignalExternalSemaphoresAsync as "cudaSignalExternalSemaphoresAsync_v2" (
            *const Raw, *const Descriptor<cudaExternalSemaphoreSignalParams>, c_uint, Raw
        );
        cudaWaitExternalSemaphoresAsync as "cudaWaitExternalSemaphoresAsync_v2" (
            *const Raw, *const Descriptor<cudaExternalSemaphoreWaitParams>, c_uint, Raw
        );
    }
}

function_table! {
    /// `libnvrtc`
    Nvrtc {
        nvrtcVersion(*mut c_int, *mut c_int);
        nvrtcGetNumSupportedArchs(*mut c_int);
        nvrtcGetSupportedArchs(*mut c_int);
        nvrtcCreateProgram(*mut Raw, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char);
        nvrtcDestroyProgram(*mut Raw);
        nvrtcCompileProgram(Raw, c_int, *const *const c_char);
        nvrtcAddNameExpression(Raw, *const c_char);
        nvrtcGetLoweredName(Raw, *const c_char, *mut *const c_char);
        nvrtcGetProgramLogSize(Raw, *mut usize);
        nvrtcGetProgramLog(Raw, *mut c_char);
        nvrtcGetCUBINSize(Raw, *mut usize);
        nvrtcGetCUBIN(Raw, *mut c_char);
        nvrtcGetPTXSize(Raw, *mut usize);
        nvrtcGetPTX(Raw, *mut c_char);
    }
}

/// The crate's struct, and the fields that it has gained since.
#[repr(C)]
pub(crate) struct cudaTextureDesc {
    pub base: cuda_runtime_sys::cudaTextureDesc,
    pub disableTrilinearOptimization: c_int,
    pub seamlessCubemap: c_int,
}

/// The fields that `CUDA_MEMCPY3D` has twice, once with the prefix `src` and once with `dst`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub(super) struct CopySide {
    pub XInBytes: u64,
    pub Y: u64,
    pub Z: u64,
    pub LOD: u64,
    pub MemoryType: c_int,
    pub Host: Raw,
    pub Device: Raw,
    pub Array: Raw,
    pub reserved: Raw,
    pub Pitch: u64,
    pub Height: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(super) struct CUDA_MEMCPY3D {
    pub src: CopySide,
    pub dst: CopySide,
    pub WidthInBytes: u64,
    pub Height: u64,
    pub Depth: u64,
}

#[repr(C)]
pub(super) struct CUmemLocation {
    pub type_: c_int,
    pub id: c_int,
}

/// Only the fields that are not left zero.
#[repr(C)]
pub(super) struct CUmemAllocationProp {
    pub type_: c_int,
    pub requestedHandleTypes: c_int,
    pub location: CUmemLocation,
}

#[repr(C)]
pub(super) struct CUmemAccessDesc {
    pub location: CUmemLocation,
    pub flags: c_int,
}

/// The stream that is a different one on each thread.
pub(super) const CU_STREAM_PER_THREAD: Raw = 2;

// The driver and the runtime number their statuses alike.
constants! {
    CUDA_SUCCESS = 0;
    CUDA_ERROR_INVALID_VALUE = 1;
    CUDA_ERROR_OUT_OF_MEMORY = 2;
    CUDA_ERROR_STUB_LIBRARY = 34;
    cudaErrorInsufficientDriver = 35;
    CUDA_ERROR_NO_DEVICE = 100;
    CUDA_ERROR_NO_BINARY_FOR_GPU = 209;
    CUDA_ERROR_ECC_UNCORRECTABLE = 214;
    CUDA_ERROR_NVLINK_UNCORRECTABLE = 220;
    CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222;
    CUDA_ERROR_CONTAINED = 226;
    CUDA_ERROR_NOT_FOUND = 500;
    CUDA_ERROR_NOT_READY = 600;
    CUDA_ERROR_ILLEGAL_ADDRESS = 700;
    CUDA_ERROR_LAUNCH_TIMEOUT = 702;
    CUDA_ERROR_ASSERT = 710;
    CUDA_ERROR_HARDWARE_STACK_ERROR = 714;
    CUDA_ERROR_LAUNCH_FAILED = 719;
    CUDA_ERROR_TENSOR_MEMORY_LEAK = 721;
    CUDA_ERROR_NOT_SUPPORTED = 801;
    CUDA_ERROR_SYSTEM_DRIVER_MISMATCH = 803;
    CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE = 804;
    CUDA_ERROR_MPS_CLIENT_TERMINATED = 810;
    CUDA_ERROR_EXTERNAL_DEVICE = 911;
    CUDA_ERROR_UNKNOWN = 999;

    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X = 2;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y = 3;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z = 4;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y = 6;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z = 7;
    CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT = 14;
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
    CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT = 51;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_WIDTH = 55;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_WIDTH = 56;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_HEIGHT = 57;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_WIDTH = 58;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_HEIGHT = 59;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE3D_DEPTH = 60;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_WIDTH = 61;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE1D_LAYERED_LAYERS = 62;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_WIDTH = 63;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_HEIGHT = 64;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACE2D_LAYERED_LAYERS = 65;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_WIDTH = 66;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_WIDTH = 67;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_SURFACECUBEMAP_LAYERED_LAYERS = 68;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH = 69;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH = 70;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT = 71;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH = 72;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_WIDTH = 73;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_MIPMAPPED_HEIGHT = 74;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
    CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_MIPMAPPED_WIDTH = 77;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN = 97;
    CU_DEVICE_ATTRIBUTE_TIMELINE_SEMAPHORE_INTEROP_SUPPORTED = 114;

    CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK = 0;
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1;
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3;
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8;
    CU_JIT_ERROR_LOG_BUFFER = 5;
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6;
    CU_STREAM_NON_BLOCKING = 1;
    CU_STREAM_CAPTURE_MODE_RELAXED = 2;
    CU_MEMHOSTALLOC_DEVICEMAP = 2;
    CU_MEMORYTYPE_DEVICE = 2;
    CU_MEMORYTYPE_ARRAY = 3;
    CU_MEM_ALLOCATION_TYPE_PINNED = 1;
    CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR = 1;
    CU_MEM_LOCATION_TYPE_DEVICE = 1;
    CU_MEM_ALLOC_GRANULARITY_MINIMUM = 0;
    CU_MEM_ACCESS_FLAGS_PROT_READWRITE = 3;

    cudaExternalMemoryDedicated = 1;
    cudaExternalSemaphoreHandleTypeTimelineSemaphoreFd = 9;
    cudaChannelFormatKindUnsignedBlockCompressed1 = 17;
    cudaChannelFormatKindUnsignedBlockCompressed1SRGB = 18;
    cudaChannelFormatKindUnsignedBlockCompressed2 = 19;
    cudaChannelFormatKindUnsignedBlockCompressed2SRGB = 20;
    cudaChannelFormatKindUnsignedBlockCompressed3 = 21;
    cudaChannelFormatKindUnsignedBlockCompressed3SRGB = 22;
    cudaChannelFormatKindUnsignedBlockCompressed4 = 23;
    cudaChannelFormatKindSignedBlockCompressed4 = 24;
    cudaChannelFormatKindUnsignedBlockCompressed5 = 25;
    cudaChannelFormatKindSignedBlockCompressed5 = 26;
    cudaChannelFormatKindUnsignedBlockCompressed6H = 27;
    cudaChannelFormatKindSignedBlockCompressed6H = 28;
    cudaChannelFormatKindUnsignedBlockCompressed7 = 29;
    cudaChannelFormatKindUnsignedBlockCompressed7SRGB = 30;
}
