//! A stand-in for the window system, for machines whose GPU cannot create a swapchain.
//!
//! It answers the surface and swapchain calls, and every other call goes to the real loader, layers and driver. Its
//! swapchains are real images of the real device. A present waits for its semaphore on the device, and then copies the
//! image to the host, where it is kept. It can also fail as real drivers do.

mod chain;
mod hooks;
mod loader;

use std::{
    collections::{BTreeMap, BTreeSet},
    ptr::NonNull,
    sync::{LazyLock, Mutex, MutexGuard},
};

use vkcuda::{
    Format,
    ash::{self, vk},
    raw_window_handle::{
        DisplayHandle, HandleError, HasDisplayHandle, HasWindowHandle, WaylandDisplayHandle, WaylandWindowHandle,
        WindowHandle,
    },
};

use self::chain::Chain;
pub use self::loader::install;

/// What the stand-in offers, how it fails, and what it has seen.
#[derive(Default)]
pub struct StandIn {
    /// The window's. As on X11, a swapchain of another size is out of date.
    pub size: [u32; 2],
    pub formats: Vec<Format>,
    /// Whether only a family without graphics can present.
    pub compute_only: bool,
    pub refuses_storage: bool,
    pub is_suboptimal: bool,
    /// Whether the fences of acquires stay pending.
    pub withholds_images: bool,
    /// How many of the next calls fail.
    pub failing_creations: u32,
    pub failing_presents: u32,

    pub swapchains_created: u32,
    /// The queue family that presents.
    pub family: (u32, vk::QueueFlags),
    frames: BTreeMap<u64, Frame>,
    presents: u64,
    chains: BTreeMap<vk::SwapchainKHR, Chain>,
    /// The fences that an acquire has signalled.
    signalled: BTreeSet<vk::Fence>,
    instance: Option<ash::Instance>,
    physical: vk::PhysicalDevice,
}

pub struct Frame {
    pub size: [u32; 2],
    pub bytes: Vec<u8>,
}

pub fn stand_in() -> MutexGuard<'static, StandIn> {
    static STATE: LazyLock<Mutex<StandIn>> = LazyLock::new(Mutex::default);
    STATE.lock().unwrap()
}

impl StandIn {
    /// Starts again with a window that works.
    pub fn reset(&mut self, size: [u32; 2], formats: &[Format]) {
        assert!(!self.has_swapchain(), "a swapchain is still alive");
        *self = Self { size, formats: formats.to_vec(), ..Self::default() };
    }

    /// Every frame that was presented, in order. The presenter has been dropped.
    pub fn take_frames(&mut self) -> Vec<Frame> {
        assert!(!self.has_swapchain(), "a swapchain is still alive");
        std::mem::take(&mut self.frames).into_values().collect()
    }

    pub fn has_swapchain(&self) -> bool {
        !self.chains.is_empty()
    }

    /// Whether the pixels of the last present have yet to arrive.
    pub fn is_presenting(&self) -> bool {
        self.chains.values().any(|chain| chain.awaits(self.presents))
    }
}

/// A window that only the stand-in can present to.
pub struct Window;

impl HasWindowHandle for Window {
    fn window_handle(&self) -> Result<WindowHandle<'_>, HandleError> {
        // SAFETY: only the stand-in sees the pointer, and does not follow it.
        Ok(unsafe { WindowHandle::borrow_raw(WaylandWindowHandle::new(NonNull::dangling()).into()) })
    }
}

impl HasDisplayHandle for Window {
    fn display_handle(&self) -> Result<DisplayHandle<'_>, HandleError> {
        // SAFETY: only the stand-in sees the pointer, and does not follow it.
        Ok(unsafe { DisplayHandle::borrow_raw(WaylandDisplayHandle::new(NonNull::dangling()).into()) })
    }
}
