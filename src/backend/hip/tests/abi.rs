//! Every size, offset, constant and function, against bindings generated from ROCm's headers.

use std::{fmt::Write, fs, mem::offset_of, process::Command};

use crate::{
    backend::{
        ffi::{abi_check::folder, descriptor::DESCRIPTOR_BYTES},
        hip::sys::*,
    },
    types::{AddressMode, Filter},
};

/// The builds of HIP in ROCm 6.2, 6.3 and 7.
const BUILDS: [u32; 3] = [41134, 42134, 60850];

/// Rust that compiles only where the bindings agree with our declarations.
fn facts(bindings: &str) -> String {
    let mut facts = String::from("const fn size<T, F>(_: fn(*const T) -> *const F) -> usize { size_of::<F>() }\n");
    let mut holds = |condition: String| writeln!(facts, "const _: () = assert!({condition});").unwrap();
    fn field_size<T, Field>(_: fn(*const T) -> *const Field) -> usize {
        size_of::<Field>()
    }
    macro_rules! layouts {
        ($($layout:ident { $($($field:ident).+),* })*) => {$($(
            let (name, path) = (stringify!($layout), stringify!($($field).+).replace(' ', "").replace("base.", ""));
            // SAFETY: this is never called.
            let size = field_size::<$layout, _>(|layout| unsafe { &raw const (*layout).$($field).+ });
            holds(format!("std::mem::offset_of!({name}, {path}) == {}", offset_of!($layout, $($field).+)));
            holds(format!("size::<{name}, _>(|layout| unsafe {{ &raw const (*layout).{path} }}) == {size}"));
        )*)*};
    }
    layouts! {
        hipExternalMemoryHandleDesc { type_, handle.fd, size, flags }
        hipExternalMemoryBufferDesc { offset, size }
        hipResourceDesc {
            resType, res.linear.devPtr, res.linear.desc, res.linear.desc.x, res.linear.desc.w, res.linear.desc.f,
            res.linear.sizeInBytes, res.pitch2D.devPtr, res.pitch2D.desc, res.pitch2D.width, res.pitch2D.height,
            res.pitch2D.pitchInBytes
        }
        hipTextureDesc {
            base.addressMode, base.filterMode, base.readMode, base.sRGB, base.borderColor, base.normalizedCoords,
            base.maxAnisotropy, base.mipmapFilterMode, base.maxMipmapLevelClamp
        }
        hipDeviceProp_tR0600 {
            name, sharedMemPerBlock, maxThreadsDim, maxGridSize, textureAlignment, texturePitchAlignment,
            multiProcessorCount,
            maxTexture1DLinear, maxTexture2D, pciBusID, pciDeviceID, pciDomainID, gcnArchName
        }
    }
    for name in ["hipExternalMemoryHandleDesc", "hipExternalMemoryBufferDesc", "hipResourceDesc"] {
        holds(format!("size_of::<{name}>() <= {DESCRIPTOR_BYTES}"));
    }
    // HIP must not read the field that only CUDA has.
    holds(format!("size_of::<hipTextureDesc>() == {}", offset_of!(hipTextureDesc, disableTrilinearOptimization)));
    holds(format!("size_of::<hipDeviceProp_tR0600>() == {}", size_of::<hipDeviceProp_tR0600>()));

    use cuda_runtime_sys::{
        cudaChannelFormatKind::*, cudaExternalMemoryHandleType::*, cudaResourceType::*, cudaTextureReadMode::*,
    };
    let shared_with_cuda = [
        ("hipExternalMemoryHandleTypeOpaqueFd", cudaExternalMemoryHandleTypeOpaqueFd as _),
        ("hipExternalMemoryDedicated", 1),
        ("hipResourceTypeLinear", cudaResourceTypeLinear as _),
        ("hipResourceTypePitch2D", cudaResourceTypePitch2D as _),
        ("hipChannelFormatKindSigned", cudaChannelFormatKindSigned as _),
        ("hipChannelFormatKindUnsigned", cudaChannelFormatKindUnsigned as _),
        ("hipChannelFormatKindFloat", cudaChannelFormatKindFloat as _),
        ("hipReadModeElementType", cudaReadModeElementType as _),
        ("hipReadModeNormalizedFloat", cudaReadModeNormalizedFloat as _),
        ("hipAddressModeWrap", AddressMode::Wrap as _),
        ("hipAddressModeClamp", AddressMode::Clamp as _),
        ("hipAddressModeMirror", AddressMode::Mirror as _),
        ("hipAddressModeBorder", AddressMode::Border as _),
        ("hipFilterModePoint", Filter::Point as _),
        ("hipFilterModeLinear", Filter::Linear as _),
    ];
    for (name, value) in CONSTANTS.iter().chain(&shared_with_cuda) {
        // The bindings put an enum's name before those of its members.
        let mut declared = bindings.lines().filter_map(|line| line.strip_prefix("pub const ")?.split(':').next());
        let full = declared.find(|full| full == name || full.ends_with(&format!("_{name}"))).unwrap_or(name);
        holds(format!("{full} == {value}"));
    }

    for (name, sizes) in Hip::SIGNATURES.iter().chain(Hiprtc::SIGNATURES) {
        let types: String = (0..sizes.len()).map(|at| format!("A{at}, ")).collect();
        let equal: String =
            sizes.iter().enumerate().map(|(at, size)| format!("size_of::<A{at}>() == {size} && ")).collect();
        let check =
            format!("const fn check<{types}>(_: unsafe extern \"C\" fn({types}) -> u32) -> bool {{ {equal} true }}");
        holds(format!("{{ {check} check({name}) }}"));
    }
    facts
}

#[test]
#[ignore = "needs ROCm"]
fn declarations_match_the_bindings_of_rocm_6_and_7() {
    for build in BUILDS {
        let bindings = fs::read_to_string(folder("VKCUDA_TEST_ROCM").join(format!("bindings/bindings_{build}.rs")));
        let (bindings, scratch) = (bindings.unwrap(), tempfile::tempdir().unwrap());
        let file = scratch.path().join("facts.rs");
        fs::write(&file, facts(&bindings) + &bindings).unwrap();
        let mut rustc = Command::new("rustc");
        // Nothing short of code generation is sure to evaluate every constant.
        rustc.args(["--edition=2021", "--crate-type=lib", "-Awarnings", "--out-dir"]).arg(scratch.path()).arg(file);
        let output = rustc.output().unwrap();
        assert!(output.status.success(), "build {build}:\n{}", String::from_utf8_lossy(&output.stderr));
    }
}
