//! What programs do, in small. Each scene checks its own results.

use std::{cell::RefCell, sync::Arc, time::Duration};

use vkcuda::{
    Backend, Buffer, EngineMemory, Format, Function, Gpu, Grid, Image, ImageDesc, PresentOptions, Presenter, QueueKind,
    Result, Sampler, Scope, Stream, ash::vk,
};
use winit::window::Window;

use crate::{sweep::Run, x11::Observer};

const SOURCE: &str = r#"
extern "C" __global__ void count(unsigned* words, cudaSurfaceObject_t, cudaTextureObject_t) {
    words[threadIdx.x] = threadIdx.x;
}"#;

const TIMEOUT: Duration = Duration::from_secs(30);
const WRITTEN: [u32; 4] = [9, 8, 7, 6];
const SIZE: [u32; 2] = [8, 4];
const DESC: ImageDesc = ImageDesc::new_2d(Format::Rgba8Unorm, SIZE[0], SIZE[1]);

fn pixels(seed: u8) -> Vec<u8> {
    (0..32).flat_map(|at| [at, seed, 3 * at, 255]).collect()
}

fn words(run: &Run, gpu: &Gpu) -> Result<Buffer<u32>> {
    let buffer = run.step(|| gpu.buffer(WRITTEN.len(), Default::default()))?;
    run.step(|| buffer.write(0, &WRITTEN)).map(|()| buffer)
}

pub fn compile(gpu: &Gpu) -> Result<Function> {
    gpu.compile(SOURCE)?.function("count")
}

/// Gives the arguments, as the kernel gets them.
pub fn launch(cuda: &Scope, kernel: &Function, buffer: &Buffer<u32>, image: &Image) -> Result<[u64; 3]> {
    let image = cuda.image(image)?;
    let arguments = (cuda.buffer(buffer)?.pointer(), image.surface(0)?, image.texture(&Sampler::POINT)?);
    // SAFETY: the kernel takes these three arguments, and the buffer has a word for each thread.
    unsafe { cuda.launch(kernel, Grid::new([1; 3], [WRITTEN.len() as u32, 1, 1]), arguments) }?;
    Ok([arguments.0.raw(), arguments.1.raw(), arguments.2.raw()])
}

/// What the scenes that are not about creating start from.
pub struct Stage {
    kernel: Function,
    image: Image,
    small: Image,
    buffer: Buffer<u32>,
    stream: RefCell<Stream>,
    gpu: Gpu,
}

