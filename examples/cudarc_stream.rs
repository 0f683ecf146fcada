//! A cudarc program keeps its own context, stream, memory, compiler and launcher, and gains a window. It runs a cyclic
//! cellular automaton, in which spirals grow out of noise. It needs an NVIDIA GPU.

mod common;

use anyhow::ensure;
use clap::Parser;
use cudarc::driver::{CudaContext, LaunchConfig, PushKernelArg};
use vkcuda::{
    Error,
    window::{Frame, Window},
};

/// The cells across and down, as in `shaders/examples/spirals.cu`.
const WORLD: [u32; 2] = [640, 360];

fn main() -> anyhow::Result<()> {
    let options = common::Options::parse();
    // SAFETY: these only load NVIDIA's libraries. cudarc panics where they are missing.
    let has_cuda = unsafe { cudarc::driver::sys::is_culib_present() && cudarc::nvrtc::sys::is_culib_present() };
    ensure!(has_cuda, "cudarc needs NVIDIA's driver and NVRTC, so this example has no CPU back end");

    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let module = context.load_module(cudarc::nvrtc::compile_ptx(include_str!("../shaders/examples/spirals.cu"))?)?;
    let (seed, step, paint) =
        (module.load_function("seed")?, module.load_function("step")?, module.load_function("paint")?);
    let mut cells = stream.alloc_zeros::<u8>((WORLD[0] * WORLD[1]) as usize)?;
    let mut next = cells.try_clone()?;
    // SAFETY: the kernel takes a world of cells, and checks its bounds.
    unsafe { stream.launch_builder(&seed).arg(&mut cells).launch(cover(WORLD)) }?;

    // SAFETY: the context and the stream outlive the `Gpu`, which is closed below or dropped before them.
    let gpu = unsafe { options.gpu_builder().cuda_context(context.cu_ctx().cast()) }?.open()?;
    options.show(Window::builder("cudarc_stream"), &gpu, |gpu, size| {
        // SAFETY: as above.
        let mut turns = unsafe { gpu.borrow_stream(stream.cu_stream().cast()) }?;
        let describe = |[width, height]: [u32; 2]| vkcuda::ImageDesc::new_2d(vkcuda::Format::Rgba8Unorm, width, height);
        let (mut image, stream) = (gpu.image(&describe(size))?, stream.clone());

        Ok(move |frame: &mut Frame| {
            // Work that touches nothing shared needs no scope.
            // SAFETY: the kernel takes two worlds of cells, and checks its bounds.
            unsafe { stream.launch_builder(&step).arg(&cells).arg(&mut next).launch(cover(WORLD)) }
                .map_err(Error::other)?;
            std::mem::swap(&mut cells, &mut next);

            let size @ [width, height] = frame.size();
            if image.size() != size {
                image = frame.gpu().image(&describe(size))?;
            }
            turns.scope(|cuda| {
                let surface: u64 = cuda.image(&image)?.surface(0)?.raw();
                let mut launch = stream.launch_builder(&paint);
                // SAFETY: the kernel takes these arguments and checks its bounds, and the scope holds the image.
                unsafe { launch.arg(&cells).arg(&surface).arg(&width).arg(&height).launch(cover(size)) }
                    .map_err(Error::other)
            })?;
            frame.show(&image)
        })
    })?;
    gpu.close()?;
    stream.synchronize()?;
    common::check_validation()
}

fn cover([width, height]: [u32; 2]) -> LaunchConfig {
    LaunchConfig { grid_dim: (width.div_ceil(32), height.div_ceil(8), 1), block_dim: (32, 8, 1), shared_mem_bytes: 0 }
}
