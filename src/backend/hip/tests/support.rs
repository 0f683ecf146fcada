//! What is refused, on a device with the properties that ROCm gives a desktop GPU.

use crate::{
    backend::{
        Level, Limits, Place, TextureSource,
        ffi::abi_check::assert_says,
        hip::{support::*, sys::hipDeviceProp_tR0600},
    },
    error::ErrorKind,
    types::{AddressMode, Format, ImageDesc, Sampler, Shape},
};

fn desktop() -> Limits {
    let mut device: hipDeviceProp_tR0600 = bytemuck::Zeroable::zeroed();
    (device.textureAlignment, device.texturePitchAlignment, device.maxTexture2D) = (256, 256, [16384; 2]);
    (device.maxThreadsDim, device.maxGridSize) = ([1024; 3], [i32::MAX.cast_unsigned(), 65536, 65536]);
    limits(&device, true)
}

#[test]
fn no_grid_within_the_limits_has_more_threads_than_hip_can_count() {
    assert_eq!(desktop().max_grid, [(1 << 22) - 1, 65536, 65536]);
}

#[test]
fn images_that_cannot_be_linear_are_refused_by_name() {
    let flat = |format| ImageDesc::new_2d(format, 64, 64);
    check_image(&flat(Format::Rgba16Float)).unwrap();
    for (desc, name) in [
        (ImageDesc::new(Shape::Cube, Format::R8Unorm, [8, 8, 6]), "Cube"),
        (flat(Format::R8Unorm).with_levels(2), "mip levels"),
        (flat(Format::Bc7Srgb), "Bc7Srgb"),
        (flat(Format::D32Float), "D32Float"),
    ] {
        assert_says(&check_image(&desc).unwrap_err(), ErrorKind::Unsupported, &[name]);
    }
}

#[test]
fn sampling_that_rocm_would_get_wrong_is_refused_by_name() {
    let check = |address, row_pitch, format, sampler: Sampler| {
        let level = Level { place: Place::Pitched { address, row_pitch, slice_pitch: 0 }, extent: [30, 7, 1] };
        check_texture(TextureSource::Level { level }, format, &sampler, &desktop())
    };
    let (colour, border) = (Format::Rgba8Srgb, Sampler::LINEAR.with_address(AddressMode::Border));
    let mixed = border.with_address_per_axis([AddressMode::Wrap, AddressMode::Clamp, AddressMode::Clamp]);
    check(512, 256, colour, border).unwrap();
    check(512, 256, Format::R8Srgb, border.with_srgb_decoding(false)).unwrap();
    for (outcome, name) in [
        (check(512, 128, colour, border), "multiple of 256, and Vulkan chose 128"),
        (check(64, 256, colour, border), "address"),
        (check(512, 256, Format::R8Srgb, border), "sRGB decoding"),
        (check(512, 256, colour, border.with_border([1.0; 4])), "border colour"),
        (check(512, 256, colour, border.with_anisotropy(2)), "anisotropy"),
        (check(512, 256, colour, mixed), "address modes"),
    ] {
        assert_says(&outcome.unwrap_err(), ErrorKind::Unsupported, &[name]);
    }
}
