//! A frame that has been read back, and the files that it can become.

use std::io::{Cursor, Write};

use anyhow::{Context, Result};
use image::{
    ExtendedColorType, ImageBuffer, ImageEncoder, Rgba,
    codecs::{jpeg::JpegEncoder, openexr::OpenExrEncoder, png::PngEncoder},
};
use vkcuda::{Format, ToneCurve};

const JPEG_QUALITY: u8 = 92;

/// The present pass's colour steps, for files with more than its 8 bits.
#[derive(Clone, Copy)]
pub struct Light {
    pub stops: f32,
    pub tone_curve: ToneCurve,
    pub is_linear: bool,
}

impl Light {
    fn shown(self, [red, green, blue, alpha]: [f32; 4]) -> [u16; 4] {
        let map = |value: f32| {
            // `max` also turns NaN into 0.
            let light = (value.max(0.0) * self.stops.exp2()).min(65_536.0);
            let mapped = match self.tone_curve {
                ToneCurve::Reinhard => light / (1.0 + light),
                ToneCurve::Aces => light * (2.51 * light + 0.03) / (light * (2.43 * light + 0.59) + 0.14),
                _ => light,
            };
            match mapped {
                _ if !self.is_linear => mapped,
                ..=0.003_130_8 => 12.92 * mapped,
                _ => 1.055 * mapped.powf(1.0 / 2.4) - 0.055,
            }
        };
        // The cast saturates.
        [map(red), map(green), map(blue), alpha].map(|value| (value * 65_535.0).round() as u16)
    }
}

/// Tight rows of RGBA.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    /// As they are presented.
    Bytes(&'a [u8]),
    /// As the kernel wrote them, in this float format.
    Floats(&'a [u8], Format, Light),
}

impl Pixels<'_> {
    pub fn write_png(self, [width, height]: [u32; 2], writer: &mut dyn Write) -> Result<()> {
        let encoder = PngEncoder::new(writer);
        Ok(match self {
            Self::Bytes(bytes) => encoder.write_image(bytes, width, height, ExtendedColorType::Rgba8),
            Self::Floats(_, _, light) => {
                let codes: Vec<_> = self.floats().as_chunks().0.iter().map(|&pixel| light.shown(pixel)).collect();
                encoder.write_image(bytemuck::cast_slice(&codes), width, height, ExtendedColorType::Rgba16)
            }
        }?)
    }

    pub fn write_jpeg(self, [width, height]: [u32; 2], writer: &mut dyn Write) -> Result<()> {
        let bytes = if let Self::Bytes(bytes) = self { Some(bytes) } else { None };
        let picture = bytes.and_then(|bytes| ImageBuffer::<Rgba<u8>, _>::from_raw(width, height, bytes));
        Ok(JpegEncoder::new_with_quality(writer, JPEG_QUALITY).encode_image(&picture.context("a JPEG has 8 bits")?)?)
    }

    pub fn write_exr(self, [width, height]: [u32; 2], writer: &mut dyn Write) -> Result<()> {
        // The encoder seeks, which a pipe cannot.
        let (mut file, floats) = (Cursor::new(Vec::new()), self.floats());
        let encoder = OpenExrEncoder::new(&mut file);
        encoder.write_image(bytemuck::cast_slice(&floats), width, height, ExtendedColorType::Rgba32F)?;
        Ok(writer.write_all(file.get_ref())?)
    }

    fn floats(self) -> Vec<f32> {
        match self {
            Self::Bytes(bytes) => bytes.iter().map(|&byte| f32::from(byte) / 255.0).collect(),
            Self::Floats(bytes, Format::Rgba16Float, _) => {
                bytes.as_chunks().0.iter().map(|&half| from_half(u16::from_ne_bytes(half))).collect()
            }
            Self::Floats(bytes, ..) => bytemuck::pod_collect_to_vec(bytes),
        }
    }
}

fn from_half(code: u16) -> f32 {
    // In a float's places, the bits mean the same number but for the exponent's bias.
    let (bits, is_finite) = (u32::from(code & 0x7fff) << 13, code & 0x7c00 != 0x7c00);
    let size = if is_finite { f32::from_bits(bits) * 2_f32.powi(112) } else { f32::from_bits(bits | 0x7f80_0000) };
    if code >> 15 == 1 { -size } else { size }
}
