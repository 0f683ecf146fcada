//! The descriptors that texture objects point to.

use std::sync::{Arc, LazyLock};

use crate::{
    backend::{Handle, Level, Place, TextureSource, host::PitchedSurface},
    error::{Error, Result},
    types::{Filter, Format, Numeric, Sampler},
};

/// Linear light for each sRGB byte.
static SRGB_TABLE: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let value = byte as f64 / 255.0;
        (if value <= 0.04045 { value / 12.92 } else { ((value + 0.055) / 1.055).powf(2.4) }) as f32
    })
});

/// How a stored channel becomes a result. It mirrors `Channel` in `shaders/runtime/cpu/sampling.h`.
#[repr(u32)]
enum Channel {
    Unorm8,
    Snorm8,
    Srgb8,
    Unorm16,
    Snorm16,
    Half,
    Uint8,
    Sint8,
    Uint16,
    Sint16,
    Word,
}

/// It mirrors `Texture` in `shaders/runtime/cpu/sampling.h`.
#[repr(C)]
struct Texture {
    levels: usize,
    srgb_table: &'static [f32; 256],
    level_count: u32,
    channels: u32,
    texel_shift: u32,
    channel: Channel,
    address: [u32; 3],
    border: [u32; 4],
    blends_texels: bool,
    blends_levels: bool,
    normalised: bool,
}

pub(super) fn create(source: TextureSource<'_>, format: Format, sampler: &Sampler) -> Result<Handle> {
    if sampler.anisotropy > 1 {
        return Err(Error::unsupported("the CPU back end has no anisotropic filtering")
            .with_remedy("leave the anisotropy at 1, or use the CUDA back end"));
    }
    let rows = |address, row_pitch, width, height| Level {
        place: Place::Pitched { address, row_pitch, slice_pitch: 0 },
        extent: [width, height, 1],
    };
    let levels = match source {
        TextureSource::Level { level, .. } => &[level],
        TextureSource::Mipmapped { levels, .. } => levels,
        TextureSource::Linear { address, texels } => &[rows(address, 0, texels.try_into().unwrap_or(u32::MAX), 1)],
        TextureSource::Pitch2d { address, size: [width, height], row_pitch } => {
            &[rows(address, row_pitch, width, height)]
        }
    };
    let levels: Vec<_> = levels.iter().map(|level| PitchedSurface::new(level, format)).collect::<Result<_>>()?;
    let (channels, bits) = format.storage_channels();
    // Channels that the format lacks are zero in the border too.
    let mut border = sampler.border_bits(format);
    border[channels as usize..].fill(0);
    let texture = Arc::new(Texture {
        levels: levels.as_ptr() as usize,
        srgb_table: &SRGB_TABLE,
        level_count: levels.len() as u32,
        channels,
        texel_shift: format.block_bytes().ilog2(),
        channel: match (format.numeric(), bits) {
            (_, 32) => Channel::Word,
            _ if sampler.decodes_srgb(format) => Channel::Srgb8,
            (Numeric::Unorm | Numeric::Srgb, 8) => Channel::Unorm8,
            (Numeric::Unorm | Numeric::Srgb, _) => Channel::Unorm16,
            (Numeric::Snorm, 8) => Channel::Snorm8,
            (Numeric::Snorm, _) => Channel::Snorm16,
            (Numeric::Uint, 8) => Channel::Uint8,
            (Numeric::Uint, _) => Channel::Uint16,
            (Numeric::Sint, 8) => Channel::Sint8,
            (Numeric::Sint, _) => Channel::Sint16,
            (Numeric::Float | Numeric::Ufloat, _) => Channel::Half,
        },
        address: sampler.address.map(|mode| mode as u32),
        border,
        blends_texels: sampler.filter == Filter::Linear,
        blends_levels: sampler.mip_filter == Filter::Linear,
        normalised: sampler.normalized_coordinates,
    });
    Ok(Handle::new(Arc::as_ptr(&texture) as u64, (texture, levels)))
}
