//! A window with a frame loop, for demos and tools, on X11 and Wayland.
//!
//! [`run`] is the shortest way to a moving picture. [`Window`] has the choices, and a loop that you write yourself, in
//! which `?` takes your own error type:
//!
//! ```no_run
//! use vkcuda::{Grid, Source, window::{Key, Window}};
//!
//! # fn main() -> anyhow::Result<()> {
//! let mut window = Window::builder("plasma").size([800, 600]).build()?;
//! let plasma = window.gpu().compile(Source::from_file("plasma.cu")?)?.function("plasma")?;
//! while let Some(frame) = window.next_frame()? {
//!     if frame.pressed(Key::Escape) {
//!         frame.exit();
//!     }
//!     let (time, [w, h]) = (frame.seconds(), frame.size());
//!     // SAFETY: the kernel takes these four arguments and checks its bounds.
//!     frame.compute(|cuda, target| unsafe { cuda.launch(&plasma, Grid::cover(w, h), (target.surface(0)?, w, h, time)) })?;
//! }
//! # Ok(()) }
//! ```
//!
//! Any thread may open a window, any number of times. A program that has a winit event loop of its own uses a
//! [`Presenter`] instead, because a process can have only one.

mod builder;
mod connection;
mod desktop;
mod drawing_over;
mod event_thread;
mod frame;
mod input;
mod key;
#[cfg(not(feature = "ui"))]
mod no_ui;
mod presence;
mod targets;
mod title;
#[cfg(feature = "ui")]
mod ui;
mod visibility;

