//! `vkcuda.cuh`: its conversions, and its loads and stores on real images.

use vkcuda::{
    Backend, DEVICE_HEADER, ErrorKind, Format, Grid, ImageDesc, Numeric, Result, Shape, Source,
    bytemuck::{self, bytes_of},
};

use crate::{
    common::{on_every_backend, open},
    desc_of,
    texel::{channels, texel_of},
};

on_every_backend!(
    every_format_converts_as_vulkan_specifies,
    each_named_form_reaches_its_texel,
    wide_stores_write_what_single_ones_do
);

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

const CONVERT: &str = r#"
#include <vkcuda.cuh>
template <class T> __device__ void both_ways(vkcuda::Format format, const uint4* in, uint4* out) {
    out[0] = vkcuda::encode(format, *(const T*)in);
    *(T*)&out[1] = vkcuda::decode<T>(format, *in);
}
extern "C" __global__ void convert(vkcuda::Format format, const uint4* in, uint4* out) {
    const unsigned i = blockIdx.x;
    both_ways<float4>(format, in + i, out + 6 * i);
    both_ways<uint4>(format, in + i, out + 6 * i + 2);
    both_ways<int4>(format, in + i, out + 6 * i + 4);
}
// Loads what Vulkan wrote in the first row, and stores in the second.
extern "C" __global__ void load_and_store(vkcuda::Format format, cudaSurfaceObject_t surface, float4* in, float4* out) {
    const unsigned i = blockIdx.x;
    out[i] = vkcuda::load2D(surface, format, i, 0);
    vkcuda::store2D(surface, format, i, 1, in[i]);
}"#;