impl Stage {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self {
            kernel: compile(gpu)?,
            image: gpu.image(&DESC)?,
            small: gpu.image(&ImageDesc::new_2d(DESC.format(), 5, 3))?,
            buffer: gpu.buffer(WRITTEN.len(), Default::default())?,
            stream: gpu.stream()?.into(),
            gpu: gpu.clone(),
        })
    }

    fn launch(&self, stream: &mut Stream, buffer: &Buffer<u32>, image: &Image) -> Result<()> {
        stream.scope(|cuda| launch(cuda, &self.kernel, buffer, image).map(drop))
    }

    /// Scopes in a queue: with a resource that it holds, before a present, and before a read.
    pub fn in_queue(&self, run: &Run) -> Result<()> {
        let (gpu, is_fake) = (&self.gpu, run.drivers.fakes_cuda);
        // A new module is loaded into Vulkan again. The CPU back end's compiler is a slow program, and no driver.
        let kernel = if gpu.backend() == Backend::Cuda { run.step(|| compile(gpu))? } else { self.kernel.clone() };
        let (mut queue, mut presenter) =
            (run.step(|| gpu.queue(QueueKind::Compute))?, run.step(|| Presenter::offscreen(gpu, SIZE))?);
        let (buffer, image) = (words(run, gpu)?, run.step(|| gpu.image(&DESC))?);
        run.step(|| self.image.write(0, &pixels(2)))?;
        run.step(|| queue.acquire(&[&buffer]))?;
        run.step(|| queue.scope(|cuda| launch(cuda, &kernel, &buffer, &image)))?;
        run.step(|| queue.release(&[&buffer]))?;
        let copy = |cuda: &Scope| {
            launch(cuda, &kernel, &buffer, &image)?;
            cuda.copy(cuda.image(&self.image)?.region(0)?, cuda.image(&image)?.region(0)?)
        };
        run.step(|| queue.deferred_scope(copy))?;
        run.step(|| presenter.present(&image))?;
        assert_eq!(run.step(|| presenter.read_pixels())?, pixels(2));
        let copy = |cuda: &Scope| cuda.copy(cuda.buffer(&buffer)?.region(1..2)?, cuda.buffer(&buffer)?.region(3..)?);
        run.step(|| queue.deferred_scope(copy))?;
        assert_eq!(run.step(|| buffer.read(..))?, if is_fake { [9, 8, 7, 8] } else { [0, 1, 2, 1] });
        run.step(|| queue.wait())
    }

    /// Vulkan writes, a kernel writes, a stream copies, and Vulkan reads.
    pub fn hand_over(&self, run: &Run) -> Result<()> {
        let (gpu, before) = (&self.gpu, run.drivers.kernels_run());
        let (mut stream, mut queue) = (run.step(|| gpu.stream())?, run.step(|| gpu.queue(QueueKind::Graphics))?);
        let (buffer, image) = (words(run, gpu)?, run.step(|| gpu.image(&DESC))?);
        run.step(|| self.launch(&mut stream, &buffer, &image))?;
        run.step(|| queue.acquire(&[&buffer, &image]))?;
        run.step(|| queue.release(&[&buffer]))?;
        run.step(|| queue.record(&[&buffer], |_, _| Ok(())))?;
        run.step(|| {
            stream.scope(|cuda| {
                let (buffer, image) = (cuda.buffer(&buffer)?, cuda.image(&self.image)?);
                cuda.copy(buffer.region(..1)?, buffer.region(3..)?)?;
                cuda.copy(buffer.region(..)?, image.region(0)?.crop([0; 3], [4, 1, 1])?)
            })
        })?;
        // It still holds the image.
        drop(queue);
        run.step(|| stream.wait())?;
        let expected = if run.drivers.fakes_cuda { WRITTEN } else { [0, 1, 2, 0] };
        assert_eq!(run.step(|| buffer.read(..))?, expected);
        assert!(!run.drivers.fakes_cuda || run.drivers.kernels_run() > before);
        Ok(())
    }

    pub fn trace(&self, run: &Run) -> Result<()> {
        let (buffer, mut stream) = (&self.buffer, self.stream.borrow_mut());
        let trace = run.step(|| {
            let recorder = self.gpu.record_trace(100)?;
            self.launch(&mut stream, buffer, &self.image)?;
            // A write to a busy buffer makes other calls.
            stream.wait()?;
            buffer.write(0, &WRITTEN)?;
            recorder.finish()
        })?;
        // A wait, a launch, a signal and a write, of which a failure may cost one.
        assert!(trace.events().len() >= 3, "{trace:?}");
        Ok(())
    }

    pub fn present_offscreen(&self, run: &Run) -> Result<()> {
        let mut presenter = run.step(|| Presenter::offscreen(&self.gpu, self.small.size()))?;
        run.step(|| presenter.present(&self.small))?;
        run.step(|| presenter.resize(SIZE))?;
        run.step(|| self.image.write(0, &pixels(1)))?;
        run.step(|| presenter.present(&self.image))?;
        assert_eq!(run.step(|| presenter.read_pixels())?, pixels(1));
        Ok(())
    }

    /// Presents with a kernel queued, before and after a resize. `seed` differs from that of the run before.
    pub fn present(
        &self,
        run: &Run,
        window: &(Arc<Window>, Observer),
        options: &PresentOptions,
        seed: u8,
    ) -> Result<()> {
        let ((window, screen), mut stream) = (window, self.stream.borrow_mut());
        screen.resize(self.small.size()).unwrap();
        let mut presenter =
            run.step(|| Presenter::with_options(&self.gpu, window.clone(), self.small.size(), options))?;
        run.step(|| self.image.write(0, &pixels(seed)))?;
        for image in [&self.small, &self.image] {
            screen.resize(image.size()).unwrap();
            run.step(|| presenter.resize(image.size()))?;
            run.step(|| self.launch(&mut stream, &self.buffer, image))?;
            run.step(|| {
                // A frame may be lost to a swapchain that is out of date. The next one is right.
                for _ in 0..2 {
                    presenter.present(image)?;
                }
                presenter.finish()
            })?;
        }
        screen.await_pixels(SIZE, &pixels(seed), "the last frame");
        Ok(())
    }

    /// Both ends of a link. A failure may end it, and the remedy is to export again.
    pub fn lend(&self, run: &Run) -> Result<()> {
        let buffer = words(run, &self.gpu)?;
        run.step(|| {
            let (mut link, export) = self.gpu.export(&[&buffer, &self.image])?;
            let mut importer = crate::common::importer(export)?;
            link.give(&[&buffer, &self.image])?;
            importer.turn(&[0, 1], TIMEOUT, |turn| turn.raw_surface(1, 0))?;
            link.take(&[&buffer], TIMEOUT)?;
            importer.wait(TIMEOUT)?;
            link.wait()
        })?;
        assert_eq!(run.step(|| buffer.read(..))?, WRITTEN);
        run.step(|| self.image.read(0)).map(drop)
    }
}

