//! What a kernel is given, and what becomes of its pixels, with no window.

use rustix::process::Signal;
use serde_json::Value;
use vkcuda::{Backend, Format};

use crate::{
    common::on_every_backend,
    isolation::eventually,
    program::{Folder, Start, words},
};

on_every_backend!(
    bytes_reach_the_png_unchanged,
    every_field_of_frame_arrives,
    float_targets_feed_back_what_bytes_cannot_hold,
    light_is_mapped_as_the_options_say,
    a_trap_fails_and_keeps_the_old_picture,
    ctrl_c_keeps_the_old_picture,
    a_trace_is_in_causal_order,
    the_demo_is_colourful_and_moves,
);

fn bytes_reach_the_png_unchanged(backend: Backend) {
    let folder = Folder::with_kernel("put((x + 67 * y + frame.index) * 2654435761u);");
    folder.run(backend, "k.cu --size 67x45 --frames 5 -o out.png").ends_with(0);
    let picture = folder.picture("out.png");
    assert_eq!(picture.dimensions(), (67, 45));
    assert_eq!(words(&picture), Vec::from_iter((4..67 * 45 + 4).map(|at: u32| at.wrapping_mul(2_654_435_761))));
    assert_eq!(folder.names(), ["k.cu", "out.png"]);
}

fn every_field_of_frame_arrives(backend: Backend) {
    let folder = Folder::with_kernel(
        "const float4 before = tex2D<float4>(frame.previous, 0.5f / frame.width, v);
        const float4 input = tex2D<float4>(frame.input, u, v);
        const unsigned fields[] = {unsigned(before.x * 255 + 0.5f) + 7, frame.width, frame.height, frame.index,
            __float_as_uint(frame.time), __float_as_uint(frame.delta), unsigned(frame.format), frame.input_width,
            frame.input_height, frame.input_levels, __float_as_uint(input.x + input.y + input.z + input.w),
            frame.reserved[14]};
        put(fields[x]);",
    );
    folder.run(backend, "k.cu --size 12x1 --frames 12 -o %02d.png").ends_with(0);
    assert_eq!(folder.names().len(), 13);
    for index in 0..12 {
        let [time, delta] = [index as f32 / 60.0, 1.0 / 60.0].map(f32::to_bits);
        let expected = [7 * (index + 1), 12, 1, index, time, delta, Format::Rgba8Unorm.code(), 1, 1, 1, 0, 0];
        assert_eq!(words(&folder.picture(format!("{index:02}.png"))), expected);
    }
}

fn float_targets_feed_back_what_bytes_cannot_hold(backend: Backend) {
    let folder = Folder::with_kernel(
        "const float sum = tex2D<float4>(frame.previous, u, v).x + 100, bytes = vkcuda::texelBytes(frame.format);
        vkcuda::store2D(target, frame.format, x, y, make_float4(sum, sum / 1500, bytes / 255, -1));",
    );
    for (format, bytes) in [("rgba16f", 8), ("RGBA32F", 16)] {
        folder.run(backend, &format!("k.cu --size 3x2 --frames 3 --format {format} -o out.png")).ends_with(0);
        assert_eq!(*folder.picture("out.png"), [255, 51, bytes, 0].repeat(6));
    }
}

fn light_is_mapped_as_the_options_say(backend: Backend) {
    let folder = Folder::with_kernel(
        "vkcuda::store2D(target, frame.format, x, y, make_float4(sqrtf(frame.time - 1), 3, 8, 1));",
    );
    for (options, pixel) in [
        ("--format rgba16f", [0, 255, 255, 255]),
        ("--format rgba32f --exposure -1 --tone-curve reinhard --linear-light", [0, 203, 231, 255]),
    ] {
        folder.run(backend, &format!("k.cu --size 1x1 -o out.png {options}")).ends_with(0);
        assert_eq!(*folder.picture("out.png"), pixel);
    }
}

fn a_trap_fails_and_keeps_the_old_picture(backend: Backend) {
    let folder = Folder::with_kernel("if (frame.index == 2) __trap(); put(1);");
    for name in ["out.png", "2.png", "trace.json"] {
        folder.write(name, "old");
    }
    for options in ["--frames 3 -o out.png --trace trace.json", "--frames 99 -o %d.png"] {
        folder.run(backend, &format!("k.cu --size 8x8 {options}")).fails(1, &["error: "]);
    }
    assert_eq!(folder.names(), ["0.png", "1.png", "2.png", "k.cu", "out.png", "trace.json"]);
    assert_eq!(["out.png", "2.png", "trace.json"].map(|name| folder.read(name)), [b"old"; 3]);
}

fn ctrl_c_keeps_the_old_picture(backend: Backend) {
    // The second kernel never returns, and would hold up a GPU that others use.
    let endless = ("while (frame.index == 1) __nanosleep(1000000); put(1);", "%d.png", Signal::TERM, 143);
    let cases = [(r#"if (frame.index == 1) printf("drawing\n"); put(1);"#, "1.png", Signal::INT, 130), endless];
    for (body, output, signal, status) in cases.into_iter().take(if backend == Backend::Cpu { 2 } else { 1 }) {
        let folder = Folder::with_kernel(body);
        folder.write("1.png", "old");
        let running = folder.run(backend, &format!("k.cu --size 1x1 --frames 4000000000 -o {output}")).start();
        let has_begun = || folder.path("0.png").exists() || running.printed().stdout.contains("drawing");
        eventually("it drew", || has_begun().then_some(()));
        running.signal(signal);
        assert_eq!(running.ends_with(status).stderr, "");
        assert_eq!(folder.read("1.png"), b"old");
        assert!(!folder.names().iter().any(|name| name.starts_with('.')));
    }
}

fn a_trace_is_in_causal_order(backend: Backend) {
    /// Microseconds: the two APIs' clocks are tied to the host's this closely, or better.
    const SLACK: f64 = 200.0;
    let folder = Folder::with_kernel("if (x + y == 0) __nanosleep(1000000); put(x);");
    let table = folder.run(backend, "k.cu --size 64x8 --frames 20 -o out.png --trace t.json").ends_with(0).stdout;
    assert!(table.contains("render") && table.contains("present"), "{table}");
    let trace: Value = serde_json::from_slice(&folder.read("t.json")).unwrap();
    let spans = |name: &str| -> Vec<[f64; 2]> {
        let named = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == name);
        let times = named.map(|event| ["ts", "dur"].map(|key| event[key].as_f64().unwrap()));
        times.map(|[start, duration]| [start, start + duration]).collect()
    };
    let (launches, passes) = (spans("render"), spans("present"));
    assert_eq!(launches.len(), 20);
    // A pass takes the image that a launch has read, and the third launch after that one draws in it again.
    for (four, pass) in launches.windows(4).zip(&passes[..20]).skip(1) {
        assert!(four[0][1] < pass[0] + SLACK && pass[1] < four[3][0] + SLACK, "{four:?} around {pass:?}");
    }
}

fn the_demo_is_colourful_and_moves(backend: Backend) {
    let folder = Folder::new();
    folder.run(backend, "--size 96x54 --frames 20 -o %d.png").ends_with(0);
    let (first, last) = (folder.picture("0.png"), folder.picture("19.png"));
    assert!(first.pixels().all(|pixel| pixel[3] == 255));
    assert!(first.pixels().filter(|pixel| pixel[1] > 150 && pixel[0] < 100).count() > 200);
    assert!(first.pixels().zip(last.pixels()).filter(|(one, other)| one[1].abs_diff(other[1]) > 4).count() > 500);
}
