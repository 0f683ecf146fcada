//! Says in CUDA's descriptors what our types say. Nothing here calls a driver.
//!
//! HIP's descriptors of memory, resources and textures have the same layouts, so its back end uses these too.

use std::ffi::c_int;

use ash::vk;

use super::sys::*;
use crate::{
    backend::{
        BoxCopy, Level, Place, TextureSource,
        ffi::descriptor::{Descriptor, descriptor},
    },
    error::{Error, Result},
    types::{Format, ImageDesc, Numeric, Sampler, Shape, format::Packing},
};

pub(crate) fn memory(fd: c_int, size: u64, dedicated: bool) -> Descriptor<cudaExternalMemoryHandleDesc> {
    descriptor!(cudaExternalMemoryHandleDesc {
        type_: cudaExternalMemoryHandleType::cudaExternalMemoryHandleTypeOpaqueFd as c_int,
        handle.fd: fd,
        size: size,
        flags: if dedicated { cudaExternalMemoryDedicated } else { 0 },
    })
}

/// A `cudaChannelFormatDesc`: the bits of four channels, then their kind.
fn channels(format: Format) -> [c_int; 5] {
    let (srgb, signed) =
        (format.numeric() == Numeric::Srgb, matches!(format.numeric(), Numeric::Snorm | Numeric::Sint));
    let float = format.numeric() == Numeric::Float;
    let kind = match format.packing() {
        Packing::Bc1 if srgb => cudaChannelFormatKindUnsignedBlockCompressed1SRGB,
        Packing::Bc1 => cudaChannelFormatKindUnsignedBlockCompressed1,
        Packing::Bc2 if srgb => cudaChannelFormatKindUnsignedBlockCompressed2SRGB,
        Packing::Bc2 => cudaChannelFormatKindUnsignedBlockCompressed2,
        Packing::Bc3 if srgb => cudaChannelFormatKindUnsignedBlockCompressed3SRGB,
        Packing::Bc3 => cudaChannelFormatKindUnsignedBlockCompressed3,
        Packing::Bc4 if signed => cudaChannelFormatKindSignedBlockCompressed4,
        Packing::Bc4 => cudaChannelFormatKindUnsignedBlockCompressed4,
        Packing::Bc5 if signed => cudaChannelFormatKindSignedBlockCompressed5,
        Packing::Bc5 => cudaChannelFormatKindUnsignedBlockCompressed5,
        Packing::Bc6h if float => cudaChannelFormatKindSignedBlockCompressed6H,
        Packing::Bc6h => cudaChannelFormatKindUnsignedBlockCompressed6H,
        Packing::Bc7 if srgb => cudaChannelFormatKindUnsignedBlockCompressed7SRGB,
        Packing::Bc7 => cudaChannelFormatKindUnsignedBlockCompressed7,
        _ if float => cudaChannelFormatKind::cudaChannelFormatKindFloat as c_int,
        _ if signed => cudaChannelFormatKind::cudaChannelFormatKindSigned as c_int,
        _ => cudaChannelFormatKind::cudaChannelFormatKindUnsigned as c_int,
    };
    let (count, bits) = match format.packing() {
        Packing::Bc6h => (3, 16),
        _ if format.is_compressed() => (format.channels(), 8),
        _ => format.storage_channels(),
    };
    let [x, y, z, w] = [0, 1, 2, 3].map(|channel| if channel < count { bits.cast_signed() } else { 0 });
    [x, y, z, w, kind]
}

pub(super) fn mipmapped_array(offset: u64, desc: &ImageDesc) -> Descriptor<cudaExternalMemoryMipmappedArrayDesc> {
    let (shape, [width, height, depth]) = (desc.shape(), desc.extent().map(u64::from));
    let flags = [
        (shape.has_layers() && shape != Shape::Cube, cudaArrayLayered),
        (shape.is_cube(), cudaArrayCubemap),
        (!desc.format().is_compressed(), cudaArraySurfaceLoadStore),
        (desc.usage().contains(vk::ImageUsageFlags::COLOR_ATTACHMENT), cudaArrayColorAttachment),
    ];
    descriptor!(cudaExternalMemoryMipmappedArrayDesc {
        offset: offset,
        formatDesc: channels(desc.format()),
        extent.width: width,
        extent.height: if shape.is_1d() { 0 } else { height },
        extent.depth: if matches!(shape, Shape::D1 | Shape::D2) { 0 } else { depth },
        flags: flags.iter().filter(|(applies, _)| *applies).map(|(_, flag)| flag).sum::<u32>(),
        numLevels: desc.allocated_levels(),
    })
}

pub(super) fn array(array: Raw) -> Descriptor<cudaResourceDesc> {
    descriptor!(cudaResourceDesc { resType: cudaResourceType::cudaResourceTypeArray as c_int, res.array.array: array })
}

