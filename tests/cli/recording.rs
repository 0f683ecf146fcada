//! Videos, and pictures of more than 8 bits.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use rustix::process::Signal;
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    isolation::eventually,
    program::{Folder, Start},
};

on_every_backend!(floats_outlast_a_round_trip);

fn floats_outlast_a_round_trip(backend: Backend) {
    let folder = Folder::with_kernel(
        "const float4 own = make_float4(1000.5f + frame.index, -0.25f, 0.1875f + x / 4096.0f, 0.5f);
        vkcuda::store2D(target, frame.format, x, y, frame.input_width == 2 ? tex2D<float4>(frame.input, u, v) : own);",
    );
    let open = |name: &str| image::open(folder.path(name)).unwrap();
    let wanted = [1001.5, -0.25, 0.1875, 0.5, 1001.5, -0.25, 0.1875 + 1.0 / 4096.0, 0.5];
    folder.run(backend, "k.cu --size 2x1 --format rgba16f --frames 2 --exposure 3 -o %d.exr").ends_with(0);
    assert_eq!(*open("1.exr").into_rgba32f(), wanted);
    folder.run(backend, "k.cu --format rgba32f -i 1.exr -o copy.exr").ends_with(0);
    assert_eq!(*open("copy.exr").into_rgba32f(), wanted);

    folder.run(backend, "k.cu --format rgba32f -i 1.exr --depth 16 -o deep.png").ends_with(0);
    assert_eq!(**open("deep.png").as_rgba16().unwrap(), [65535, 0, 12288, 32768, 65535, 0, 12304, 32768]);
    // The colour steps are those of the present pass.
    for curve in ["aces", "reinhard"] {
        let [deep, plain] = [16, 8].map(|depth| {
            let light = format!("--exposure -2 --tone-curve {curve} --linear-light");
            folder
                .run(backend, &format!("k.cu --format rgba32f -i 1.exr {light} --depth {depth} -o o.png"))
                .ends_with(0);
            folder.picture("o.png")
        });
        assert!(deep.iter().zip(&*plain).all(|(deep, plain)| deep.abs_diff(*plain) <= 1), "{deep:?} {plain:?}");
    }
}

fn printed_by(folder: &Folder, program: &str, line: &str) -> Vec<u8> {
    let output = Command::new(program).args(line.split(' ')).current_dir(folder.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn a_video_decodes_to_the_right_frames() {
    // The top shows the time and the bottom the frame's number. Alpha is 0, which a window ignores too.
    let folder = Folder::with_kernel(
        "put(y < 16 ? unsigned((frame.time - 2) * 500 + 0.5f) | 0x2000 : frame.index * 20 << 8 | 0xc00000);",
    );
    for (name, [width, height]) in [("-a b:%.mp4", [48, 32]), ("v.webm", [48, 32]), ("v.gif", [47, 31])] {
        let line = "k.cu --size 47x31 --frames 12 --fps 25 --start 2";
        folder.run(Backend::Cpu, line).arg(format!("--output={name}")).ends_with(0);
        fs::rename(folder.path(name), folder.path("video")).unwrap();
        let rate = printed_by(&folder, "ffprobe", "-v error -show_entries stream=r_frame_rate -of csv=p=0 video");
        assert_eq!(String::from_utf8_lossy(&rate).trim(), "25/1", "{name}");
        let frames = printed_by(&folder, "ffmpeg", "-v error -i video -f rawvideo -pix_fmt rgb24 -");
        assert_eq!(frames.len(), 12 * 3 * width * height, "{name}");
        for (index, frame) in (0..).zip(frames.chunks(3 * width * height)) {
            for (row, wanted) in [(6, [20 * index, 0x20, 0]), (24, [0, 20 * index, 0xc0])] {
                let found = &frame[3 * (row * width + 20)..][..3];
                assert!(
                    found.iter().zip(wanted).all(|(it, wanted)| it.abs_diff(wanted) < 7),
                    "{name} {index}: {found:?}"
                );
            }
        }
    }
}

#[test]
fn a_recording_that_does_not_finish_keeps_the_old_file() {
    let folder = Folder::with_kernel(
        r#"if (frame.index == LAST) __trap(); if (frame.index == 5 && x + y == 0) printf("drawing\n"); put(1);"#,
    );
    let run = |options: &str| folder.run(Backend::Cpu, &format!("k.cu --size 2x2 -o v.mp4 {options}"));
    folder.write("v.mp4", "old");
    run("-D LAST=3").fails(1, &["trapped"]);

    let running = run("-D LAST=4000000000 --frames 4000000000").start();
    eventually("it drew", || running.printed().stdout.contains("drawing").then_some(()));
    running.signal(Signal::INT);
    running.ends_with(130);

    let path = |first: &str| format!("{}:{}", folder.path(first).display(), std::env::var("PATH").unwrap());
    folder.write("bin/ffmpeg", "#!/bin/sh\necho Unknown encoder >&2\nexit 1\n");
    fs::set_permissions(folder.path("bin/ffmpeg"), fs::Permissions::from_mode(0o755)).unwrap();
    run("-D LAST=9 --frames 2").env("PATH", path("bin")).fails(1, &["ffmpeg ended", "Unknown encoder"]);
    run("").env("PATH", folder.path("absent")).fails(1, &["needs the program ffmpeg", "install it"]);

    assert_eq!(folder.read("v.mp4"), b"old");
    assert_eq!(folder.names(), ["bin", "k.cu", "v.mp4"]);
}
