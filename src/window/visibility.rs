//! Whether a window is on the screen, which winit does not report on X11 or Wayland.

use std::time::{Duration, Instant};

use raw_window_handle::{HasWindowHandle, RawWindowHandle};
use winit::window::Window;
use x11rb::{
    protocol::xproto::{ConnectionExt, MapState},
    rust_connection::RustConnection,
};

use crate::error::{Error, ErrorKind, Result};

/// How long an answer from the X server is trusted.
const X11_PERIOD: Duration = Duration::from_millis(50);
/// A compositor that has asked for no frame for this long is not showing the window.
const WAYLAND_SILENCE: Duration = Duration::from_millis(250);

pub(super) enum Visibility {
    /// Asks the server.
    X11 { connection: Box<RustConnection>, id: u32, last_seen: Option<Instant> },
    /// Goes by frame callbacks. Presenting with vsync before the last one's has come would block until it does.
    Wayland { vsync: bool, unanswered_since: Option<Instant> },
}

impl Visibility {
    pub fn new(window: &Window, vsync: bool) -> Result<Self> {
        let Ok(RawWindowHandle::Xlib(handle)) = window.window_handle().map(|handle| handle.as_raw()) else {
            return Ok(Self::Wayland { vsync, unanswered_since: None });
        };
        let (connection, _) = x11rb::connect(None)
            .map_err(|error| Error::new(ErrorKind::Window, format!("cannot connect to the X server: {error}")))?;
        Ok(Self::X11 { connection: Box::new(connection), id: handle.window as u32, last_seen: None })
    }

    /// Adds the cause to a failure to present, where that is an X screen with too few colours.
    pub fn explain(&self, error: Error) -> Error {
        let Self::X11 { connection, id, .. } = self else { return error };
        match connection.get_geometry(*id).ok().and_then(|asked| asked.reply().ok()).map(|geometry| geometry.depth) {
            Some(depth @ ..24) => error
                .explained(ErrorKind::Window, format_args!("the X screen has a depth of only {depth} bits"))
                .with_remedy("start the X server or the remote desktop with a depth of 24, or render offscreen"),
            _ => error,
        }
    }

    pub fn is_wayland(&self) -> bool {
        matches!(self, Self::Wayland { .. })
    }

    /// Whether a frame that is drawn now would be seen.
    pub fn wants_frame(&mut self, window: &Window) -> bool {
        match self {
            Self::X11 { connection, id, last_seen } => {
                if last_seen.is_none_or(|seen| seen.elapsed() >= X11_PERIOD) {
                    let attributes = connection.get_window_attributes(*id).ok().and_then(|asked| asked.reply().ok());
                    // Compositing window managers keep a minimised window mapped.
                    let is_shown = attributes.is_some_and(|attributes| attributes.map_state == MapState::VIEWABLE)
                        && window.is_minimized() != Some(true);
                    *last_seen = is_shown.then(Instant::now);
                }
                last_seen.is_some()
            }
            Self::Wayland { vsync, unanswered_since } => {
                unanswered_since.is_none_or(|since| !*vsync && since.elapsed() < WAYLAND_SILENCE)
            }
        }
    }

    /// Whether the last refusal of a frame is for longer than one refresh of the display.
    pub fn is_hidden(&self) -> bool {
        match self {
            Self::X11 { last_seen, .. } => last_seen.is_none(),
            Self::Wayland { unanswered_since, .. } => {
                unanswered_since.is_some_and(|it| it.elapsed() >= WAYLAND_SILENCE)
            }
        }
    }

    /// Notes that the window system has been given a frame.
    pub fn presented(&mut self, window: &Window) {
        if let Self::Wayland { unanswered_since, .. } = self {
            unanswered_since.get_or_insert_with(Instant::now);
            // winit holds the event back until the frame callback.
            window.request_redraw();
        }
    }

    pub fn redraw_requested(&mut self) {
        if let Self::Wayland { unanswered_since, .. } = self {
            *unanswered_since = None;
        }
    }
}
