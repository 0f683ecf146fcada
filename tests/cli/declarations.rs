//! What a demo can declare, with no window.

use image::{Rgba, RgbaImage};
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    program::{Folder, Start, demo, words},
};

on_every_backend!(passes_run_in_order_on_state_that_lasts, parameters_are_set, four_pictures_are_read);

fn passes_run_in_order_on_state_that_lasts(backend: Backend) {
    let folder = Folder::new();
    let declarations = "VKCUDA_BUFFER(unsigned, log, 4); int own = 77;
        VKCUDA_BUFFER(unsigned, cells, vkcuda::window(4, 2));
        VKCUDA_IMAGE(R32Float, heat, 2, 1);
        VKCUDA_START(append<9>, vkcuda::grid(1).block(1));
        VKCUDA_PASS(append<1>, vkcuda::grid(1).block(1).repeat(2));
        VKCUDA_PASS(count, vkcuda::grid(vkcuda::window(4, 2)).block(2, 2).shared(16));
        VKCUDA_PASS(append<5>, vkcuda::grid(1).block(1));";
    let kernels = "template <int Digit> __global__ void append(vkcuda::Frame, Demo demo, unsigned round) {
            demo.log[0] = 10 * demo.log[0] + Digit + round;
            demo.heat.store(1, 0, float4{demo.heat.load(1, 0).x + 100, 0, 0, 0});
        }
        __global__ void count(vkcuda::Frame, Demo demo) {
            extern __shared__ unsigned ones[];
            ones[threadIdx.x + 2 * threadIdx.y] = 1;
            __syncthreads();
            atomicAdd(&demo.log[1], ones[3]);
            atomicAdd(&demo.log[1000000], 2u);
            atomicAdd(&demo.cells.wrap(-1, 3, blockIdx.z), 1u);
        }";
    let body =
        "const unsigned fields[] = {demo.log[0], demo.log[1], demo.log[3], demo.cells.at(99, 99, 1), demo.cells.count,
            demo.cells.width, demo.heat.width, unsigned(demo.heat.sample(0, 0.5f).x), unsigned(demo.own)};
        put(fields[x]);";
    folder.write("k.cu", demo(declarations, kernels, body));
    for options in ["", "--in-queue"] {
        folder.run(backend, &format!("k.cu --size 9x5 --frames 2 -o out.png {options}")).ends_with(0);
        assert_eq!(words(&folder.picture("out.png"))[..9], [9_125_125, 32, 64, 16, 12, 3, 2, 350, 77], "{options}");
    }
}

fn parameters_are_set(backend: Backend) {
    let folder = Folder::new();
    let declarations = "VKCUDA_SLIDER(float, speed, 1.5, 0, 4); VKCUDA_SLIDER(int, shift, -2, -9, 9);
        VKCUDA_SLIDER(unsigned, seed, 7, 0, 4000000000); VKCUDA_COLOUR(tint, 1, 0, 0.2); VKCUDA_CHECKBOX(glow, true);";
    let body =
        "const float fields[] = {demo.speed * 100, demo.shift + 10.0f, float(demo.seed >> 8), demo.tint.y * 255 + 0.5f,
            demo.tint.z * 255 + 0.5f, float(demo.glow)};
        put(fields[x]);";
    // As an editor on Windows saves it.
    folder.write("k.cu", format!("\u{feff}{}", demo(declarations, "", body)).replace('\n', "\r\n"));
    let run = |options: &str| folder.run(backend, &format!("k.cu --size 6x1 -o out.png {options}"));
    for (options, wanted) in [
        ("", [150, 8, 0, 0, 51, 1]),
        (
            "--set speed=4 --set shift=-9 --set seed=3840000000 --set tint=#00ff80 --set glow=off",
            [400, 1, 15_000_000, 255, 128, 0],
        ),
        ("--in-queue --set tint=0,0.2,1", [150, 8, 0, 51, 255, 1]),
    ] {
        run(options).ends_with(0);
        assert_eq!(words(&folder.picture("out.png")), wanted);
    }
    for (setting, cause) in [
        ("sped=1", "it has speed, shift, seed, tint, glow"),
        ("speed=5", "outside its range of 0 to 4"),
        ("speed=nan", "outside its range"),
        ("shift=1.5", "whole number"),
        ("tint=1,1", "#ff8000"),
    ] {
        run(&format!("--set {setting}")).fails(1, &["cannot set", cause]);
    }
}