fn check_conversions(format: Format, input: [u32; 4], output: &[[u32; 4]]) {
    let readings: [fn(u32) -> f64; 3] = [|w| f32::from_bits(w).into(), f64::from, |w| (w as i32).into()];
    let channels = channels(format);
    for (kind, read) in readings.into_iter().enumerate() {
        let (encoded, decoded) = (texel_of(bytes_of(&output[2 * kind])), output[2 * kind + 1].map(read));
        assert_eq!(encoded.checked_shr(8 * format.block_bytes()).unwrap_or(0), 0, "{format}: bytes past the texel");
        let mut expected = [0.0, 0.0, 0.0, 1.0];
        for channel in &channels {
            let (code, value) = (channel.code(encoded), read(input[channel.colour]));
            assert!(channel.is_nearest(code, value), "{format}: {value} became {code:#x} in {channel:?}");
            expected[channel.colour] = channel.value(channel.code(texel_of(bytes_of(&input))));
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

fn every_format_converts_as_vulkan_specifies(backend: Backend) -> Result<()> {
    let (gpu, inputs) = (open(backend), inputs());
    let (module, mut stream, count) = (gpu.compile(CONVERT)?, gpu.stream()?, inputs.len());
    let (convert, load_and_store) = (module.function("convert")?, module.function("load_and_store")?);
    let (from, to) = (gpu.buffer(count, Default::default())?, gpu.buffer::<[u32; 4]>(6 * count, Default::default())?);
    let (grid, mut refused) = (Grid::new([count as u32, 1, 1], [1; 3]), Vec::new());
    from.write(0, &inputs)?;
    for &format in Format::ALL.iter().filter(|format| !format.is_compressed()) {
        stream.scope(|cuda| {
            // SAFETY: the kernel takes these arguments, and has one block for each input.
            unsafe { cuda.launch(&convert, grid, (format, cuda.buffer(&from)?.pointer(), cuda.buffer(&to)?.pointer())) }
        })?;
        let converted = to.read(..)?;
        inputs.iter().zip(converted.chunks(6)).for_each(|(&input, output)| check_conversions(format, input, output));

        let desc = ImageDesc::new_2d(format, count as u32, 2).with_usage(Default::default());
        if let Err(error) = gpu.supports(&desc) {
            assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
            refused.push(format);
            continue;
        }
        let (image, size) = (gpu.image(&desc)?, format.block_bytes() as usize);
        let row: Vec<u8> = inputs.iter().flat_map(|input| &bytes_of(input)[..size]).copied().collect();
        // Through a buffer, since Vulkan takes only depths from 0 to 1.
        if format == Format::D32Float {
            let staged = gpu.buffer(2 * row.len(), Default::default())?;
            staged.write(0, &row.repeat(2))?;
            stream.scope(|cuda| cuda.copy(cuda.buffer(&staged)?.region(..)?, cuda.image(&image)?.region(0)?))?;
        } else {
            image.write(0, &row.repeat(2))?;
        }
        stream.scope(|cuda| {
            let (from, to) = (cuda.buffer(&from)?.pointer(), cuda.buffer(&to)?.pointer());
            // SAFETY: as above.
            unsafe { cuda.launch(&load_and_store, grid, (format, cuda.image(&image)?.surface(0)?, from, to)) }
        })?;
        let (loaded, stored) = (to.read(..count)?, image.read(0)?);
        for ((output, loaded), stored) in converted.chunks(6).zip(loaded).zip(stored[row.len()..].chunks(size)) {
            assert_eq!((stored, loaded), (&bytes_of(&output[0])[..size], output[1]), "{format}");
        }
    }
    // As docs/support.md lists them.
    assert_eq!(refused, [Format::R8Srgb, Format::Rg8Srgb][usize::from(backend == Backend::Cuda)..]);
    Ok(())
}

/// Each kernel moves the texel at x = 1 to x = 2 and x = 3, in the last row and layer.
const NAMED_FORMS: &str = r#"
#include <vkcuda.cuh>
using namespace vkcuda;
#define KERNEL(NAME, S, ...) extern "C" __global__ void NAME(cudaSurfaceObject_t s, int y, int z) { \
    store##S(s, Format::Rg16Sint, 2 __VA_ARGS__, load##S<int4>(s, Format::Rg16Sint, 1 __VA_ARGS__)); \
    write##S(s, 3 __VA_ARGS__, read##S<short2>(s, 1 __VA_ARGS__, cudaBoundaryModeTrap), cudaBoundaryModeClamp); }
KERNEL(D1, 1D, )
KERNEL(D2, 2D, , y)
KERNEL(D3, 3D, , y, z)
KERNEL(D1Array, 1DLayered, , z)
KERNEL(D2Array, 2DLayered, , y, z)
KERNEL(Cube, Cubemap, , y, z)
KERNEL(CubeArray, CubemapLayered, , y, z)"#;

fn each_named_form_reaches_its_texel(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let module = gpu.compile(Source::new("named_forms.cu", NAMED_FORMS))?;
    for &shape in Shape::ALL {
        let (desc, kernel) = (desc_of(shape, Format::Rg16Sint, [4, 3, 2]), module.function(&format!("{shape:?}"))?);
        let (image, [width, height, depth]) = (gpu.image(&desc)?, desc.extent());
        let mut texels: Vec<_> = (0..(width * height * depth) as i16).map(|i| [i, -i]).collect();
        image.write(0, bytemuck::cast_slice(&texels))?;
        gpu.stream()?.scope(|cuda| {
            let arguments = (cuda.image(&image)?.surface(0)?, height - 1, depth - 1);
            // SAFETY: the kernel takes these arguments, and stays within the image.
            unsafe { cuda.launch(&kernel, Grid::new([1; 3], [1; 3]), arguments) }
        })?;
        let [.., moved, stored, written] = &mut texels[..] else { unreachable!() };
        (*stored, *written) = (*moved, *moved);
        assert_eq!(image.read(0)?, bytemuck::cast_slice::<_, u8>(&texels), "{shape:?}");
    }
    Ok(())
}

const WIDE: &str = r#"
#include <vkcuda.cuh>
extern "C" __global__ void both(cudaSurfaceObject_t wide, cudaSurfaceObject_t single, vkcuda::Format format,
                                int shift) {
    const int x = 4 * threadIdx.x + shift, y = threadIdx.y;
    uint4 pixels[4];
#pragma unroll 1
    for (int i = 0; i < 4; i++) vkcuda::store2D(single, format, x + i, y, pixels[i] = make_uint4(9 + x + i, y, 3, 4));
    vkcuda::store2DWide(wide, format, x, y, 11, pixels);
}"#;

fn wide_stores_write_what_single_ones_do(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let kernel = gpu.compile(WIDE)?.function("both")?;
    for format in [Format::R8Uint, Format::Rg8Uint, Format::Rgba8Uint, Format::Rgba16Uint, Format::Rgba32Uint] {
        for shift in [0, -1, -4] {
            let desc = ImageDesc::new_2d(format, 11, 2);
            let (wide, single) = (gpu.image(&desc)?, gpu.image(&desc)?);
            gpu.stream()?.scope(|cuda| {
                let arguments = (cuda.image(&wide)?.surface(0)?, cuda.image(&single)?.surface(0)?, format, shift);
                // SAFETY: the kernel takes these arguments, and its stores outside the images are dropped.
                unsafe { cuda.launch(&kernel, Grid::new([1; 3], [5, 3, 1]), arguments) }
            })?;
            let found = wide.read(0)?;
            assert_eq!((found[0], found), (9, single.read(0)?), "{format} from {shift}");
        }
    }
    Ok(())
}
