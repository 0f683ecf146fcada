//! The program's window, as a presenter knows it.

use std::sync::{Arc, Mutex};

use raw_window_handle::{HasDisplayHandle, HasWindowHandle, RawWindowHandle};

use crate::os::lock;

pub(super) trait Handles: HasWindowHandle + HasDisplayHandle + Send + Sync {}

impl<T: HasWindowHandle + HasDisplayHandle + Send + Sync> Handles for T {}

type Notify = Arc<dyn Fn() + Send + Sync>;

pub(super) struct Window {
    pub handles: Box<dyn Handles>,
    notify: Mutex<Option<Notify>>,
}

impl Window {
    pub fn new(handles: impl Handles + 'static) -> Arc<Self> {
        Arc::new(Self { handles: Box::new(handles), notify: Mutex::default() })
    }

    pub fn is_on_x11(&self) -> bool {
        matches!(
            self.handles.window_handle().map(|it| it.as_raw()),
            Ok(RawWindowHandle::Xlib(_) | RawWindowHandle::Xcb(_))
        )
    }

    pub fn set_notify(&self, notify: Notify) {
        *lock(&self.notify) = Some(notify);
    }

    /// Tells the program that a frame is about to go to the window system.
    pub fn notify(&self) {
        let notify = lock(&self.notify).clone();
        notify.inspect(|notify| notify());
    }
}
