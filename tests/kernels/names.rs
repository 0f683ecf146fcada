//! Kernels are found by their names in the source.

use std::fs;

use vkcuda::{Backend, ErrorKind, Result, Source};

use crate::{
    answer,
    common::{assert_fails, on_every_backend, open},
};

pub const KERNELS: &str = r#"
    enum Mode { Fast = 2, Slow };
    __global__ void plain(int* out) { *out = 1; }
    namespace fx::inner { __global__ void __launch_bounds__(64) nested(int* __restrict__ out) { *out = 2; } }
    namespace fx { __global__ void twin(int* out) { *out = 3; } }
    namespace gx { __global__ void twin(int* out) { *out = 4; } }
    __global__ void scale(int* out) { *out = 5; }
    __global__ void scale(unsigned* out) { *out = 6; }
    template <int Value> __global__ void fill(int* out) { *out = Value; }
    template __global__ void fill<7>(int*);
    template <> __global__ void fill<0>(int* out) { *out = 8; }
    template <class T, Mode M, bool B> __global__ void mixed(T* out) { *out = M + 6 * B; }
    template __global__ void mixed<unsigned, Slow, true>(unsigned*);
"#;

/// With the numbers that they write.
pub const NAMES: [(&str, i32); 11] = [
    ("plain", 1),
    ("fx::inner::nested", 2),
    ("nested", 2),
    ("fx::twin", 3),
    ("gx::twin", 4),
    ("scale(int*)", 5),
    ("scale(unsigned *)", 6),
    ("fill<7>", 7),
    ("fill<0>", 8),
    ("mixed<unsigned, (Mode)3, true>", 9),
    ("mixed", 9),
];

fn linkage_namespaces_overloads_and_instances(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let module = gpu.compile(KERNELS)?;
    for (name, expected) in NAMES {
        assert_eq!(answer(&gpu, &module.function(name)?)?, expected, "{name}");
    }
    assert_eq!(module.function("nested")?.id(), module.function("fx::inner::nested")?.id());
    assert_eq!(module.function("nested")?.name(), "fx::inner::nested");
    assert_eq!(module.function_names().len(), 9);
    module.function_names().iter().try_for_each(|name| module.function(name).map(drop))?;
    assert_fails(module.function("twin"), ErrorKind::InvalidInput, &["ambiguous", "fx::twin", "gx::twin"]);
    assert_fails(module.function("scale"), ErrorKind::InvalidInput, &["scale(int*)", "scale(unsigned int*)"]);
    assert_fails(module.function("absent"), ErrorKind::InvalidInput, &["absent", "plain", "fill<7>"]);
    Ok(())
}

fn kernels_are_found_wherever_they_are_declared(backend: Backend) -> anyhow::Result<()> {
    let folder = tempfile::Builder::new().prefix("a 'b' $c é").tempdir()?;
    fs::write(folder.path().join("k.cuh"), "\u{feff}extern \"C\" __global__ void included(int* o) { *o = 1; }\r\n")?;
    let text = r#"#include "k.cuh"
        #define KERNEL(name, n) \
            extern "C" __global__ void name##d(int* o) { *o = n; }
        KERNEL(paste, 2)
        namespace a::b { extern "C" { void __global__ __launch_bounds__(64) nested(int* o) { *o = 3; } } }
        extern "C" __global__ void declared(int*);
        extern "C" __global__ void undefined(int*);
        // __syncthreads() and __global__ in a comment
        __global__ void declared(int* o) { *o = sizeof(R"x(}")x") + (1'0 == '}') + VALUE * !"__shared__ \" }"; *o += 1; }
        static __global__ void local(int* o = nullptr) { *o = 5; }
        namespace { __global__ void hidden(int* o) { *o = []() { return 6; }(); } }
        namespace c { struct Out { int n; }; __global__ void qualified(Out*); }
        __global__ void c::qualified(Out* o) { o->n = 7; }"#;
    let path = folder.path().join("-o 'x'.cu");
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n")))?;
    let gpu = open(backend);
    let module = gpu.compile(Source::from_file(path)?.with_define("VALUE", "(1, 2)"))?;
    for (value, name) in (1..).zip(["included", "pasted", "nested", "declared", "local", "hidden", "c::qualified"]) {
        assert_eq!(answer(&gpu, &module.function(name)?)?, value);
    }
    assert_fails(module.function("undefined"), ErrorKind::InvalidInput, &["undefined", "pasted"]);
    Ok(())
}

fn a_template_is_instantiated_when_it_is_asked_for(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let module = gpu.compile(format!("{KERNELS}\n#define TWO 2\ntemplate <int> __device__ void helper(int*) {{}}"))?;
    let before = module.function("fill<-11>")?;
    assert_eq!(answer(&gpu, &before)?, -11);
    assert_eq!(answer(&gpu, &module.function("mixed<int, Fast, !!TWO>")?)?, 8);
    assert_eq!(answer(&gpu, &before)?, -11);
    assert_fails(module.function("fill<float>"), ErrorKind::Compile, &["no kernel fill<float>"]);
    assert_fails(module.function("helper<1>"), ErrorKind::Compile, &["helper<1>"]);
    for text in ["fill<1>; int x", "fill<1>>::entry; //<", "fill<1\n#error\n>", "fill<\"\">", "fill<1"] {
        assert_fails(module.function(text), ErrorKind::InvalidInput, &["not the name of a kernel"]);
    }
    Ok(())
}

fn instances_share_their_modules_variables(backend: Backend) -> Result<()> {
    const TEXT: &str = "__device__ int total; template <int N> __global__ void add(int* out) { *out = total += N; }";
    let gpu = open(backend);
    let mut stream = gpu.stream()?;
    let module = gpu.compile(Source::from(TEXT).with_kernel("add<100>"))?;
    let (total, one, ten) = (module.variable::<i32>("total")?, module.function("add<1>")?, module.function("add<10>")?);
    stream.scope(|cuda| cuda.write_variable(&total, &[5]))?;
    stream.wait()?;
    assert_eq!([answer(&gpu, &one)?, answer(&gpu, &ten)?, answer(&gpu, &module.function("add<100>")?)?], [6, 16, 116]);
    assert_fails(module.function("add<2>"), ErrorKind::InvalidInput, &["would reset", "total", "with_kernel"]);
    assert_eq!(stream.read_variable(&total)?, [116]);
    Ok(())
}

on_every_backend! {
    linkage_namespaces_overloads_and_instances,
    kernels_are_found_wherever_they_are_declared,
    a_template_is_instantiated_when_it_is_asked_for,
    instances_share_their_modules_variables,
}
