//! The pictures that `--input` takes.

use std::{
    io::{Cursor, Write},
    process::Command,
};

use image::{
    DynamicImage, ExtendedColorType, GrayImage, ImageBuffer, ImageEncoder, ImageFormat, LumaA, Rgb, RgbImage,
    RgbaImage, codecs::jpeg::JpegEncoder,
};
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    program::{Folder, Start, program},
};

on_every_backend!(
    a_palette_of_one_row_is_read_as_stored,
    grey_with_alpha_keeps_16_bits,
    a_rotated_photo_with_a_wrong_extension_stands_upright,
    the_mip_chain_is_there_and_filtered,
    what_is_transparent_does_not_darken_the_mip_levels,
);

const COPY: &str = "vkcuda::store2D(target, frame.format, x, y, tex2D<float4>(frame.input, u, v));";

fn draw(backend: Backend, folder: &Folder, options: &str) -> RgbaImage {
    folder.run(backend, &format!("k.cu --input in.png -o out.png {options}")).ends_with(0);
    folder.picture("out.png")
}

/// 32x16, red on the left and blue on the right, with the tag that turns it clockwise.
fn photo() -> Vec<u8> {
    let stored = RgbImage::from_fn(32, 16, |x, _| Rgb(if x < 16 { [255, 0, 0] } else { [0, 0, 255] }));
    let mut bytes = Vec::new();
    let mut encoder = JpegEncoder::new_with_quality(&mut bytes, 100);
    // It ends as a thumbnail does, with a marker of its own.
    encoder
        .set_exif_metadata(b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0\xff\xd9".into())
        .unwrap();
    encoder.write_image(&stored, 32, 16, ExtendedColorType::Rgb8).unwrap();
    bytes
}

fn a_palette_of_one_row_is_read_as_stored(backend: Backend) {
    let folder = Folder::with_kernel(COPY);
    // Two bits a pixel, with transparency and a gamma that must not be applied.
    folder.write("in.png", include_bytes!("pictures/palette.png"));
    assert_eq!(*draw(backend, &folder, ""), [255, 0, 0, 255, 0, 255, 0, 128, 10, 20, 30, 0, 200, 100, 50, 255]);
}

fn grey_with_alpha_keeps_16_bits(backend: Backend) {
    let folder = Folder::with_kernel(
        "const float4 texel = tex2D<float4>(frame.input, u, v);
        put(texel.x == texel.z ? unsigned(texel.y * 65535 + 0.5f) | unsigned(texel.w * 65535 + 0.5f) << 16 : 0);",
    );
    let stored = ImageBuffer::from_fn(4, 2, |x, y| LumaA([0x1234 + x as u16, 0xfedc - y as u16]));
    stored.save(folder.path("in.png")).unwrap();
    assert_eq!(*draw(backend, &folder, ""), Vec::from_iter(stored.iter().flat_map(|value| value.to_le_bytes())));
}

fn a_rotated_photo_with_a_wrong_extension_stands_upright(backend: Backend) {
    let folder = Folder::with_kernel(COPY);
    // Phones put a film after the picture.
    folder.write("in.png", [&*photo(), b"\xff\xda a film"].concat());
    let drawn = draw(backend, &folder, "");
    assert_eq!(drawn.dimensions(), (16, 32));
    for (y, colour) in [(4, [255, 0, 0, 255]), (28, [0, 0, 255, 255])] {
        assert!(drawn[(8, y)].0.iter().zip(colour).all(|(found, wanted)| found.abs_diff(wanted) < 4));
    }
}

fn the_mip_chain_is_there_and_filtered(backend: Backend) {
    let folder = Folder::with_kernel(
        "const float levels[] = {0, 0.5f, 1, 2}, grey = tex2DLod<float4>(frame.input, 0.125f, 0.25f, levels[x]).x;
        const unsigned shape = frame.input_width | frame.input_height << 8 | frame.input_levels << 16;
        put(unsigned(grey * 255 + 0.5f) | shape << 8);",
    );
    GrayImage::from_raw(4, 2, vec![240, 0, 0, 0, 0, 160, 80, 0]).unwrap().save(folder.path("in.png")).unwrap();
    assert_eq!(*draw(backend, &folder, "--size 4x1"), [240, 170, 100, 60].map(|grey| [grey, 4, 2, 3]).concat());
}

fn what_is_transparent_does_not_darken_the_mip_levels(backend: Backend) {
    let folder =
        Folder::with_kernel("vkcuda::store2D(target, frame.format, x, y, tex2DLod<float4>(frame.input, u, v, 1));");
    RgbaImage::from_raw(2, 1, vec![250, 200, 100, 254, 0, 0, 0, 0]).unwrap().save(folder.path("in.png")).unwrap();
    assert_eq!(*draw(backend, &folder, "--size 1x1"), [250, 200, 100, 127]);
}

#[test]
fn a_radiance_file_may_have_either_signature() {
    let folder = Folder::with_kernel(COPY);
    for signature in ["RADIANCE", "RGBE"] {
        let header = format!("#?{signature}\nFORMAT=32-bit_rle_rgbe\n\n-Y 1 +X 1\n");
        folder.write("in.hdr", [header.as_bytes(), &[128, 0, 32, 129]].concat());
        folder.run(Backend::Cpu, "k.cu -i in.hdr -o out.png").ends_with(0);
        assert_eq!(folder.picture("out.png").as_raw(), &[255, 0, 64, 255]);
    }
}

#[test]
fn every_format_is_known_by_its_content_also_in_a_pipe() {
    use ImageFormat::*;
    let folder = Folder::with_kernel(COPY);
    let stored = DynamicImage::from(RgbImage::from_fn(5, 3, |x, y| Rgb([60 * x as u8, 100 * y as u8, 255])));
    for format in [WebP, Bmp, Tga, Gif, Tiff, Hdr, OpenExr] {
        let (mut file, (reader, mut writer)) = (Cursor::new(Vec::new()), std::io::pipe().unwrap());
        let picture = if matches!(format, Hdr | OpenExr) { stored.to_rgb32f().into() } else { stored.clone() };
        picture.write_to(&mut file, format).unwrap();
        writer.write_all(file.get_ref()).unwrap();
        drop(writer);
        let name = if format == Tga { "-" } else { "/dev/stdin" };
        folder.run(Backend::Cpu, &format!("k.cu -i {name} -o out.png")).stdin(reader).ends_with(0);
        // Radiance's channels share an exponent.
        let (drawn, most) = (folder.picture("out.png"), if format == Hdr { 2 } else { 0 });
        assert_eq!(drawn.dimensions(), (5, 3));
        assert!(drawn.iter().zip(&*stored.to_rgba8()).all(|(one, other)| one.abs_diff(*other) <= most), "{format:?}");
    }
}

#[test]
fn bad_pictures_are_refused_before_compiling() {
    let (folder, photo, palette) =
        (Folder::with_kernel("#error compiled"), photo(), include_bytes!("pictures/palette.png"));
    for (name, bytes, cause) in [
        ("huge.png", &include_bytes!("pictures/oversized.png")[..], "100000x100000, and the limit is 16384"),
        ("cut.jpg", &photo[..photo.len() - 20], "cut short"),
        ("cut.png", &palette[..palette.len() - 24], "end of file"),
        ("empty.png", b"", "not PNG, JPEG, WebP"),
        ("page.jpg", b"<html>Not found</html>", "not PNG, JPEG, WebP"),
        ("map.png", b"DDS |\0\0\0", "dds"),
    ] {
        folder.write(name, bytes);
        folder.run(Backend::Cpu, &format!("k.cu -i {name} -o out.png")).fails(1, &[name, cause]);
    }
    folder.run(Backend::Cpu, "k.cu -i absent.png -o out.png").fails(1, &["absent.png", "No such file"]);
}

#[test]
fn a_picture_that_does_not_fit_in_memory_is_an_error() {
    let folder = Folder::with_kernel("#error compiled");
    // Its header claims 16,384 by 16,384 pixels of 8 bytes.
    folder.write("in.png", include_bytes!("pictures/two-gigabytes.png"));
    let mut limited = Command::new("sh");
    limited.args(["-c", r#"ulimit -v 1800000 && exec "$0" run k.cu -i in.png -o out.png"#]).arg(program());
    limited.current_dir(folder.path("")).fails(1, &["in.png", "16384x16384", "not enough memory"]);
}
