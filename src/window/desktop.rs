//! A window on the desktop, with its presenter.

use std::{
    sync::{Arc, mpsc::Receiver},
    time::Duration,
};

use winit::{
    dpi::{PhysicalSize, Size},
    event::WindowEvent,
    platform::x11::WindowAttributesExtX11,
    window::{Fullscreen, Window, WindowId},
};

use super::{
    event_thread,
    frame::Request,
    input::Input,
    title::{Title, one_line},
    visibility::Visibility,
};
use crate::{
    error::Result,
    gpu::{Gpu, Image},
    present::{PresentOptions, Presented, Presenter},
};

/// How long to wait, after presenting has failed, for the news that the window was destroyed.
const NEWS_DELAY: Duration = Duration::from_millis(50);

/// Fields drop in order: the presenter, the window, and then its place in the event loop.
pub(super) struct Desktop {
    pub presenter: Presenter,
    window: Arc<Window>,
    _registration: Registration,
    events: Receiver<WindowEvent>,
    visibility: Visibility,
    pub title: Title,
    pub size: [u32; 2],
    pub is_closed: bool,
}

struct Registration(WindowId);

impl Drop for Registration {
    fn drop(&mut self) {
        // With the connection lost there is nobody to tell.
        let _ = event_thread::forget(self.0);
    }
}

impl Desktop {
    pub fn open(gpu: &Gpu, name: &str, size: Size, options: &PresentOptions) -> Result<Self> {
        let attributes =
            Window::default_attributes().with_title(one_line(name)).with_name("vkcuda", "vkcuda").with_inner_size(size);
        let (id, window, events) =
            event_thread::open(attributes).map(|(window, events)| (Registration(window.id()), window, events))?;
        let (size, window) = (window.inner_size().into(), Arc::new(window));
        let visibility = Visibility::new(&window, options.vsync)?;
        let presenter = Presenter::with_options(gpu, window.clone(), size, options)?;
        let title = Title::new(name, gpu, &presenter);
        Ok(Self { presenter, window, _registration: id, events, visibility, title, size, is_closed: false })
    }

    /// Takes in events, after waiting at most `timeout` for one.
    pub fn poll(&mut self, input: &mut Input, timeout: Duration) -> Result<()> {
        event_thread::pump(timeout)?;
        for event in self.events.try_iter() {
            match event {
                WindowEvent::Resized(size) => self.size = size.into(),
                WindowEvent::RedrawRequested => self.visibility.redraw_requested(),
                WindowEvent::CloseRequested | WindowEvent::Destroyed => self.is_closed = true,
                other => input.take(&other),
            }
        }
        Ok(())
    }

    pub fn wants_frame(&mut self) -> bool {
        !self.size.contains(&0) && self.visibility.wants_frame(&self.window)
    }

    pub fn scale_factor(&self) -> f32 {
        self.window.scale_factor() as f32
    }

    pub fn is_fullscreen(&self) -> bool {
        self.window.fullscreen().is_some()
    }

    pub fn present(&mut self, image: &Image, status: &str) -> Result<()> {
        self.presenter.resize(self.size)?;
        self.window.pre_present_notify();
        // On Wayland, a frame of the old size that arrives after a resize has been acknowledged is a protocol error.
        if self.presenter.present(image)? == Presented::Queued
            && self.visibility.is_wayland()
            && self.presenter.confirm()?
        {
            self.visibility.presented(&self.window);
        }
        if let Some(title) = self.title.update(status) {
            self.window.set_title(&title);
        }
        Ok(())
    }

    /// Drops an error that comes from the window's being destroyed, which drivers report in many ways.
    pub fn unless_destroyed(&mut self, outcome: Result<()>, input: &mut Input) -> Result<()> {
        outcome.or_else(|error| {
            let is_of_window =
                matches!(error.kind(), crate::error::ErrorKind::Window | crate::error::ErrorKind::Driver);
            if is_of_window && self.poll(input, NEWS_DELAY).is_ok() && self.is_closed { Ok(()) } else { Err(error) }
        })
    }

    pub fn grant(&mut self, request: Request) {
        match request {
            Request::Fullscreen(on) => self.window.set_fullscreen(on.then_some(Fullscreen::Borderless(None))),
            Request::Minimize => self.window.set_minimized(true),
            Request::Size(size) => {
                // Wayland answers at once, and X11 with an event.
                if let Some(granted) = self.window.request_inner_size(PhysicalSize::<u32>::from(size)) {
                    self.size = granted.into();
                }
            }
        }
    }
}
