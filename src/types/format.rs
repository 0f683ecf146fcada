//! The formats that can be shared, all from one table.

use std::{fmt, str::FromStr};

use ash::vk;

use crate::error::{Error, Result};

/// What a channel's bits stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Numeric {
    /// An unsigned integer that stands for 0 to 1.
    Unorm = 0,
    /// A signed integer that stands for -1 to 1.
    Snorm = 1,
    /// An unsigned integer.
    Uint = 2,
    /// A signed integer.
    Sint = 3,
    /// A signed floating-point number.
    Float = 4,
    /// As `Unorm`, with the sRGB curve on every channel but alpha.
    Srgb = 5,
    /// A floating-point number without a sign bit.
    Ufloat = 6,
}

/// How the channels lie in a texel or block. The values are part of [`Format::code`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packing {
    Plain = 0,
    Bgra = 1,
    Rgb10A2 = 2,
    Bgr10A2 = 3,
    Rg11B10 = 4,
    Depth = 5,
    Bc1 = 6,
    Bc2 = 7,
    Bc3 = 8,
    Bc4 = 9,
    Bc5 = 10,
    Bc6h = 11,
    Bc7 = 12,
}

const fn code(bytes: u32, channels: u32, numeric: Numeric, packing: Packing) -> u32 {
    bytes | channels << 8 | (numeric as u32) << 12 | (packing as u32) << 16
}

struct Row {
    name: &'static str,
    vulkan: vk::Format,
    numeric: Numeric,
    packing: Packing,
}

macro_rules! formats {
    ($($name:ident = $vulkan:ident, $bytes:literal, $channels:literal, $numeric:ident, $packing:ident;)*) => {
        /// A texel format that Vulkan and CUDA can share. Packed formats name their channels from the low bits up.
        ///
        /// A kernel receives it as `vkcuda::Format`, which has the same names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::NoUninit)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[non_exhaustive]
        #[repr(u32)]
        pub enum Format {
            $(
                #[doc = concat!("`VK_FORMAT_", stringify!($vulkan), "`")]
                $name = code($bytes, $channels, Numeric::$numeric, Packing::$packing),
            )*
        }

        impl Format {
            /// Every format. [`Gpu::supports`](crate::Gpu::supports) says which of them a device can share.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            const fn row(self) -> Row {
                match self {
                    $(Self::$name => Row {
                        name: stringify!($name),
                        vulkan: vk::Format::$vulkan,
                        numeric: Numeric::$numeric,
                        packing: Packing::$packing,
                    },)*
                }
            }
        }
    };
}

