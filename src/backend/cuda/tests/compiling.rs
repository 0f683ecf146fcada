//! The real NVRTC, which needs no GPU.

use std::{fs, sync::LazyLock};

use super::{assert_says, packages};
use crate::{
    backend::{
        compile::Hazard,
        cuda::{
            code::Code,
            hazard,
            module::TRAP_REPORT_SYMBOL,
            nvrtc::{Compiled, NvrtcCompiler},
            ptx,
            texel_sizes::POINTER_SYMBOL,
        },
        ffi::{
            abi_check::{hazards::hazards, shaders, table},
            library::Library,
        },
    },
    error::ErrorKind,
    types::Source,
};

fn open(major: u32) -> NvrtcCompiler {
    let mut paths = packages(major).into_iter().map(|package| package.join(format!("lib/libnvrtc.so.{major}")));
    NvrtcCompiler::open(Library::open(paths.find(|path| path.exists()).unwrap()).unwrap(), &[]).unwrap()
}

static NVRTC: LazyLock<[NvrtcCompiler; 2]> = LazyLock::new(|| [12, 13].map(open));

const KERNEL: &str = "extern \"C\" __global__ void one(int* out) { __shared__ int s[9999]; *out = s[*out]; }";

#[test]
fn every_shader_compiles_to_a_whole_cubin() {
    // Each compiler takes every file, but the two share the architectures between them.
    for (nvrtc, architecture) in NVRTC.iter().zip([75, 120]) {
        for source in shaders() {
            let cubin = nvrtc.compile(&source, architecture).unwrap().code;
            assert_eq!(Code::new(&cubin).unwrap().ptx_version, None);
        }
    }
}

#[test]
fn a_newer_gpu_gets_ptx_and_an_older_one_an_error() {
    let ptx = NVRTC[0].compile(&KERNEL.into(), 990).unwrap().code;
    assert!(Code::new(&ptx).unwrap().ptx_version.unwrap().starts_with("8."));
    assert_says(&NVRTC[1].compile(&KERNEL.into(), 61).unwrap_err(), ErrorKind::Unsupported, &["sm_61", "CUDA 12"]);
}

#[test]
fn the_table_of_probes_says_what_nvrtc_does() {
    let glm = table::folder_with_glm();
    for nvrtc in &*NVRTC {
        let fault =
            |probe: table::Probe| match nvrtc.compile(&Source::from(probe.source).with_include_dir(glm.path()), 90) {
                Ok(_) if !probe.on_cuda => Some(format!("line {}: it compiled", probe.line)),
                Err(error) if probe.on_cuda => Some(format!("line {}: {error}", probe.line)),
                _ => None,
            };
        let faults: Vec<_> = table::probes().into_iter().filter_map(fault).collect();
        assert!(faults.is_empty(), "{}\n{}", nvrtc.describe(), faults.join("\n"));
    }
}

