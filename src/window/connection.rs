//! Chooses the window system and connects to it. winit allows one attempt in a process, so this looks first.

use std::{env, ffi::OsString, os::unix::net::UnixStream, path::PathBuf};

use winit::{event_loop::EventLoop, platform::x11::EventLoopBuilderExtX11};

use crate::error::{Error, ErrorKind, Result};

pub(super) fn connect() -> Result<EventLoop<()>> {
    let mut builder = EventLoop::builder();
    // The flag for X11 is also the one for Wayland.
    builder.with_any_thread(true);
    if variable("DISPLAY").is_some() && !has_compositor() {
        // winit panics without it.
        if xkbcommon_dl::x11::xkbcommon_x11_option().is_none() {
            return Err(cannot_open("libxkbcommon-x11.so.0 cannot be loaded")
                .with_remedy("install it (Debian and Ubuntu: libxkbcommon-x11-0), or render offscreen"));
        }
        builder.with_x11();
    }
    builder.build().map_err(|error| {
        let reason = error.to_string();
        // winit puts the place in its own source before the cause.
        let cause = reason.strip_prefix("os error at ").and_then(|rest| rest.split_once(": "));
        cannot_open(cause.map_or(&*reason, |(_, cause)| cause))
            .with_remedy("run under X11 or Wayland, or render offscreen")
    })
}

pub(super) fn cannot_open(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Window, format!("cannot open a window: {cause}"))
}

/// `WAYLAND_DISPLAY` often outlives its compositor, as in a terminal multiplexer or a container.
fn has_compositor() -> bool {
    // An absolute name replaces the folder.
    let socket = |name| PathBuf::from(variable("XDG_RUNTIME_DIR").unwrap_or_default()).join(name);
    variable("WAYLAND_SOCKET").is_some()
        || variable("WAYLAND_DISPLAY").is_some_and(|name| UnixStream::connect(socket(name)).is_ok())
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}
