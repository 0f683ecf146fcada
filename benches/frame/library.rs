//! The frame as a user of the crate writes it.

use anyhow::Result;
use rayon::prelude::*;
use vkcuda::{
    Encoder, Format, Function, Gpu, Grid, Image, ImageDesc, Module, Presenter, Queue, QueueKind, Ring, Scope, Shared,
    Source, Stream, ash::vk,
};

use crate::{
    design::{Case, Design, Kind, Run},
    engine::Engine,
    pass::Pass,
};

pub fn compile(gpu: &Gpu) -> Result<Module> {
    Ok(gpu.compile(Source::new("fill.cu", include_str!("../fill.cu")))?)
}

/// The kernel of `fill.cu` for one format, and the grid that the baselines give it.
pub struct Fill {
    kernel: Function,
    grid: Grid,
}

impl Fill {
    pub fn new(module: &Module, case: Case) -> Result<Self> {
        let ([width, height], texel_bytes) = (case.size, if case.format == Format::Rgba8Unorm { 4 } else { 8 });
        Ok(Self {
            kernel: module.function(&format!("fill_{}", case.format_name()))?,
            grid: Grid::cover_with([width * texel_bytes / 16, height, 1], [4, 64, 1]),
        })
    }

    pub fn launch(&self, cuda: &Scope, image: &Image, frame: u32) -> vkcuda::Result<()> {
        let (surface, [width, height]) = (cuda.image(image)?.surface(0)?, image.size());
        // SAFETY: the kernel takes these four arguments and checks its bounds.
        unsafe { cuda.launch(&self.kernel, self.grid, (surface, width, height, frame)) }
    }
}

/// How many RGBA8 pixels differ from the pattern that `fill.cu` writes in `frame`.
pub fn wrong_pixels(pixels: &[u8], width: u32, frame: u32) -> u64 {
    let wrong_in_row = |(y, row): (usize, &[u8])| {
        let y = y as u32;
        let expected =
            |x: u32| [x + frame, y + 3 * frame, x / 256 + y / 256 * 31 + frame / 256, 255].map(|it| it as u8);
        (0..).zip(row.as_chunks().0).filter(|&(x, pixel)| *pixel != expected(x)).count() as u64
    };
    pixels.par_chunks(width as usize * 4).enumerate().map(wrong_in_row).sum()
}

/// Records a copy of one whole image over another.
///
/// # Safety
/// `commands` is recording, for a queue that holds both images, which have one size and format and rest in `GENERAL`.
unsafe fn copy(device: &vkcuda::ash::Device, commands: vk::CommandBuffer, from: &Image, to: &Image) {
    let ([width, height], general) = (from.size(), vk::ImageLayout::GENERAL);
    let level = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
    let region = vk::ImageCopy::default().src_subresource(level).dst_subresource(level);
    let region = region.extent(vk::Extent3D { width, height, depth: 1 });
    let (stage, write) = (vk::PipelineStageFlags::TRANSFER, vk::AccessFlags::TRANSFER_WRITE);
    let after_last_copy = [vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(write)];
    // SAFETY: the caller's promise.
    unsafe {
        device.cmd_pipeline_barrier(commands, stage, stage, Default::default(), &after_last_copy, &[], &[]);
        device.cmd_copy_image(commands, from.raw(), general, to.raw(), general, &[region]);
    }
}

enum Consumer {
    Presenter(Presenter),
    /// The queue launches the kernel.
    InQueue(Presenter, Box<Queue>),
    /// The queue holds the one image and the target throughout, and goes from the kernel to the pass four times a frame.
    FourTimes {
        queue: Box<Queue>,
        target: Box<Image>,
        pass: Pass,
        encoder: Box<Encoder>,
        engine: Engine,
    },
    /// The queue holds the target throughout. It draws a whole ring in each turn, or without a pass copies one image.
    Queue {
        queue: Box<Queue>,
        target: Box<Image>,
        pass: Option<Pass>,
    },
}

pub struct Library {
    /// First, because it waits for the work that uses the others.
    consumer: Consumer,
    fill: Fill,
    stream: Stream,
    pub ring: Ring<Image>,
    frame: u32,
}

