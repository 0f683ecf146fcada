//! One frame: its time and input, and the image that it shows.

use std::{fmt, path::PathBuf};

use ash::vk::{self, ImageUsageFlags as Usage};
use winit::{event::WindowEvent, keyboard::ModifiersState};

use super::{
    drawing_over::DrawingOver,
    input::{Input, Mouse},
    key::Key,
    targets::{RING_LENGTH, Targets},
    ui::Interface,
};
use crate::{
    error::{Error, Result},
    gpu::{Completion, CudaImage, Gpu, Image, Queue, QueueKind, Scope, Shared, Stream},
    present::{PresentOptions, Presenter, check_presentable},
    types::{Format, ImageDesc},
};

/// Window systems and drivers all allow this much.
const LONGEST_SIDE: u32 = 16_384;

/// What a frame has asked of its window.
#[derive(Clone, Copy)]
pub(super) enum Request {
    Fullscreen(bool),
    Minimize,
    Size([u32; 2]),
}

/// The frame that is being drawn.
///
/// When it ends, the window shows the image of the last [`compute`](Frame::compute) or [`show`](Frame::show). A frame
/// that calls neither shows the same image as the one before.
pub struct Frame {
    pub(super) index: u64,
    pub(super) seconds: f64,
    pub(super) delta: f64,
    pub(super) size: [u32; 2],
    pub(super) scale_factor: f32,
    pub(super) is_fullscreen: bool,
    pub(super) is_visible: bool,
    pub(super) input: Input,
    pub(super) wants_grab: bool,
    pub(super) interface: Interface,
    pub(super) drawing_over: DrawingOver,
    pub(super) status: String,
    pub(super) requests: Vec<Request>,
    pub(super) exits: bool,
    pub(super) options: PresentOptions,
    /// Draws what [`Frame::read_pixels`] gives and, with no window, every frame.
    offscreen: Option<Presenter>,
    shown: Option<Image>,
    targets: Targets,
    format: Format,
    /// Where the kernels run, if the window was asked to run them in a queue.
    queue: Option<Queue>,
    stream: Stream,
    gpu: Gpu,
}

impl Frame {
    pub(super) fn new(
        gpu: Gpu,
        size: [u32; 2],
        format: Format,
        options: PresentOptions,
        in_queue: bool,
    ) -> Result<Self> {
        check_size(size)?;
        options.check()?;
        check_presentable(&ImageDesc::new_2d(format, size[0], size[1]))?;
        Ok(Self {
            index: 0,
            seconds: 0.0,
            delta: 0.0,
            size,
            scale_factor: 1.0,
            is_fullscreen: false,
            is_visible: true,
            input: Input::default(),
            wants_grab: false,
            interface: Interface::default(),
            drawing_over: DrawingOver::default(),
            status: String::new(),
            requests: Vec::new(),
            exits: false,
            options,
            offscreen: None,
            shown: None,
            targets: Targets::default(),
            format,
            queue: in_queue.then(|| gpu.queue(QueueKind::Compute)).transpose()?,
            stream: gpu.stream()?,
            gpu,
        })
    }

    /// The frame's number, from 0.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The seconds since the first frame. They stand still while the window is hidden.
    pub fn seconds(&self) -> f32 {
        self.seconds as f32
    }

    /// The seconds since the frame before. It is 1/60 in the first frame, and in every frame offscreen.
    /// It is 0 in a frame that is not [visible](Frame::is_visible).
    pub fn delta(&self) -> f32 {
        self.delta as f32
    }

    /// Whether the frame will be shown. A hidden window gets frames only so that the other windows of its thread go on,
    /// and a program may leave them empty.
    pub fn is_visible(&self) -> bool {
        self.is_visible
    }

    /// The window's inner size in pixels, which is never empty.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// The pixels in one logical point of the desktop.
    pub fn scale_factor(&self) -> f32 {
        self.scale_factor
    }

    /// The format of the images that [`Frame::compute`] draws in.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The GPU that draws.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The window's stream. [`Frame::compute`] and [`Frame::scope`] use it, unless the window runs its kernels
    /// [in a queue](super::WindowBuilder::in_queue).
    pub fn stream(&mut self) -> &mut Stream {
        &mut self.stream
    }

    /// Runs kernels as [`Frame::compute`] does, for work that needs no target.
    pub fn scope<R>(&mut self, body: impl FnOnce(&Scope) -> Result<R>) -> Result<R> {
        scope(&mut self.queue, &mut self.stream, body)
    }

