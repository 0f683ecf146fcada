//! The other Vulkan device, which shows the frames of a GPU that cannot present.
#![allow(unsafe_code)]

use std::{sync::Arc, time::Duration};

use ash::vk::{self, ImageLayout as Layout};

use super::{
    PresentOptions, Route,
    painter::{COLOUR, frame_desc, host_frame},
    screen::Screen,
    surface::Window,
    swapchain::Swapchain,
};
use crate::{
    error::{Error, ErrorKind, Result},
    sync::Core,
    vulkan::{Batch, CommandRing, Device, HostBuffer, Instance, Needs, Waits},
};

pub(super) struct StandIn {
    pub name: String,
    swapchain: Swapchain,
    commands: CommandRing,
    staging: Option<HostBuffer>,
    /// Whether an upload may still be using `commands` and `staging`.
    uploading: bool,
}

impl StandIn {
    /// Takes the first device that can present, real GPUs before software. `refusal` is why the GPU's own cannot.
    pub fn find(
        core: &Core,
        window: &Arc<dyn Window>,
        size: [u32; 2],
        options: &PresentOptions,
        refusal: Option<&Error>,
    ) -> Result<Self> {
        let gpu = &core.vulkan;
        let instance = match gpu.owned {
            true => gpu.instance.clone(),
            // An engine's instance may lack the window's extensions, and its device only the swapchain's.
            false => Instance::create(None)?,
        };
        let mut candidates = instance.physical_devices()?;
        candidates.retain(|&physical| !(gpu.owned && refusal.is_some() && physical == gpu.physical));
        candidates.sort_by_key(|&physical| instance.properties(physical).device_type == vk::PhysicalDeviceType::CPU);

        let mut message = String::from("no Vulkan device can present to this window");
        message.extend(refusal.map(|error| format!("\n  the GPU: {}", error.message())));
        for physical in candidates {
            let name = instance.identify(physical)?.name;
            let device = Device::create(&instance, physical, Needs::default());
            match device.and_then(|device| Self::new(&device, &name, window, size, options, core.waiter.timeout)) {
                Ok(stand_in) => return Ok(stand_in),
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
                Err(error) => message += &format!("\n  {name}: {}", error.message()),
            }
        }
        Err(Error::new(ErrorKind::Window, message)
            .with_remedy("install lavapipe (Debian and Ubuntu: mesa-vulkan-drivers), or render offscreen"))
    }

    fn new(
        device: &Arc<Device>,
        name: &str,
        window: &Arc<dyn Window>,
        size: [u32; 2],
        options: &PresentOptions,
        timeout: Duration,
    ) -> Result<Self> {
        let screen = Screen::new(device, window, &options.with_route(Route::Relay))?;
        let commands = CommandRing::new(device, screen.queue.family, 1)?;
        let swapchain = Swapchain::new(screen, size, timeout)?;
        Ok(Self { name: name.to_owned(), swapchain, commands, staging: None, uploading: false })
    }

    pub fn is_bgra(&self) -> bool {
        self.swapchain.screen.is_bgra()
    }

    /// Presents tight rows of pixels, in the swapchain's order of channels. Gives whether they are shown.
    pub fn show(&mut self, pixels: &[u8], size: [u32; 2]) -> Result<bool> {
        if self.uploading {
            self.swapchain.drain()?;
            self.uploading = false;
        }
        self.swapchain.resize(size);
        let Some(acquired) = self.swapchain.acquire(|| Ok(()))? else { return Ok(false) };
        let Screen { device, queue, .. } = &self.swapchain.screen;
        let staging = match &mut self.staging {
            Some(staging) if staging.len() == pixels.len() => staging,
            other => other.insert(host_frame(device, size)?),
        };
        staging.bytes().copy_from_slice(pixels);

        // The sizes differ when the window has changed since the frame was drawn.
        let overlap = [0, 1].map(|axis| size[axis].min(acquired.size[axis]));
        let commands = self.commands.record(self.commands.len() > 0, |commands| {
            commands.transition(acquired.image, COLOUR, [Layout::UNDEFINED, Layout::GENERAL]);
            if overlap != acquired.size {
                commands.clear_image(acquired.image, COLOUR);
                commands.flush_writes();
            }
            let region = frame_desc(overlap).level_region(0).buffer_row_length(size[0]);
            commands.copy_to_image(staging.raw(), acquired.image, region);
            commands.transition(acquired.image, COLOUR, [Layout::GENERAL, Layout::PRESENT_SRC_KHR]);
            Ok(())
        })?;
        let batch =
            Batch { waits: &Waits::default(), commands, signals: [None; 2], binary_signal: Some(acquired.drawn) };
        // SAFETY: the queue is drained before anything in the batch is used again or dropped.
        unsafe { queue.submit(device, &batch) }?;
        self.uploading = true;
        self.swapchain.present(|| Ok(()))
    }

    /// Drops the device once it has finished. It is leaked if it does not, because freeing what it uses is worse.
    pub fn close(mut self) {
        if let Err(error) = self.swapchain.drain().or_else(|_| self.swapchain.drain())
            && error.kind() != ErrorKind::VulkanLost
        {
            tracing::warn!("leaking the relay's device, which is still at work: {error}");
            std::mem::forget(self);
        }
    }
}
