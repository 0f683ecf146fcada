//! Each test builds the library, and runs again in a process that loads it.

use std::{env, fs, process::Command, time::Instant};

use crate::common::{self, Validated, assert_fails};
use vkcuda::{
    AddressMode, Backend, BoundaryMode, ErrorKind, Format, Grid, ImageDesc, Result, Sampler, Shape,
    ash::vk::BufferUsageFlags as Usage,
};

const KERNELS: &str = r#"
#include <vkcuda.cuh>
#define AT const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y
extern "C" __global__ void fill(cudaSurfaceObject_t target, unsigned frame, unsigned long long cycles) {
    AT;
    for (const auto start = clock64(); clock64() - start < cycles;) {}
    vkcuda::write2D(target, x, y, frame << 24 | y << 12 | x);
}
extern "C" __global__ void probe(cudaSurfaceObject_t source, cudaSurfaceBoundaryMode mode, unsigned* out) {
    *out = vkcuda::read2D<unsigned>(source, 5000, 2, mode);
}
extern "C" __global__ void sample(cudaTextureObject_t rows, cudaTextureObject_t line, unsigned* out) {
    out[0] = tex2D<unsigned>(rows, 7.5f, 3.5f);
    out[1] = tex2DLod<unsigned>(rows, -4.0f, 3.5f, 2);
    out[2] = tex1Dfetch<unsigned>(line, 0);
}
"#;

const SIZE: [u32; 2] = [101, 37];

/// Runs `test` in a process that finds the forwarding library in place of ROCm.
fn forwarded(test: impl FnOnce(Validated) -> Result<()>) {
    const IS_BUILT: &str = "VKCUDA_TEST_FORWARDED";
    if env::var_os(IS_BUILT).is_some() {
        return test(common::open(Backend::Hip)).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("forward.cpp"), include_str!("forward.cpp")).unwrap();
    let mut build = Command::new("bash");
    assert!(build.args(["-c", include_str!("build"), "./build", "."]).current_dir(&folder).status().unwrap().success());
    assert!(common::ran_in_child(60, &[(IS_BUILT, "1"), ("VKCUDA_LIBRARY_PATH", folder.path().to_str().unwrap())]));
}

fn picture() -> ImageDesc {
    ImageDesc::new_2d(Format::R32Uint, SIZE[0], SIZE[1])
}

fn cover() -> Grid {
    Grid::cover(SIZE[0], SIZE[1])
}

fn pattern(frame: u32) -> Vec<u32> {
    (0..SIZE[1]).flat_map(|y| (0..SIZE[0]).map(move |x| frame << 24 | y << 12 | x)).collect()
}

#[test]
#[ignore = "needs an NVIDIA GPU and nvcc"]
fn vulkan_sees_every_frame_and_the_caller_never_waits() {
    forwarded(|gpu| {
        let (image, mut stream) = (gpu.image(&picture())?, gpu.stream()?);
        let fill = gpu.compile(KERNELS)?.function("fill")?;
        for frame in 0..20u32 {
            let (cycles, start) = (if frame == 10 { 1u64 << 28 } else { 0 }, Instant::now());
            stream.scope(|hip| {
                let target = hip.image(&image)?.surface(0)?;
                // SAFETY: the kernel takes these arguments, and drops what is outside the image.
                unsafe { hip.launch(&fill, cover(), (target, frame, cycles)) }
            })?;
            let enqueued = start.elapsed();
            assert!(image.read(0)? == bytemuck::cast_slice::<_, u8>(&pattern(frame)), "frame {frame}");
            assert!(cycles == 0 || enqueued < start.elapsed() / 2);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU and nvcc"]
fn textures_and_copies_follow_the_pitch() {
    forwarded(|gpu| {
        let (image, mut stream) = (gpu.image(&picture())?, gpu.stream()?);
        let packed = gpu.buffer::<u32>(pattern(0).len(), Usage::STORAGE_BUFFER)?;
        let out = gpu.buffer::<u32>(3, Usage::STORAGE_BUFFER)?;
        let sample = gpu.compile(KERNELS)?.function("sample")?;
        image.write(0, bytemuck::cast_slice(&pattern(9)))?;
        stream.scope(|hip| {
            let (image, packed) = (hip.image(&image)?, hip.buffer(&packed)?);
            hip.copy(image.region(0)?, packed.region(..)?)?;
            let sampler = Sampler::POINT.with_normalized_coordinates(false).with_address(AddressMode::Border);
            assert_fails(image.level_texture(0, &sampler.with_border([1.0; 4])), ErrorKind::Unsupported, &["border"]);
            let (rows, line) = (image.level_texture(0, &sampler)?, packed.linear_texture(Format::R32Uint, ..)?);
            // SAFETY: the kernel takes these arguments, and writes three words.
            unsafe { hip.launch(&sample, Grid::new([1; 3], [1; 3]), (rows, line, hip.buffer(&out)?.pointer())) }
        })?;
        assert_eq!((packed.read(..)?, out.read(..)?), (pattern(9), vec![9 << 24 | 3 << 12 | 7, 0, 9 << 24]));

        let cube = ImageDesc::new(Shape::Cube, Format::R32Uint, [8, 8, 6]);
        assert_fails(gpu.supports(&cube), ErrorKind::Unsupported, &["HIP", "Cube"]);
        assert_fails(gpu.cuda_buffer::<u32>(1, Usage::STORAGE_BUFFER), ErrorKind::Unsupported, &["HIP"]);

        let open_files = || gpu.wait_idle().map(|()| fs::read_dir("/proc/self/fd").unwrap().count());
        let before = open_files()?;
        (0..50).try_for_each(|_| gpu.image(&picture()).map(drop))?;
        assert_eq!(open_files()?, before);
        Ok(())
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU and nvcc"]
fn the_boundary_modes_give_zero_the_edge_and_an_error() {
    forwarded(|gpu| {
        let (image, mut stream) = (gpu.image(&picture())?, gpu.stream()?);
        let (out, probe) = (gpu.buffer::<u32>(1, Usage::STORAGE_BUFFER)?, gpu.compile(KERNELS)?.function("probe")?);
        image.write(0, bytemuck::cast_slice(&pattern(1)))?;
        let mut read = |mode: BoundaryMode| {
            // SAFETY: the kernel takes these arguments, and writes one word.
            stream.scope(|hip| unsafe {
                hip.launch(&probe, cover(), (hip.image(&image)?.surface(0)?, mode, hip.buffer(&out)?.pointer()))
            })?;
            stream.wait()?;
            out.read(..)
        };
        assert_eq!(read(BoundaryMode::Clamp)?, [1 << 24 | 2 << 12 | 100]);
        assert_eq!(read(BoundaryMode::Zero)?, [0]);
        assert_fails(read(BoundaryMode::Trap), ErrorKind::ComputeLost, &["outside a surface"]);
        Ok(())
    });
}