    /// Runs kernels on a target of the frame's size and format, and shows it.
    ///
    /// Targets are used in turn, so one starts with an old picture: write every pixel.
    pub fn compute<R>(&mut self, draw: impl FnOnce(&Scope, &CudaImage<'_>) -> Result<R>) -> Result<R> {
        self.draw_next(false, |cuda, target, _| draw(cuda, &cuda.image(target)?))
    }

    /// As [`Frame::compute`], with the target of the last call that succeeded as a third argument, for feedback.
    ///
    /// That image is zero at first, after a resize and after [`Frame::forget_previous`].
    pub fn compute_with_previous<R>(
        &mut self,
        draw: impl FnOnce(&Scope, &CudaImage<'_>, &CudaImage<'_>) -> Result<R>,
    ) -> Result<R> {
        self.draw_next(true, |cuda, target, previous| draw(cuda, &cuda.image(target)?, &cuda.image(previous)?))
    }

    /// Makes the next previous image zero, to restart a feedback effect.
    pub fn forget_previous(&mut self) {
        self.targets = Targets::default();
    }

    fn draw_next<R>(
        &mut self,
        reads_previous: bool,
        draw: impl FnOnce(&Scope, &Image, &Image) -> Result<R>,
    ) -> Result<R> {
        let (mut desc, mut among) = (ImageDesc::new_2d(self.format, self.size[0], self.size[1]), RING_LENGTH);
        if self.queue.is_some() {
            desc = desc.with_usage(Usage::SAMPLED | Usage::STORAGE);
            // One queue runs the kernels and the present pass in order, so nothing is gained by a ring.
            if self.gpu.context.launcher.is_some() {
                among = 1 + usize::from(reads_previous);
            }
        }
        let [target, previous] = self.targets.next(&self.gpu, &desc, among)?;
        // In a queue the target may be the image that is shown.
        let draw = |cuda: &Scope| draw(cuda, target, previous).inspect_err(|_| cuda.forget_work());
        let result = scope(&mut self.queue, &mut self.stream, draw)?;
        // Only now, so that a call that fails leaves the shown image and the previous one as they were.
        self.shown = Some(self.targets.advance(among).alias());
        self.drawing_over.is_shown = false;
        Ok(result)
    }

    /// Submits the kernels that no present has taken along.
    pub(super) fn flush(&mut self) -> Result<()> {
        self.queue.as_mut().map_or(Ok(()), Queue::flush)
    }

    /// Shows your own image, scaled to the window. It is read when the frame ends, when no queue may hold it.
    ///
    /// It must be one that [`Presenter::present`] takes.
    pub fn show(&mut self, image: &Image) -> Result<()> {
        check_presentable(image.desc())?;
        self.shown = Some(image.alias());
        self.drawing_over.is_shown = false;
        Ok(())
    }

    /// Lets your own Vulkan commands draw over the picture that this frame shows so far, for this frame only.
    ///
    /// It is [`Queue::record`] on a graphics queue, in a turn that holds `shared` and the image that `record` gets.
    /// That image is a copy of the picture, with its size and format, so feedback never sees what is drawn. It has the
    /// usage `COLOR_ATTACHMENT` and is in the layout `GENERAL`: load it, and do not clear it.
    pub fn draw_over(
        &mut self,
        shared: &[&dyn Shared],
        record: impl FnOnce(&ash::Device, vk::CommandBuffer, &Image) -> Result<()>,
    ) -> Result<Completion> {
        let picture = self.picture()?;
        self.drawing_over.draw(&self.gpu, &picture, shared, record)
    }

    /// Adds to this frame's [egui] interface, which is drawn over the picture, and gives what `build` returns.
    ///
    /// It can be called any number of times. A frame that does not call it has no interface. The clicks, drags and keys
    /// that the interface takes do not reach the frame's own input.
    ///
    /// ```no_run
    /// # use vkcuda::window::{Frame, egui};
    /// # fn draw(frame: &mut Frame, speed: &mut f32) {
    /// frame.ui(|ui| egui::Window::new("Options").show(ui, |ui| ui.add(egui::Slider::new(speed, 0.0..=4.0))));
    /// # }
    /// ```
    #[cfg(feature = "ui")]
    pub fn ui<R>(&mut self, build: impl FnOnce(&mut egui::Ui) -> R) -> R {
        self.interface.build(self.size, self.seconds, build)
    }

    /// Waits for the picture that this frame shows so far, and gives it at [`Frame::size`], in tight rows of RGBA bytes.
    ///
    /// It has the user interface that the frame has so far. Whatever is added after that starts a new one.
    pub fn read_pixels(&mut self) -> Result<Vec<u8>> {
        self.present_offscreen()?.read_pixels()
    }

    /// As [`Frame::read_pixels`], but it does not wait, so that the next frame can be drawn meanwhile.
    pub fn start_read_pixels(&mut self) -> Result<crate::gpu::Readback> {
        self.present_offscreen()?.start_read_pixels()
    }

    /// The image to show, which is black until there is one.
    pub(super) fn picture(&mut self) -> Result<Image> {
        let shown = match self.drawing_over.shown().or(self.shown.as_ref()) {
            Some(shown) => shown,
            None => self.shown.insert(self.gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, 1, 1))?),
        };
        Ok(shown.alias())
    }

    pub(super) fn present_offscreen(&mut self) -> Result<&mut Presenter> {
        let picture = self.picture()?;
        let (presenter, interface) = self.offscreen()?;
        presenter.present_under(&picture, interface.finish())?;
        Ok(presenter)
    }

    pub(super) fn offscreen(&mut self) -> Result<(&mut Presenter, &mut Interface)> {
        let presenter = match self.offscreen.take() {
            Some(presenter) => presenter,
            None => {
                // With more, a program would run far ahead of its frames, and be slow to stop.
                let frames = self.options.frames_in_flight.unwrap_or(RING_LENGTH as u32);
                Presenter::offscreen_with_options(&self.gpu, self.size, &self.options.with_frames_in_flight(frames))?
            }
        };
        let presenter = self.offscreen.insert(presenter);
        presenter.resize(self.size)?;
        Ok((presenter, &mut self.interface))
    }

    /// The mouse.
    pub fn mouse(&self) -> Mouse {
        self.input.mouse
    }

    /// The keys that have gone down since the frame before, in order. A key that is held does not repeat.
    pub fn presses(&self) -> &[Key] {
        &self.input.presses
    }

    /// The [presses](Frame::presses), each with the modifiers that were down at that moment. Use it for shortcuts,
    /// because Control can go down and come up again within one slow frame.
    pub fn presses_with_modifiers(&self) -> impl Iterator<Item = (Key, ModifiersState)> {
        self.input.presses.iter().copied().zip(self.input.modifiers_of_presses.iter().copied())
    }

    /// Whether a key has gone down since the frame before.
    pub fn pressed(&self, key: Key) -> bool {
        self.input.has_pressed(key.as_reported())
    }

    /// Whether a key is down. A tap between two frames counts as down for one.
    pub fn held(&self, key: Key) -> bool {
        self.input.holds(key.as_reported())
    }

    /// What has been typed since the frame before, with Shift, accents and repeats, and without control characters.
    pub fn text(&self) -> &str {
        &self.input.text
    }

    /// The files that have been dropped on the window since the frame before. winit reports them only on X11.
    pub fn dropped_files(&self) -> &[PathBuf] {
        &self.input.dropped_files
    }

    /// winit's events since the frame before, apart from `RedrawRequested` and those that the user interface took.
    pub fn events(&self) -> &[WindowEvent] {
        &self.input.events
    }

    /// Hides the cursor and keeps it in the window, for a camera that [`Mouse::motion`] turns, or lets it go.
    ///
    /// It is free while another window has the focus. The user interface does not see a cursor that is grabbed.
    pub fn grab_cursor(&mut self, grab: bool) {
        self.wants_grab = grab;
    }

    /// Whether the desktop has granted [`Frame::grab_cursor`].
    pub fn is_cursor_grabbed(&self) -> bool {
        self.input.is_grabbed
    }

    /// Puts a text in the title, until the next call. The title shows its first 200 characters, on one line.
    pub fn set_status(&mut self, status: impl Into<String>) {
        self.status = status.into();
    }

    /// Whether the window fills its screen.
    pub fn is_fullscreen(&self) -> bool {
        self.is_fullscreen
    }

    /// Asks the desktop to let the window fill its screen, or to stop.
    pub fn set_fullscreen(&mut self, fullscreen: bool) {
        self.requests.push(Request::Fullscreen(fullscreen));
    }

    /// Asks the desktop to hide the window. No frame is drawn until the user brings it back.
    pub fn minimize(&mut self) {
        self.requests.push(Request::Minimize);
    }

    /// Asks for another size, of 1 to 16,384 pixels a side. A desktop may refuse, or take a few frames.
    pub fn request_size(&mut self, size: [u32; 2]) -> Result<()> {
        check_size(size).map(|()| self.requests.push(Request::Size(size)))
    }

    /// Makes this frame the last. It is still shown.
    pub fn exit(&mut self) {
        self.exits = true;
    }
}

fn scope<R>(queue: &mut Option<Queue>, stream: &mut Stream, body: impl FnOnce(&Scope) -> Result<R>) -> Result<R> {
    match queue {
        Some(queue) => queue.deferred_scope(body),
        None => stream.scope(body),
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Frame").field("index", &self.index).field("seconds", &self.seconds).field("size", &self.size))
            .finish_non_exhaustive()
    }
}

pub(super) fn check_size([width, height]: [u32; 2]) -> Result<()> {
    if [width, height].iter().all(|side| (1..=LONGEST_SIDE).contains(side)) {
        return Ok(());
    }
    Err(Error::invalid(format!("a frame cannot be {width}x{height}: the limit is 1 to {LONGEST_SIDE} pixels a side")))
}
