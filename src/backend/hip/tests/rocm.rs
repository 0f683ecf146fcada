//! The real runtime and compiler, which need no GPU.

use std::{fs, sync::LazyLock};

use crate::{
    backend::{
        ffi::{
            abi_check::{assert_says, folder, hazards::hazards, shaders, table},
            library::Library,
        },
        hip::{
            compiler::{Entry, entries},
            module::{hazard, variables},
            sys::{Hip, Hiprtc},
        },
    },
    error::ErrorKind,
    types::Source,
};

fn library(name: &str) -> Library {
    Library::open(folder("VKCUDA_TEST_ROCM").join("lib").join(name)).unwrap()
}

static HIP: LazyLock<Hip> = LazyLock::new(|| Hip::load(library("libamdhip64.so.6")).unwrap());
static HIPRTC: LazyLock<Hiprtc> = LazyLock::new(|| Hiprtc::load(library("libhiprtc.so.6")).unwrap());

fn contains(code: &[u8], text: &str) -> bool {
    code.windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[test]
#[ignore = "needs ROCm"]
fn every_function_resolves_and_with_no_device_the_error_says_so() {
    assert_eq!(HIP.version().unwrap(), [6, 3]);
    assert_says(&HIP.candidates().err().unwrap(), ErrorKind::NoDevice, &["no AMD GPU", "hipErrorNoDevice"]);
}

#[test]
#[ignore = "needs ROCm"]
fn every_shader_compiles_for_a_desktop_and_a_data_centre_gpu() {
    for source in shaders() {
        for architecture in ["gfx1100", "gfx90a:sramecc+:xnack-"] {
            let code = HIPRTC.compile(&source, architecture).unwrap().code;
            assert!(!entries(&code).unwrap().is_empty() && contains(&code, "vkcuda_trap_report"), "{}", source.name);
        }
    }
}

#[test]
#[ignore = "needs ROCm"]
fn the_code_object_tells_each_kernels_parameters_and_limits() {
    let text = r#"struct Big { char bytes[37]; };
        extern "C" __global__ void none() {}
        extern "C" __global__ void __launch_bounds__(128) mixed(char, double, Big, float3, int* out) {
            __shared__ int words[100];
            words[threadIdx.x] = blockDim.x;
            __syncthreads();
            *out = words[*out];
        }"#;
    let entry = |name: &str, sizes: &[usize], max_block_threads, static_shared_bytes| Entry {
        name: name.into(),
        parameter_sizes: sizes.into(),
        max_block_threads,
        static_shared_bytes,
    };
    let found = entries(&HIPRTC.compile(&text.into(), "gfx1100").unwrap().code).unwrap();
    assert_eq!(found, [entry("none", &[], 1024, 0), entry("mixed", &[1, 8, 37, 12, 8], 128, 400)]);
}

#[test]
#[ignore = "needs ROCm"]
fn cudas_idioms_compile_with_and_without_texture_units() {
    let folder = tempfile::Builder::new().prefix("a b").tempdir().unwrap();
    let operators = "float4 operator*(float4 a, float4 b) { return make_float4(a.x * b.x, a.y, a.z, a.w); }
        __device__ void operator+=(float4& a, float4 b) { a.x += b.x; }";
    fs::write(folder.path().join("mine.h"), operators).unwrap();
    let text = r#"#include <vkcuda.cuh>
        #include "mine.h"
        static_assert(sizeof(TEXT) == 8);
        extern "C" __global__ void all(cudaSurfaceObject_t s, cudaTextureObject_t t, cudaSurfaceBoundaryMode mode,
                                       const float4* in, int x) {
            float4 sum = tex2DLod<float4>(t, x, x, 1) * __ldg(in);
            sum += float4{tex1Dfetch<uchar2>(t, x).y, tex2D<float>(t, x, x), surf2Dread<short>(s, x, x, mode), 0};
            if (x == 9) sum = tex3DGrad<float4>(t, x, x, x, sum, sum);
            if (x == 7) __trap();
            vkcuda::store2D(s, vkcuda::Format::Rgba16Float, x, x, sum, mode);
        }"#;
    let source = Source::from(text).with_include_dir(folder.path()).with_define("TEXT", r#""a -G, \\""#);
    for (architecture, has_textures) in [("gfx1100", true), ("gfx90a", true), ("gfx942", false)] {
        let code = HIPRTC.compile(&source.clone().with_fast_math(has_textures), architecture).unwrap().code;
        assert_eq!(contains(&code, "no texture units"), !has_textures);
    }
}

#[test]
#[ignore = "needs ROCm"]
fn errors_carry_the_users_file_name_and_line() {
    let text = "\u{feff}#include <vkcuda.cuh>\r\n\r\nint x = nonsense;\r\n\
        __global__ void k(cudaTextureObject_t t) { tex2Dgather<float4>(t, 0, 0); }";
    let error = HIPRTC.compile(&Source::new("../my \"odd\" é.cu", text), "gfx1100").unwrap_err();
    assert_says(&error, ErrorKind::Compile, &["../my \"odd\" é.cu:3:", "nonsense", "has no tex2Dgather"]);
}

#[test]
#[ignore = "needs ROCm"]
fn the_probes_that_run_on_the_other_back_ends_compile_unless_listed() {
    let glm = table::folder_with_glm();
    let probes = table::probes().into_iter().filter(|probe| probe.on_cuda && probe.on_cpu);
    let fault = |probe: table::Probe| {
        let error = HIPRTC.compile(&Source::from(probe.source).with_include_dir(glm.path()), "gfx1100").err();
        (error.is_none() != probe.on_hip).then(|| format!("line {}: {error:?}", probe.line))
    };
    let faults: Vec<_> = probes.filter_map(fault).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
#[ignore = "needs ROCm"]
fn instances_and_variables_are_found_by_their_names() {
    let text = "namespace fx { __constant__ int taps[3]; } template <int N> __global__ void fill(int* out) { *out = fx::taps[N]; }";
    let compiled = HIPRTC.compile(&Source::from(text).with_kernel("fill<1 + 1>"), "gfx90a").unwrap();
    assert_eq!(compiled.instances, [("fill<1 + 1>".into(), entries(&compiled.code).unwrap()[0].name.clone())]);
    assert_eq!(variables(&compiled.code).iter().map(|it| &it.name).collect::<Vec<_>>(), ["fx::taps"]);
}

#[test]
#[ignore = "needs ROCm"]
fn the_table_of_hazards_holds_for_a_code_object() {
    let faults = hazards(false).filter_map(|(word, source)| {
        let found = hazard(&HIPRTC.compile(&source.as_str().into(), "gfx1100").expect(&source).code);
        (found.is_some() != word.is_some()).then(|| format!("{source}: {found:?}"))
    });
    assert_eq!(faults.collect::<Vec<_>>(), [""; 0]);
}
