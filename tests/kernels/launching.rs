//! Shared memory, barriers, cooperative launches and composite arguments.

use std::{ffi::c_void, ptr};

use cudarc::driver::sys;
use vkcuda::{Backend, Composite, ErrorKind, Format, Grid, ImageDesc, Result, Sampler};

use crate::{
    ONE_THREAD,
    common::{assert_fails, on_every_backend, open},
    run,
};

fn blocks_of_any_shape_share_memory_beyond_48_kib(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let kernel = gpu.compile(
        "__global__ void mirror(unsigned* out, unsigned words) {
            extern __shared__ unsigned tile[];
            const unsigned size = blockDim.x * blockDim.y * blockDim.z, block = blockIdx.y * gridDim.x + blockIdx.x;
            const unsigned rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
            for (unsigned at = rank; at < words; at += size) tile[at] = at + block;
            __syncthreads();
            out[block * size + rank] = tile[words - 1 - rank] + __shfl_sync(~0u, rank, 0);
        }",
    )?;
    let (kernel, words) = (kernel.function("mirror")?, 15_000_u32);
    for threads in [[1, 1, 1], [5, 3, 7], [32, 32, 1]] {
        let (grid, size) =
            (Grid::new([9, 8, 1], threads).with_shared_bytes(4 * words), threads.iter().product::<u32>());
        let expected = (0..72 * size).map(|at| words - 1 - at % size + at / size + at % size / 32 * 32);
        assert!(
            run::<u32>(&gpu, &kernel, grid, 72 * size as usize, &[&words])?.into_iter().eq(expected),
            "{threads:?}"
        );
    }
    let too_much = ONE_THREAD.with_shared_bytes(kernel.max_shared_bytes() + 1);
    assert_fails(run::<u32>(&gpu, &kernel, too_much, 1, &[&words]), ErrorKind::InvalidInput, &["shared memory"]);
    assert_eq!(kernel.blocks_per_multiprocessor(32, kernel.max_shared_bytes())?, 1);
    assert_eq!(kernel.blocks_per_multiprocessor(32, kernel.max_shared_bytes() + 1)?, 0);
    assert_eq!(kernel.blocks_per_multiprocessor(kernel.max_block_threads() + 1, 0)?, 0);
    assert_eq!(kernel.best_block_threads(kernel.max_shared_bytes())?, kernel.max_block_threads());
    Ok(())
}

const ROTATE: &str = "#include <cooperative_groups.h>
    __global__ void rotate(unsigned* out, int rounds) {
        const auto grid = cooperative_groups::this_grid();
        unsigned value = grid.thread_rank();
        for (int round = 0; round < rounds - (rounds == 9 && blockIdx.x == 1); round++) {
            out[grid.thread_rank()] = value;
            grid.sync();
            value = out[(grid.thread_rank() + 33) % grid.size()];
            grid.sync();
        }
        out[grid.thread_rank()] = value;
    }";

fn a_cooperative_launch_can_wait_for_the_whole_grid(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let kernel = gpu.compile(ROTATE)?.function("rotate")?;
    let blocks = kernel.max_cooperative_blocks(64, 0)?;
    assert_eq!(blocks, gpu.multiprocessors() * kernel.blocks_per_multiprocessor(64, 0)?);
    let launch = |blocks| {
        run::<u32>(&gpu, &kernel, Grid::new([blocks, 1, 1], [64, 1, 1]).cooperative(), 64 * blocks as usize, &[&5])
    };
    assert!(launch(blocks)?.into_iter().eq((0..64 * blocks).map(|at| (at + 5 * 33) % (64 * blocks))));
    assert_fails(launch(blocks + 1), ErrorKind::InvalidInput, &["at once", &blocks.to_string()]);
    Ok(())
}

