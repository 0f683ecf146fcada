//! `vkcuda.cuh` and the mip kernel, against references that share no code with them.

use super::*;
use crate::{DEVICE_HEADER, Numeric, Shape};

/// The `Name = value` pairs of one of the header's enums.
fn header_enum(name: &str) -> Vec<(&'static str, u32)> {
    let body = DEVICE_HEADER.split_once(&format!("enum class {name} : unsigned {{")).unwrap().1;
    let entries = body.split_once('}').unwrap().0.split(',').filter_map(|entry| entry.trim().split_once(" = "));
    entries.map(|(name, value)| (name, u32::from_str_radix(value.trim_start_matches("0x"), 16).unwrap())).collect()
}

#[test]
fn the_headers_enums_are_the_crates() {
    let formats: Vec<_> = header_enum("Format").iter().map(|&(name, code)| (name.to_owned(), code)).collect();
    assert_eq!(formats, Format::ALL.iter().map(|format| (format.to_string(), format.code())).collect::<Vec<_>>());
    let shapes: Vec<_> = header_enum("Shape").iter().map(|&(name, code)| (name.to_owned(), code)).collect();
    assert_eq!(shapes, Shape::ALL.iter().map(|&shape| (format!("{shape:?}"), shape as u32)).collect::<Vec<_>>());
}

/// One channel of a texel, as the name of the Vulkan format describes it.
#[derive(Clone, Copy, Debug)]
struct Channel {
    /// 0 for red or depth, up to 3 for alpha.
    colour: usize,
    shift: u32,
    bits: u32,
    numeric: Numeric,
}