fn four_pictures_are_read(backend: Backend) {
    let folder = Folder::new();
    let body = "const vkcuda::Input input = x == 0 ? demo.first : demo.last;
        put(unsigned(input.sample(u, v).x * 255 + 0.5f) + 1000 * input.width + 10000 * input.is_given);";
    folder.write("k.cu", demo("VKCUDA_INPUT(last, 3); VKCUDA_INPUT(first, 0);", "", body));
    for number in 2..6 {
        RgbaImage::from_pixel(number, 1, Rgba([10 * number as u8; 4]))
            .save(folder.path(format!("{number}.png")))
            .unwrap();
    }
    for (options, wanted) in [("-i 3.png -i 4.png -i 5.png", [12_020, 15_050]), ("", [12_020, 1000])] {
        folder.run(backend, &format!("k.cu -o out.png -i 2.png {options}")).ends_with(0);
        assert_eq!(words(&folder.picture("out.png")), wanted);
    }
}

#[test]
fn a_bad_declaration_is_named_with_its_line() {
    let folder = Folder::new();
    let many: String = (0..61).map(|number| format!("VKCUDA_SLIDER(int, s{number}, 0, 0, 1);")).collect();
    for (declaration, cause) in [
        ("VKCUDA_SLIDER(float, a, 5, 0, 4);", "5 is outside its range of 0 to 4"),
        ("VKCUDA_SLIDER(int, a, 1, 2, 0);", "is empty"),
        ("VKCUDA_COLOUR(a, 255, 0, 0);", "range of 0 to 1"),
        ("VKCUDA_BUFFER(float, a, -3);", "at least 1"),
        ("VKCUDA_BUFFER(char, a, 1ll << 40);", "over the limit of 1073741824"),
        ("VKCUDA_BUFFER(float4, a, 1 << 27); VKCUDA_BUFFER(float4, b, 1 << 28);", "need 6144 MiB"),
        ("VKCUDA_BUFFER(float4, a, vkcuda::window(1, 400));", "the limit is 4096 MiB"),
        ("VKCUDA_IMAGE(Rgba8Unorm, a, 16385, 1);", "16384 texels a side"),
        ("VKCUDA_INPUT(a, 4);", "0 to 3"),
        ("VKCUDA_PASS(absent, 1);", "no kernel named \"absent\""),
        ("VKCUDA_PASS(odd, 1);", "(vkcuda::Frame frame, Demo demo)"),
        ("VKCUDA_PASS(render, vkcuda::grid(1).block(64, 64));", "1 to 1024 threads"),
        ("VKCUDA_PASS(render, vkcuda::grid(1).repeat(0));", "1 to 1024 times"),
        (&many, "s60: with it, the demo's struct is over the limit"),
    ] {
        folder.write("k.cu", demo(declaration, "__global__ void odd(float*) {}", "put(1);"));
        folder.run(Backend::Cpu, "k.cu -o out.png").fails(1, &["line 4, in the declaration of", cause]);
    }
    folder.write("k.cu", demo("VKCUDA_CHECKBOX(a, true);", "", "put(1);").replace("VKCUDA_DEMO(Demo);", ""));
    folder.run(Backend::Cpu, "k.cu -o out.png").fails(1, &["put VKCUDA_DEMO(Demo);"]);
}

#[test]
fn a_struct_of_the_frames_size_is_not_taken_for_it() {
    let folder = Folder::new();
    let sliders = "VKCUDA_SLIDER(int, a, 3, 0, 9); VKCUDA_SLIDER(int, b, 4, 0, 9);";
    let check = "static_assert(sizeof(Demo) == sizeof(vkcuda::Frame));";
    let source = demo(sliders, check, "put(demo.b);").replace("extern \"C\" ", "");
    folder.write("k.cu", &source);
    folder.run(Backend::Cpu, "k.cu --size 1x1 -o out.png").ends_with(0);
    assert_eq!(words(&folder.picture("out.png")), [4]);
    folder.write("k.cu", source.replace("vkcuda::Frame frame, Demo demo", "Demo demo, vkcuda::Frame frame"));
    folder.run(Backend::Cpu, "k.cu -o out.png").fails(1, &["render does not take the frame ahead"]);
}
