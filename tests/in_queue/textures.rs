//! Textures give a stream's values, in every shape and format and with every sampler that a queue takes.

use std::collections::BTreeMap;

use vkcuda::{AddressMode, Backend, ErrorKind, Filter, Format, Gpu, Grid, Result, Sampler, Shape};

use crate::{
    common::on_every_backend,
    rig::{Rig, filled, small},
};

on_every_backend!(every_read_is_a_streams);

const READS: u32 = 512;

/// Reads at places in and around the image, and gives all four channels as they come. Each kind of result is four words,
/// so the type does not matter.
const SOURCE: &str = r#"
#include <vkcuda.cuh>
using vkcuda::Shape;
__device__ float noise(unsigned seed) {
    seed = (seed ^ seed >> 7) * 2654435761u, seed = (seed ^ seed >> 15) * 2246822519u;
    return (seed >> 8) / 16777216.0f;
}
template <class T> __global__ void read(cudaTextureObject_t t, Shape shape, float3 scale, int layers, T* out, unsigned first) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    const float u = (3 * noise(5 * i) - 1) * scale.x, v = (3 * noise(5 * i + 1) - 1) * scale.y;
    const float w = (3 * noise(5 * i + 2) - 1) * scale.z, level = 4 * noise(5 * i + 3) - 0.5f;
    const int layer = i % layers;
    const float dx = noise(5 * i + 4) * 0.2f;
    T& result = out[first + i];
#define READ(S, ...) result = i % 4 ? tex##S##Lod<T>(t, __VA_ARGS__, level) : tex##S<T>(t, __VA_ARGS__); break
    switch (shape) {
    case Shape::D2: if (i % 8 == 1) { result = tex2DGrad<T>(t, u, v, {dx, 0}, {0, dx}); break; } READ(2D, u, v);
    case Shape::D3: READ(3D, u, v, w);
    case Shape::D1Array: READ(1DLayered, u, layer);
    case Shape::D2Array: READ(2DLayered, u, v, layer);
    case Shape::Cube: READ(Cubemap, u - 0.5f, v - 0.5f, w - 0.5f);
    default: READ(CubemapLayered, u - 0.5f, v - 0.5f, w - 0.5f, layer / 6);
    }
}"#;

/// Each with the one level that it reads, or `None` for all.
fn samplers() -> Vec<(&'static str, Sampler, Option<u32>)> {
    use AddressMode::{Border, Clamp, Mirror, Wrap};
    let in_texels = |sampler: Sampler| sampler.with_normalized_coordinates(false);
    vec![
        ("point", Sampler::POINT, None),
        ("point, mixed addressing", Sampler::POINT.with_address_per_axis([Wrap, Mirror, Border]), None),
        ("point, border", Sampler::POINT.with_address(Border), Some(1)),
        ("point, in texels", in_texels(Sampler::POINT).with_address_per_axis([Border, Clamp, Border]), Some(1)),
        ("point, as stored", Sampler::POINT.with_srgb_decoding(false), Some(2)),
        ("between levels", Sampler::POINT.with_mip_filter(Filter::Linear), None),
        ("trilinear", Sampler::LINEAR.with_address(Mirror), None),
        ("bilinear", Sampler::LINEAR.with_mip_filter(Filter::Point).with_address(Wrap), None),
        ("linear, border", Sampler::LINEAR.with_address(Border), Some(0)),
        ("linear, in texels", in_texels(Sampler::LINEAR), Some(1)),
    ]
}

fn every_read_is_a_streams(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let module = rig.compile(SOURCE)?;
    let kernels = [module.function("read<float4>")?, module.function("read<uint4>")?, module.function("read<int4>")?];
    let (samplers, mut compared, mut wrong) = (samplers(), 0, BTreeMap::<_, Vec<String>>::new());
    let shapes = &Shape::ALL[1..];
    for (at, &format) in Format::ALL.iter().enumerate() {
        // On the CPU back end a queue's scope is a stream's.
        for &shape in if backend == Backend::Cpu { &shapes[at % shapes.len()..][..1] } else { shapes } {
            let desc = small(shape, format);
            if rig.supports(&desc).is_err() {
                continue;
            }
            let (image, mut taken) = (filled(&rig, &desc)?, Vec::new());
            let is_signed = format.numeric() == vkcuda::Numeric::Sint;
            let kernel = &kernels[usize::from(format.is_integer() || format.is_packed()) + usize::from(is_signed)];
            rig.queue.scope(|cuda| {
                for (at, &(_, sampler, level)) in samplers.iter().enumerate() {
                    match texture(cuda.image(&image)?, &sampler, level) {
                        Err(error) if error.kind() == ErrorKind::Unsupported => {}
                        outcome => taken.push(outcome.map(|_| at)?),
                    }
                }
                Ok(())
            })?;
            let make = |gpu: &Gpu| gpu.buffer::<[u32; 4]>(samplers.len() * READS as usize, Default::default());
            let outs = rig.both_ways(make, |cuda, out| {
                taken.iter().try_for_each(|&at| {
                    let (name, sampler, level) = samplers[at];
                    let extent = desc.level_extent(level.unwrap_or(0)).map(|side| side as f32);
                    let scale = if name.ends_with("in texels") { extent } else { [1.0; 3] };
                    let (texture, out) = (texture(cuda.image(&image)?, &sampler, level)?, cuda.buffer(out)?.pointer());
                    let arguments = (texture, shape, scale, desc.layers(), out, at as u32 * READS);
                    // SAFETY: the kernel takes these arguments, and the buffer has an element for each thread.
                    unsafe { cuda.launch(kernel, Grid::cover_1d(READS), arguments) }
                })
            })?;
            let [on_stream, in_queue] = [outs[0].read(..)?, outs[1].read(..)?];
            for &at in &taken {
                let pairs = on_stream.iter().zip(&in_queue).skip(at * READS as usize).take(READS as usize);
                assert!(pairs.clone().any(|(value, _)| *value != [0; 4]), "{desc:?} gave nothing");
                let mut different = pairs.enumerate().filter(|(_, (one, other))| one != other);
                if let Some((read, (one, other))) = different.next() {
                    let line =
                        format!("{shape:?} {format}: {}, #{read} {other:x?} for {one:x?}", 1 + different.count());
                    wrong.entry(samplers[at].0).or_default().push(line);
                }
                compared += 1;
            }
        }
    }
    for (sampler, lines) in &wrong {
        let some: Vec<_> = lines.iter().step_by(lines.len().div_ceil(8)).collect();
        println!("{sampler}: {} differ, such as {some:#?}", lines.len());
    }
    assert!(wrong.is_empty() && compared >= if backend == Backend::Cpu { 250 } else { 2000 }, "{compared} compared");
    Ok(())
}

fn texture<'a>(image: vkcuda::CudaImage<'a>, sampler: &Sampler, level: Option<u32>) -> Result<vkcuda::Texture<'a>> {
    level.map_or_else(|| image.texture(sampler), |level| image.level_texture(level, sampler))
}
