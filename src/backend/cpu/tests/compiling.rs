use std::fs;

use super::*;
use crate::error::ErrorKind;

#[test]
fn kernels_are_found_wherever_they_are_declared() {
    let folder = tempfile::Builder::new().prefix("a \"b\" $c\\é").tempdir().unwrap();
    fs::write(folder.path().join("k.cuh"), "\u{feff}extern \"C\" __global__ void included(int* o) { *o = 1; }\r\n")
        .unwrap();
    let text = r#"#include "k.cuh"
        #define KERNEL(name, n) \
            extern "C" __global__ void name##d(int* o) { *o = n; }
        KERNEL(paste, 2)
        namespace a::b { extern "C" { void __global__ __launch_bounds__(64) nested(int* o) { *o = 3; } } }
        extern "C" __global__ void declared(int*);
        extern "C" __global__ void undefined(int*);
        // __syncthreads() and __global__ in a comment
        __global__ void declared(int* o) { *o = sizeof(R"x(}")x") + (1'0 == '}') + VALUE * !"__shared__ \" }"; *o += 1; }
        __global__ void mangled(int*) {}"#;
    let path = folder.path().join("-o 'x'.cu");
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    let mut rig = Rig::new();
    let (module, out) =
        (rig.compile(Source::from_file(path).unwrap().with_define("VALUE", "(1, 2)")), rig.memory(&[0]));
    for (name, value) in [("included", 1), ("pasted", 2), ("nested", 3), ("declared", 4)] {
        rig.run(&*module, name, ONE_THREAD, &[&out.raw()]).unwrap();
        assert_eq!(out.read(), [value]);
    }
    assert_says(
        &module.kernel("mangled").err().unwrap(),
        ErrorKind::InvalidInput,
        &["mangled", "declare it as extern"],
    );
    assert_says(&module.kernel("undefined").err().unwrap(), ErrorKind::InvalidInput, &["undefined", "pasted"]);
}

#[test]
fn an_error_has_the_users_file_name_and_line() {
    let rig = Rig::new();
    for name in ["plain.cu", "we\"ird\\ $(x) é\n#error.cu"] {
        let error = rig.refusal(Source::new(name, "\u{feff}#include <vkcuda.cuh>\r\n\r\nint x = nonsense;\r\n"));
        assert_says(&error, ErrorKind::Compile, &[&format!("{name}:3:"), "nonsense"]);
    }
    assert_says(&rig.refusal("\n#include <absent.h>"), ErrorKind::Compile, &["kernel.cu:2:", "absent.h"]);
}

#[test]
fn what_it_cannot_do_is_refused_by_name() {
    let rig = Rig::new();
    for (statement, feature, word) in [
        ("__syncthreads()", "barriers", "__syncthreads"),
        ("__shared__ int x[4]", "shared memory", "__shared__"),
        ("__shfl_down_sync(~0u, 1, 1)", "warp", "__shfl_down_sync"),
        ("asm volatile(\"trap;\")", "PTX", "asm"),
    ] {
        let error = rig.refusal(format!("extern \"C\" __global__ void k() {{\n{statement};\n}}"));
        assert_says(&error, ErrorKind::Unsupported, &["kernel.cu:2:", feature, word]);
    }
    let compressed = rig.device.check_image(&ImageDesc::new_2d(Format::Bc7Srgb, 4, 4)).unwrap_err();
    assert_says(&compressed, ErrorKind::Unsupported, &["Bc7Srgb"]);
    let source = TextureSource::Linear { address: 512, texels: 1 };
    let anisotropic = rig.device.texture(source, Format::R8Unorm, &Sampler::LINEAR.with_anisotropy(2)).err().unwrap();
    assert_says(&anisotropic, ErrorKind::Unsupported, &["anisotropic"]);
}

#[test]
fn no_code_runs_at_load_or_unload() {
    let rig = Rig::new();
    for text in [
        "long long now = clock64();",
        "struct A { ~A() { __trap(); } } a;",
        "__attribute__((constructor)) void first() { __nanosleep(1); }",
        "__attribute__((destructor)) void last() { __nanosleep(1); }",
    ] {
        assert_says(&rig.refusal(text), ErrorKind::Compile, &["dynamic initialiser"]);
    }
    drop(
        rig.compile("extern \"C\" void _init() { __builtin_trap(); } extern \"C\" void _fini() { __builtin_trap(); }"),
    );
}
