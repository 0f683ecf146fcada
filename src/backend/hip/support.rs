//! What HIP can share and sample. ROCm would silently get most of the rest wrong, so it is refused by name.

use super::sys::hipDeviceProp_tR0600;
use crate::{
    backend::{Level, Limits, Place, TextureSource},
    error::{Error, Result},
    types::{AddressMode, Format, ImageDesc, Sampler, Shape},
};

/// The most bytes in a texel. ROCm gives some limits in bytes of such texels.
const TEXEL_BYTES: u32 = 16;

/// Images are only a pointer and a pitch to HIP, so this is above any Vulkan driver's limit.
const MAX_SIDE: u32 = 1 << 16;

pub(super) fn limits(device: &hipDeviceProp_tR0600, has_textures: bool) -> Limits {
    let mut max_extent = [[0; 3]; 7];
    max_extent[Shape::D2 as usize] = [MAX_SIDE, MAX_SIDE, 1];
    // ROCm refuses a texture that is as large as the limit that it reports. Without texture units it reports zeros,
    // and it is left to the creation of a texture to say why.
    let below = |limit: u32| if has_textures { limit.saturating_sub(1) } else { u32::MAX };
    let [width, height] = device.maxTexture2D.map(below);
    Limits {
        max_extent,
        // The threads along an axis, not only the blocks, are counted in 32 bits.
        max_grid: [0, 1, 2].map(|axis| device.maxGridSize[axis].min(u32::MAX / device.maxThreadsDim[axis].max(1))),
        multiprocessors: device.multiProcessorCount,
        max_block: device.maxThreadsDim,
        texture_alignment: device.textureAlignment.max(1),
        pitch_alignment: device.texturePitchAlignment.max(1),
        max_linear_texels: below(device.maxTexture1DLinear / TEXEL_BYTES).into(),
        max_pitch_2d: [width, height, width.saturating_add(1).saturating_mul(TEXEL_BYTES)],
    }
}

pub(super) fn check_image(desc: &ImageDesc) -> Result<()> {
    let (shape, format) = (desc.shape(), desc.format());
    let refused = match () {
        () if shape != Shape::D2 => format!("{shape:?} images"),
        () if desc.levels() > 1 => "mip levels".into(),
        () if format.is_compressed() => format!("block-compressed formats, such as {format}"),
        () if format.is_depth() => format!("depth formats, such as {format}"),
        () => return Ok(()),
    };
    Err(Error::unsupported(format!("the HIP back end has no {refused}: it maps only images with linear tiling"))
        .with_remedy("use a buffer, or an uncompressed 2D colour image with one level"))
}

pub(super) fn check_texture(
    source: TextureSource<'_>,
    format: Format,
    sampler: &Sampler,
    limits: &Limits,
) -> Result<()> {
    let [along_x, along_y, _] = sampler.address;
    let refused = match source {
        _ if sampler.decodes_srgb(format) && format.channels() < 4 => format!("sRGB decoding of {format}"),
        TextureSource::Linear { .. } => return Ok(()),
        _ if sampler.anisotropy > 1 => "anisotropy".into(),
        _ if along_x != along_y => "separate address modes for x and y".into(),
        _ if along_x == AddressMode::Border && sampler.border_bits(format) != [0; 4] => "border colour but zero".into(),
        TextureSource::Level { level, .. } | TextureSource::Mipmapped { levels: &[level], .. } => {
            return check_rows(&level, limits);
        }
        TextureSource::Mipmapped { .. } => "mip levels".into(),
        TextureSource::Pitch2d { .. } => return Ok(()),
    };
    Err(Error::unsupported(format!("the HIP back end has no {refused}")))
}

/// Vulkan chooses where an image's rows lie, and need not choose what HIP can sample.
fn check_rows(level: &Level, limits: &Limits) -> Result<()> {
    let Limits { texture_alignment, pitch_alignment, max_pitch_2d: [most_width, most_height, _], .. } = *limits;
    let [width, height, _] = level.extent;
    let needs = match level.place {
        _ if width > most_width || height > most_height => format!("at most {most_width}x{most_height} texels"),
        Place::Pitched { address, .. } if address % texture_alignment != 0 => {
            format!("an address that is a multiple of {texture_alignment}, not {address:#x}")
        }
        Place::Pitched { row_pitch, .. } if row_pitch % pitch_alignment != 0 => {
            format!("a row pitch that is a multiple of {pitch_alignment}, and Vulkan chose {row_pitch}")
        }
        _ => return Ok(()),
    };
    Err(Error::unsupported(format!("HIP cannot sample this {width}x{height} image: a texture needs {needs}"))
        .with_remedy("copy it to a buffer and sample that, or read it through its surface"))
}
