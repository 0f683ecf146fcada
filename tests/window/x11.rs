//! Looks at and acts on a window as another client of the X server does.

use std::{process::Command, sync::Arc};

use anyhow::Result;
use winit::{dpi::PhysicalSize, event_loop::EventLoop, platform::x11::EventLoopBuilderExtX11, window::Window};
use x11rb::{
    connection::Connection,
    protocol::{
        Event,
        xproto::{
            AtomEnum, ClientMessageEvent, ConfigureWindowAux, ConnectionExt, EventMask, ImageFormat, PropMode,
            SELECTION_NOTIFY_EVENT, SelectionNotifyEvent, WindowClass,
        },
    },
    rust_connection::RustConnection,
    wrapper::ConnectionExt as _,
};

use crate::isolation::eventually;

pub struct Observer {
    connection: RustConnection,
    id: u32,
}

impl Observer {
    /// Waits for the window whose title starts with `name`.
    pub fn find(name: &str) -> Result<Self> {
        let (connection, screen) = x11rb::connect(None)?;
        let root = connection.setup().roots[screen].root;
        let id = eventually("the window opened", || {
            let windows = connection.query_tree(root).ok()?.reply().ok()?.children;
            windows.into_iter().find(|&id| title(&connection, id).is_ok_and(|title| title.starts_with(name)))
        });
        Ok(Self { connection, id })
    }

    pub fn title(&self) -> String {
        title(&self.connection, self.id).unwrap()
    }

    pub fn exists(&self) -> bool {
        title(&self.connection, self.id).is_ok()
    }

    /// What is on the screen, as opaque RGBA.
    pub fn pixels(&self, [width, height]: [u32; 2]) -> Option<Vec<u8>> {
        let asked = self.connection.get_image(ImageFormat::Z_PIXMAP, self.id, 0, 0, width as u16, height as u16, !0);
        let reply = asked.ok()?.reply().ok()?;
        let bits = u32::from(reply.depth / 3);
        let rgba = |word: u32| [3, 2, 1].map(|end| (word >> (end * bits - 8)) as u8).into_iter().chain([255]);
        Some(reply.data.as_chunks().0.iter().flat_map(|&pixel| rgba(u32::from_le_bytes(pixel))).collect())
    }

    #[track_caller]
    pub fn await_pixels(&self, size: [u32; 2], expected: &[u8], what: impl std::fmt::Debug) {
        eventually(&format!("the screen showed {what:?}"), || (self.pixels(size)? == expected).then_some(()));
    }

    pub fn resize(&self, [width, height]: [u32; 2]) -> Result<()> {
        Ok(self
            .connection
            .configure_window(self.id, &ConfigureWindowAux::new().width(width).height(height))?
            .check()?)
    }

    pub fn hide(&self) -> Result<()> {
        Ok(self.connection.unmap_window(self.id)?.check()?)
    }

    pub fn restore(&self) -> Result<()> {
        Ok(self.connection.map_window(self.id)?.check()?)
    }

    pub fn destroy(&self) -> Result<()> {
        Ok(self.connection.destroy_window(self.id)?.check()?)
    }

    /// What a window manager's close button does.
    pub fn close(&self) -> Result<()> {
        let atom = |name: &[u8]| anyhow::Ok(self.connection.intern_atom(false, name)?.reply()?.atom);
        let event =
            ClientMessageEvent::new(32, self.id, atom(b"WM_PROTOCOLS")?, [atom(b"WM_DELETE_WINDOW")?, 0, 0, 0, 0]);
        Ok(self.connection.send_event(false, self.id, EventMask::NO_EVENT, event)?.check()?)
    }

    /// Where the cursor is, from the window's corner.
    pub fn cursor(&self) -> Result<[i16; 2]> {
        let pointer = self.connection.query_pointer(self.id)?.reply()?;
        Ok([pointer.win_x, pointer.win_y])
    }

    /// What a file manager does, by the XDND protocol. The window must be taking events meanwhile.
    pub fn drop_files(&self, uri_list: &str) -> Result<()> {
        let (x, source) = (&self.connection, self.connection.generate_id()?);
        let atom = |name: &str| anyhow::Ok(x.intern_atom(false, name.as_bytes())?.reply()?.atom);
        let send = |name, words: [u32; 5]| {
            let event = ClientMessageEvent::new(32, self.id, atom(name)?, words);
            anyhow::Ok(x.send_event(false, self.id, EventMask::NO_EVENT, event)?.check()?)
        };
        x.create_window(
            0,
            source,
            x.setup().roots[0].root,
            0,
            0,
            1,
            1,
            0,
            WindowClass::INPUT_ONLY,
            0,
            &Default::default(),
        )?;
        x.set_selection_owner(source, atom("XdndSelection")?, x11rb::CURRENT_TIME)?;
        send("XdndEnter", [source, 5 << 24, atom("text/uri-list")?, 0, 0])?;
        send("XdndPosition", [source, 0, 0, x11rb::CURRENT_TIME, atom("XdndActionCopy")?])?;
        let request = loop {
            if let Event::SelectionRequest(request) = x.wait_for_event()? {
                break request;
            }
        };
        let (time, requestor, selection) = (request.time, request.requestor, request.selection);
        let (target, property, response_type) = (request.target, request.property, SELECTION_NOTIFY_EVENT);
        x.change_property8(PropMode::REPLACE, requestor, property, target, uri_list.as_bytes())?;
        let answer = SelectionNotifyEvent { response_type, sequence: 0, time, requestor, selection, target, property };
        x.send_event(false, requestor, EventMask::NO_EVENT, answer)?;
        send("XdndDrop", [source, 0, x11rb::CURRENT_TIME, 0, 0])
    }

    /// Gives the window the keyboard, and sends it real input.
    pub fn xdotool(&self, script: &str) -> Result<()> {
        let status =
            Command::new("xdotool").args(["windowfocus", &self.id.to_string()]).args(script.split(' ')).status()?;
        anyhow::ensure!(status.success(), "xdotool {script} failed");
        Ok(())
    }
}

fn title(connection: &RustConnection, id: u32) -> Result<String> {
    let name = connection.get_property(false, id, AtomEnum::WM_NAME, AtomEnum::ANY, 0, 1024)?.reply()?;
    Ok(String::from_utf8(name.value)?)
}

/// A program's own window, for a bare presenter.
pub fn own_window(size: [u32; 2]) -> Result<(Arc<Window>, Observer)> {
    let event_loop = Box::leak(Box::new(EventLoop::builder().with_any_thread(true).build()?));
    let attributes = Window::default_attributes().with_title("own").with_inner_size(PhysicalSize::<u32>::from(size));
    #[allow(deprecated, reason = "these tests need no events")]
    let window = event_loop.create_window(attributes)?;
    Ok((Arc::new(window), Observer::find("own")?))
}
