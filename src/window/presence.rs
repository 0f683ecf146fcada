//! What the desktop has said about a window. The other windows of its thread look at it too, because a hidden window
//! may wait only while they have nothing to do.

use std::{
    sync::{
        Arc, Mutex, Weak,
        atomic::{AtomicBool, Ordering},
        mpsc::Receiver,
    },
    thread::{self, ThreadId},
};

use winit::{dpi::PhysicalSize, event::WindowEvent, window::Window};

use super::{input::Event, visibility::Visibility};
use crate::os::lock;

static OPEN: Mutex<Vec<Weak<Mutex<Presence>>>> = Mutex::new(Vec::new());

pub(super) struct Presence {
    window: Arc<Window>,
    events: Receiver<Event>,
    /// The events that are for the window's next frame.
    pub input: Vec<Event>,
    pub visibility: Visibility,
    pub size: [u32; 2],
    /// The pixels that were asked for, until Wayland has told the scale. It does so only after the first frame.
    asked: Option<[u32; 2]>,
    pub is_closed: bool,
    pub has_focus: bool,
    stop: Option<Arc<AtomicBool>>,
    /// The thread that runs the frame loop, until that has ended.
    pub thread: Option<ThreadId>,
}

impl Presence {
    pub fn register(
        window: Arc<Window>,
        events: Receiver<Event>,
        visibility: Visibility,
        asked: Option<[u32; 2]>,
        stop: Option<Arc<AtomicBool>>,
    ) -> Arc<Mutex<Self>> {
        let (size, asked) = (window.inner_size().into(), asked.filter(|_| visibility.is_wayland()));
        let (input, is_closed, thread) = (Vec::new(), false, None);
        let presence =
            Self { window, events, input, visibility, size, asked, is_closed, has_focus: false, stop, thread };
        let (presence, mut open) = (Arc::new(Mutex::new(presence)), lock(&OPEN));
        open.retain(|other| other.strong_count() > 0);
        open.push(Arc::downgrade(&presence));
        presence
    }

    /// Takes in the events that have been delivered.
    pub fn update(&mut self) {
        let mut restored = None;
        for event in self.events.try_iter() {
            if let Event::Window(event) = &event {
                match *event {
                    WindowEvent::Resized(size) => self.size = size.into(),
                    WindowEvent::ScaleFactorChanged { .. } => {
                        restored = self.asked.take().filter(|&it| it == self.size)
                    }
                    WindowEvent::Focused(has_focus) => self.has_focus = has_focus,
                    WindowEvent::CloseRequested | WindowEvent::Destroyed => self.is_closed = true,
                    WindowEvent::RedrawRequested => {
                        self.visibility.redraw_requested();
                        continue;
                    }
                    _ => {}
                }
            }
            self.input.push(event);
        }
        if let Some(size) = restored {
            self.request_size(size);
        }
    }

    pub fn request_size(&mut self, size: [u32; 2]) {
        self.asked = self.asked.map(|_| size);
        // Wayland answers at once, and X11 with an event.
        if let Some(granted) = self.window.request_inner_size(PhysicalSize::<u32>::from(size)) {
            self.size = granted.into();
        }
    }

    pub fn is_ending(&self) -> bool {
        self.is_closed || self.stop.as_ref().is_some_and(|flag| flag.load(Ordering::Acquire))
    }

    pub fn wants_frame(&mut self) -> bool {
        !self.size.contains(&0) && self.visibility.wants_frame(&self.window)
    }

    /// Whether a window that wants no frame is hidden, rather than waiting for the display's next refresh.
    pub fn is_hidden(&self) -> bool {
        self.size.contains(&0) || self.visibility.is_hidden()
    }
}

/// Whether `next_frame` would return at once for another window that this thread runs.
pub(super) fn is_another_ready(own: &Arc<Mutex<Presence>>) -> bool {
    let (open, thread) = (lock(&OPEN), Some(thread::current().id()));
    open.iter().filter_map(Weak::upgrade).filter(|other| !Arc::ptr_eq(other, own)).any(|other| {
        let mut other = lock(&other);
        other.thread == thread && {
            other.update();
            other.is_ending() || other.wants_frame()
        }
    })
}
