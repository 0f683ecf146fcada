//! Accesses outside a surface, in each boundary mode and on each shape.

use std::{array, env, thread};

use vkcuda::{
    Backend, BoundaryMode, Buffer, ErrorKind, Format, Function, Gpu, Grid, Image, ImageDesc, Result, Shape, Source,
    Stream,
};

use crate::{
    common::{assert_fails, on_every_backend, open, ran_in_child},
    desc_of,
    suite::random::NOISE,
};

on_every_backend!(zero_and_clamp_hold_on_every_shape, a_trap_is_an_error_on_every_shape);

const KERNEL: &str = r#"
#include <vkcuda.cuh>
extern "C" __global__ void access(cudaSurfaceObject_t surface, vkcuda::Shape shape, cudaSurfaceBoundaryMode mode,
                                  int3 at, unsigned writes, TEXEL* value) {
    if (writes) vkcuda::write(surface, shape, at, *value, mode);
    else *value = vkcuda::read<TEXEL>(surface, shape, at, mode);
}"#;

/// Makes single accesses to level 1 of images.
struct Prober {
    kernel: Function,
    stream: Stream,
    value: Buffer<u8>,
}

impl Prober {
    fn new(gpu: &Gpu, format: Format, texel_type: &str) -> Result<Self> {
        let kernel = gpu.compile(Source::from(KERNEL).with_define("TEXEL", texel_type))?.function("access")?;
        Ok(Self {
            kernel,
            stream: gpu.stream()?,
            value: gpu.buffer(format.block_bytes() as usize, Default::default())?,
        })
    }

    /// Reads, or writes `texel` where there is one. Gives what was read or written.
    fn access(&mut self, image: &Image, mode: BoundaryMode, at: [i32; 3], texel: Option<&[u8]>) -> Result<Vec<u8>> {
        self.value.write(0, texel.unwrap_or(&vec![0xff; self.value.len()]))?;
        self.stream.scope(|cuda| {
            let (surface, value) = (cuda.image(image)?.surface(1)?, cuda.buffer(&self.value)?.pointer());
            let arguments = (surface, image.desc().shape(), mode, at, u32::from(texel.is_some()), value);
            // SAFETY: the kernel takes these arguments, and the value is as large as a texel.
            unsafe { cuda.launch(&self.kernel, Grid::new([1; 3], [1; 3]), arguments) }
        })?;
        self.value.read(..)
    }
}

fn two_levels(shape: Shape, format: Format) -> ImageDesc {
    desc_of(shape, format, [11, 7, 4]).with_levels(2)
}

/// Places that are outside level 1 along one of the shape's axes, from next to it to far away.
fn outside(desc: &ImageDesc) -> Vec<[i32; 3]> {
    let (shape, extent) = (desc.shape(), desc.level_extent(1).map(u32::cast_signed));
    let axes = [true, !matches!(shape, Shape::D1 | Shape::D1Array), !matches!(shape, Shape::D1 | Shape::D2)];
    let along = |axis: usize| {
        [extent[axis], -1, 1 << 16, i32::MAX, i32::MIN]
            .map(|far| array::from_fn(|other| if other == axis { far } else { extent[other] / 2 }))
    };
    (0..3).filter(|&axis| axes[axis]).flat_map(along).collect()
}

