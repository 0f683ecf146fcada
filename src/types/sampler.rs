//! How kernels read textures and treat the edges of surfaces.

use crate::{
    error::{Error, Result},
    types::{Format, Numeric},
};

/// What a surface access outside the image does. A kernel receives it as `cudaSurfaceBoundaryMode`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[non_exhaustive]
#[repr(u32)]
pub enum BoundaryMode {
    /// A read gives zero and a write is dropped.
    #[default]
    Zero = 0,
    /// The nearest texel inside is used.
    Clamp = 1,
    /// The kernel faults, which ends in [`ErrorKind::ComputeLost`](crate::ErrorKind::ComputeLost).
    Trap = 2,
}

/// How neighbouring texels or mip levels are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Filter {
    /// The nearest one is used.
    Point = 0,
    /// The nearest ones are blended.
    Linear = 1,
}

/// What a texture coordinate outside the image reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AddressMode {
    /// The image repeats. Needs normalised coordinates.
    Wrap = 0,
    /// The edge texel.
    Clamp = 1,
    /// The image repeats, mirrored each time. Needs normalised coordinates.
    Mirror = 2,
    /// The border colour.
    Border = 3,
}

/// How a texture is read. Coordinates are normalised and clamped, and sRGB is decoded, unless changed.
///
/// UNORM, SNORM, sRGB and float formats are read as floats; integer formats as integers; packed formats as
/// their one `unsigned` word. Channels come in memory order, so BGRA has blue in `x`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    pub(crate) filter: Filter,
    pub(crate) mip_filter: Filter,
    pub(crate) address: [AddressMode; 3],
    pub(crate) border: [f32; 4],
    pub(crate) normalized_coordinates: bool,
    pub(crate) decode_srgb: bool,
    pub(crate) anisotropy: u32,
    /// The most detailed level of a mipmapped CUDA array that a read may reach.
    pub(crate) first_level: u32,
}

impl Sampler {
    /// Reads the nearest texel of the nearest level.
    pub const POINT: Self = Self {
        filter: Filter::Point,
        mip_filter: Filter::Point,
        address: [AddressMode::Clamp; 3],
        border: [0.0; 4],
        normalized_coordinates: true,
        decode_srgb: true,
        anisotropy: 1,
        first_level: 0,
    };

    /// Blends between texels and between levels.
    pub const LINEAR: Self = Self { filter: Filter::Linear, mip_filter: Filter::Linear, ..Self::POINT };

    /// Sets how mip levels are combined.
    #[must_use]
    pub const fn with_mip_filter(self, mip_filter: Filter) -> Self {
        Self { mip_filter, ..self }
    }

    /// Sets the address mode of every axis.
    #[must_use]
    pub const fn with_address(self, mode: AddressMode) -> Self {
        self.with_address_per_axis([mode; 3])
    }

    /// Sets the address modes of x, y and z.
    #[must_use]
    pub const fn with_address_per_axis(self, address: [AddressMode; 3]) -> Self {
        Self { address, ..self }
    }

    /// Sets what [`AddressMode::Border`] reads, in the order of the texture's result. It becomes the nearest value
    /// that the format can hold.
    #[must_use]
    pub const fn with_border(self, border: [f32; 4]) -> Self {
        Self { border, ..self }
    }

    /// Chooses between coordinates from 0 to 1 and coordinates in texels, whose centres lie at halves.
    #[must_use]
    pub const fn with_normalized_coordinates(self, normalized_coordinates: bool) -> Self {
        Self { normalized_coordinates, ..self }
    }

    /// Chooses whether an sRGB format is decoded to linear light or read as stored. `Rg8Srgb` cannot be decoded.
    #[must_use]
    pub const fn with_srgb_decoding(self, decode_srgb: bool) -> Self {
        Self { decode_srgb, ..self }
    }

    /// Sets the greatest anisotropy, from 1 to 16, for reads with gradients.
    #[must_use]
    pub const fn with_anisotropy(self, anisotropy: u32) -> Self {
        Self { anisotropy, ..self }
    }

    pub(crate) fn decodes_srgb(&self, format: Format) -> bool {
        self.decode_srgb && format.numeric() == Numeric::Srgb
    }

    /// The border colour as a texture descriptor holds it: integer formats take integer bits. A GPU rounds it to
    /// the format but lets integers wrap, so it is brought to the nearest texel value here, for every back end.
    pub(crate) fn border_bits(&self, format: Format) -> [u32; 4] {
        let bits = if format.is_compressed() { 16 } else { format.storage_channels().1 };
        let (top, signed_top) = (f64::from(u32::MAX >> (32 - bits)), f64::from(i32::MAX >> (32 - bits)));
        let fraction = |value: f64, low, top: f64| (((value.clamp(low, 1.0) * top).round() / top) as f32).to_bits();
        self.border.map(|border| match (format.numeric(), f64::from(border)) {
            (Numeric::Sint, value) => (value.round().clamp(-signed_top - 1.0, signed_top) as i32).cast_unsigned(),
            (_, value) if format.is_integer() || format.is_packed() => value.round().min(top) as u32,
            _ if self.decodes_srgb(format) => border.clamp(0.0, 1.0).to_bits(),
            (Numeric::Unorm | Numeric::Srgb, value) => fraction(value, 0.0, top),
            (Numeric::Snorm, value) => fraction(value, -1.0, signed_top),
            _ => border.to_bits(),
        })
    }

    /// Refuses what CUDA would reject, or silently replace with something else.
    pub(crate) fn validate(&self, format: Format, mipmapped: bool) -> Result<()> {
        let blends = self.filter == Filter::Linear || (mipmapped && self.mip_filter == Filter::Linear);
        let repeats = self.address.iter().any(|mode| matches!(mode, AddressMode::Wrap | AddressMode::Mirror));
        if blends && (format.is_integer() || format.is_packed()) {
            Err(Error::unsupported(format!("{format} is read as integers, which cannot be filtered"))
                .with_remedy("use Sampler::POINT"))
        } else if self.decodes_srgb(format) && format.channels() == 2 {
            Err(Error::unsupported(format!("a texture unit decodes only the first channel of {format}"))
                .with_remedy("read it as stored or as Rg8Unorm, and call vkcuda::srgbToLinear"))
        } else if repeats && !self.normalized_coordinates {
            Err(Error::invalid("the wrap and mirror address modes need normalised coordinates"))
        } else if mipmapped && !self.normalized_coordinates {
            Err(Error::invalid("a mipmapped texture needs normalised coordinates")
                .with_remedy("read one level with level_texture"))
        } else if !(1..=16).contains(&self.anisotropy) {
            Err(Error::invalid(format!("anisotropy is from 1 to 16, not {}", self.anisotropy)))
        } else if !self.border.iter().all(|value| value.is_finite()) {
            Err(Error::invalid(format!("the border colour {:?} is not finite", self.border)))
        } else {
            Ok(())
        }
    }
}
