//! A demo that is running: the images that it draws in, its state and its clock.

use std::collections::VecDeque;

use anyhow::Result;
use vkcuda::{
    Format, Image, ImageDesc, Sampler,
    window::{Button, Frame},
};

use super::{
    demo::{Demo, FrameArgument, Given, Keyboard, Stage, Store, StructArgument},
    input::Inputs,
};

/// The target, the frame before it, and two that Vulkan may still be presenting.
const OVERLAPPING_IMAGES: usize = 4;

/// What stays the same for a whole run.
#[derive(Clone, Copy)]
pub struct Setup {
    pub format: Format,
    /// Whether Vulkan presents one target while a kernel draws another. Otherwise two images are enough.
    pub overlaps: bool,
    /// The time of the first frame, and the seconds from one frame to the next where no wall clock counts.
    pub start: f64,
    pub step: f64,
}

pub struct Canvas {
    pub setup: Setup,
    pub inputs: Inputs,
    pub keyboard: Keyboard,
    /// The mouse buttons that have gone down since a kernel last ran, which can be many of the window's frames ago.
    clicks: u32,
    /// The oldest first. It is empty before the first frame, and then ends with `previous` and the target.
    images: VecDeque<Image>,
    stores: Vec<Store>,
    argument: StructArgument,
    /// Whether the demo's start passes have run.
    has_started: bool,
    index: u32,
    time: f64,
    delta: f64,
}

impl Canvas {
    pub fn new(setup: Setup, inputs: Inputs) -> Self {
        let (keyboard, images, stores, argument) = Default::default();
        Self {
            setup,
            inputs,
            keyboard,
            clicks: 0,
            images,
            stores,
            argument,
            has_started: false,
            index: 0,
            time: 0.0,
            delta: 0.0,
        }
    }

    /// The number of the frame that was drawn last.
    pub fn index(&self) -> u32 {
        self.index
    }

    /// The image of that frame.
    pub fn target(&self) -> Option<&Image> {
        self.images.back()
    }

    /// Makes the next frame the first.
    pub fn restart(&mut self) {
        self.images.clear();
        self.stores.clear();
        self.has_started = false;
    }

    /// Notes that the next frame is drawn by another demo, which gets what it declares in the same way.
    pub fn change_demo(&mut self) {
        self.has_started = false;
    }

    pub fn note_clicks(&mut self, frame: &Frame) {
        for button in [Button::Left, Button::Right, Button::Middle] {
            self.clicks |= u32::from(frame.mouse().pressed(button)) << button as u32;
        }
    }

    pub fn forget_presses(&mut self) {
        self.keyboard.forget_presses();
        self.clicks = 0;
    }

    /// Draws the next frame, `delta` seconds after the last.
    pub fn advance(&mut self, frame: &mut Frame, demo: &mut Demo, delta: f64) -> Result<()> {
        demo.check_size(frame.size())?;
        let Setup { format, overlaps, start, step } = self.setup;
        let new_image = |[width, height]: [u32; 2]| frame.gpu().image(&ImageDesc::new_2d(format, width, height));
        let is_full = self.images.len() == if overlaps { OVERLAPPING_IMAGES } else { 2 };
        let oldest = if is_full { self.images.pop_front() } else { None };
        let target = oldest.filter(|image| image.size() == frame.size()).map_or_else(|| new_image(frame.size()), Ok)?;
        // Coordinates are normalised, so `previous` can have any size: one zero texel at first, and the old picture
        // after a resize.
        if self.images.is_empty() {
            self.images.push_back(new_image([1, 1])?);
            (self.index, self.time, self.delta) = (0, start, step);
        } else {
            (self.index, self.time, self.delta) = (self.index.wrapping_add(1), self.time + delta, delta);
        }
        self.images.push_back(target);
        self.draw(frame, demo, Stage::Frame)?;
        self.forget_presses();
        Ok(())
    }

    /// Draws the last frame's picture again, from the same `previous`.
    pub fn redraw(&mut self, frame: &mut Frame, demo: &mut Demo) -> Result<()> {
        if self.images.len() < 2 { self.advance(frame, demo, 0.0) } else { self.draw(frame, demo, Stage::Picture) }
    }

    /// Presents the frame before the last. The next kernel does not read that one, so it need not wait.
    pub fn show_previous(&self, frame: &mut Frame) -> Result<()> {
        let image = self.images.iter().nth_back(self.setup.overlaps.into());
        Ok(image.map_or(Ok(()), |image| frame.show(image))?)
    }

    pub fn show_target(&self, frame: &mut Frame) -> Result<()> {
        Ok(self.target().map_or(Ok(()), |target| frame.show(target))?)
    }

    fn draw(&mut self, frame: &mut Frame, demo: &mut Demo, stage: Stage) -> Result<()> {
        let size = self.images[self.images.len() - 1].size();
        if !demo.keep_own(&mut self.stores, size) || !self.has_started {
            demo.check_size(size)?;
            let new = demo.new_stores(frame.gpu(), &self.stores, size)?;
            self.launch(frame, demo, Stage::Start, Some(&new))?;
            demo.merge(&mut self.stores, new, size);
            self.has_started = true;
        }
        self.launch(frame, demo, stage, None)
    }

    /// With `new` in place of the canvas's own stores.
    fn launch(&mut self, frame: &mut Frame, demo: &mut Demo, stage: Stage, new: Option<&[Store]>) -> Result<()> {
        if stage == Stage::Start && !demo.has_start_passes() {
            return Ok(());
        }
        let [previous, target] = [2, 1].map(|back| &self.images[self.images.len() - back]);
        let (mouse, input, stores) = (frame.mouse(), self.inputs.get(0), new.unwrap_or(&self.stores));
        Ok(frame.scope(|cuda| {
            let frame = FrameArgument {
                size: target.size(),
                index: self.index,
                time: self.time as f32,
                delta: self.delta as f32,
                format: self.setup.format,
                mouse: mouse.position(),
                buttons: mouse.buttons() | self.clicks,
                wheel: mouse.wheel_total(),
                previous: cuda.image(previous)?.texture(&Sampler::LINEAR)?.raw(),
                input: cuda.image(input)?.texture(&Sampler::LINEAR)?.raw(),
                input_size: input.size(),
                input_levels: input.desc().levels(),
                reserved: [0; 15],
            };
            let target = cuda.image(target)?.surface(0)?;
            let given = Given { target, frame, stores, inputs: &self.inputs, keyboard: self.keyboard };
            demo.launch(cuda, stage, &given, &mut self.argument)
        })?)
    }
}
