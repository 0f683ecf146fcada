//! Warnings, options, and errors that say what to do.

use std::{fs, process::Command, thread, time::Duration};

use vkcuda::{Backend, ErrorKind, Result, Source};

use crate::{
    ONE_THREAD, answer,
    common::{assert_fails, on_every_backend, open},
    run,
};

fn warnings_reach_the_caller(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let text = "__device__ int paint(int* out) {\n*out = 3;\n}\n__global__ void k(int* out) { paint(out); }";
    let module = gpu.compile(Source::new("mine.cu", text))?;
    let line = if backend == Backend::Cpu { "mine.cu:3:" } else { "mine.cu(3)" };
    assert!(["warning", "paint", line].iter().all(|part| module.warnings().contains(part)), "{}", module.warnings());
    assert_eq!(answer(&gpu, &module.function("k")?)?, 3);
    assert_eq!(gpu.compile(Source::from(text).with_option("-w"))?.warnings(), "");
    let headers = "cmath cstdio iostream limits array cuda_fp16.h cooperative_groups.h vkcuda.cuh vkcuda_math.cuh";
    assert_eq!(
        gpu.compile(headers.split(' ').map(|it| format!("#include <{it}>\n")).collect::<String>())?.warnings(),
        ""
    );
    Ok(())
}

fn a_macro_may_have_any_everyday_name(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let text =
        "__global__ void k(int* out) { assert(undeclared); *out = T(A * N + width * texel + surface + check + mode); }
        __global__ void paint(cudaSurfaceObject_t s) { surf2Dwrite(T(texel), s, 0, 0); }";
    let source = Source::from(text).with_define("SLASH", "\\").with_define("T", "int").with_define("NDEBUG", "");
    let names = ["A", "N", "width", "texel", "surface", "check", "mode"];
    let module = gpu.compile(names.into_iter().fold(source, |source, name| source.with_define(name, 3)))?;
    assert_eq!(answer(&gpu, &module.function("k")?)?, 27);
    Ok(())
}

fn further_options_are_followed_or_refused(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let text = "template <class T> concept Any = true;
        __global__ void k(float* out, float x) { static_assert(Any<int> && N == 2); *out = x * x - 16785408; }";
    let source =
        ["-std=c++20", "-DN=2", "-lineinfo", "--fmad=false"].into_iter().fold(text.into(), Source::with_option);
    // The square is one more, but a float cannot hold that.
    assert_eq!(run::<f32>(&gpu, &gpu.compile(source)?.function("k")?, ONE_THREAD, 1, &[&4097_f32])?, [0.0]);
    assert!(gpu.compile(Source::from("").with_option("-fplugin=x")).unwrap_err().message().contains("fplugin"));
    assert_fails(gpu.compile(Source::from("").with_option("other.cu")), ErrorKind::InvalidInput, &["other.cu"]);
    Ok(())
}

fn a_header_of_the_users_own_comes_before_a_stand_in(backend: Backend) -> anyhow::Result<()> {
    let (gpu, folder) = (open(backend), tempfile::tempdir()?);
    fs::write(folder.path().join("math.h"), "constexpr int MINE = 7;")?;
    let text = "#include \"math.h\"\n#include <cmath>\n__global__ void k(int* out) { *out = MINE + std::sqrt(4); }";
    assert_eq!(answer(&gpu, &gpu.compile(Source::from(text).with_include_dir(folder.path()))?.function("k")?)?, 9);
    Ok(())
}

fn errors_say_what_to_do(backend: Backend) {
    let gpu = open(backend);
    assert_fails(gpu.compile("#include <GL/glut.h>"), ErrorKind::Compile, &["GL/glut.h", "-I", "nvcc -cubin"]);
    let launcher = "__global__ void k() {}\n__global__ void launch() { k<<<1, 1>>>(); }";
    assert_fails(gpu.compile(launcher), ErrorKind::Compile, &["nvcc -cubin"]);
    let random = "#include <stdlib.h>\n__global__ void k(int* out) { *out = rand(); }";
    assert_fails(gpu.compile(random), ErrorKind::Compile, &["rand", "only device code"]);
}

#[test]
fn the_cpu_refuses_by_name_what_it_lacks() {
    let gpu = open(Backend::Cpu);
    assert_fails(
        gpu.compile("\nvoid f() { asm(\"trap;\"); }"),
        ErrorKind::Unsupported,
        &["kernel.cu:2:", "inline PTX"],
    );
    assert_fails(gpu.compile("#include <cuda/atomic>"), ErrorKind::Unsupported, &["cuda/atomic", "CUDA back end"]);
    let sun = "namespace sky { __constant__ float3 SUN = make_float3(0, 1, 0); }";
    assert_fails(gpu.compile(sun), ErrorKind::Compile, &["sky::SUN", "dynamic initialiser"]);
}

#[test]
fn no_code_runs_when_the_cpu_loads_or_unloads_a_module() -> Result<()> {
    let gpu = open(Backend::Cpu);
    for text in [
        "long long now = clock64();",
        "struct A { A() { __nanosleep(1); } } a;",
        "struct A { ~A() { __nanosleep(1); } } a;",
        "__attribute__((constructor)) void first() { __nanosleep(1); }",
        "__attribute__((destructor)) void last() { __nanosleep(1); }",
        "void f() { __builtin_trap(); } __attribute__((used, section(\".init_array.1\"))) auto call = f;",
        "extern \"C\" void* pick() { __builtin_trap(); } void f() __attribute__((ifunc(\"pick\"))); auto call = f;",
    ] {
        assert_fails(gpu.compile(text), ErrorKind::Compile, &[]);
    }
    gpu.compile(
        "void f() { __builtin_trap(); } __attribute__((used, section(\"x;.section .init_array\"))) auto call = f;",
    )?;
    gpu.compile("extern \"C\" void _init() { __builtin_trap(); } extern \"C\" void _fini() { __builtin_trap(); }")?;
    Ok(())
}

#[test]
fn a_process_that_is_killed_while_it_compiles_leaves_nothing() -> anyhow::Result<()> {
    const NAME: &str = "compiling::a_process_that_is_killed_while_it_compiles_leaves_nothing";
    if let Some(pipe) = std::env::var_os("HEADER_THAT_NEVER_ENDS") {
        open(Backend::Cpu).compile(format!("#include {pipe:?}"))?;
    }
    let (temporary, folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status()?.success());
    let mut child = Command::new(std::env::current_exe()?);
    let mut child =
        child.args([NAME, "--exact"]).env("HEADER_THAT_NEVER_ENDS", &pipe).env("TMPDIR", temporary.path()).spawn()?;
    // This waits for the compiler to open the other end.
    let mut header = fs::File::options().write(true).open(&pipe)?;
    assert_eq!(fs::read_dir(&temporary)?.count(), 1);
    child.kill().and_then(|()| child.wait())?;
    let mut is_clean = || {
        thread::sleep(Duration::from_millis(10));
        fs::read_dir(&temporary).unwrap().count() == 0 && std::io::Write::write(&mut header, b"\n").is_err()
    };
    assert!((0..1000).any(|_| is_clean()));
    Ok(())
}

on_every_backend! {
    warnings_reach_the_caller,
    a_macro_may_have_any_everyday_name,
    further_options_are_followed_or_refused,
    a_header_of_the_users_own_comes_before_a_stand_in,
    errors_say_what_to_do,
}
