//! Where output goes, and what it must never harm.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    os::unix::{
        ffi::OsStrExt,
        fs::{FileTypeExt, PermissionsExt, symlink},
    },
    thread,
};

use rustix::fs::{CWD, Mode, mkfifoat};
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    program::{Folder, Start, kernel, words},
};

on_every_backend!(odd_names_and_line_ends_work);

fn odd_names_and_line_ends_work(backend: Backend) {
    let (folder, name) = (Folder::new(), OsStr::from_bytes);
    let source = format!("\u{feff}#include \"word.cuh\"\n{}", kernel("put(WORD);")).replace('\n', "\r\n");
    let (path, output) = (name(b"-my \"caf\xe9\" 5%s.cu"), name(b"-100%done my%20dog \xff%%.PNG"));
    folder.write(path, source);
    folder.write("word.cuh", b"\xef\xbb\xbf// caf\xe9\r\n#define WORD 77\r\n");
    let option = [name(b"--output="), output].join(name(b""));
    folder.run(backend, "--size 1X1").arg(option).arg("--").arg(path).ends_with(0);
    assert_eq!(words(&folder.picture(output)), [77]);
}

#[test]
fn a_pattern_names_each_frame_in_its_format() {
    let folder = Folder::with_kernel("put(0x336699);");
    folder.write("%d/keep", "");
    folder.run(Backend::Cpu, "k.cu --size 8x8 --frames 2 -o %d/5%%-%03dx.jpg").ends_with(0);
    for name in ["%d/5%-000x.jpg", "%d/5%-001x.jpg"] {
        assert!(folder.read(name).starts_with(b"\xff\xd8"));
        assert!(folder.picture(name).iter().zip([0x99, 0x66, 0x33]).all(|(found, wanted)| found.abs_diff(wanted) < 3));
    }
}

#[test]
fn bad_destinations_are_refused_before_compiling() {
    let folder = Folder::new();
    folder.write("k.cu", "#include \"lib/a.cuh\"\n#error compiled");
    folder.write("lib/a.cuh", "  #  include \"b.png\"");
    folder.write("lib/b.png", "");
    folder.write("in-7.png", "picture");
    symlink("k.cu", folder.path("link.png")).unwrap();
    fs::hard_link(folder.path("in-7.png"), folder.path("twin.png")).unwrap();
    symlink("k.cu", folder.path("link.json")).unwrap();
    symlink("out.png", folder.path("out.json")).unwrap();
    symlink("3.png", folder.path("3.json")).unwrap();
    fs::create_dir(folder.path("folder.png")).unwrap();
    let before = folder.names();
    for (options, cause) in [
        ("-o absent/out.png", "absent/out.png: No such file"),
        ("-o absent/%d.png", "absent/0.png: No such file"),
        ("-o k.cu/out.png", "Not a directory"),
        ("-o folder.png", "is a folder"),
        ("-o new.png/", "is a folder"),
        (&format!("-o {}.png", "n".repeat(300)), "too long"),
        ("-o out.png --trace absent/t.json", "absent/t.json"),
        ("-o link.png", "overwrite the kernel's source"),
        ("-o lib/b.png", "overwrite the kernel's source"),
        ("--trace link.json", "overwrite the kernel's source"),
        ("-o lib/../in-7.png", "overwrite the input"),
        ("-o twin.png", "overwrite the input"),
        ("-o in-%d.png --frames 4000000000", "in-7.png: it would overwrite the input"),
        ("-o out.png --trace out.json", "overwrite the trace"),
        ("-o %d.png --frames 9 --trace 3.json", "overwrite the trace"),
    ] {
        folder.run(Backend::Cpu, &format!("k.cu --input in-7.png {options}")).fails(1, &["cannot write", cause]);
    }
    assert_eq!(folder.names(), before);
    assert_eq!(folder.read("in-7.png"), b"picture");
}

#[test]
fn links_permissions_and_pipes_outlast_a_write() {
    let folder = Folder::with_kernel("put(frame.index);");
    folder.write("real/private.png", "old");
    fs::set_permissions(folder.path("real/private.png"), Permissions::from_mode(0o600)).unwrap();
    symlink("real/private.png", folder.path("0.png")).unwrap();
    symlink("real/new.png", folder.path("1.png")).unwrap();
    let pipe = folder.path("2.png");
    mkfifoat(CWD, &pipe, Mode::RWXU).unwrap();
    let reader = thread::spawn(move || fs::read(pipe).unwrap());

    folder.run(Backend::Cpu, "k.cu --size 1x1 --frames 3 -o %d.png").ends_with(0);
    let metadata = |name| folder.path(name).symlink_metadata().unwrap();
    assert!(metadata("0.png").is_symlink() && metadata("2.png").file_type().is_fifo());
    assert_eq!(["real/private.png", "real/new.png"].map(|name| words(&folder.picture(name))), [[0], [1]]);
    assert_eq!(metadata("real/private.png").permissions().mode() & 0o777, 0o600);
    assert_eq!(metadata("real/new.png").permissions(), metadata("k.cu").permissions());
    assert_eq!(words(&image::load_from_memory(&reader.join().unwrap()).unwrap().into_rgba8()), [2]);
}

#[test]
fn a_name_that_does_not_say_its_format_is_refused() {
    let folder = Folder::with_kernel("put(1);");
    for name in ["waves.cu", "clip.avi", "map.ktx2", "light.pfm", "Makefile", "a.png.bak"] {
        folder.write(name, "mine");
        folder.run(Backend::Cpu, &format!("-o {name}")).fails(2, &[name, ".png or .jpg"]);
        folder.run(Backend::Cpu, &format!("-o out.png --trace {name}")).fails(2, &[name, ".json"]);
        assert_eq!(folder.read(name), b"mine");
    }
    folder.run(Backend::Cpu, "-o t.json").fails(2, &[".png"]);
    folder.run(Backend::Cpu, "--trace out.png").fails(2, &[".json"]);
}

#[test]
fn a_stream_is_added_to() {
    let folder = Folder::with_kernel("put(7);");
    symlink("/dev/stdout", folder.path("link.json")).unwrap();
    let added = |options: &str| {
        folder.write("log.txt", "earlier\n");
        let log = File::options().append(true).open(folder.path("log.txt")).unwrap();
        let mut command = folder.run(Backend::Cpu, &format!("k.cu --size 1x1 {options}"));
        // Any descriptor will do, so the one for input stands for the others.
        match options.contains("fd/0") {
            true => command.stdin(log),
            false => command.stdout(log),
        };
        assert!(command.output().unwrap().status.success(), "{options}");
        folder.read("log.txt").strip_prefix(b"earlier\n").expect(options).to_vec()
    };
    for name in ["/dev/stdout", "link.json", "/dev/fd/0"] {
        let trace: serde_json::Value = serde_json::from_slice(&added(&format!("-o out.png --trace {name}"))).unwrap();
        assert!(trace["traceEvents"].is_array());
    }
    assert_eq!(words(&image::load_from_memory(&added("-o /dev/stdout")).unwrap().into_rgba8()), [7]);
}
