//! Surfaces and mip levels give a stream's bytes, in every shape, format, level and boundary mode.

use vkcuda::{
    Backend, BoundaryMode, ErrorKind, Format, Gpu, Grid, ImageDesc, Numeric, Result, Shape, ash::vk::ImageUsageFlags,
};

use crate::{
    common::on_every_backend,
    rig::{Rig, contents, filled, small},
};

on_every_backend!(every_access_is_a_streams, mip_levels_are_a_streams, a_part_of_a_texel_can_be_written);

/// Reads each texel and two around the image, and then writes. In trap mode it stays inside, and with clamping only one
/// thread writes outside, so that no two race.
const SOURCE: &str = r#"
#include <vkcuda.cuh>
extern "C" __global__ void visit(cudaSurfaceObject_t surface, vkcuda::Shape shape, vkcuda::Format format, int3 extent,
                                 cudaSurfaceBoundaryMode mode, uint4* out, unsigned writes) {
    const int margin = mode == cudaBoundaryModeTrap ? 0 : 2;
    const int3 box = {extent.x + 2 * margin, extent.y + 2 * margin, extent.z + 2 * margin};
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= box.x * box.y * box.z) return;
    const int3 at = {i % box.x - margin, i / box.x % box.y - margin, i / box.x / box.y - margin};
    const bool has_rows = shape != vkcuda::Shape::D1 && shape != vkcuda::Shape::D1Array;
    const bool has_slices = shape != vkcuda::Shape::D1 && shape != vkcuda::Shape::D2;
    if ((!has_rows && at.y != 0) || (!has_slices && at.z != 0)) return;
    if (!writes) {
        out[i] = vkcuda::encode(format, vkcuda::load<uint4>(surface, shape, format, at, mode));
        const float4 value = vkcuda::load(surface, shape, format, at, mode);
        out[i].x ^= __float_as_uint(value.x) + 3 * __float_as_uint(value.y) + 5 * __float_as_uint(value.z);
    } else if (mode != cudaBoundaryModeClamp || at.x + at.y + at.z == -2 * (1 + has_rows + has_slices)) {
        vkcuda::store(surface, shape, format, at, float4{i % 7 / 7.0f, i % 5 / 5.0f, float(i % 3), 1}, mode);
    }
}"#;

/// Each format with one shape in turn on the CPU back end, where a queue's scope is a stream's.
fn images(gpu: &Gpu) -> Vec<ImageDesc> {
    let formats = Format::ALL.iter().filter(|format| !format.is_compressed() && !format.is_depth()).enumerate();
    let pairs = formats.flat_map(|(at, &format)| Shape::ALL.iter().enumerate().map(move |it| (at, format, it)));
    let wanted = pairs.filter(|&(at, _, (turn, _))| gpu.backend() != Backend::Cpu || at % Shape::ALL.len() == turn);
    let descs = wanted.map(|(_, format, (_, &shape))| small(shape, format));
    let shared = descs.filter(|desc| gpu.supports(desc).is_ok());
    let needs_asking = |format: Format| {
        format.numeric() == Numeric::Srgb || (format.to_string().starts_with("Bgr") && format != Format::Bgra8Unorm)
    };
    shared
        .map(|desc| if needs_asking(desc.format()) { desc.with_usage(ImageUsageFlags::STORAGE) } else { desc })
        .collect()
}

