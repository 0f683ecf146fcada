//! Chooses how one device presents to one window.

use std::sync::Arc;

use ash::vk;

use super::{PresentOptions, surface::Surface, window::Window};
use crate::{
    error::{Error, Result},
    types::Format,
    vulkan::Device,
};

/// UNORM comes first, because sRGB formats allow no storage use.
const EIGHT_BITS: &[Format] = &[Format::Bgra8Unorm, Format::Rgba8Unorm, Format::Bgra8Srgb, Format::Rgba8Srgb];
const TEN_BITS: &[Format] = &[Format::Rgb10A2Unorm, Format::Bgr10A2Unorm];

/// What stays the same when a swapchain is rebuilt. The surface offers all of it.
pub(super) struct Screen {
    pub surface: Surface,
    pub format: Format,
    /// Whether the pass writes the swapchain's images. Otherwise they are copied to.
    pub storage: bool,
    pub mode: vk::PresentModeKHR,
}

impl Screen {
    pub fn new(device: &Arc<Device>, window: &Arc<Window>, storage: bool, options: &PresentOptions) -> Result<Self> {
        let surface = Surface::new(device, window)?;
        let format = choose_format(&surface.formats()?, options)?;
        if format.is_packed() && window.is_on_x11() && device.quirks.loses_ten_bit_frames_on_x11 {
            return Err(Error::unsupported("lavapipe cannot present to an X window of depth 30"));
        }

        let usage = surface.capabilities()?.supported_usage_flags;
        // Every device can store to RGBA8.
        let can_store = || Ok::<_, Error>(format == Format::Rgba8Unorm || device.stores_unformatted(format.to_vk())?);
        if storage && !(usage.contains(vk::ImageUsageFlags::STORAGE) && can_store()?) {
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
        Ok(Self { surface, format, storage, mode })
    }
}

fn choose_format(offered: &[vk::Format], options: &PresentOptions) -> Result<Format> {
    let mut usable = if options.ten_bits { [TEN_BITS, EIGHT_BITS] } else { [EIGHT_BITS, TEN_BITS] }.concat();
    usable.retain(|format| offered.contains(&format.to_vk()));
    let wanted = options.swapchain_format;
    usable.iter().copied().find(|&format| wanted.is_none_or(|wanted| wanted == format)).ok_or_else(|| {
        Error::unsupported(match wanted {
            Some(wanted) => format!("the swapchain cannot be {wanted}, only {usable:?}"),
            None => format!("the window takes no format of 8 or 10 bits a channel, only {offered:?}"),
        })
    })
}
