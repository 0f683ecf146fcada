//! The other Vulkan device, which shows the frames of a GPU that cannot present.
#![allow(unsafe_code)]

use std::{sync::Arc, time::Duration};

use ash::vk::{self, ImageLayout as Layout};

use super::{
    PresentOptions,
    canvas::{COLOUR, frame_desc, host_frame},
    relay::Outlet,
    screen::Screen,
    surface::Surface,
    swapchain::{Acquired, MOST_TRIES_A_FRAME, Swapchain},
    window::Window,
};
use crate::{
    error::{Error, ErrorKind, Result},
    sync::Core,
    types::Format,
    vulkan::{Batch, CommandRing, Device, HostBuffer, Instance, Needs, Waits},
};

pub(super) struct RelayDevice {
    name: String,
    swapchain: Swapchain,
    commands: CommandRing,
    staging: Option<HostBuffer>,
    /// Whether an upload may still be using `commands` and `staging`.
    uploading: bool,
}

impl RelayDevice {
    /// Takes the first device that can present, real GPUs before software. `refusal` is why the GPU's own cannot.
    pub fn find(
        core: &Core,
        window: &Arc<Window>,
        size: [u32; 2],
        options: &PresentOptions,
        refusal: Option<&Error>,
    ) -> Result<Box<dyn Outlet>> {
        let gpu = &core.vulkan;
        let instance = match gpu.owned {
            true => gpu.instance.clone(),
            // An engine's instance may lack the window's extensions, and its device only the swapchain's.
            false => Instance::create(None)?,
        };
        let mut candidates = instance.physical_devices()?;
        let is_software = |physical| instance.properties(physical).device_type == vk::PhysicalDeviceType::CPU;
        let has_software = candidates.iter().copied().any(is_software);
        // A GPU that has refused comes last. It may yet present from a device that shares nothing.
        let has_refused = |physical| gpu.owned && refusal.is_some() && physical == gpu.physical;
        candidates.sort_by_key(|&physical| (has_refused(physical), is_software(physical)));

        let mut message = String::from("no Vulkan device can present to this window");
        message.extend(refusal.map(|error| format!("\n  the GPU: {}", error.message())));
        for physical in candidates {
            let name = instance.identify(physical)?.name;
            let device = Device::create(&instance, physical, Needs::default());
            match device.and_then(|device| Self::new(&device, &name, window, size, options, core.waiter.timeout)) {
                Ok(found) => return Ok(Box::new(found)),
                Err(error) if error.kind() == ErrorKind::OutOfMemory => return Err(error),
                Err(error) => message += &format!("\n  {name}: {}", error.message()),
            }
        }
        #[cfg(feature = "window")]
        match super::x_server::XServer::new(window) {
            Ok(Some(server)) => return Ok(Box::new(server)),
            Ok(None) => {}
            Err(error) => message += &format!("\n  {}", error.message()),
        }
        Err(Error::new(ErrorKind::Window, message).with_remedy(match has_software {
            true => "use a screen of 24 bits a pixel, or render offscreen",
            false => "install lavapipe (Debian and Ubuntu: mesa-vulkan-drivers), or render offscreen",
        }))
    }

    fn new(
        device: &Arc<Device>,
        name: &str,
        window: &Arc<Window>,
        size: [u32; 2],
        options: &PresentOptions,
        timeout: Duration,
    ) -> Result<Self> {
        let screen = Screen::new(device, window, false, options)?;
        let commands = CommandRing::new(device, screen.surface.queue.family, 1)?;
        // SAFETY: uploads go to the surface's queue, and the only way to an upload, the relay, ends in `close`.
        let swapchain = unsafe { Swapchain::new(screen, size, timeout) }?;
        Ok(Self { name: name.to_owned(), swapchain, commands, staging: None, uploading: false })
    }

    /// # Safety
    /// No upload is pending, and the image has just been acquired from this swapchain.
    unsafe fn upload(&mut self, pixels: &[u8], size: [u32; 2], acquired: Acquired) -> Result<()> {
        let Surface { device, queue, .. } = &self.swapchain.screen.surface;
        let staging = match &mut self.staging {
            Some(staging) if staging.len() == pixels.len() => staging,
            other => other.insert(host_frame(device, size)?),
        };
        // SAFETY: no upload is pending.
        unsafe { staging.bytes() }.copy_from_slice(pixels);

        // The sizes differ when the window has changed since the frame was drawn.
        let overlap = [0, 1].map(|axis| size[axis].min(acquired.size[axis]));
        // SAFETY: the caller's promise, and both the staging buffer and the image hold the overlap.
        let commands = unsafe {
            self.commands.begin(self.commands.len() > 0)?;
            self.commands.record(|commands| {
                commands.transition(acquired.image, COLOUR, [Layout::UNDEFINED, Layout::GENERAL]);
                if overlap != acquired.size {
                    commands.clear_image(acquired.image, COLOUR);
                    commands.flush_writes();
                }
                let region = frame_desc(overlap).level_region(0).buffer_row_length(size[0]);
                commands.copy_to_image(staging.raw(), acquired.image, region);
                commands.transition(acquired.image, COLOUR, [Layout::GENERAL, Layout::PRESENT_SRC_KHR]);
                Ok(())
            })
        }?;
        let batch =
            Batch { waits: &Waits::default(), commands, signals: [None; 2], binary_signal: Some(acquired.drawn) };
        // SAFETY: the queue is drained before anything in the batch is used again or dropped.
        unsafe { queue.submit(device, &batch) }?;
        self.uploading = true;
        Ok(())
    }
}

impl Outlet for RelayDevice {
    fn name(&self) -> &str {
        &self.name
    }

    fn format(&self) -> Format {
        self.swapchain.screen.format
    }

    fn show(&mut self, pixels: &[u8], size: [u32; 2]) -> Result<bool> {
        self.swapchain.resize(size);
        for _ in 0..MOST_TRIES_A_FRAME {
            if self.uploading {
                self.swapchain.drain()?;
                self.uploading = false;
            }
            let Some(acquired) = self.swapchain.acquire(|| Ok(()))? else { break };
            // SAFETY: no upload is pending and the image is acquired. Its upload then waits for nothing.
            if unsafe { self.upload(pixels, size, acquired).and_then(|()| self.swapchain.present(|| Ok(()))) }? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Drops the device once it has finished. It is leaked if it does not, because freeing what it uses is worse.
    fn close(mut self: Box<Self>) {
        if let Err(error) = self.swapchain.drain().or_else(|_| self.swapchain.drain())
            && error.kind() != ErrorKind::VulkanLost
        {
            tracing::warn!("leaking the relay's device, which is still at work: {error}");
            std::mem::forget(self);
        }
    }
}
