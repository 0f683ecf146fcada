//! Chooses how one device presents to one window.

use std::sync::Arc;

use ash::{khr, vk};

use super::{
    PresentOptions, Route,
    surface::{Surface, Window},
};
use crate::{
    error::{Error, Result},
    types::Format,
    vulkan::{Device, Queue},
};

/// UNORM comes first, because sRGB formats allow no storage use.
const FORMATS: [Format; 4] = [Format::Bgra8Unorm, Format::Rgba8Unorm, Format::Bgra8Srgb, Format::Rgba8Srgb];

/// What stays the same when a swapchain is rebuilt.
pub(super) struct Screen {
    pub surface: Surface,
    pub device: Arc<Device>,
    /// Draws and presents.
    pub queue: Arc<Queue>,
    pub format: Format,
    /// Whether the pass writes the swapchain's images. Otherwise they are copied to.
    pub storage: bool,
    pub mode: vk::PresentModeKHR,
}

impl Screen {
    pub fn new(device: &Arc<Device>, window: &Arc<dyn Window>, options: &PresentOptions) -> Result<Self> {
        if !device.has(khr::swapchain::NAME) {
            return Err(Error::unsupported("the device has no VK_KHR_swapchain enabled"));
        }
        let surface = Surface::new(&device.instance, device.physical, window)?;
        let queue = presenting_queue(device, &surface)?;
        let format = choose_format(&surface.formats()?, options.swapchain_format)?;

        let usage = surface.capabilities()?.supported_usage_flags;
        let features = device.format_properties(format.to_vk()).optimal_tiling_features;
        let can_store = usage.contains(vk::ImageUsageFlags::STORAGE)
            && features.contains(vk::FormatFeatureFlags::STORAGE_IMAGE)
            && (format == Format::Rgba8Unorm || format == Format::Bgra8Unorm && device.writes_without_format());
        let storage = options.route.map_or(can_store, |route| route == Route::Direct);
        if storage && !can_store {
            return Err(Error::unsupported(format!("a shader cannot write this device's {format} swapchain")));
        }
        if !storage && !usage.contains(vk::ImageUsageFlags::TRANSFER_DST) {
            return Err(Error::unsupported("this device's swapchain cannot be copied to"));
        }

        let offered = surface.present_modes()?;
        let mode = [vk::PresentModeKHR::IMMEDIATE, vk::PresentModeKHR::MAILBOX]
            .into_iter()
            .find(|mode| !options.vsync && offered.contains(mode))
            .unwrap_or(vk::PresentModeKHR::FIFO);
        Ok(Self { surface, device: device.clone(), queue, format, storage, mode })
    }

    pub fn is_bgra(&self) -> bool {
        matches!(self.format, Format::Bgra8Unorm | Format::Bgra8Srgb)
    }
}

fn presenting_queue(device: &Device, surface: &Surface) -> Result<Arc<Queue>> {
    for queue in device.queues.iter().filter(|queue| queue.flags.contains(vk::QueueFlags::COMPUTE)) {
        if surface.supports(queue.family)? {
            return Ok(queue.clone());
        }
    }
    Err(Error::unsupported("none of the device's compute queues can present to this window"))
}

fn choose_format(offered: &[vk::Format], wanted: Option<Format>) -> Result<Format> {
    let usable = || FORMATS.into_iter().filter(|format| offered.contains(&format.to_vk()));
    usable().find(|&format| wanted.is_none_or(|wanted| wanted == format)).ok_or_else(|| {
        Error::unsupported(match wanted {
            Some(wanted) => format!("the swapchain cannot be {wanted}, only {:?}", usable().collect::<Vec<_>>()),
            None => format!("the window takes no 8-bit RGBA or BGRA format, only {offered:?}"),
        })
    })
}