fn zero_and_clamp_hold_on_every_shape(backend: Backend) -> Result<()> {
    let (gpu, mut wrong) = (open(backend), Vec::new());
    for (format, texel) in [(Format::R8Uint, "unsigned char"), (Format::Rgba32Uint, "uint4")] {
        let (mut prober, size) = (Prober::new(&gpu, format, texel)?, format.block_bytes() as usize);
        for (&shape, mode) in Shape::ALL.iter().flat_map(|s| [(s, BoundaryMode::Zero), (s, BoundaryMode::Clamp)]) {
            let desc = two_levels(shape, format);
            let (image, extent) = (gpu.image(&desc)?, desc.level_extent(1).map(u32::cast_signed));
            let nearest = |at: [i32; 3]| {
                let [x, y, z] = array::from_fn(|axis| at[axis].clamp(0, extent[axis] - 1));
                let start = ((z * extent[1] + y) * extent[0] + x) as usize * size;
                start..start + size
            };
            let texels = &NOISE[..desc.level_bytes(1) as usize];
            let new = &NOISE[texels.len()..][..size];
            for at in outside(&desc) {
                image.write(1, texels)?;
                let read = prober.access(&image, mode, at, None)?;
                prober.access(&image, mode, at, Some(new))?;
                let (mut expected, mut after) = (vec![0; size], texels.to_vec());
                if mode == BoundaryMode::Clamp {
                    expected.copy_from_slice(&texels[nearest(at)]);
                    after[nearest(at)].copy_from_slice(new);
                }
                if read != expected {
                    let from = texels.chunks(size).position(|texel| texel == read);
                    wrong.push(format!("{shape:?} {extent:?} {format} {mode:?}: a read at {at:?} gave texel {from:?}"));
                }
                let found = image.read(1)?;
                if found != after {
                    let to = found.chunks(size).zip(texels.chunks(size)).position(|(now, before)| now != before);
                    wrong.push(format!("{shape:?} {extent:?} {format} {mode:?}: a write at {at:?} hit texel {to:?}"));
                }
            }
            assert!(image.read(0)?.iter().all(|&byte| byte == 0), "{shape:?} {mode:?}: level 0 was written");
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

/// A process survives only one trap, so this asks the header's check directly, about every place.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_trap_knows_the_bounds_of_every_shape() -> Result<()> {
    const ASK: &str = r#"
        #include <vkcuda.cuh>
        extern "C" __global__ void ask(cudaSurfaceObject_t surface, vkcuda::Shape shape, const int3* at, unsigned* is) {
            is[threadIdx.x] = vkcuda::detail::isInside(surface, shape, at[threadIdx.x]);
        }"#;
    let (gpu, mut wrong) = (open(Backend::Cuda), Vec::new());
    let (ask, mut stream) = (gpu.compile(ASK)?.function("ask")?, gpu.stream()?);
    for (&shape, format) in Shape::ALL.iter().flat_map(|it| [(it, Format::R8Uint), (it, Format::Rgba32Uint)]) {
        let desc = two_levels(shape, format);
        let inside = [[0; 3], desc.level_extent(1).map(|side| side.cast_signed() - 1)];
        let (image, places) = (gpu.image(&desc)?, [&inside[..], &outside(&desc)].concat());
        let (at, is) = (gpu.buffer(places.len(), Default::default())?, gpu.buffer(places.len(), Default::default())?);
        at.write(0, &places)?;
        stream.scope(|cuda| {
            let (at, is) = (cuda.buffer::<[i32; 3]>(&at)?.pointer(), cuda.buffer::<u32>(&is)?.pointer());
            let grid = Grid::new([1; 3], [places.len() as u32, 1, 1]);
            // SAFETY: the kernel takes these arguments, and the buffers have an item for each thread.
            unsafe { cuda.launch(&ask, grid, (cuda.image(&image)?.surface(1)?, shape, at, is)) }
        })?;
        let misjudged = places.iter().zip(is.read(..)?).filter(|(at, is)| inside.contains(at) != (*is == 1));
        wrong.extend(misjudged.map(|(at, _)| format!("{shape:?} {format}: {at:?}")));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

/// CUDA stays lost in a process after a trap, so each gets one of its own.
fn a_trap_is_an_error_on_every_shape(backend: Backend) -> Result<()> {
    const SHAPE: &str = "VKCUDA_TEST_SHAPE";
    let Ok(index) = env::var(SHAPE).map(|index| index.parse::<usize>().unwrap()) else {
        let name = thread::current().name().unwrap().to_owned();
        thread::scope(|threads| {
            for index in 0..Shape::ALL.len() {
                let child = move || ran_in_child(120, &[(SHAPE, &index.to_string())]);
                thread::Builder::new().name(name.clone()).spawn_scoped(threads, child).unwrap();
            }
        });
        return Ok(());
    };
    let gpu = open(backend);
    let (mut prober, desc) =
        (Prober::new(&gpu, Format::R32Uint, "unsigned")?, two_levels(Shape::ALL[index], Format::R32Uint));
    let image = gpu.image(&desc)?;
    let mut trapping = |writes: bool, at| prober.access(&image, BoundaryMode::Trap, at, writes.then_some(&[9; 4]));
    let last = desc.level_extent(1).map(|side| side.cast_signed() - 1);
    assert_eq!((trapping(false, last)?, trapping(true, last)?), (vec![0; 4], vec![9; 4]));
    // Just past the end of the shape's last axis.
    let past = outside(&desc).into_iter().rev().nth(4).unwrap();
    assert_fails(trapping(index % 2 == 0, past), ErrorKind::ComputeLost, &[]);
    assert_fails(gpu.health(), ErrorKind::ComputeLost, &[]);
    Ok(())
}