#[test]
fn no_surface_access_is_left_to_trap_in_the_hardware() {
    let shapes = ["1D", "2D", "3D", "1DLayered", "2DLayered", "Cubemap", "CubemapLayered"];
    let accesses = shapes.into_iter().zip([1, 2, 3, 2, 3, 3, 3]).map(|(shape, axes)| {
        let at = vec!["n"; axes].join(", ");
        format!(
            "surf{shape}write(surf{shape}read<float4>(s, {at}), s, {at}, mode);
            surf{shape}read(&n, s, {at}, mode), ::surf{shape}write<char>(n, s, {at}, cudaBoundaryModeTrap);"
        )
    });
    let source = format!(
        "#include <vkcuda.cuh>\n#include <cuda_runtime.h>\n#include <surface_indirect_functions.h>
        __global__ void k(cudaSurfaceObject_t s, vkcuda::Shape shape, cudaSurfaceBoundaryMode mode, int n) {{
            vkcuda::write(s, shape, {{1, 2, 3}}, vkcuda::read<int>(s, shape, {{4, 5, 6}}, mode), mode);
            {}
        }}",
        accesses.collect::<String>()
    );
    for nvrtc in &*NVRTC {
        for option in ["-lineinfo", "-G"] {
            let ptx = nvrtc.compile(&Source::from(&*source).with_option(option), 90).unwrap().ptx;
            let instructions: Vec<_> =
                ptx.split_whitespace().filter(|it| it.starts_with("suld") || it.starts_with("sust")).collect();
            assert!(
                instructions.len() >= 28
                    && instructions.iter().all(|it| it.ends_with(".zero") || it.ends_with(".clamp"))
            );
            assert!(ptx.contains("trap;") && ptx.contains(POINTER_SYMBOL));
        }
        let by_hand =
            r#"__global__ void k(cudaSurfaceObject_t s) { asm("sust.b.1d.b32.trap [%0, {0}], {0};" :: "l"(s)); }"#;
        let unchecked = "#undef surf1Dwrite\n__global__ void k(cudaSurfaceObject_t s) { surf1Dwrite(0, s, 0); }";
        for source in [by_hand, unchecked] {
            assert_says(&nvrtc.compile(&source.into(), 90).unwrap_err(), ErrorKind::Compile, &["sust.b.1d.b32.trap"]);
        }
    }
}

#[test]
fn a_missing_header_of_the_toolkit_names_its_package() {
    for (major, package) in [(12, "nvidia-curand-cu12"), (13, "nvidia-curand ")] {
        let mut nvrtc = open(major);
        assert!(nvrtc.includes.iter().all(|folder| folder.starts_with(packages(major)[0].parent().unwrap())));
        nvrtc.includes.clear();
        assert_says(
            &nvrtc.compile(&"#include <curand_kernel.h>".into(), 90).unwrap_err(),
            ErrorKind::Missing,
            &[package],
        );
    }
}

#[test]
fn errors_carry_the_users_file_name_and_line() {
    for nvrtc in &*NVRTC {
        let source = Source::new("-my \"odd\" é.cu", "\u{feff}#include <vkcuda.cuh>\r\n\r\nint x = nonsense;\r\n");
        assert_says(&nvrtc.compile(&source, 90).unwrap_err(), ErrorKind::Compile, &["é.cu(3)", "nonsense"]);
        let missing = nvrtc.compile(&"#include <absent.h>".into(), 90).unwrap_err();
        assert_says(&missing, ErrorKind::Compile, &["kernel.cu(1)", "absent.h"]);
    }
}

#[test]
fn headers_may_start_with_a_byte_order_mark() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("lib")).unwrap();
    for (name, text) in [
        ("one.h", "\u{feff}#include \"two.h\"\r\nconstexpr int one = two - 1;"),
        ("two.h", "\u{feff}#pragma once\r\n#include \"two.h\"\r\nconstexpr int two = 2;"),
        ("lib/outer.h", "#include \"inner.h\""),
        ("lib/inner.h", "\u{feff}constexpr int three = 3;"),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for nvrtc in &*NVRTC {
        let compile = |text: &str| nvrtc.compile(&Source::from(text).with_include_dir(folder.path()), 90);
        compile("#include \"one.h\"\n#include <two.h>\nstatic_assert(one + two == 3);").unwrap();
        assert_says(&compile("#include <lib/outer.h>").unwrap_err(), ErrorKind::Compile, &["inner.h", "byte-order"]);
    }
}

#[test]
fn parameters_are_measured_without_asking_the_driver() {
    let source = r#"struct Big { char bytes[100]; };
        __device__ __noinline__ int helper(int a, int b) { return a * b; }
        extern "C" __global__ void none() {}
        extern "C" __global__ void __launch_bounds__(64) three(int* __restrict__ out, Big big, bool) {
            *out = helper(big.bytes[3], *out);
        }"#;
    for nvrtc in &*NVRTC {
        let kernels = ptx::declarations(&nvrtc.compile(&source.into(), 90).unwrap().ptx).kernels;
        assert_eq!(kernels, [("none".into(), Some(vec![])), ("three".into(), Some(vec![8, 100, 1]))].into());
    }
}