// Name = Vulkan's name, bytes per texel or block, channels, numeric type, packing.
formats! {
    R8Unorm = R8_UNORM, 1, 1, Unorm, Plain;
    R8Snorm = R8_SNORM, 1, 1, Snorm, Plain;
    R8Uint = R8_UINT, 1, 1, Uint, Plain;
    R8Sint = R8_SINT, 1, 1, Sint, Plain;
    R8Srgb = R8_SRGB, 1, 1, Srgb, Plain;
    Rg8Unorm = R8G8_UNORM, 2, 2, Unorm, Plain;
    Rg8Snorm = R8G8_SNORM, 2, 2, Snorm, Plain;
    Rg8Uint = R8G8_UINT, 2, 2, Uint, Plain;
    Rg8Sint = R8G8_SINT, 2, 2, Sint, Plain;
    Rg8Srgb = R8G8_SRGB, 2, 2, Srgb, Plain;
    Rgba8Unorm = R8G8B8A8_UNORM, 4, 4, Unorm, Plain;
    Rgba8Snorm = R8G8B8A8_SNORM, 4, 4, Snorm, Plain;
    Rgba8Uint = R8G8B8A8_UINT, 4, 4, Uint, Plain;
    Rgba8Sint = R8G8B8A8_SINT, 4, 4, Sint, Plain;
    Rgba8Srgb = R8G8B8A8_SRGB, 4, 4, Srgb, Plain;
    R16Unorm = R16_UNORM, 2, 1, Unorm, Plain;
    R16Snorm = R16_SNORM, 2, 1, Snorm, Plain;
    R16Uint = R16_UINT, 2, 1, Uint, Plain;
    R16Sint = R16_SINT, 2, 1, Sint, Plain;
    R16Float = R16_SFLOAT, 2, 1, Float, Plain;
    Rg16Unorm = R16G16_UNORM, 4, 2, Unorm, Plain;
    Rg16Snorm = R16G16_SNORM, 4, 2, Snorm, Plain;
    Rg16Uint = R16G16_UINT, 4, 2, Uint, Plain;
    Rg16Sint = R16G16_SINT, 4, 2, Sint, Plain;
    Rg16Float = R16G16_SFLOAT, 4, 2, Float, Plain;
    Rgba16Unorm = R16G16B16A16_UNORM, 8, 4, Unorm, Plain;
    Rgba16Snorm = R16G16B16A16_SNORM, 8, 4, Snorm, Plain;
    Rgba16Uint = R16G16B16A16_UINT, 8, 4, Uint, Plain;
    Rgba16Sint = R16G16B16A16_SINT, 8, 4, Sint, Plain;
    Rgba16Float = R16G16B16A16_SFLOAT, 8, 4, Float, Plain;
    R32Uint = R32_UINT, 4, 1, Uint, Plain;
    R32Sint = R32_SINT, 4, 1, Sint, Plain;
    R32Float = R32_SFLOAT, 4, 1, Float, Plain;
    Rg32Uint = R32G32_UINT, 8, 2, Uint, Plain;
    Rg32Sint = R32G32_SINT, 8, 2, Sint, Plain;
    Rg32Float = R32G32_SFLOAT, 8, 2, Float, Plain;
    Rgba32Uint = R32G32B32A32_UINT, 16, 4, Uint, Plain;
    Rgba32Sint = R32G32B32A32_SINT, 16, 4, Sint, Plain;
    Rgba32Float = R32G32B32A32_SFLOAT, 16, 4, Float, Plain;
    Bgra8Unorm = B8G8R8A8_UNORM, 4, 4, Unorm, Bgra;
    Bgra8Snorm = B8G8R8A8_SNORM, 4, 4, Snorm, Bgra;
    Bgra8Uint = B8G8R8A8_UINT, 4, 4, Uint, Bgra;
    Bgra8Sint = B8G8R8A8_SINT, 4, 4, Sint, Bgra;
    Bgra8Srgb = B8G8R8A8_SRGB, 4, 4, Srgb, Bgra;
    Rgb10A2Unorm = A2B10G10R10_UNORM_PACK32, 4, 4, Unorm, Rgb10A2;
    Bgr10A2Unorm = A2R10G10B10_UNORM_PACK32, 4, 4, Unorm, Bgr10A2;
    Rgb10A2Uint = A2B10G10R10_UINT_PACK32, 4, 4, Uint, Rgb10A2;
    Bgr10A2Uint = A2R10G10B10_UINT_PACK32, 4, 4, Uint, Bgr10A2;
    Rg11B10Ufloat = B10G11R11_UFLOAT_PACK32, 4, 3, Ufloat, Rg11B10;
    D16Unorm = D16_UNORM, 2, 1, Unorm, Depth;
    D32Float = D32_SFLOAT, 4, 1, Float, Depth;
    Bc1Unorm = BC1_RGBA_UNORM_BLOCK, 8, 4, Unorm, Bc1;
    Bc1Srgb = BC1_RGBA_SRGB_BLOCK, 8, 4, Srgb, Bc1;
    Bc2Unorm = BC2_UNORM_BLOCK, 16, 4, Unorm, Bc2;
    Bc2Srgb = BC2_SRGB_BLOCK, 16, 4, Srgb, Bc2;
    Bc3Unorm = BC3_UNORM_BLOCK, 16, 4, Unorm, Bc3;
    Bc3Srgb = BC3_SRGB_BLOCK, 16, 4, Srgb, Bc3;
    Bc4Unorm = BC4_UNORM_BLOCK, 8, 1, Unorm, Bc4;
    Bc4Snorm = BC4_SNORM_BLOCK, 8, 1, Snorm, Bc4;
    Bc5Unorm = BC5_UNORM_BLOCK, 16, 2, Unorm, Bc5;
    Bc5Snorm = BC5_SNORM_BLOCK, 16, 2, Snorm, Bc5;
    Bc6hUfloat = BC6H_UFLOAT_BLOCK, 16, 3, Ufloat, Bc6h;
    Bc6hFloat = BC6H_SFLOAT_BLOCK, 16, 3, Float, Bc6h;
    Bc7Unorm = BC7_UNORM_BLOCK, 16, 4, Unorm, Bc7;
    Bc7Srgb = BC7_SRGB_BLOCK, 16, 4, Srgb, Bc7;
}

