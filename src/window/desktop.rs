//! A window on the desktop, with its presenter.

use std::{
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use winit::{
    dpi::{LogicalSize, PhysicalPosition, PhysicalSize, Size},
    platform::x11::WindowAttributesExtX11,
    window::{CursorGrabMode, Fullscreen, Window, WindowId},
};

use super::{
    builder::Settings,
    event_thread,
    frame::Request,
    input::Input,
    presence::{Presence, is_another_ready},
    title::{Title, one_line},
    visibility::Visibility,
};
use crate::{
    error::{ErrorKind, Result},
    gpu::{Gpu, Image},
    os::lock,
    present::{PresentOptions, Presented, Presenter, overlay::Overlay},
};

/// How long to wait, after presenting has failed, for the news that the window was destroyed.
const NEWS_DELAY: Duration = Duration::from_millis(50);
/// How long a window that wants no frame waits for events at a time. Other windows wait as long for theirs.
const IDLE_WAIT: Duration = Duration::from_millis(10);

/// What a window's loop does next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Next {
    Frame,
    /// The window is hidden, but waiting would hold up another window of the thread.
    HiddenFrame,
    End,
}

/// Fields drop in order: the presenter, the window, and then its place in the event loop.
pub(super) struct Desktop {
    pub presenter: Presenter,
    presence: Arc<Mutex<Presence>>,
    pub window: Arc<Window>,
    _registration: Registration,
    pub title: Title,
}

struct Registration(WindowId);

impl Drop for Registration {
    fn drop(&mut self) {
        // With the connection lost there is nobody to tell.
        let _ = event_thread::forget(self.0);
    }
}

impl Desktop {
    /// `points` is the size where the settings have none.
    pub fn open(gpu: &Gpu, settings: &Settings, points: [u32; 2], options: &PresentOptions) -> Result<Self> {
        let size: Size = match settings.size {
            Some(pixels) => PhysicalSize::<u32>::from(pixels).into(),
            None => LogicalSize::<u32>::from(points).into(),
        };
        let mut attributes = Window::default_attributes().with_title(one_line(&settings.title)).with_inner_size(size);
        attributes.position = settings.position.map(|position| PhysicalPosition::<i32>::from(position).into());
        let (id, window, events) = event_thread::open(attributes.with_name("vkcuda", "vkcuda"))
            .map(|(window, events)| (Registration(window.id()), window, events))?;
        let window = Arc::new(window);
        let visibility = Visibility::new(&window, options.vsync)?;
        let mut presenter = Presenter::with_options(gpu, window.clone(), window.inner_size().into(), options)
            .map_err(|error| visibility.explain(error))?;
        let notified = window.clone();
        presenter.set_pre_present_notify(move || notified.pre_present_notify());
        let presence = Presence::register(window.clone(), events, visibility, settings.size, settings.stop.clone());
        Ok(Self { presenter, presence, window, _registration: id, title: Title::new(&settings.title, gpu) })
    }

    /// Takes in events until there is something to do, or `check` fails.
    pub fn wait(&mut self, input: &mut Input, mut check: impl FnMut() -> Result<()>) -> Result<Next> {
        lock(&self.presence).thread = Some(thread::current().id());
        let mut timeout = Duration::ZERO;
        loop {
            self.poll(input, timeout)?;
            let mut presence = lock(&self.presence);
            if presence.is_ending() {
                return Ok(Next::End);
            }
            if presence.wants_frame() {
                return Ok(Next::Frame);
            }
            let is_hidden = presence.is_hidden();
            drop(presence);
            if is_hidden && is_another_ready(&self.presence) {
                return Ok(Next::HiddenFrame);
            }
            check()?;
            timeout = IDLE_WAIT;
        }
    }

    /// Takes in events, after waiting at most `timeout` for one.
    fn poll(&mut self, input: &mut Input, timeout: Duration) -> Result<()> {
        event_thread::pump(timeout)?;
        let mut presence = lock(&self.presence);
        presence.update();
        input.waiting.extend(presence.input.drain(..));
        Ok(())
    }

    pub fn size(&self) -> [u32; 2] {
        lock(&self.presence).size
    }

    pub fn scale_factor(&self) -> f32 {
        self.window.scale_factor() as f32
    }

    pub fn is_fullscreen(&self) -> bool {
        self.window.fullscreen().is_some()
    }

    /// Holds the cursor while that is wanted and the window has the focus, and gives whether it does.
    pub fn grab_cursor(&self, is_wanted: bool, was_grabbed: bool) -> bool {
        let grab = |mode| self.window.set_cursor_grab(mode).is_ok();
        let is_wanted = is_wanted && lock(&self.presence).has_focus;
        if is_wanted == was_grabbed {
            return was_grabbed;
        }
        // Wayland locks, and X11 confines. Either may refuse for now, as during another program's grab.
        let is_grabbed = is_wanted && (grab(CursorGrabMode::Locked) || grab(CursorGrabMode::Confined));
        if !is_grabbed {
            grab(CursorGrabMode::None);
        }
        self.window.set_cursor_visible(!is_grabbed);
        is_grabbed
    }

    pub fn present(&mut self, image: &Image, overlay: Option<&Overlay>, status: &str) -> Result<()> {
        // Another window of the thread may have run the event loop since this frame began.
        lock(&self.presence).update();
        self.presenter.resize(self.size())?;
        let is_wayland = lock(&self.presence).visibility.is_wayland();
        // On Wayland, a frame of the old size that arrives after a resize has been acknowledged is a protocol error.
        if self.presenter.present_under(image, overlay)? == Presented::Queued
            && is_wayland
            && self.presenter.confirm()?
        {
            lock(&self.presence).visibility.presented(&self.window);
        }
        if let Some(title) = self.title.update(status, &self.presenter) {
            self.window.set_title(&title);
        }
        Ok(())
    }

    /// Ends the frame loop, and waits for its last frames.
    pub fn finish(&mut self) -> Result<()> {
        lock(&self.presence).thread = None;
        self.presenter.finish()
    }

    /// Drops an error that comes from the window's being destroyed, which drivers report in many ways.
    pub fn unless_destroyed(&mut self, outcome: Result<()>, input: &mut Input) -> Result<()> {
        outcome.or_else(|error| {
            let is_of_window = matches!(error.kind(), ErrorKind::Window | ErrorKind::Driver);
            let is_closed = is_of_window && self.poll(input, NEWS_DELAY).is_ok() && lock(&self.presence).is_closed;
            if is_closed { Ok(()) } else { Err(error) }
        })
    }

    pub fn grant(&mut self, request: Request) {
        match request {
            Request::Fullscreen(on) => self.window.set_fullscreen(on.then_some(Fullscreen::Borderless(None))),
            Request::Minimize => self.window.set_minimized(true),
            Request::Size(size) => lock(&self.presence).request_size(size),
        }
    }
}
