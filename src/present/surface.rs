//! A window's Vulkan surface, and what a device can do with it.
#![allow(unsafe_code)]

use std::sync::Arc;

use ash::{khr, vk};
use raw_window_handle::{HandleError, HasDisplayHandle, HasWindowHandle, RawWindowHandle};

use crate::{
    error::{Call, Error, ErrorKind, Result},
    vulkan::Instance,
};

pub(super) trait Window: HasWindowHandle + HasDisplayHandle + Send + Sync {}

impl<T: HasWindowHandle + HasDisplayHandle + Send + Sync> Window for T {}

/// The surface of one window, as one physical device sees it.
pub(super) struct Surface {
    pub raw: vk::SurfaceKHR,
    physical: vk::PhysicalDevice,
    functions: khr::surface::Instance,
    _instance: Arc<Instance>,
    _window: Arc<dyn Window>,
}

impl Surface {
    pub fn new(instance: &Arc<Instance>, physical: vk::PhysicalDevice, window: &Arc<dyn Window>) -> Result<Self> {
        let no_handle =
            |error: HandleError| Error::new(ErrorKind::Window, format!("the window has no handle: {error}"));
        let display = window.display_handle().map_err(no_handle)?.as_raw();
        let handle = window.window_handle().map_err(no_handle)?.as_raw();
        let create = match handle {
            RawWindowHandle::Xlib(_) => c"vkCreateXlibSurfaceKHR",
            RawWindowHandle::Xcb(_) => c"vkCreateXcbSurfaceKHR",
            RawWindowHandle::Wayland(_) => c"vkCreateWaylandSurfaceKHR",
            _ => return Err(Error::unsupported("only X11 and Wayland windows can be presented to")),
        };
        // ash aborts on a call to a function whose extension is not enabled.
        // SAFETY: the instance is alive.
        if unsafe { instance.entry.get_instance_proc_addr(instance.raw.handle(), create.as_ptr()) }.is_none() {
            return Err(Error::unsupported(format!("the Vulkan instance has no {create:?}")));
        }
        // SAFETY: the handles stay valid for as long as the window, which the result keeps.
        let raw = unsafe { ash_window::create_surface(&instance.entry, &instance.raw, display, handle, None) }
            .call(&create.to_string_lossy())?;
        let functions = khr::surface::Instance::new(&instance.entry, &instance.raw);
        Ok(Self { raw, physical, functions, _instance: instance.clone(), _window: window.clone() })
    }

    pub fn supports(&self, family: u32) -> Result<bool> {
        // SAFETY: the surface and the device are of one instance, and callers pass a family of that device.
        unsafe { self.functions.get_physical_device_surface_support(self.physical, family, self.raw) }
            .call("vkGetPhysicalDeviceSurfaceSupportKHR")
    }

    pub fn capabilities(&self) -> Result<vk::SurfaceCapabilitiesKHR> {
        // SAFETY: callers have found a family that supports the surface.
        unsafe { self.functions.get_physical_device_surface_capabilities(self.physical, self.raw) }
            .call("vkGetPhysicalDeviceSurfaceCapabilitiesKHR")
    }

    /// The formats that the display takes as sRGB-encoded.
    pub fn formats(&self) -> Result<Vec<vk::Format>> {
        // SAFETY: callers have found a family that supports the surface.
        let formats = unsafe { self.functions.get_physical_device_surface_formats(self.physical, self.raw) }
            .call("vkGetPhysicalDeviceSurfaceFormatsKHR")?;
        let ordinary = formats.iter().filter(|offer| offer.color_space == vk::ColorSpaceKHR::SRGB_NONLINEAR);
        Ok(ordinary.map(|offer| offer.format).collect())
    }

    pub fn present_modes(&self) -> Result<Vec<vk::PresentModeKHR>> {
        // SAFETY: callers have found a family that supports the surface.
        unsafe { self.functions.get_physical_device_surface_present_modes(self.physical, self.raw) }
            .call("vkGetPhysicalDeviceSurfacePresentModesKHR")
    }
}

impl Drop for Surface {
    fn drop(&mut self) {
        // SAFETY: whoever makes a swapchain of this surface drops that first.
        unsafe { self.functions.destroy_surface(self.raw, None) }
    }
}
