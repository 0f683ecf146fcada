//! A warm frame allocates nothing. Each test has a process of its own, because every thread's allocations count.

mod common;
#[path = "../benches/frame/heap.rs"]
mod heap;

use std::hint::black_box;

use common::{on_every_backend, ran_in_child};
use vkcuda::{
    Backend, Format, Grid, Image, ImageDesc, Presenter, QueueKind, Result, Ring, Sampler, Scope, Shared, Source,
    ash::vk,
};

const KERNELS: &str = r#"
extern "C" __global__ void paint(cudaSurfaceObject_t target, unsigned texel) {
    surf2Dwrite(texel, target, threadIdx.x * 4, threadIdx.y);
}
extern "C" __global__ void count(cudaTextureObject_t unused, unsigned* total) {
    if (++*total == FRAMES) for (int i = 0; i < 400; i++) __nanosleep(500000);
}
"#;
const SIDE: u32 = 4;
const DESC: ImageDesc = ImageDesc::new_2d(Format::Rgba8Unorm, SIDE, SIDE);
const WARM_FRAMES: u32 = 20;
const FRAMES: u32 = 300;

on_every_backend!(
    presenting_allocates_nothing,
    presenting_from_a_queue_allocates_nothing,
    taking_turns_allocates_nothing
);

fn kernels() -> Source {
    Source::from(KERNELS).with_define("FRAMES", FRAMES)
}

/// Runs `frame` with the numbers from 1, and asserts that it stops allocating.
#[track_caller]
fn assert_stops_allocating(mut frame: impl FnMut(u32) -> Result<()>) -> Result<()> {
    (1..=WARM_FRAMES).try_for_each(&mut frame)?;
    let before = heap::allocations();
    (WARM_FRAMES + 1..=FRAMES).try_for_each(&mut frame)?;
    // This one shows that the counter works.
    black_box(Box::new(0u8));
    assert_eq!(heap::allocations() - before, 1);
    Ok(())
}

fn presenting_allocates_nothing(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = common::open(backend);
    let (paint, mut stream) = (gpu.compile(kernels())?.function("paint")?, gpu.stream()?);
    let (mut ring, mut presenter) = (Ring::new(3, || gpu.image(&DESC))?, Presenter::offscreen(&gpu, DESC.size())?);
    assert_stops_allocating(|frame| {
        let (image, grid) = (ring.advance(), Grid::new([1; 3], [SIDE, SIDE, 1]));
        // SAFETY: the kernel takes these two arguments, and there is one thread for each pixel.
        stream.scope(|cuda| unsafe { cuda.launch(&paint, grid, (cuda.image(image)?.surface(0)?, frame)) })?;
        presenter.present(image)?;
        presenter.finish()
    })?;
    assert_eq!(presenter.read_pixels()?, FRAMES.to_le_bytes().repeat((SIDE * SIDE) as usize));
    Ok(())
}

fn presenting_from_a_queue_allocates_nothing(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = common::open_for_queue(backend);
    let (paint, mut queue) = (gpu.compile(kernels())?.function("paint")?, gpu.queue(QueueKind::Compute)?);
    let (image, mut presenter) = (gpu.image(&DESC)?, Presenter::offscreen(&gpu, DESC.size())?);
    assert_stops_allocating(|frame| {
        let grid = Grid::new([1; 3], [SIDE, SIDE, 1]);
        // SAFETY: the kernel takes these two arguments, and there is one thread for each pixel.
        let draw = |cuda: &Scope| unsafe { cuda.launch(&paint, grid, (cuda.image(&image)?.surface(0)?, frame)) };
        if frame % 2 == 0 { queue.deferred_scope(draw) } else { queue.scope(draw) }?;
        presenter.present(&image)?;
        presenter.finish()
    })?;
    assert_eq!(presenter.read_pixels()?, FRAMES.to_le_bytes().repeat((SIDE * SIDE) as usize));
    Ok(())
}

fn taking_turns_allocates_nothing(backend: Backend) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = common::open(backend);
    let (count, mut stream) = (gpu.compile(kernels())?.function("count")?, gpu.stream()?);
    let (mut graphics, mut transfer) = (gpu.queue(QueueKind::Graphics)?, gpu.queue(QueueKind::Transfer)?);
    let total = gpu.buffer::<u32>(1, vk::BufferUsageFlags::STORAGE_BUFFER)?;
    let images: Vec<Image> = (0..20).map(|_| gpu.image(&DESC)).collect::<Result<_>>()?;
    let shared: Vec<&dyn Shared> = images.iter().map(|image| image as _).chain([&total as _]).collect();
    let launch = |cuda: &Scope| {
        images.iter().try_for_each(|image| cuda.image(image).map(drop))?;
        let arguments = (cuda.image(&images[0])?.texture(&Sampler::POINT)?, cuda.buffer(&total)?.pointer());
        // SAFETY: the kernel takes these two arguments, and one thread touches one element.
        unsafe { cuda.launch(&count, Grid::new([1; 3], [1; 3]), arguments) }
    };
    assert_stops_allocating(|frame| {
        stream.scope(launch)?;
        // A burst behind the last, slow kernel needs more command buffers than any frame before it.
        if frame == FRAMES {
            (0..50).try_for_each(|_| graphics.record(&shared, |_, _| Ok(())))?;
        }
        graphics.acquire(&shared)?;
        graphics.release(&shared)?;
        transfer.record(&shared, |_, _| Ok(()))?;
        transfer.wait()
    })?;
    assert_eq!(total.read(..)?, [FRAMES]);
    Ok(())
}

/// What a program's start has retired may be freed among its warm frames.
#[test]
fn freeing_allocates_nothing() -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = common::open(Backend::Cpu);
    drop((gpu.image(&DESC)?, gpu.stream()?));
    let before = heap::allocations();
    gpu.wait_idle()?;
    assert_eq!(heap::allocations(), before);
    Ok(())
}
