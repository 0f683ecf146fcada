//! What a video frame is, apart from any device.

use ash::vk;

use crate::{
    error::{Error, Result},
    types::{Format, ImageDesc},
};

/// How a video frame is stored: a plane of luma, and one of half its width and height that has Cb and Cr in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[non_exhaustive]
#[repr(u32)]
pub enum VideoFormat {
    /// 8 bits a sample: `VK_FORMAT_G8_B8R8_2PLANE_420_UNORM`.
    Nv12 = 8,
    /// 10 bits a sample, at the top of 16: `VK_FORMAT_G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16`.
    P010 = 10,
}

impl VideoFormat {
    /// Every format.
    pub const ALL: &[Self] = &[Self::Nv12, Self::P010];

    /// The same format, as Vulkan names it.
    pub const fn to_vk(self) -> vk::Format {
        match self {
            Self::Nv12 => vk::Format::G8_B8R8_2PLANE_420_UNORM,
            Self::P010 => vk::Format::G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16,
        }
    }

    /// The formats of the luma plane and of the chroma plane.
    pub const fn planes(self) -> [Format; 2] {
        match self {
            Self::Nv12 => [Format::R8Unorm, Format::Rg8Unorm],
            Self::P010 => [Format::R16Unorm, Format::Rg16Unorm],
        }
    }

    /// The bits in a sample.
    pub const fn bits(self) -> u32 {
        self as u32
    }

    /// The bits below a sample in its texel.
    const fn padding(self) -> u32 {
        8 * self.planes()[0].block_bytes() - self.bits()
    }
}

/// The weights by which red, green and blue make luma.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[non_exhaustive]
#[repr(u32)]
pub enum VideoMatrix {
    /// Standard-definition video, and JPEG.
    Bt601 = 0,
    /// High-definition video.
    #[default]
    Bt709 = 1,
    /// Ultra-high-definition video, with non-constant luminance.
    Bt2020 = 2,
}

impl VideoMatrix {
    /// Every matrix.
    pub const ALL: &[Self] = &[Self::Bt601, Self::Bt709, Self::Bt2020];

    /// Of red and of blue.
    const fn weights(self) -> [f32; 2] {
        match self {
            Self::Bt601 => [0.299, 0.114],
            Self::Bt709 => [0.2126, 0.0722],
            Self::Bt2020 => [0.2627, 0.0593],
        }
    }
}

/// The codes that stand for black to white.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[non_exhaustive]
#[repr(u32)]
pub enum VideoRange {
    /// At 8 bits, luma is 16 to 235 and chroma 16 to 240, as in most video.
    #[default]
    Limited = 0,
    /// Every code.
    Full = 1,
}

/// What a video frame's samples mean. A kernel receives it as `vkcuda::VideoEncoding`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, bytemuck::NoUninit)]
#[repr(C)]
pub struct VideoEncoding {
    format: VideoFormat,
    matrix: VideoMatrix,
    range: VideoRange,
}

/// Turns the planes' normalised texels into colours: `(texel - zero) * gain` is Y, Cb and Cr.
#[derive(Clone, Copy, Debug, Default, bytemuck::NoUninit)]
#[repr(C)]
pub(crate) struct VideoConversion {
    /// Each pair but the last is of luma, and then of chroma.
    zero: [f32; 2],
    gain: [f32; 2],
    weights: [f32; 2],
}

impl VideoEncoding {
    /// Samples in `format`, with BT.709's matrix and the limited range.
    pub const fn new(format: VideoFormat) -> Self {
        Self { format, matrix: VideoMatrix::Bt709, range: VideoRange::Limited }
    }

    /// Sets the matrix.
    #[must_use]
    pub const fn with_matrix(self, matrix: VideoMatrix) -> Self {
        Self { matrix, ..self }
    }

    /// Sets the range.
    #[must_use]
    pub const fn with_range(self, range: VideoRange) -> Self {
        Self { range, ..self }
    }

    /// The format.
    pub const fn format(self) -> VideoFormat {
        self.format
    }

    /// The matrix.
    pub const fn matrix(self) -> VideoMatrix {
        self.matrix
    }

    /// The range.
    pub const fn range(self) -> VideoRange {
        self.range
    }

    /// Black, as each plane stores it.
    pub(crate) fn black(self) -> [u32; 2] {
        let luma = if self.range == VideoRange::Limited { 16 } else { 0 };
        [luma, 128].map(|code| code << (self.format.bits() - 8 + self.format.padding()))
    }

    pub(crate) fn conversion(self) -> VideoConversion {
        let (bits, padding) = (self.format.bits(), self.format.padding());
        let spans = match self.range {
            VideoRange::Limited => [219, 224].map(|span: u32| span << (bits - 8)),
            VideoRange::Full => [(1 << bits) - 1; 2],
        };
        let top = ((1 << (bits + padding)) - 1) as f32;
        VideoConversion {
            zero: self.black().map(|stored| stored as f32 / top),
            gain: spans.map(|span| top / (span << padding) as f32),
            weights: self.matrix.weights(),
        }
    }
}

impl VideoFormat {
    /// The planes of a frame of this size.
    pub(crate) fn plane_descs(self, [width, height]: [u32; 2]) -> Result<[ImageDesc; 2]> {
        if [width, height].iter().any(|&side| side == 0 || !side.is_multiple_of(2)) {
            let message =
                format!("a {self:?} frame cannot be {width}x{height}: each side must be even, and at least 2");
            return Err(Error::invalid(message));
        }
        let [luma, chroma] = self.planes();
        Ok([ImageDesc::new_2d(luma, width, height), ImageDesc::new_2d(chroma, width / 2, height / 2)])
    }
}