pub fn create(run: &Run, gpu: &Gpu) -> Result<()> {
    let compressed = ImageDesc::new_2d(Format::Bc1Unorm, 4, 4);
    let compressed = (gpu.backend() == Backend::Cuda).then_some(compressed);
    for desc in [DESC.with_levels(2), DESC.with_linear_tiling()].into_iter().chain(compressed) {
        let image = run.step(|| gpu.image(&desc))?;
        run.step(|| image.view())?;
        assert_eq!(run.step(|| image.read(0))?, vec![0; desc.level_bytes(0) as usize]);
    }
    let buffer = run.step(|| gpu.cuda_buffer::<u32>(4, Default::default()))?;
    assert_eq!(run.step(|| buffer.read(..))?, [0; 4]);
    // The CPU back end's compiler is a slow program, and no driver.
    if gpu.backend() == Backend::Cuda {
        run.step(|| compile(gpu))?;
    }
    Ok(())
}

/// An engine's own buffer and memory.
struct EngineBuffer(vkcuda::ash::Device, vk::Buffer, vk::DeviceMemory);

impl Drop for EngineBuffer {
    fn drop(&mut self) {
        // SAFETY: the crate drops its owner when it has finished with both, and null handles are ignored.
        unsafe {
            self.0.destroy_buffer(self.1, None);
            self.0.free_memory(self.2, None);
        }
    }
}

pub fn import(run: &Run, gpu: &Gpu) -> Result<()> {
    let (device, opaque) = (gpu.device(), vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD);
    let mut queue = run.step(|| gpu.queue(QueueKind::Graphics))?;
    let buffer = run.step(|| {
        let mut owner = EngineBuffer(device.clone(), Default::default(), Default::default());
        let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(opaque);
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(16).usage(usage).push_next(&mut external);
        let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(opaque);
        // SAFETY: the buffer is made for export and bound as described, and its owner goes with it.
        unsafe {
            owner.1 = device.create_buffer(&info, None)?;
            let needs = device.get_buffer_memory_requirements(owner.1);
            let types = gpu.instance().get_physical_device_memory_properties(gpu.physical_device()).memory_types;
            let is_local =
                |&index: &u32| types[index as usize].property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL);
            let index = (0..32).filter(|index| needs.memory_type_bits >> index & 1 == 1).find(is_local).unwrap();
            let allocation = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
            owner.2 = device.allocate_memory(&allocation.push_next(&mut export), None)?;
            device.bind_buffer_memory(owner.1, owner.2, 0)?;
            queue.import_buffer::<u32>(owner.1, &info, EngineMemory::new(owner.2, &allocation).with_owner(owner))
        }
    })?;
    run.step(|| queue.release(&[&buffer]))?;
    run.step(|| buffer.write(0, &WRITTEN))?;
    assert_eq!(run.step(|| buffer.read(..))?, WRITTEN);
    Ok(())
}