use std::{
    fmt,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

#[cfg(feature = "ui")]
pub use egui;
pub use winit::{
    self,
    keyboard::{KeyCode, ModifiersState, NamedKey},
};

#[cfg(not(feature = "ui"))]
use self::no_ui as ui;
use self::{
    builder::Settings,
    desktop::{Desktop, Next},
    frame::Request,
};
pub use self::{
    builder::WindowBuilder,
    frame::Frame,
    input::{Button, Mouse},
    key::Key,
};
use crate::{
    error::Result,
    gpu::{Gpu, Readback},
    present::{Presenter, Route},
};

const FIXED_STEP: f64 = 1.0 / 60.0;
/// A longer wait for the window to want a frame means that it was hidden.
const LONGEST_VISIBLE_WAIT: Duration = Duration::from_millis(200);

/// Opens a window, and draws frames until it is closed.
///
/// `setup` runs once, and gives the closure that draws each frame. With no usable GPU, kernels run on the CPU back end,
/// and the title says so. An error ends the loop and is returned; [`Error::other`](crate::Error::other) wraps your own.
pub fn run<D>(title: impl Into<String>, setup: impl FnOnce(&Gpu) -> Result<D>) -> Result<()>
where
    D: FnMut(&mut Frame) -> Result<()>,
{
    Window::builder(title).run(setup)
}

/// A window, or an offscreen stand-in for one, and its frame loop. Dropping it closes the window.
pub struct Window {
    /// Before the desktop, because its user interface keeps the window open.
    frame: Frame,
    /// Opened for the first frame.
    desktop: Option<Desktop>,
    settings: Settings,
    /// When the current frame began, if one has.
    began: Option<Instant>,
    waiting_since: Option<Instant>,
    /// From the beginning of a frame until it has been presented.
    is_drawing: bool,
    has_ended: bool,
}

impl Window {
    /// Starts choosing how a window with this title runs.
    pub fn builder(title: impl Into<String>) -> WindowBuilder {
        WindowBuilder::new(title.into())
    }

    fn new(settings: Settings, frame: Frame) -> Self {
        Self { desktop: None, frame, settings, began: None, waiting_since: None, is_drawing: false, has_ended: false }
    }

    /// The GPU that draws.
    pub fn gpu(&self) -> &Gpu {
        self.frame.gpu()
    }

    /// The size of the last frame or, before the first, the size that will be asked for.
    pub fn size(&self) -> [u32; 2] {
        self.frame.size
    }

    /// The way by which frames reach the screen. A window has none until its first frame.
    pub fn route(&self) -> Option<Route> {
        let offscreen = self.settings.offscreen.then_some(Route::Offscreen);
        self.presenter().map(Presenter::route).or(offscreen)
    }

    /// What shows the frames on the desktop. There is none offscreen, or before the first frame.
    pub fn presenter(&self) -> Option<&Presenter> {
        self.desktop.as_ref().map(|desktop| &desktop.presenter)
    }

    /// The last frame's picture, as [`Frame::read_pixels`] gives it. This works also after the loop has ended.
    pub fn read_pixels(&mut self) -> Result<Vec<u8>> {
        self.frame.read_pixels()
    }

    /// As [`Window::read_pixels`], but it does not wait.
    pub fn start_read_pixels(&mut self) -> Result<Readback> {
        self.frame.start_read_pixels()
    }

    /// Calls `draw` for each frame, until the loop ends or it fails.
    pub fn run(&mut self, mut draw: impl FnMut(&mut Frame) -> Result<()>) -> Result<()> {
        while let Some(frame) = self.next_frame()? {
            draw(frame)?;
        }
        Ok(())
    }

    /// Shows the frame before and begins the next. While the window is hidden this waits, unless the thread also runs a
    /// window that is not: it then gives frames that are not [visible](Frame::is_visible).
    ///
    /// It gives `None` from the time that the window is closed or the program has asked to stop, and by then every
    /// frame has been drawn.
    pub fn next_frame(&mut self) -> Result<Option<&mut Frame>> {
        self.next_frame_checking(|| Ok(()))
    }

    /// As [`Window::next_frame`], and calls `check` every few milliseconds while the window wants no frame.
    ///
    /// An error from `check` ends the wait and is returned. The window stays open, and the next call goes on waiting.
    pub fn next_frame_checking(&mut self, check: impl FnMut() -> Result<()>) -> Result<Option<&mut Frame>> {
        if self.has_ended {
            return Ok(None);
        }
        if self.is_drawing {
            self.present()?;
            self.frame.flush()?;
            self.is_drawing = false;
        }
        let index = self.began.map_or(0, |_| self.frame.index + 1);
        let is_done = self.frame.exits || self.settings.frames.is_some_and(|frames| index >= frames);
        // A wait that `check` ends goes on in the next call.
        let waiting_since = *self.waiting_since.get_or_insert_with(Instant::now);
        let next = if is_done { Next::End } else { self.wait(check)? };
        if next == Next::End {
            self.has_ended = true;
            return self.finish().map(|()| None);
        }
        self.frame.is_visible = next == Next::Frame;
        self.waiting_since = None;
        self.begin(index, waiting_since);
        self.is_drawing = true;
        Ok(Some(&mut self.frame))
    }

    /// The frame that [`Window::next_frame`] gave last, until it has been shown. This is for a caller that cannot keep
    /// the reference, such as a binding to another language.
    pub fn frame(&mut self) -> Option<&mut Frame> {
        self.is_drawing.then_some(&mut self.frame)
    }

    fn present(&mut self) -> Result<()> {
        let frame = &mut self.frame;
        frame.input.end_frame();
        // A hidden frame is still drawn, so that its kernels cannot run far ahead.
        let Some(desktop) = self.desktop.as_mut().filter(|_| frame.is_visible) else {
            return frame.present_offscreen().map(drop);
        };
        let outcome = desktop.present(&frame.picture()?, frame.interface.finish(), &frame.status);
        desktop.unless_destroyed(outcome, &mut frame.input)
    }

    fn wait(&mut self, check: impl FnMut() -> Result<()>) -> Result<Next> {
        let Self { desktop, frame, settings, .. } = self;
        if settings.stop.as_ref().is_some_and(|flag| flag.load(Ordering::Acquire)) {
            return Ok(Next::End);
        }
        let desktop = match desktop {
            None if settings.offscreen => return Ok(Next::Frame),
            None => {
                let desktop = desktop.insert(Desktop::open(frame.gpu(), settings, frame.size, &frame.options)?);
                frame.interface.attach(&desktop.window);
                desktop
            }
            Some(desktop) => desktop,
        };
        frame.requests.drain(..).for_each(|request| desktop.grant(request));
        desktop.wait(&mut frame.input, check)
    }

    fn begin(&mut self, index: u64, waiting_since: Instant) {
        let (frame, now) = (&mut self.frame, Instant::now());
        (frame.index, frame.delta) = (index, FIXED_STEP);
        if let Some(desktop) = self.desktop.as_mut().filter(|_| !frame.is_visible) {
            frame.delta = 0.0;
            desktop.title.restart_count();
        } else if let Some(desktop) = &mut self.desktop {
            (frame.size, frame.scale_factor) = (desktop.size(), desktop.scale_factor());
            frame.is_fullscreen = desktop.is_fullscreen();
            match self.began {
                Some(began) if now - waiting_since < LONGEST_VISIBLE_WAIT => frame.delta = (now - began).as_secs_f64(),
                _ => desktop.title.restart_count(),
            }
        }
        // Only an offscreen frame has requests left, and only its size can change.
        for request in frame.requests.drain(..) {
            if let Request::Size(size) = request {
                frame.size = size;
            }
        }
        if let Some(desktop) = &self.desktop {
            frame.input.is_grabbed = desktop.grab_cursor(frame.wants_grab, frame.input.is_grabbed);
        }
        frame.interface.begin_frame(&mut frame.input);
        frame.drawing_over.is_shown = false;
        if self.began.replace(now).is_some() {
            frame.seconds += frame.delta;
        }
    }

    /// Waits for the last frames, so that a fault in them is reported.
    fn finish(&mut self) -> Result<()> {
        match &mut self.desktop {
            Some(desktop) => {
                let outcome = desktop.finish();
                desktop.unless_destroyed(outcome, &mut self.frame.input)
            }
            None if self.began.is_some() => self.frame.offscreen()?.0.finish(),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Window").field("settings", &self.settings).field("frame", &self.frame).finish_non_exhaustive()
    }
}