impl Format {
    /// The same format, as Vulkan names it.
    pub const fn to_vk(self) -> vk::Format {
        self.row().vulkan
    }

    /// The value of the same name in the device header's `vkcuda::Format`, for a struct passed to a kernel.
    pub const fn code(self) -> u32 {
        self as u32
    }

    /// The bytes in one texel or, in a compressed format, in one block.
    pub const fn block_bytes(self) -> u32 {
        self.code() & 0xff
    }

    /// The width and height of a block in texels: 4 in a compressed format, otherwise 1.
    pub const fn block_side(self) -> u32 {
        if self.is_compressed() { 4 } else { 1 }
    }

    /// The number of channels.
    pub const fn channels(self) -> u32 {
        self.code() >> 8 & 0xf
    }

    /// What the channels' bits stand for.
    pub const fn numeric(self) -> Numeric {
        self.row().numeric
    }

    /// Whether this is one of BC1 to BC7, which kernels can sample but not write.
    pub const fn is_compressed(self) -> bool {
        self.packing() as u32 >= Packing::Bc1 as u32
    }

    /// Whether this is a depth format.
    pub const fn is_depth(self) -> bool {
        matches!(self.packing(), Packing::Depth)
    }

    /// Whether channels of unequal width share one 32-bit word. A texture returns that word as it is.
    pub const fn is_packed(self) -> bool {
        matches!(self.packing(), Packing::Rgb10A2 | Packing::Bgr10A2 | Packing::Rg11B10)
    }

    /// Whether the channels are integers that stand for themselves.
    pub const fn is_integer(self) -> bool {
        matches!(self.numeric(), Numeric::Uint | Numeric::Sint)
    }

    /// The aspect to name in Vulkan views, copies and barriers.
    pub const fn aspect(self) -> vk::ImageAspectFlags {
        if self.is_depth() { vk::ImageAspectFlags::DEPTH } else { vk::ImageAspectFlags::COLOR }
    }

    /// Whether Vulkan can store to it on every NVIDIA GPU, with no view in another format.
    pub(crate) const fn is_storable(self) -> bool {
        match self.packing() {
            Packing::Plain => !matches!(self.numeric(), Numeric::Srgb),
            Packing::Bgra => matches!(self.numeric(), Numeric::Unorm),
            Packing::Rgb10A2 | Packing::Rg11B10 => true,
            _ => false,
        }
    }

    /// The format of the same layout whose numbers mean something else, if there is one.
    pub(crate) fn with_numeric(self, numeric: Numeric) -> Option<Self> {
        let wanted = code(self.block_bytes(), self.channels(), numeric, self.packing());
        Self::ALL.iter().copied().find(|format| format.code() == wanted)
    }

    /// The unsigned integer format whose texels have the size of this one's blocks.
    pub(crate) const fn as_words(self) -> Self {
        match self.block_bytes() {
            1 => Self::R8Uint,
            2 => Self::R16Uint,
            4 => Self::R32Uint,
            8 => Self::Rg32Uint,
            _ => Self::Rgba32Uint,
        }
    }

    pub(crate) const fn packing(self) -> Packing {
        self.row().packing
    }