impl Library {
    pub fn new(gpu: &Gpu, module: &Module, kind: Kind, case: Case) -> Result<Self> {
        let [width, height] = case.size;
        let ring = Ring::new(case.ring as usize, || gpu.image(&ImageDesc::new_2d(case.format, width, height)))?;
        let desc = ImageDesc::new_2d(Format::Rgba8Unorm, width, height).with_usage(vk::ImageUsageFlags::STORAGE);
        let new_target = || gpu.image(&desc).map(Box::new);
        let consumer = if kind == Kind::Vkcuda {
            Consumer::Presenter(Presenter::offscreen(gpu, case.size)?)
        } else if kind == Kind::VkcudaInQueue {
            gpu.supports_in_queue()?;
            Consumer::InQueue(Presenter::offscreen(gpu, case.size)?, Box::new(gpu.queue(QueueKind::Compute)?))
        } else if kind == Kind::VkcudaFourTimes {
            let (target, mut queue) = (new_target()?, Box::new(gpu.queue(QueueKind::Compute)?));
            queue.acquire(&[&*target, ring.current()])?;
            let encoder = gpu.encoder()?.with_accesses(vk::AccessFlags::SHADER_READ | vk::AccessFlags::SHADER_WRITE);
            let (pass, engine) = (Pass::new(gpu, ring.items(), &target)?, Engine::new(gpu, &queue)?);
            Consumer::FourTimes { queue, target, pass, encoder: Box::new(encoder), engine }
        } else {
            let target = new_target()?;
            let pass = (kind == Kind::VkcudaBatch).then(|| Pass::new(gpu, ring.items(), &target)).transpose()?;
            let mut queue =
                Box::new(gpu.queue(if pass.is_some() { QueueKind::Compute } else { QueueKind::Transfer })?);
            queue.acquire(&[&*target])?;
            Consumer::Queue { queue, target, pass }
        };
        Ok(Self { fill: Fill::new(module, case)?, stream: gpu.stream()?, ring, consumer, frame: 0 })
    }

    pub fn enqueue(&mut self, frames: u32) -> Result<()> {
        let Self { fill, stream, ring, consumer, frame } = self;
        let mut fill_next = |cuda: &Scope, image: &Image| {
            *frame += 1;
            fill.launch(cuda, image, *frame)
        };
        match consumer {
            Consumer::Presenter(presenter) => {
                for _ in 0..frames {
                    let image = ring.advance();
                    stream.scope(|cuda| fill_next(cuda, image))?;
                    presenter.present(image)?;
                }
            }
            Consumer::InQueue(presenter, queue) => {
                for _ in 0..frames {
                    queue.deferred_scope(|cuda| fill_next(cuda, ring.current()))?;
                    presenter.present(ring.current())?;
                }
            }
            Consumer::FourTimes { queue, pass, encoder, engine, .. } => {
                for _ in 0..frames {
                    // SAFETY: the queue holds the image and the target, and dropping the pass waits for the work.
                    unsafe {
                        engine.submit(queue, |commands| {
                            for _ in 0..4 {
                                encoder.scope(commands, |cuda| fill_next(cuda, ring.current()))?;
                                pass.draw(commands, 0);
                            }
                            Ok(())
                        })
                    }?;
                }
            }
            Consumer::Queue { queue, target, pass: None } => {
                for _ in 0..frames {
                    let image = ring.advance();
                    stream.scope(|cuda| fill_next(cuda, image))?;
                    queue.record(&[image], |device, commands| {
                        // SAFETY: the queue holds both, and only RGBA8 rings are copied.
                        unsafe { copy(device, commands, image, target) };
                        Ok(())
                    })?;
                }
            }
            Consumer::Queue { queue, pass: Some(pass), .. } => {
                let shared: Vec<&dyn Shared> = ring.items().iter().map(|image| image as _).collect();
                for first in (0..frames as usize).step_by(shared.len()) {
                    let count = shared.len().min(frames as usize - first);
                    stream.scope(|cuda| ring.items()[..count].iter().try_for_each(|image| fill_next(cuda, image)))?;
                    queue.record(&shared[..count], |_, commands| {
                        // SAFETY: the queue holds these images and the target.
                        unsafe { pass.record(commands, count) };
                        Ok(())
                    })?;
                }
            }
        }
        Ok(())
    }

    pub fn finish(&mut self) -> vkcuda::Result<()> {
        match &mut self.consumer {
            Consumer::Presenter(presenter) | Consumer::InQueue(presenter, _) => presenter.finish(),
            Consumer::Queue { queue, .. } | Consumer::FourTimes { queue, .. } => queue.wait(),
        }
    }
}

impl Design for Library {
    fn run(&mut self, frames: u32) -> Result<Run> {
        Run::time(self, |library| library.enqueue(frames), Self::finish)
    }

    fn wrong_pixels(&mut self) -> Result<u64> {
        let pixels = match &mut self.consumer {
            Consumer::Presenter(presenter) | Consumer::InQueue(presenter, _) => presenter.read_pixels()?,
            Consumer::Queue { queue, target, .. } | Consumer::FourTimes { queue, target, .. } => {
                queue.release(&[&**target])?;
                let pixels = target.read(0)?;
                queue.acquire(&[&**target])?;
                pixels
            }
        };
        Ok(wrong_pixels(&pixels, self.ring.current().size()[0], self.frame))
    }
}