/// On a GPU these could hang.
#[test]
fn on_the_cpu_a_wait_that_cannot_end_is_an_error() -> Result<()> {
    let block = Grid::new([3, 1, 1], [64, 1, 1]);
    for (statements, cause) in [
        ("if (threadIdx.x < 16) __syncthreads();", "barrier that some threads"),
        ("if (threadIdx.x > 16) __syncthreads();", "barrier that some threads"),
        ("for (int n = 0; n < 2 + (threadIdx.x == 40); n++) __syncthreads();", "barrier that some threads"),
        ("if (threadIdx.x % 2) __syncthreads();\nelse __syncthreads();", "barrier that some threads"),
        ("if (threadIdx.x % 2) __syncwarp(); __syncthreads();", "some lanes of its mask"),
        ("__ballot_sync(1, 1);", "leaves out a lane"),
        ("__syncthreads(); if (threadIdx.x == 9) __trap(); __syncthreads();", "__trap"),
    ] {
        let gpu = open(Backend::Cpu);
        let kernel = gpu.compile(format!("__global__ void k(int*) {{\n{statements}\n}}"))?.function("k")?;
        assert_fails(run::<i32>(&gpu, &kernel, block, 1, &[]), ErrorKind::ComputeLost, &[cause, "kernel.cu:"]);
    }
    let pair = Grid::new([2, 1, 1], [64, 1, 1]);
    for (grid, cause) in [(pair, "not cooperative"), (pair.cooperative(), "some blocks of the grid")] {
        let gpu = open(Backend::Cpu);
        let kernel = gpu.compile(ROTATE)?.function("rotate")?;
        assert_fails(run::<u32>(&gpu, &kernel, grid, 128, &[&9]), ErrorKind::ComputeLost, &[cause, "kernel.cu:7"]);
    }
    Ok(())
}

fn a_struct_of_handles_keeps_its_layout_and_its_scope(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let kernel = gpu.compile(
        "#include <vkcuda.cuh>
        struct Scene { char tag; cudaSurfaceObject_t target; cudaTextureObject_t layers[3]; short gain; float4 tint; char last; };
        __global__ void blend(Scene scene) {
            float sum = scene.tag + scene.last;
            for (auto layer : scene.layers) sum = sum * 10 + tex2D<float>(layer, 0.5f, 0.5f);
            vkcuda::write2D(scene.target, 0, 0, sum * scene.gain + scene.tint.w);
        }",
    )?;
    let (kernel, desc) = (kernel.function("blend")?, ImageDesc::new_2d(Format::R32Float, 1, 1));
    let (target, layers) = (gpu.image(&desc)?, [(); 3].map(|()| gpu.image(&desc).unwrap()));
    layers.iter().zip([4_f32, 5., 6.]).try_for_each(|(layer, value)| layer.write(0, &value.to_ne_bytes()))?;
    let mut other = gpu.stream()?;
    gpu.stream()?.scope(|cuda| {
        let layers: Composite =
            layers.iter().map(|it| cuda.image(it)?.texture(&Sampler::POINT)).collect::<Result<_>>()?;
        let scene = Composite::new().with(1_u8).with(cuda.image(&target)?.surface(0)?).with(layers).with(2_i16);
        let scene = scene.with_aligned(16, [0., 0., 0., 0.5_f32]).with(2_u8);
        // SAFETY: the kernel takes this struct.
        let launch = |scope: &vkcuda::Scope| unsafe { scope.launch(&kernel, ONE_THREAD, (scene.clone(),)) };
        assert_fails(other.scope(launch), ErrorKind::OutOfTurn, &["argument 1", "another stream"]);
        launch(cuda)
    })?;
    assert_eq!(target.read(0)?, 6912.5_f32.to_ne_bytes());
    Ok(())
}

fn raw_handles_are_the_drivers_own(backend: Backend) -> anyhow::Result<()> {
    let gpu = open(backend);
    let module = gpu.compile("extern \"C\" __global__ void k() {}")?;
    if backend == Backend::Cpu {
        assert_fails(module.raw(), ErrorKind::Unsupported, &["cpu"]);
        assert_fails(module.function("k")?.raw(), ErrorKind::Unsupported, &["cpu"]);
        return Ok(());
    }
    let mut owner = ptr::null_mut();
    // SAFETY: the function is alive, and the call writes one handle.
    unsafe { sys::cuFuncGetModule(&mut owner, module.function("k")?.raw()?.cast()) }.result()?;
    assert_eq!(owner.cast::<c_void>(), module.raw()?);
    Ok(())
}

on_every_backend! {
    blocks_of_any_shape_share_memory_beyond_48_kib,
    a_cooperative_launch_can_wait_for_the_whole_grid,
    a_struct_of_handles_keeps_its_layout_and_its_scope,
    raw_handles_are_the_drivers_own,
}
