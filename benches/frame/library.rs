//! The frame as a user of the crate writes it.

use std::slice;

use anyhow::Result;
use rayon::prelude::*;
use vkcuda::{
    Format, Function, Gpu, Grid, Image, ImageDesc, Module, Presenter, Queue, QueueKind, Ring, Source, Stream, ash::vk,
};

use crate::design::{Case, Design, Kind, Run};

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
            grid: Grid::cover_with([width * texel_bytes / 16, height, 1], [16, 16, 1]),
        })
    }

    pub fn launch(&self, cuda: &vkcuda::Scope, image: &Image, frame: u32) -> vkcuda::Result<()> {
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

enum Consumer {
    Present(Presenter),
    /// The queue holds the target throughout.
    Copy(Box<Queue>, Image),
}

impl Consumer {
    fn take(&mut self, image: &Image) -> vkcuda::Result<()> {
        match self {
            Self::Present(presenter) => presenter.present(image).map(drop),
            Self::Copy(queue, target) => queue.record(&[image], |device, commands| {
                let ([width, height], general) = (image.size(), vk::ImageLayout::GENERAL);
                let level =
                    vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
                let region = (vk::ImageCopy::default().src_subresource(level).dst_subresource(level))
                    .extent(vk::Extent3D { width, height, depth: 1 });
                let (stage, write) = (vk::PipelineStageFlags::TRANSFER, vk::AccessFlags::TRANSFER_WRITE);
                let after_last_copy = [vk::MemoryBarrier::default().src_access_mask(write).dst_access_mask(write)];
                // SAFETY: the queue holds both images, which have one size and format and rest in `GENERAL`.
                unsafe {
                    device.cmd_pipeline_barrier(commands, stage, stage, Default::default(), &after_last_copy, &[], &[]);
                    device.cmd_copy_image(commands, image.raw(), general, target.raw(), general, &[region]);
                }
                Ok(())
            }),
        }
    }
}

pub struct Library {
    fill: Fill,
    stream: Stream,
    pub ring: Ring<Image>,
    consumer: Consumer,
    is_batched: bool,
    frame: u32,
}

impl Library {
    pub fn new(gpu: &Gpu, module: &Module, kind: Kind, case: Case) -> Result<Self> {
        let desc = ImageDesc::new_2d(case.format, case.size[0], case.size[1]);
        let consumer = if kind == Kind::VkcudaCopy {
            let (mut queue, target) = (gpu.queue(QueueKind::Transfer)?, gpu.image(&desc)?);
            queue.acquire(&[&target])?;
            Consumer::Copy(Box::new(queue), target)
        } else {
            Consumer::Present(Presenter::offscreen(gpu, case.size)?)
        };
        Ok(Self {
            fill: Fill::new(module, case)?,
            stream: gpu.stream()?,
            ring: Ring::new(case.ring as usize, || gpu.image(&desc))?,
            consumer,
            is_batched: kind == Kind::VkcudaBatch,
            frame: 0,
        })
    }

    pub fn enqueue(&mut self, mut frames: u32) -> Result<()> {
        while frames > 0 {
            let images = if self.is_batched {
                self.ring.items().split_at(self.ring.items().len().min(frames as usize)).0
            } else {
                slice::from_ref(self.ring.advance())
            };
            self.stream.scope(|cuda| {
                images.iter().try_for_each(|image| {
                    self.frame += 1;
                    self.fill.launch(cuda, image, self.frame)
                })
            })?;
            images.iter().try_for_each(|image| self.consumer.take(image))?;
            frames -= images.len() as u32;
        }
        Ok(())
    }

    pub fn finish(&mut self) -> vkcuda::Result<()> {
        match &mut self.consumer {
            Consumer::Present(presenter) => presenter.finish(),
            Consumer::Copy(queue, _) => queue.wait(),
        }
    }
}

impl Design for Library {
    fn run(&mut self, frames: u32) -> Result<Run> {
        Run::time(self, |library| library.enqueue(frames), Self::finish)
    }

    fn wrong_pixels(&mut self) -> Result<u64> {
        let pixels = match &mut self.consumer {
            Consumer::Present(presenter) => presenter.read_pixels()?,
            Consumer::Copy(queue, target) => {
                queue.release(&[target])?;
                let pixels = target.read(0)?;
                queue.acquire(&[target])?;
                pixels
            }
        };
        Ok(wrong_pixels(&pixels, self.ring.current().size()[0], self.frame))
    }
}
