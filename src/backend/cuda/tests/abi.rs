//! Every size, offset, constant and function, against NVIDIA's own headers and libraries.

use std::mem::offset_of;

use super::packages;
use crate::{
    backend::{
        cuda::sys::*,
        ffi::{
            abi_check::{Facts, layouts},
            library::Library,
        },
    },
    types::{AddressMode, BoundaryMode, Filter},
};

/// The headers of 12.9 lack these.
const NEW_IN_13: [&str; 1] = ["CUDA_ERROR_EXTERNAL_DEVICE"];

fn facts(major: u32) -> Facts {
    let mut facts = Facts::about(&["cuda.h", "cuda_runtime_api.h", "nvrtc.h"]);
    facts.holds(&format!("CUDART_VERSION / 1000 == {major}"));
    layouts! { facts:
        cudaExternalMemoryHandleDesc { type_, handle.fd, size, flags }
        cudaExternalMemoryBufferDesc { offset, size }
        cudaExternalMemoryMipmappedArrayDesc {
            offset, formatDesc, formatDesc.x, formatDesc.y, formatDesc.z, formatDesc.w, formatDesc.f,
            extent.width, extent.height, extent.depth, flags, numLevels
        }
        cudaExternalSemaphoreHandleDesc { type_, handle.fd }
        cudaExternalSemaphoreSignalParams { params.fence.value }
        cudaExternalSemaphoreWaitParams { params.fence.value }
        cudaResourceDesc {
            resType, res.array.array, res.mipmap.mipmap, res.linear.devPtr, res.linear.desc, res.linear.sizeInBytes,
            res.pitch2D.devPtr, res.pitch2D.desc, res.pitch2D.width, res.pitch2D.height, res.pitch2D.pitchInBytes
        }
        cudaTextureDesc {
            base.addressMode, base.filterMode, base.readMode, base.sRGB, base.borderColor, base.normalizedCoords,
            base.maxAnisotropy, base.mipmapFilterMode, base.minMipmapLevelClamp, base.maxMipmapLevelClamp,
            disableTrilinearOptimization, seamlessCubemap
        }
        CUmemAllocationProp { type_, requestedHandleTypes, location.type_, location.id }
        CUmemAccessDesc { location.type_, location.id, flags }
    }

    facts.holds(&format!("sizeof(CUDA_MEMCPY3D) == {}", size_of::<CUDA_MEMCPY3D>()));
    let mut copy_field = |name: &str, offset| facts.holds(&format!("offsetof(CUDA_MEMCPY3D, {name}) == {offset}"));
    macro_rules! copy_fields {
        ($($side:ident)*; $($whole:ident)*) => {
            $(copy_field(concat!("src", stringify!($side)), offset_of!(CUDA_MEMCPY3D, src.$side));)*
            $(copy_field(concat!("dst", stringify!($side)), offset_of!(CUDA_MEMCPY3D, dst.$side));)*
            $(copy_field(stringify!($whole), offset_of!(CUDA_MEMCPY3D, $whole));)*
        };
    }
    copy_fields!(XInBytes Y Z LOD MemoryType Host Device Array Pitch Height; WidthInBytes Height Depth);

    let known = CONSTANTS.iter().copied().filter(|(name, _)| major >= 13 || !NEW_IN_13.contains(name));
    facts.constants(&known.collect::<Vec<_>>());
    facts.constants(&[
        ("cudaAddressModeWrap", AddressMode::Wrap as _),
        ("cudaAddressModeClamp", AddressMode::Clamp as _),
        ("cudaAddressModeMirror", AddressMode::Mirror as _),
        ("cudaAddressModeBorder", AddressMode::Border as _),
        ("cudaFilterModePoint", Filter::Point as _),
        ("cudaFilterModeLinear", Filter::Linear as _),
        ("cudaBoundaryModeZero", BoundaryMode::Zero as _),
        ("cudaBoundaryModeClamp", BoundaryMode::Clamp as _),
        ("cudaBoundaryModeTrap", BoundaryMode::Trap as _),
        ("cudaArrayLayered", cudaArrayLayered as _),
        ("cudaArraySurfaceLoadStore", cudaArraySurfaceLoadStore as _),
        ("cudaArrayCubemap", cudaArrayCubemap as _),
        ("cudaArrayColorAttachment", cudaArrayColorAttachment as _),
        ("cudaErrorMemoryAllocation", CUDA_ERROR_OUT_OF_MEMORY),
        ("cudaErrorIllegalAddress", CUDA_ERROR_ILLEGAL_ADDRESS),
        ("cudaErrorLaunchFailure", CUDA_ERROR_LAUNCH_FAILED),
    ]);
    [Driver::SIGNATURES, Introspection::SIGNATURES, Runtime::SIGNATURES, Nvrtc::SIGNATURES]
        .iter()
        .for_each(|table| facts.signatures(table));
    facts
}

fn check(facts: &Facts, major: u32) -> Result<(), String> {
    facts.check(&packages(major).iter().map(|package| package.join("include")).collect::<Vec<_>>())
}

#[test]
fn declarations_match_the_headers_of_12_and_13() {
    for major in [12, 13] {
        check(&facts(major), major).unwrap_or_else(|log| panic!("CUDA {major}:\n{log}"));
    }
}

#[test]
fn the_crates_struct_without_a_tail_does_not_match() {
    let mut facts = Facts::about(&["driver_types.h"]);
    facts.holds(&format!("sizeof(cudaResourceDesc) == {}", size_of::<cudaResourceDesc>()));
    assert!(check(&facts, 13).unwrap_err().contains("static assert"));
}

#[test]
fn both_runtimes_have_every_function() {
    for major in [12, 13] {
        let mut paths = packages(major).into_iter().map(|package| package.join(format!("lib/libcudart.so.{major}")));
        let runtime = Runtime::load(Library::open(paths.find(|path| path.exists()).unwrap()).unwrap()).unwrap();
        let mut version = 0;
        // SAFETY: it writes one integer, and the symbol is only compared.
        let long_form = unsafe {
            (runtime.cudaRuntimeGetVersion)(&mut version);
            runtime.library.function::<usize>(&["cudaWaitExternalSemaphoresAsync_v2"]).ok()
        };
        assert_eq!(version / 1000, major.cast_signed());
        assert_eq!(long_form, (major == 12).then_some(runtime.cudaWaitExternalSemaphoresAsync as usize));
    }
}
