//! What a texel's bits mean, by Vulkan's specification. It shares no code with the device header.

use vkcuda::{Format, Numeric};

/// The bytes of one texel as a number.
pub fn texel_of(bytes: &[u8]) -> u128 {
    bytes.iter().rev().fold(0, |texel, &byte| texel << 8 | u128::from(byte))
}

/// One channel of a texel, as the name of the Vulkan format describes it.
#[derive(Clone, Copy, Debug)]
pub struct Channel {
    /// 0 for red or depth, up to 3 for alpha.
    pub colour: usize,
    shift: u32,
    bits: u32,
    numeric: Numeric,
}

pub fn channels(format: Format) -> Vec<Channel> {
    let name = format!("{:?}", format.to_vk());
    let layout = name.split('_').next().unwrap();
    let colours = layout.chars().filter(char::is_ascii_alphabetic).map(|letter| "RGBA".find(letter).unwrap_or(0));
    let mut fields: Vec<_> = colours.zip(layout.split(char::is_alphabetic).filter_map(|n| n.parse().ok())).collect();
    if name.ends_with("PACK32") {
        fields.reverse();
    }
    let mut end = 0;
    let channel = |(colour, bits): (usize, u32)| {
        end += bits;
        let numeric = if colour == 3 && format.numeric() == Numeric::Srgb { Numeric::Unorm } else { format.numeric() };
        Channel { colour, shift: end - bits, bits, numeric }
    };
    fields.into_iter().map(channel).collect()
}

impl Channel {
    fn top(self) -> u32 {
        u32::MAX >> (32 - self.bits)
    }

    pub fn code(self, texel: u128) -> u32 {
        (texel >> self.shift) as u32 & self.top()
    }

    /// What a code stands for, by the formulas of Vulkan's specification.
    pub fn value(self, code: u32) -> f64 {
        let (top, signed) = (f64::from(self.top()), f64::from((code << (32 - self.bits)) as i32 >> (32 - self.bits)));
        let fraction = f64::from(code) / top;
        let small_float = |code: u32, mantissa_bits: u32| {
            let mantissa = f64::from(code % (1 << mantissa_bits)) / f64::from(1 << mantissa_bits);
            match code >> mantissa_bits {
                0 => mantissa * 2f64.powi(-14),
                31 if mantissa == 0.0 => f64::INFINITY,
                31 => f64::NAN,
                exponent => (1.0 + mantissa) * 2f64.powi(exponent as i32 - 15),
            }
        };
        match self.numeric {
            Numeric::Unorm => fraction,
            Numeric::Snorm => (signed / (top / 2.0).floor()).max(-1.0),
            Numeric::Uint => code.into(),
            Numeric::Sint => signed,
            Numeric::Srgb if fraction <= 0.04045 => fraction / 12.92,
            Numeric::Srgb => ((fraction + 0.055) / 1.055).powf(2.4),
            Numeric::Float if self.bits == 32 => f32::from_bits(code).into(),
            Numeric::Float => small_float(code & 0x7fff, 10).copysign(signed),
            _ => small_float(code, self.bits - 5),
        }
    }

    /// Whether no other code is nearer to `value`, with ties going to the even one.
    pub fn is_nearest(self, code: u32, value: f64) -> bool {
        let got = self.value(code);
        match self.numeric {
            Numeric::Float | Numeric::Ufloat if value.is_nan() => got.is_nan(),
            _ if value.is_nan() => code == 0,
            Numeric::Float if self.bits == 32 => got == f64::from(value as f32),
            Numeric::Float if value.abs() >= 65520.0 => got == f64::INFINITY.copysign(value),
            Numeric::Ufloat if value == f64::INFINITY => got == value,
            Numeric::Srgb => {
                let value = value.clamp(0.0, 1.0);
                let curved = if value <= 0.0031308 { value * 12.92 } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 };
                (curved * 255.0 - f64::from(code)).abs() < 0.501
            }
            _ => {
                // Far values are brought near, where f64 still tells their distances to two codes apart.
                let distance = |got: f64| (got - value.clamp(-1e10, 1e10)).abs();
                let neighbours =
                    [code.wrapping_sub(1), code.wrapping_add(1)].map(|other| self.value(other & self.top()));
                let loses_to = |other: f64| {
                    other != got
                        && (distance(other) < distance(got) - 1e-15
                            || (distance(other) == distance(got) && code % 2 == 1))
                };
                got.is_finite() && !neighbours.into_iter().any(loses_to)
            }
        }
    }
}