fn every_access_is_a_streams(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    if backend == Backend::Cuda {
        // Otherwise an access inside the image could be taken for one outside.
        assert_eq!(crate::handles::differences(&rig)?, [""; 0]);
    }
    let (visit, descs, mut wrong) = (rig.compile(SOURCE)?.function("visit")?, images(&rig), Vec::new());
    assert!(descs.len() >= if backend == Backend::Cpu { 45 } else { 45 * 7 });
    for (at, desc) in descs.iter().enumerate() {
        let modes = [BoundaryMode::Trap, BoundaryMode::Zero, BoundaryMode::Clamp];
        let count = desc.extent().iter().map(|side| side + 4).product();
        let make = |gpu: &Gpu| {
            let outs = modes.iter().map(|_| gpu.buffer::<[u32; 4]>(count as usize, Default::default()));
            Ok((filled(gpu, desc)?, outs.collect::<Result<Vec<_>>>()?))
        };
        let subjects = rig.both_ways(make, |cuda, (image, outs)| {
            for (turn, (mode, out)) in modes.into_iter().zip(outs).enumerate() {
                let (level, out) = ((at + turn) as u32 % 3, cuda.buffer(out)?.pointer());
                let (surface, extent) = (cuda.image(image)?.surface(level)?, desc.level_extent(level));
                for writes in [0_u32, 1] {
                    let arguments = (surface, desc.shape(), desc.format(), extent, mode, out, writes);
                    // SAFETY: the kernel takes these arguments, and the buffer has an element for each of its places.
                    unsafe { cuda.launch(&visit, Grid::cover_1d(count), arguments) }?;
                }
            }
            Ok(())
        })?;
        let [(stream_image, stream_outs), (queue_image, queue_outs)] = &subjects;
        for (mode, (on_stream, in_queue)) in modes.into_iter().zip(stream_outs.iter().zip(queue_outs)) {
            if on_stream.read(..)? != in_queue.read(..)? {
                wrong.push(format!("{:?} {} read in {mode:?} mode", desc.shape(), desc.format()));
            }
        }
        if contents(stream_image)? != contents(queue_image)? {
            wrong.push(format!("{:?} {} written", desc.shape(), desc.format()));
        }
        assert_ne!(contents(queue_image)?, contents(&filled(&rig, desc)?)?);
    }
    assert!(wrong.is_empty(), "{} differ: {:?}", wrong.len(), &wrong[..wrong.len().min(40)]);
    Ok(())
}

fn mip_levels_are_a_streams(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let large = ImageDesc::new_2d(Format::Rgba8Unorm, 200, 120).with_all_levels();
    let srgb = ImageDesc::new_2d(Format::Bgra8Srgb, 64, 36).with_all_levels().with_usage(ImageUsageFlags::STORAGE);
    for desc in [large, srgb, small(Shape::D3, Format::R16Float), small(Shape::Cube, Format::Rg8Snorm)] {
        let images = rig.both_ways(|gpu| filled(gpu, &desc), |cuda, image| cuda.generate_mips(image))?;
        assert!(contents(&images[0])? == contents(&images[1])?, "{desc:?}");
        assert_ne!(images[1].read(1)?, filled(&rig, &desc)?.read(1)?);
    }
    let unasked = rig.image(&srgb.with_usage(ImageUsageFlags::SAMPLED))?;
    let refused = rig.queue.scope(|cuda| cuda.generate_mips(&unasked));
    crate::common::assert_fails(refused, ErrorKind::Unsupported, &["STORAGE", "Bgra8Srgb"]);
    Ok(())
}

/// The check of a plain access then needs the size of a texel, from the table of the route. A kernel that finds none
/// takes the largest, so nothing here can trap.
fn a_part_of_a_texel_can_be_written(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let source = r#"extern "C" __global__ void bytes(cudaSurfaceObject_t to) { surf2Dwrite<char>(threadIdx.x, to, threadIdx.x, 0); }"#;
    let (bytes, image) =
        (rig.compile(source)?.function("bytes")?, rig.image(&ImageDesc::new_2d(Format::Rgba8Uint, 9, 1))?);
    // SAFETY: the kernel takes this argument, and there is a thread for each byte.
    rig.queue.scope(|cuda| unsafe {
        cuda.launch(&bytes, Grid::new([1; 3], [36, 1, 1]), (cuda.image(&image)?.surface(0)?,))
    })?;
    assert_eq!(image.read(0)?, (0..36).collect::<Vec<u8>>());
    Ok(())
}
