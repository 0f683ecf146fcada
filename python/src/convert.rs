//! Turns a tensor's elements into RGBA8 on the host, with the arithmetic of `convert.cu`.

use vkcuda::bytemuck::NoUninit;

pub const KERNELS: &str = include_str!("convert.cu");

/// The colour of each level of a single channel.
pub type Colours = [[u8; 4]; 256];

#[derive(Clone, Copy, Debug)]
pub enum Element {
    Byte,
    Half,
    BrainFloat,
    Float,
    Double,
}

#[derive(Clone, Copy, NoUninit)]
#[bytemuck(crate = "vkcuda::bytemuck")]
#[repr(C)]
pub struct Conversion {
    /// Bytes between rows, columns and channels.
    pub strides: [i64; 3],
    pub low: f64,
    pub scale: f64,
    pub alpha_scale: f64,
    pub size: [u32; 2],
    pub channels: u64,
}

impl Conversion {
    /// Fills tight rows of texels.
    ///
    /// # Safety
    /// Every element that the size, the channels and the strides reach from `first` can be read.
    pub unsafe fn run(&self, element: Element, first: u64, colours: Option<&Colours>, texels: &mut [u8]) {
        let single = |value: f32, low: f64, scale: f64| (value - low as f32) * scale as f32;
        let half = |code: u16, low, scale| single(half_to_float(code), low, scale);
        let brain_float = |code: u16, low, scale| single(f32::from_bits(u32::from(code) << 16), low, scale);
        let all = (first, colours, texels);
        // SAFETY: the caller's promise, and any bits are a value of these types.
        unsafe {
            match element {
                Element::Byte => self.fill(all, |byte: u8, low, scale| single(byte.into(), low, scale)),
                Element::Half => self.fill(all, half),
                Element::BrainFloat => self.fill(all, brain_float),
                Element::Float => self.fill(all, single),
                Element::Double => self.fill(all, |value: f64, low, scale| ((value - low) * scale) as f32),
            }
        }
    }

    /// # Safety
    /// As [`Conversion::run`], for elements of type `T`.
    unsafe fn fill<T>(
        &self,
        (first, colours, texels): (u64, Option<&Colours>, &mut [u8]),
        to_unit: impl Fn(T, f64, f64) -> f32,
    ) {
        let ([row_stride, column_stride, channel_stride], [width, height]) = (self.strides, self.size);
        for (y, row) in (0..i64::from(height)).zip(texels.chunks_exact_mut(4 * width as usize)) {
            for (x, texel) in (0..).zip(row.chunks_exact_mut(4)) {
                let level = |channel: i64, low, scale| {
                    let at = first.wrapping_add_signed(y * row_stride + x * column_stride + channel * channel_stride);
                    // SAFETY: the caller's promise.
                    to_level(to_unit(unsafe { (at as *const T).read_unaligned() }, low, scale))
                };
                let colour = |channel| level(channel, self.low, self.scale);
                texel.copy_from_slice(&match (self.channels, colour(0)) {
                    (1, grey) => colours.map_or([grey, grey, grey, 255], |colours| colours[usize::from(grey)]),
                    (3, red) => [red, colour(1), colour(2), 255],
                    (_, red) => [red, colour(1), colour(2), level(3, 0.0, self.alpha_scale)],
                });
            }
        }
    }
}

fn to_level(unit: f32) -> u8 {
    let scaled = if unit > 0.0 { unit.min(1.0) * 255.0 } else { 0.0 };
    // Adding 2^23 leaves the nearest even integer in the low bits. `round_ties_even` is a library call on x86-64.
    (scaled + 8_388_608.0).to_bits() as u8
}

fn half_to_float(code: u16) -> f32 {
    let magnitude = u32::from(code & 0x7fff) << 13;
    let value = match code & 0x7c00 {
        0x7c00 => f32::from_bits(magnitude | 0x7f80_0000),
        // The factor is 2^112, the difference of the two biases.
        _ => f32::from_bits(magnitude) * f32::from_bits(239 << 23),
    };
    if code >> 15 == 1 { -value } else { value }
}