    /// The channel count and the bits in each, as a texture unit sees them: a packed texel is one channel.
    pub(crate) const fn storage_channels(self) -> (u32, u32) {
        if self.is_packed() { (1, 32) } else { (self.channels(), self.block_bytes() * 8 / self.channels()) }
    }
}

/// Refuses a format that cannot be shared, by name and with the nearest one that can.
impl TryFrom<vk::Format> for Format {
    type Error = Error;

    fn try_from(format: vk::Format) -> Result<Self> {
        if let Some(&known) = Self::ALL.iter().find(|known| known.to_vk() == format) {
            return Ok(known);
        }
        let name = format!("{format:?}");
        let (reason, nearest) = if name.ends_with("S8_UINT") {
            let nearest = match format {
                vk::Format::S8_UINT => Self::R8Uint,
                vk::Format::D16_UNORM_S8_UINT => Self::D16Unorm,
                _ => Self::D32Float,
            };
            ("CUDA has no stencil formats", nearest)
        } else if let Some(wider) = with_alpha(&name) {
            ("CUDA has no three-channel formats", wider)
        } else {
            let nearest = match format {
                vk::Format::X8_D24_UNORM_PACK32 => Self::D32Float,
                vk::Format::E5B9G9R9_UFLOAT_PACK32 => Self::Rg11B10Ufloat,
                _ if name.contains("SRGB") => Self::Rgba8Srgb,
                _ if name.contains("FLOAT") => Self::Rgba32Float,
                _ => Self::Rgba8Unorm,
            };
            ("no CUDA array is known to have the same layout", nearest)
        };
        Err(Error::unsupported(format!("the format {name} cannot be shared: {reason}"))
            .with_remedy(format!("use {:?} (Format::{nearest})", nearest.to_vk())))
    }
}

/// The four-channel form of the three-channel format that Vulkan calls `name`.
fn with_alpha(name: &str) -> Option<Format> {
    let wider = [("B8_", "B8A8_"), ("R8_", "R8A8_"), ("B16_", "B16A16_"), ("B32_", "B32A32_"), ("_RGB_", "_RGBA_")]
        .map(|(last, with_alpha)| name.replacen(last, with_alpha, 1));
    Format::ALL.iter().copied().find(|format| wider.contains(&format!("{:?}", format.to_vk())))
}

impl From<Format> for vk::Format {
    fn from(format: Format) -> Self {
        format.to_vk()
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.row().name)
    }
}

/// Reads a variant's name, in any case.
impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|format| format.row().name.eq_ignore_ascii_case(name)).ok_or_else(|| {
            Error::invalid(format!("{name:?} is not the name of a format"))
                .with_remedy("use a name such as Rgba8Unorm, Rgba16Float or R32Float")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_format_survives_its_vulkan_value_and_its_name() {
        assert!(Format::ALL.len() >= 60);
        for &format in Format::ALL {
            assert_eq!(Format::try_from(format.to_vk()).unwrap(), format);
            assert_eq!(format.to_string().to_lowercase().parse::<Format>().unwrap(), format);
        }
    }

    #[test]
    fn a_refusal_names_the_format_and_the_nearest_alternative() {
        for (format, reason, nearest) in [
            (vk::Format::R8G8B8_UNORM, "three-channel", "Rgba8Unorm"),
            (vk::Format::B8G8R8_SRGB, "three-channel", "Bgra8Srgb"),
            (vk::Format::R32G32B32_SFLOAT, "three-channel", "Rgba32Float"),
            (vk::Format::BC1_RGB_SRGB_BLOCK, "three-channel", "Bc1Srgb"),
            (vk::Format::D24_UNORM_S8_UINT, "stencil", "D32Float"),
            (vk::Format::R5G6B5_UNORM_PACK16, "layout", "Rgba8Unorm"),
        ] {
            let text = Format::try_from(format).unwrap_err().to_string();
            assert!([&format!("{format:?}"), reason, nearest].iter().all(|part| text.contains(part)), "{text}");
        }
    }
}
