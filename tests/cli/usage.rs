//! Arguments, exit statuses, and the commands other than `run`.

use std::io;

use serde_json::Value;
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    program::{Folder, Start, kernel, words},
};

on_every_backend!(info_shows_the_paired_device, a_device_is_chosen_by_its_number, bad_sources_are_named, check_passes);

fn info_shows_the_paired_device(backend: Backend) {
    let folder = Folder::new();
    assert!(folder.command("info").ends_with(0).stdout.contains(&format!("{backend}: ready")));
    let report: Value = serde_json::from_str(&folder.command("info --json").ends_with(0).stdout).unwrap();
    let section = report["backends"].as_array().unwrap().iter().find(|section| section["name"] == backend.to_string());
    let uuid = &section.unwrap()["devices"][0]["vulkan_uuid"];
    assert!(report["vulkan"]["devices"].as_array().unwrap().iter().any(|device| device["vulkan_uuid"] == *uuid));
    assert_eq!(report["version"], 1);
}

fn check_passes(backend: Backend) {
    let folder = Folder::new();
    let mut check = folder.command(&format!("check --backend {backend} --seed 1 --cases 3"));
    let printed = check.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").ends_with(0).stdout;
    assert!(printed.contains("3 exact, 0 failed"), "{printed}");
    let report = printed.split_once("For a report").unwrap().1;
    println!("{report}");
    for words in ["device:", &format!("back end:    {backend}"), "3 cases exact", "wide stores: exact", "no display"] {
        assert!(report.contains(words), "{words:?} is not in: {report}");
    }
    assert!(!report.contains('/'), "{report}");
}

#[test]
fn check_names_back_ends_as_run_does() {
    Folder::new().command("check --backend auto --seed 1 --cases 1 --no-window").ends_with(0);
    Folder::new().command("check --backend metal").fails(2, &["auto", "cuda", "cpu"]);
}

fn a_device_is_chosen_by_its_number(backend: Backend) {
    let folder = Folder::with_kernel("put(1);");
    folder.run(backend, "k.cu --device 99 -o out.png").fails(1, &["device 99", "vkcuda info"]);
    assert_eq!(folder.run(backend, "k.cu --device 0 --size 1x1 -o out.png").ends_with(0).stderr, "");
}

fn bad_sources_are_named(backend: Backend) {
    let folder = Folder::new();
    folder.write("typo.cu", kernel("put(oops);"));
    folder.write("other.cu", kernel("").replace("render", "draw"));
    folder.write("short.cu", r#"extern "C" __global__ void render(int) {}"#);
    folder.write("out.png", "old");
    let line = if backend == Backend::Cpu { "typo.cu:7" } else { "typo.cu(7)" };
    for (name, words) in [
        ("absent.cu", ["absent.cu", "No such file"]),
        ("typo.cu", [line, "oops"]),
        ("other.cu", ["render", "vkcuda::Frame"]),
        ("short.cu", ["[4] bytes", "vkcuda::Frame"]),
    ] {
        folder.run(backend, &format!("{name} -o out.png")).fails(1, &words);
        assert_eq!(folder.read("out.png"), b"old");
    }
}

#[test]
fn wrong_usage_has_status_2() {
    for (line, word) in [
        ("", "Usage"),
        ("draw", "draw"),
        ("run --size 0x4", "16384"),
        ("run --size 16385x4", "16384"),
        ("run --size 4x99999999999999999999", "16384"),
        ("run --size 640", "WIDTHxHEIGHT"),
        ("run --frames 0", "--frames"),
        ("run --backend metal", "auto, cuda"),
        ("run --format r8", "rgba16f"),
        ("run --timeout 0", "above 0"),
        ("run --timeout nan", "above 0"),
        ("run --route offscreen", "direct, copy or relay"),
        ("run --tone-curve film", "reinhard"),
        ("run -o out.avi", ".mp4"),
        ("run -o %d.mp4", "no frame number"),
        ("run -o out.exr", "--format rgba16f"),
        ("run -o out.png --depth 16", "--format rgba16f"),
        ("run -o out.jpg --depth 16 --format rgba16f", "for PNG"),
        ("run -o out.gif --fps 60", "--fps 50"),
        ("run -o out.mp4 --fps 0", "0.01 to 1000"),
        ("run --start nan", "seconds"),
        ("run --set speed", "NAME=VALUE"),
        ("run -i a -i b -i c -i d -i e", "4 input pictures"),
        ("run -o %d-%d.png", "one number"),
        ("run -o %099999999999999999999999d.png", "20 digits"),
    ] {
        Folder::new().command(line).fails(2, &[word]);
    }
}

#[test]
fn only_auto_falls_back_and_it_says_so() {
    let folder = Folder::with_kernel("put(1);");
    let without_gpu = |options: &str| {
        let mut command = folder.command(&format!("run k.cu --size 1x1 -o out.png {options}"));
        command.env("CUDA_VISIBLE_DEVICES", "").env("HIP_VISIBLE_DEVICES", "-1");
        command
    };
    without_gpu("--backend cuda").fails(1, &["error: "]);
    without_gpu("--device 0").fails(1, &["error: "]);
    assert_eq!(folder.names(), ["k.cu"]);
    assert!(without_gpu("").ends_with(0).stderr.contains("using the CPU back end"));
}

#[test]
fn closed_streams_are_no_panic() {
    for (line, status) in [("info", 0), ("info --json", 0), ("--help", 0), ("run absent.cu", 1)] {
        let (folder, (_, closed)) = (Folder::new(), io::pipe().unwrap());
        let ended = folder.command(line).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{line}");
    }
}

#[test]
fn with_no_display_the_error_suggests_an_output() {
    let folder = Folder::with_kernel("put(1);");
    folder.run(Backend::Cpu, "k.cu").env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").fails(1, &["--output"]);
}

#[test]
fn the_timeout_can_be_chosen() {
    let folder = Folder::with_kernel("for (int i = 0; i < 1500; i++) __nanosleep(1000000); put(1);");
    folder.run(Backend::Cpu, "k.cu --size 1x1 -o out.png --timeout 0.3").fails(1, &["300ms", "--timeout"]);
    assert_eq!(folder.names(), ["k.cu"]);
    folder.run(Backend::Cpu, "k.cu --size 1x1 -o out.png --timeout 1e12").ends_with(0);
}

#[test]
fn compiler_options_reach_the_kernel_and_warnings_the_user() {
    let folder = Folder::new();
    folder.write("my headers/colour.h", "#define COLOUR (0xff000000 | RED)\n");
    folder.write("k.cu", format!("#include <colour.h>\n{}", kernel("int spare; put(COLOUR);")));
    let line = "k.cu --size 2x1 --output o.png --fast-math -D RED=7";
    folder.run(Backend::Cpu, line).fails(1, &["colour.h"]);

    let printed = folder.run(Backend::Cpu, line).args(["-I", "my headers"]).ends_with(0);
    assert_eq!(words(&folder.picture("o.png")), [0xff00_0007; 2]);
    assert!(["warning", "k.cu:8", "spare"].iter().all(|word| printed.stderr.contains(word)), "{}", printed.stderr);
}
