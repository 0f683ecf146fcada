//! What the descriptors say. Data-centre GPUs forgive a wrong flag that others do not, so no run would show one.

use std::mem::offset_of;

use ash::vk::ImageUsageFlags;

use crate::{
    backend::{
        BoxCopy, Level, Place, TextureSource,
        cuda::{describe, status, sys::*},
    },
    error::ErrorKind,
    types::{Format, ImageDesc, Sampler, Shape},
};

type ArrayDesc = cudaExternalMemoryMipmappedArrayDesc;

/// The extent, the flags and the number of levels.
fn array(desc: ImageDesc) -> ([u64; 3], u32, u32) {
    let array = describe::mipmapped_array(0, &desc);
    let (flags, levels) = (offset_of!(ArrayDesc, flags), offset_of!(ArrayDesc, numLevels));
    (array.get(offset_of!(ArrayDesc, extent)), array.get(flags), array.get(levels))
}

#[test]
fn the_dedicated_flag_follows_the_allocation_and_the_rest_is_zero() {
    for dedicated in [false, true] {
        let mut expected = [0u32; 36];
        (expected[0], expected[2], expected[6], expected[8]) = (1, 7, 4096, dedicated.into());
        assert_eq!(describe::memory(7, 4096, dedicated).get::<[u32; 36]>(0), expected);
    }
}

#[test]
fn each_shape_has_its_extent_flags_and_levels() {
    let (surface, layered, cube) = (cudaArraySurfaceLoadStore, cudaArrayLayered, cudaArrayCubemap);
    for (shape, extent, expected) in [
        (Shape::D1, [37, 1, 1], ([37, 0, 0], surface, 2)),
        (Shape::D2, [37, 1, 1], ([37, 1, 0], surface, 2)),
        (Shape::D3, [37, 11, 1], ([37, 11, 1], surface, 2)),
        (Shape::D1Array, [37, 1, 1], ([37, 0, 1], surface | layered, 6)),
        (Shape::D2Array, [37, 11, 2], ([37, 11, 2], surface | layered, 6)),
        (Shape::Cube, [98, 98, 6], ([98, 98, 6], surface | cube, 7)),
        (Shape::CubeArray, [98, 98, 6], ([98, 98, 6], surface | cube | layered, 7)),
    ] {
        assert_eq!(array(ImageDesc::new(shape, Format::Rgba8Unorm, extent).with_levels(2)), expected, "{shape:?}");
    }
    let attachment = ImageDesc::new_2d(Format::Rgba8Unorm, 8, 8).with_usage(ImageUsageFlags::COLOR_ATTACHMENT);
    assert_eq!(array(attachment).1, surface | cudaArrayColorAttachment);
}

#[test]
fn channels_are_those_of_the_stored_texel() {
    for (format, expected) in [
        (Format::Bgra8Srgb, [8, 8, 8, 8, 1]),
        (Format::Rg16Snorm, [16, 16, 0, 0, 0]),
        (Format::Rgba16Float, [16, 16, 16, 16, 2]),
        (Format::Rg11B10Ufloat, [32, 0, 0, 0, 1]),
        (Format::D32Float, [32, 0, 0, 0, 2]),
    ] {
        let array = describe::mipmapped_array(0, &ImageDesc::new_2d(format, 4, 4));
        assert_eq!(array.get::<[i32; 5]>(offset_of!(ArrayDesc, formatDesc)), expected, "{format}");
    }
}

#[test]
fn a_texture_cannot_reach_the_levels_that_only_pad_the_chain() {
    let levels = [Level { place: Place::Array(1), extent: [8, 8, 6] }; 2];
    let source = TextureSource::Mipmapped { raw: 1, levels: &levels };
    let texture = describe::texture(source, Format::R8Unorm, &Sampler::LINEAR);
    assert_eq!(texture.get::<f32>(offset_of!(cudaTextureDesc, base.maxMipmapLevelClamp)), 1.0);
}

#[test]
fn slices_a_fraction_of_a_row_apart_are_copied_one_by_one() {
    let parts = |slice_pitch| {
        let from = (Place::Pitched { address: 1000, row_pitch: 64, slice_pitch }, [1, 1, 1]);
        let copy = BoxCopy { from, to: (Place::Array(1), [0, 0, 5]), extent: [4, 3, 2], block_bytes: 4 };
        describe::copies(&copy).map(|part| (part.src.Device, part.dst.Z, part.Depth)).collect::<Vec<_>>()
    };
    assert_eq!(parts(256), [(1324, 5, 2)]);
    assert_eq!(parts(260), [(1328, 5, 1), (1588, 6, 1)]);
}

#[test]
fn statuses_become_the_kinds_that_a_program_acts_on() {
    for (code, kind) in [
        (2, ErrorKind::OutOfMemory),
        (100, ErrorKind::NoDevice),
        (700, ErrorKind::ComputeLost),
        (701, ErrorKind::Driver),
        (716, ErrorKind::ComputeLost),
        (123_456, ErrorKind::Driver),
    ] {
        assert_eq!(status::error("cuCall", code, "text").kind(), kind, "{code}");
    }
}
