//! What only a device can refuse.

use std::{
    fs::{self, File},
    os::fd::OwnedFd,
};

use serde_json::{Value, json};
use vkcuda::{
    Backend, ErrorKind, Format, ImageDesc, Result,
    remote::{Description, Export},
};

use crate::{
    common::{assert_fails, open, ran_in_child},
    sharing::words,
};

#[test]
fn the_cpu_back_end_refuses_by_name() -> Result<()> {
    let gpu = open(Backend::Cpu);
    let buffer = words(&gpu)?;
    assert_fails(gpu.export(&[&buffer]), ErrorKind::Unsupported, &["cpu back end", "another process"]);
    assert_fails(gpu.export(&[]), ErrorKind::InvalidInput, &["1 to 64", "not 0"]);
    assert_fails(gpu.export(&[&buffer as _; 65]), ErrorKind::InvalidInput, &["1 to 64", "not 65"]);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_wrong_export_is_refused_and_leaks_no_descriptor() -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    type Spoil = fn(&mut Value, &mut [OwnedFd]);
    fn null() -> OwnedFd {
        File::open("/dev/null").unwrap().into()
    }
    let invalid = ErrorKind::InvalidInput;
    let cases: [(Spoil, _, &[&str]); 8] = [
        (|json, _| json["device"] = json!("00000000-0000-0000-0000-000000000001"), ErrorKind::NoDevice, &["0001"]),
        (|_, fds| fds[3] = null(), invalid, &["resource 0", "no GPU memory"]),
        (|_, fds| fds[4] = tempfile::tempfile().unwrap().into(), invalid, &["resource 1", "no GPU memory"]),
        (|_, fds| fds[1] = null(), invalid, &["no timeline"]),
        (
            |json, _| {
                json["resources"][1]["allocation_bytes"] = json!(1u64 << 40);
                json["resources"][1]["contents"]["array"]["extent"][0] = json!(1 << 24);
            },
            invalid,
            &["resource 1", "limit"],
        ),
        (
            |json, _| {
                json["resources"][0]["allocation_bytes"] = json!(1 << 30);
                json["resources"][0]["contents"]["buffer"]["bytes"] = json!(1 << 30);
            },
            invalid,
            &["resource 0", "1073741824"],
        ),
        (|_, fds| fds.swap(3, 4), invalid, &["no GPU memory"]),
        (|_, fds| fds.swap(2, 4), invalid, &["no GPU memory"]),
    ];

    let gpu = open(Backend::Cuda);
    let (buffer, image) = (words(&gpu)?, gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, 2048, 2048))?);
    let count = || fs::read_dir("/proc/self/fd").unwrap().count();
    drop(crate::common::importer(gpu.export(&[&buffer, &image])?.1)?);
    let before = count();
    for (spoil, kind, words) in cases {
        let (link, export) = gpu.export(&[&buffer, &image])?;
        let (description, mut descriptors) = export.into_parts();
        let mut json = serde_json::to_value(description).unwrap();
        spoil(&mut json, &mut descriptors);
        let outcome =
            crate::common::importer(Export::from_parts(Description::from_json(json.to_string())?, descriptors)?);
        assert_fails(outcome, kind, words);
        assert_fails(link.health(), ErrorKind::PeerLost, &[]);
    }
    assert_eq!(count(), before);
    Ok(())
}