pub(crate) fn resource(source: TextureSource<'_>, format: Format) -> Result<Descriptor<cudaResourceDesc>> {
    Ok(match source {
        TextureSource::Level { level: Level { place: Place::Array(raw), .. }, .. } => array(raw),
        TextureSource::Level { level: Level { place: Place::Pitched { address, row_pitch, .. }, extent }, .. } => {
            resource(TextureSource::Pitch2d { address, size: [extent[0], extent[1]], row_pitch }, format)?
        }
        TextureSource::Mipmapped { raw: 0, levels: &[level] } => resource(TextureSource::Level { level }, format)?,
        TextureSource::Mipmapped { raw: 0, .. } => {
            return Err(Error::unsupported("a mipmapped texture needs an image with optimal tiling"));
        }
        TextureSource::Mipmapped { raw, .. } => descriptor!(cudaResourceDesc {
            resType: cudaResourceType::cudaResourceTypeMipmappedArray as c_int,
            res.mipmap.mipmap: raw,
        }),
        TextureSource::Linear { address, texels } => descriptor!(cudaResourceDesc {
            resType: cudaResourceType::cudaResourceTypeLinear as c_int,
            res.linear.devPtr: address,
            res.linear.desc: channels(format),
            res.linear.sizeInBytes: texels * u64::from(format.block_bytes()),
        }),
        TextureSource::Pitch2d { address, size: [width, height], row_pitch } => descriptor!(cudaResourceDesc {
            resType: cudaResourceType::cudaResourceTypePitch2D as c_int,
            res.pitch2D.devPtr: address,
            res.pitch2D.desc: channels(format),
            res.pitch2D.width: u64::from(width),
            res.pitch2D.height: u64::from(height),
            res.pitch2D.pitchInBytes: row_pitch,
        }),
    })
}

pub(crate) fn texture(source: TextureSource<'_>, format: Format, sampler: &Sampler) -> Descriptor<cudaTextureDesc> {
    let normalises = matches!(format.numeric(), Numeric::Unorm | Numeric::Snorm | Numeric::Srgb) && !format.is_packed();
    let read_mode = match normalises {
        true => cudaTextureReadMode::cudaReadModeNormalizedFloat,
        false => cudaTextureReadMode::cudaReadModeElementType,
    };
    // The array may have more levels than were asked for, which nobody has filled.
    let (last_level, mip_filter) = match source {
        TextureSource::Mipmapped { levels, .. } => (levels.len().saturating_sub(1), sampler.mip_filter as c_int),
        _ => (0, 0),
    };
    descriptor!(cudaTextureDesc {
        base.addressMode: sampler.address.map(|mode| mode as c_int),
        base.filterMode: sampler.filter as c_int,
        base.readMode: read_mode as c_int,
        base.sRGB: c_int::from(sampler.decodes_srgb(format)),
        base.borderColor: sampler.border_bits(format),
        base.normalizedCoords: c_int::from(sampler.normalized_coordinates),
        // CUDA takes 0 for 1, and HIP takes nothing else.
        base.maxAnisotropy: if sampler.anisotropy > 1 { sampler.anisotropy } else { 0 },
        base.mipmapFilterMode: mip_filter,
        base.minMipmapLevelClamp: sampler.first_level as f32,
        base.maxMipmapLevelClamp: last_level as f32,
        // Otherwise a level of detail near a whole number reads only one level.
        disableTrilinearOptimization: 1 as c_int,
    })
}

/// The copies that make up `copy`: one, unless slices lie a fraction of a row apart, which CUDA cannot be told.
pub(super) fn copies(copy: &BoxCopy) -> impl Iterator<Item = CUDA_MEMCPY3D> {
    let BoxCopy { from, to, extent: [width, height, depth], block_bytes } = *copy;
    let row_bytes = width * block_bytes;
    let has_whole_rows = |place| match place {
        Place::Array(_) => true,
        Place::Pitched { row_pitch, slice_pitch, .. } => {
            row_pitch >= row_bytes && slice_pitch.checked_rem(row_pitch) == Some(0) && slice_pitch / row_pitch >= height
        }
    };
    let (count, slices) = if has_whole_rows(from.0) && has_whole_rows(to.0) { (1, depth) } else { (depth, 1) };
    let side = move |(place, [x, y, z]): (Place, [u64; 3]), slice: u64| match place {
        Place::Array(array) => CopySide {
            MemoryType: CU_MEMORYTYPE_ARRAY,
            Array: array,
            XInBytes: x * block_bytes,
            Y: y,
            Z: z + slice,
            ..CopySide::default()
        },
        Place::Pitched { address, row_pitch, slice_pitch } => CopySide {
            MemoryType: CU_MEMORYTYPE_DEVICE,
            Device: address + (z + slice) * slice_pitch + y * row_pitch + x * block_bytes,
            Pitch: if height == 1 && slices == 1 { row_bytes } else { row_pitch },
            Height: if slices == 1 { height } else { slice_pitch / row_pitch },
            ..CopySide::default()
        },
    };
    (0..count).map(move |slice| CUDA_MEMCPY3D {
        src: side(from, slice),
        dst: side(to, slice),
        WidthInBytes: row_bytes,
        Height: height,
        Depth: slices,
    })
}
