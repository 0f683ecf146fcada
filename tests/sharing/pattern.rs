//! A kernel writes a new pattern every frame, and Vulkan must find each one exact. The host waits only at the end,
//! so nothing but the hand-off orders the two.

use vkcuda::{Backend, Buffer, Format, Grid, Image, ImageDesc, QueueKind, Result, Ring, ash, ash::vk};

use crate::common::{open, with_and_without_validation};

with_and_without_validation!(every_frame_is_exact, a_slow_kernel_is_waited_for, a_slow_vulkan_pass_is_waited_for);

const FRAMES: u32 = 2000;
const SIZE: [u32; 2] = [37, 19];

const KERNEL: &str = r#"
extern "C" __global__ void pattern(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame,
                                   unsigned words, unsigned delay) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    volatile unsigned spun = 0;
    while (x == 0 && y == 0 && spun < delay) spun = spun + 1;
    const unsigned v = (frame << 16 | y << 8 | x) * 2654435761u;
    if (words == 1) surf2Dwrite(v, target, x * 4, y);
    if (words == 2) surf2Dwrite(make_uint2(v, v + 1), target, x * 8, y);
    if (words == 4) surf2Dwrite(make_uint4(v, v + 1, v + 2, v + 3), target, x * 16, y);
}"#;

#[derive(Clone, Copy, Debug)]
struct Case {
    format: Format,
    ring: usize,
    queue: QueueKind,
    kernel_delay: u32,
    /// Bytes that Vulkan fills before it reads the image.
    pass_delay: usize,
}

const PLAIN: Case =
    Case { format: Format::Rgba8Unorm, ring: 3, queue: QueueKind::Compute, kernel_delay: 0, pass_delay: 4 };

fn every_frame_is_exact(backend: Backend) -> Result<()> {
    run(backend, PLAIN)?;
    run(backend, Case { format: Format::Bgra8Unorm, ring: 1, queue: QueueKind::Transfer, ..PLAIN })?;
    run(backend, Case { format: Format::Rgba16Float, ring: 2, queue: QueueKind::Graphics, ..PLAIN })?;
    run(backend, Case { format: Format::Rgba32Float, ring: 8, ..PLAIN })
}

fn a_slow_kernel_is_waited_for(backend: Backend) -> Result<()> {
    run(backend, Case { kernel_delay: if backend == Backend::Cpu { 400_000 } else { 30_000 }, ..PLAIN })
}

fn a_slow_vulkan_pass_is_waited_for(backend: Backend) -> Result<()> {
    run(backend, Case { pass_delay: if backend == Backend::Cpu { 1 << 20 } else { 256 << 20 }, ..PLAIN })
}

fn run(backend: Backend, case: Case) -> Result<()> {
    let gpu = open(backend);
    let ([width, height], words) = (SIZE, case.format.block_bytes() / 4);
    let frame_words = (width * height * words) as usize;
    let kernel = gpu.compile(KERNEL)?.function("pattern")?;
    let mut ring = Ring::new(case.ring, || gpu.image(&ImageDesc::new_2d(case.format, width, height)))?;
    let log = gpu.buffer::<u32>(FRAMES as usize * frame_words, Default::default())?;
    let ballast = gpu.buffer::<u8>(case.pass_delay, Default::default())?;
    let (mut stream, mut queue) = (gpu.stream()?, gpu.queue(case.queue)?);

    queue.acquire(&[&log, &ballast])?;
    for frame in 0..FRAMES {
        let image = ring.advance();
        stream.scope(|cuda| {
            let arguments = (cuda.image(image)?.surface(0)?, width, height, frame, words, case.kernel_delay);
            // SAFETY: the kernel takes these arguments and checks its bounds.
            unsafe { cuda.launch(&kernel, Grid::cover(width, height), arguments) }
        })?;
        queue.record(&[image], |device, commands| {
            record_pass(device, commands, &ballast, image, (&log, u64::from(frame) * frame_words as u64 * 4));
            Ok(())
        })?;
    }
    queue.release(&[&log, &ballast])?;

    let is_exact = |frame: u32, found: &[u32]| {
        let texels =
            (0..height).flat_map(|y| (0..width).map(move |x| (frame << 16 | y << 8 | x).wrapping_mul(2654435761)));
        texels.flat_map(|value| (0..words).map(move |word| value.wrapping_add(word))).eq(found.iter().copied())
    };
    let wrong = (0..).zip(log.read(..)?.chunks(frame_words)).filter(|(frame, found)| !is_exact(*frame, found)).count();
    assert_eq!(wrong, 0, "wrong frames among {FRAMES} in {case:?}");
    Ok(())
}

fn record_pass(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    ballast: &Buffer<u8>,
    image: &Image,
    (log, offset): (&Buffer<u32>, u64),
) {
    let (transfer, write) = (vk::PipelineStageFlags::TRANSFER, vk::AccessFlags::TRANSFER_WRITE);
    let after_fill = vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(write);
    let region = vk::BufferImageCopy::default()
        .buffer_offset(offset)
        .image_subresource(
            vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1),
        )
        .image_extent(vk::Extent3D { width: SIZE[0], height: SIZE[1], depth: 1 });
    // SAFETY: the queue holds all three, and the log has room for the frame.
    unsafe {
        device.cmd_fill_buffer(commands, ballast.raw(), 0, vk::WHOLE_SIZE, 7);
        device.cmd_pipeline_barrier(commands, transfer, transfer, Default::default(), &[after_fill], &[], &[]);
        device.cmd_copy_image_to_buffer(commands, image.raw(), vk::ImageLayout::GENERAL, log.raw(), &[region]);
    }
}
