//! The images that a kernel draws in and reads, and its clock.

use std::collections::VecDeque;

use anyhow::Result;
use vkcuda::{Format, Image, ImageDesc, Sampler, window::Frame};

use super::kernel::{FrameArgument, Kernel};

/// The seconds from one frame to the next where no wall clock counts.
pub const FIXED_STEP: f64 = 1.0 / 60.0;
/// The target, the frame before it, and two that Vulkan may still be presenting.
const IMAGES: usize = 4;

pub struct Canvas {
    format: Format,
    input: Image,
    /// Whether Vulkan launches the kernel. Its frames then run one after another, and two images are enough.
    is_in_queue: bool,
    /// The oldest first. It is empty before the first frame, and then ends with `previous` and the target.
    images: VecDeque<Image>,
    index: u32,
    time: f64,
    delta: f64,
}

impl Canvas {
    pub fn new(format: Format, input: Image, is_in_queue: bool) -> Self {
        Self { format, input, is_in_queue, images: VecDeque::new(), index: 0, time: 0.0, delta: 0.0 }
    }

    /// The number of the frame that was drawn last.
    pub fn index(&self) -> u32 {
        self.index
    }

    /// Makes the next frame the first.
    pub fn restart(&mut self) {
        self.images.clear();
    }

    /// Draws the next frame, `delta` seconds after the last.
    pub fn advance(&mut self, frame: &mut Frame, kernel: &Kernel, delta: f64) -> Result<()> {
        let new_image = |[width, height]: [u32; 2]| frame.gpu().image(&ImageDesc::new_2d(self.format, width, height));
        // Coordinates are normalised, so `previous` can have any size: one zero texel at first, and the old picture
        // after a resize.
        if self.images.is_empty() {
            self.images.push_back(new_image([1, 1])?);
            (self.index, self.time, self.delta) = (0, 0.0, FIXED_STEP);
        } else {
            (self.index, self.time, self.delta) = (self.index.wrapping_add(1), self.time + delta, delta);
        }
        let is_full = self.images.len() == if self.is_in_queue { 2 } else { IMAGES };
        let oldest = if is_full { self.images.pop_front() } else { None };
        let fitting = oldest.filter(|image| image.size() == frame.size());
        self.images.push_back(fitting.map_or_else(|| new_image(frame.size()), Ok)?);
        self.redraw(frame, kernel)
    }

    /// Presents the frame before the last instead. The next kernel does not read that one, so it need not wait.
    pub fn show_previous(&self, frame: &mut Frame) -> Result<()> {
        let previous = self.images.iter().nth_back(1).filter(|_| !self.is_in_queue);
        Ok(previous.map_or(Ok(()), |previous| frame.show(previous))?)
    }

    /// Draws the last frame again, from the same `previous`.
    pub fn redraw(&mut self, frame: &mut Frame, kernel: &Kernel) -> Result<()> {
        let [.., previous, target] = self.images.make_contiguous() else { return self.advance(frame, kernel, 0.0) };
        let mouse = frame.mouse();
        frame.scope(|cuda| {
            let argument = FrameArgument {
                size: target.size(),
                index: self.index,
                time: self.time as f32,
                delta: self.delta as f32,
                format: self.format,
                mouse: mouse.position(),
                buttons: mouse.buttons(),
                wheel: mouse.wheel_total(),
                previous: cuda.image(previous)?.texture(&Sampler::LINEAR)?.raw(),
                input: cuda.image(&self.input)?.texture(&Sampler::LINEAR)?.raw(),
                input_size: self.input.size(),
                input_levels: self.input.desc().levels(),
                reserved: [0; 15],
            };
            kernel.launch(cuda, cuda.image(target)?.surface(0)?, argument)
        })?;
        Ok(frame.show(target)?)
    }
}
