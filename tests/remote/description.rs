//! The description's format, and what is refused in it.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};
use vkcuda::{ErrorKind, Format, ImageDesc, Result, Shape, ash::vk, remote::Description};

use crate::common::assert_fails;

/// Released programs write this. Never edit it.
pub const VERSION_1: &str = include_str!("version-1.json");

fn changed(pointer: &str, value: Value) -> Result<Description> {
    let mut json: Value = serde_json::from_str(VERSION_1).unwrap();
    *json.pointer_mut(pointer).unwrap() = value;
    Description::from_json(json.to_string())
}

#[test]
fn the_stored_first_version_is_read_and_written_as_it_was() -> Result<()> {
    let description = Description::from_json(VERSION_1)?;
    assert_eq!((description.device(), description.note()), ("0123abcd-4567-89ab-cdef-0123456789ab", "640 360"));
    let pitched = ImageDesc::new_2d(Format::R32Float, 101, 7).with_linear_tiling().with_usage(Default::default());
    let cube = ImageDesc::new(Shape::Cube, Format::Rgba8Srgb, [98, 98, 6]).with_levels(2);
    let found = description.resources().iter().map(|found| (found.size_bytes(), found.row_pitch(), found.image()));
    assert_eq!(
        found.collect::<Vec<_>>(),
        [
            (Some(921_600), None, None),
            (Some(7 * 416), Some(416), Some(pitched)),
            (None, None, Some(cube.with_usage(vk::ImageUsageFlags::COLOR_ATTACHMENT)))
        ]
    );
    let parse = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(parse(&description.to_json()), parse(VERSION_1));
    Ok(())
}

#[test]
fn a_bom_crlf_and_unknown_fields_change_nothing() -> Result<()> {
    let saved = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n").replace("\"offset\"", "\"new\": [], \"offset\""));
    assert_eq!(Description::from_json(saved)?, Description::from_json(VERSION_1)?);
    Ok(())
}

#[test]
fn another_version_is_named_whatever_its_fields() {
    assert_fails(Description::from_json(r#"{"version": 2}"#), ErrorKind::Unsupported, &["version 2", "version 1"]);
    assert_fails(changed("/version", json!(0)), ErrorKind::Unsupported, &["version 0"]);
}

#[test]
fn what_is_no_description_is_refused() {
    for text in ["", "{}", "null", "\u{0}", &VERSION_1[..200], &"[".repeat(60_000)] {
        assert_fails(Description::from_json(text), ErrorKind::InvalidInput, &["malformed"]);
    }
    assert_fails(Description::from_json(" ".repeat(65_537)), ErrorKind::InvalidInput, &["65537", "65536"]);
}

#[test]
fn each_inconsistency_is_named() {
    let buffer = json!({"allocation_bytes": 4, "dedicated": false, "offset": 0, "contents": {"buffer": {"bytes": 4}}});
    for (pointer, value, words) in [
        ("/device", json!("GPU-0123"), &["GPU-0123", "UUID"][..]),
        ("/device", json!("0123abcd-4567-89ab-cdef-0123456789ag"), &["UUID"]),
        ("/resources", json!([]), &["1 to 64", "not 0"]),
        ("/resources", json!(vec![buffer; 65]), &["1 to 64", "not 65"]),
        ("/resources/0/allocation_bytes", json!(0), &["resource 0", "0 bytes"]),
        ("/resources/0/allocation_bytes", json!(u64::MAX), &["2^63"]),
        ("/resources/0/allocation_bytes", json!(925_695), &["921600 bytes at offset 4096", "925695"]),
        ("/resources/0/offset", json!(u64::MAX), &["pass the allocation"]),
        ("/resources/0/offset", json!(-1), &["malformed", "-1"]),
        ("/resources/0/dedicated", json!(true), &["dedicated", "4096"]),
        ("/resources/0/contents", json!({"tensor": {}}), &["malformed", "tensor"]),
        ("/resources/0/contents/buffer/bytes", json!(0), &["0 bytes"]),
        ("/resources/0/contents/buffer/bytes", json!(u64::MAX), &["pass the allocation"]),
        ("/resources/1/contents/pitched/row_pitch", json!(403), &["resource 1", "403", "404"]),
        ("/resources/1/contents/pitched/row_pitch", json!(1u64 << 62), &["pass the allocation"]),
        ("/resources/1/contents/pitched/size", json!([0, 7]), &["at least 1"]),
        ("/resources/2/contents/array/format", json!("Rgb8"), &["malformed", "Rgb8"]),
        ("/resources/2/contents/array/extent", json!([98, 97, 6]), &["resource 2", "square"]),
        ("/resources/2/contents/array/extent", json!([u32::MAX, u32::MAX, 6]), &["32 allocated levels"]),
        ("/resources/2/contents/array/levels", json!(8), &["1 to 7 mip levels"]),
        ("/resources/2/contents/array/allocated_levels", json!(2), &["7 allocated levels, not 2"]),
        ("/resources/2/contents/array/allocated_levels", json!(1), &["7 allocated levels, not 1"]),
        ("/resources/2/allocation_bytes", json!(300_000), &["pass the allocation"]),
    ] {
        assert_fails(changed(pointer, value), ErrorKind::InvalidInput, words);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default() })]

    #[test]
    fn an_image_that_is_accepted_fits_its_allocation(
        shape in prop::sample::select(Shape::ALL),
        format in prop::sample::select(Format::ALL),
        extent in prop::array::uniform3(prop::sample::select(&[1, 6, 600, 1 << 31, u32::MAX][..])),
        levels in prop::sample::select(&[0, 1, 3, 10, 32, u32::MAX][..]),
    ) {
        let array = json!({
            "format": format, "shape": shape, "extent": extent, "levels": levels, "allocated_levels": levels,
            "color_attachment": false,
        });
        if changed("/resources/2/contents/array", array).is_ok() {
            let texels: u128 = extent.iter().map(|&side| u128::from(side)).product();
            prop_assert!(texels * u128::from(format.block_bytes()) / u128::from(format.block_side().pow(2)) <= 524_288);
        }
    }
}