#[test]
fn folders_and_macros_arrive_as_they_are() {
    let folder = tempfile::Builder::new().prefix("a b,c").tempdir().unwrap();
    fs::write(folder.path().join("mine.h"), "constexpr int add(int a, int b) { return a + b; }").unwrap();
    let text = "#include <mine.h>\nstatic_assert(SUM == 3 && sizeof(TEXT) == 8 EMPTY);";
    let source = Source::from(text).with_include_dir(folder.path()).with_fast_math(true);
    let source = source.with_define("SUM", "add(1, 2)").with_define("TEXT", r#""a -G, \\""#).with_define("EMPTY", "");
    let source = source.with_define("T", "int").with_define("surface", 1);
    NVRTC.iter().for_each(|nvrtc| drop(nvrtc.compile(&source, 90).unwrap()));
}

#[test]
fn code_that_is_cut_short_anywhere_is_refused() {
    let cubin = NVRTC[1].compile(&KERNEL.into(), 90).unwrap().code;
    let header = |words: [u32; 4]| bytemuck::cast::<_, [u8; 16]>(words).to_vec();
    let size = cubin.len() as u32;
    let fatbin = [header([0xba55_ed50, 0x10_0001, size + 16, 0]), header([2, 16, size, 0]), cubin.clone()].concat();
    for whole in [cubin, fatbin] {
        assert!(Code::new(&whole).is_ok());
        for length in 0..whole.len() {
            assert_eq!(Code::new(&whole[..length]).err().map(|error| error.kind()), Some(ErrorKind::Compile));
        }
    }
    assert_says(&Code::new(KERNEL.as_bytes()).err().unwrap(), ErrorKind::Compile, &["not a cubin", ".cu source"]);
    let program = fs::read("/bin/sh").unwrap();
    assert_says(&Code::new(&program).err().unwrap(), ErrorKind::Compile, &["for the host"]);
}

#[test]
fn the_table_of_hazards_holds_for_nvrtcs_ptx() {
    for nvrtc in &*NVRTC {
        for (word, source) in hazards(true) {
            let found = hazard::of_ptx(&nvrtc.compile(&source.as_str().into(), 90).unwrap().ptx, true);
            let said = found.map(|hazard| hazard.refusal("k").to_string());
            assert!(
                said.is_some() == word.is_some() && said.iter().zip(word).all(|(said, word)| said.contains(word)),
                "{source}: {said:?}"
            );
        }
    }
}

#[test]
fn only_code_that_reads_the_sampler_has_textures_in_a_queue() {
    for nvrtc in &*NVRTC {
        let source = "__global__ void k(cudaTextureObject_t t, float* out) { *out = tex2D<float>(t, 0, 0); }";
        let Compiled { ptx, reads_samplers, .. } = nvrtc.compile(&source.into(), 90).unwrap();
        assert_eq!([reads_samplers, false].map(|reads| hazard::of_ptx(&ptx, reads)), [None, Some(Hazard::Textures)]);
    }
}

#[test]
fn a_cubin_takes_the_preludes_pointers() {
    for nvrtc in &*NVRTC {
        let source = "__global__ void k(cudaSurfaceObject_t s, int x) { surf2Dwrite<char>(1, s, x, 0); }";
        let mut code = Code::new(&nvrtc.compile(&source.into(), 90).unwrap().code).unwrap();
        for (symbol, address) in
            [(POINTER_SYMBOL, 0x1122_3344_5566_7701_u64), (TRAP_REPORT_SYMBOL, 0x1122_3344_5566_7702)]
        {
            code.set_pointer(symbol, address).unwrap();
            let bytes: &[u8] = bytemuck::cast_slice(&code.words);
            assert_eq!(bytes.windows(8).filter(|&word| word == address.to_le_bytes()).count(), 1);
        }
    }
}