fn channels(format: Format) -> Vec<Channel> {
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

    fn code(self, texel: u128) -> u32 {
        (texel >> self.shift) as u32 & self.top()
    }

    /// What a code stands for, by the formulas of Vulkan's specification.
    fn value(self, code: u32) -> f64 {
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
    fn is_nearest(self, code: u32, value: f64) -> bool {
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

/// Words that are edge cases as floats or as integers, then floats of every size, then arbitrary bits.
fn inputs() -> Vec<[u32; 4]> {
    let floats = [0.0, 0.5, 1.0, 1.5, 2.5, 0.25, 0.0031, 127.5, 255.5, 65024.0, 65519.0, 65520.0, 2049.0, 2051.0, 6e-8];
    let floats =
        floats.into_iter().chain([3e-8, 6.1e-5, 2147483648.0, 4294967296.0, f32::MAX, f32::INFINITY, f32::NAN]);
    let integers = [1, 3, 4, 127, 128, 129, 255, 256, 1024, 32767, 32768, 65535, 65536, 16_777_217, i32::MAX];
    let mut words: Vec<u32> = floats.flat_map(|value| [value.to_bits(), (-value).to_bits()]).collect();
    words.extend(integers.iter().flat_map(|&value| [value as u32, -value as u32]));
    let noise = |i: u32| {
        (u64::from(i) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(0x2545_f491_4f6c_dd1d)
    };
    let noise = |i: u32| (noise(i) >> 32) as u32;
    words.extend((0..400).map(|i| (noise(i) as f32 / 2f32.powi(31) - 1.0).to_bits()));
    words.extend((0..300).map(|i| (noise(i) & 0x807f_ffff) | (100 + i % 46) << 23));
    words.extend((0..250).map(noise));
    (0..words.len()).map(|i| [0, 1, 2, 3].map(|channel| words[(i + channel) % words.len()])).collect()
}

fn texel_of(words: [u32; 4]) -> u128 {
    bytemuck::cast(words)
}

const CONVERT: &str = r#"
#include <vkcuda.cuh>
template <class T> __device__ void both_ways(vkcuda::Format format, const uint4* in, uint4* out) {
    out[0] = vkcuda::encode(format, *(const T*)in);
    *(T*)&out[1] = vkcuda::decode<T>(format, *in);
}
extern "C" __global__ void convert(vkcuda::Format format, const uint4* in, uint4* out, unsigned count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    both_ways<float4>(format, in + i, out + 6 * i);
    both_ways<uint4>(format, in + i, out + 6 * i + 2);
    both_ways<int4>(format, in + i, out + 6 * i + 4);
}"#;

fn check_conversions(format: Format, input: [u32; 4], output: &[[u32; 4]]) {
    let readings: [fn(u32) -> f64; 3] = [|w| f32::from_bits(w).into(), f64::from, |w| (w as i32).into()];
    let channels = channels(format);
    for (kind, read) in readings.into_iter().enumerate() {
        let (encoded, decoded) = (texel_of(output[2 * kind]), output[2 * kind + 1].map(read));
        assert_eq!(encoded.checked_shr(8 * format.block_bytes()).unwrap_or(0), 0, "{format}: bytes past the texel");
        let mut expected = [0.0, 0.0, 0.0, 1.0];
        for channel in &channels {
            let (code, value) = (channel.code(encoded), read(input[channel.colour]));
            assert!(channel.is_nearest(code, value), "{format}: {value} became {code:#x} in {channel:?}");
            expected[channel.colour] = channel.value(channel.code(texel_of(input)));
        }
        for (got, exact) in decoded.into_iter().zip(expected) {
            let whole = (exact as f32).round_ties_even();
            let whole = if format.is_integer() { exact } else { whole.into() };
            let expected = [f64::from(exact as f32), (whole as u32).into(), (whole as i32).into()][kind];
            let tolerance = if format.numeric() == Numeric::Srgb { 2e-6 } else { 0.0 };
            let same = got == expected || (got.is_nan() && expected.is_nan()) || (got - expected).abs() < tolerance;
            assert!(same, "{format}: {input:x?} gave {got} for {expected} as type {kind}");
        }
    }
}

#[test]
fn every_format_converts_as_vulkan_specifies() {
    let (mut rig, inputs) = (Rig::new(), inputs());
    let (module, count) = (rig.compile(CONVERT), inputs.len() as u32);
    let (from, to) = (rig.memory(&inputs), rig.memory(&vec![[0u32; 4]; 6 * inputs.len()]));
    for &format in Format::ALL.iter().filter(|format| !format.is_compressed()) {
        rig.run(&*module, "convert", Grid::cover_1d(count), &[&format.code(), &from.raw(), &to.raw(), &count]).unwrap();
        inputs.iter().zip(to.read().chunks(6)).for_each(|(&input, output)| check_conversions(format, input, output));
    }
}

#[test]
fn wide_stores_write_what_single_ones_do() {
    let mut rig = Rig::new();
    let module = rig.compile(
        r#"#include <vkcuda.cuh>
        extern "C" __global__ void k(cudaSurfaceObject_t wide, cudaSurfaceObject_t single, vkcuda::Format f, int shift) {
            const int x = 4 * threadIdx.x + shift, y = threadIdx.y;
            uint4 pixels[4];
            for (int i = 0; i < 4; i++) vkcuda::store2D(single, f, x + i, y, pixels[i] = make_uint4(9 + x + i, y, 3, 4));
            vkcuda::store2DWide(wide, f, x, y, 11, pixels);
        }"#,
    );
    for format in [Format::R8Uint, Format::Rg8Uint, Format::Rgba8Uint, Format::Rgba16Uint, Format::Rgba32Uint] {
        for shift in [0, -1, -4] {
            let memory = [0, 1].map(|_| rig.memory(&vec![0u8; 22 * format.block_bytes() as usize]));
            let [wide, single] = memory.each_ref().map(|memory| rig.surface(memory, format, [11, 2, 1]));
            let grid = Grid::new([1; 3], [5, 3, 1]);
            rig.run(&*module, "k", grid, &[&wide.raw, &single.raw, &format.code(), &shift]).unwrap();
            assert_eq!((memory[0].read()[0], memory[0].read()), (9, memory[1].read()), "{format} from {shift}");
        }
    }
}

#[test]
fn a_mip_texel_is_the_mean_of_the_area_it_covers() {
    let mut rig = Rig::new();
    let module = rig.compile(include_str!("../../../../shaders/mips.cu"));
    let mut downsample = |shape: Shape, format: Format, from: [u32; 3], to: [u32; 3], texels: &[u32]| {
        let memory = [rig.memory(texels), rig.memory(&vec![0; to.iter().product::<u32>() as usize])];
        let (source, target) = (rig.surface(&memory[0], format, from), rig.surface(&memory[1], format, to));
        let arguments: [&dyn Bytes; 6] = [&source.raw, &target.raw, &(shape as u32), &format.code(), &from, &to];
        rig.run(&*module, "downsample", Grid::cover_3d(to), &arguments).unwrap();
        memory[1].read()
    };
    let ramp = [0, 50, 100, 150, 250];
    assert_eq!(downsample(Shape::D1, Format::Rgba8Unorm, [5, 1, 1], [2, 1, 1], &ramp), [40, 180]);
    assert_eq!(downsample(Shape::D2, Format::Rgba8Unorm, [1, 5, 1], [1, 2, 1], &ramp), [40, 180]);
    assert_eq!(downsample(Shape::D3, Format::Rgba8Unorm, [1, 1, 5], [1, 1, 2], &ramp), [40, 180]);
    assert_eq!(downsample(Shape::D1Array, Format::Rgba8Unorm, [2, 1, 2], [1, 1, 2], &ramp[..4]), [25, 125]);
    assert_eq!(downsample(Shape::D2, Format::Rgba8Srgb, [2, 1, 1], [1, 1, 1], &[0, 255]), [188]);
}
