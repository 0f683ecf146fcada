//! A swapchain that follows its window. The direct route and the relay both present through it.
#![allow(unsafe_code)]

use std::time::Duration;

use ash::{khr, vk};

use super::{fence::Fence, screen::Screen, surface::Surface};
use crate::{
    error::{Call, DriverCode, Error, ErrorKind, Result},
    os::Deadline,
    vulkan::{Owned, View},
};

/// How long a frame waits for the window system before it is skipped. A hidden window may never give an image back.
pub(super) const TIMEOUT: Duration = Duration::from_millis(250);
/// A window that is resized faster than swapchains can be built loses a frame, rather than holding up the caller.
pub(super) const MOST_TRIES_A_FRAME: usize = 3;
/// Drivers can fail to build a swapchain while a window or a monitor is changing. This gives that about a second.
const MOST_FAILED_REBUILDS: u32 = 20;
const PAUSE_AFTER_FAILED_REBUILD: Duration = Duration::from_millis(50);

/// An image that the window system has finished with, and whose contents are undefined.
#[derive(Clone, Copy)]
pub(super) struct Acquired {
    pub image: vk::Image,
    /// Present where the swapchain allows storage use.
    pub view: Option<vk::ImageView>,
    /// The work that draws the image signals this.
    pub drawn: vk::Semaphore,
    pub size: [u32; 2],
}

struct Slot {
    image: vk::Image,
    view: Option<Owned<vk::ImageView>>,
    /// One for each image: only acquiring an image again shows that its last present has consumed the semaphore.
    drawn: Owned<vk::Semaphore>,
}

/// One `VkSwapchainKHR`.
struct Chain {
    raw: vk::SwapchainKHR,
    functions: khr::swapchain::Device,
    slots: Vec<Slot>,
    size: [u32; 2],
    /// The image that is acquired and not yet presented. It serves the next frame if this one fails.
    held: Option<u32>,
    /// Signalled once the held image is free. Waiting on the host leaves no semaphore pending when a frame fails.
    available: Fence,
}

pub(super) struct Swapchain {
    /// Dropped before the surface in `screen`.
    chain: Option<Chain>,
    pub screen: Screen,
    window_size: [u32; 2],
    stale: bool,
    /// Whether the driver has called the swapchain suboptimal since the last frame began.
    suboptimal: bool,
    /// The size at which a rebuild has already been tried for that. Some drivers say it of every swapchain.
    suboptimal_size: Option<[u32; 2]>,
    /// In a row.
    failed_rebuilds: u32,
    timeout: Duration,
    drained: Fence,
}

impl Swapchain {
    /// Builds a swapchain at once, even for an empty window, because only that shows whether a device can present.
    ///
    /// # Safety
    /// Work on its images goes only to the surface's queue, and has finished when the swapchain is dropped.
    pub unsafe fn new(screen: Screen, size: [u32; 2], timeout: Duration) -> Result<Self> {
        let drained = Fence::new(&screen.surface.device)?;
        // SAFETY: there is no old swapchain.
        let chain = unsafe { Chain::new(&screen, size.map(|side| side.max(1)), None) }?;
        Ok(Self {
            chain,
            screen,
            window_size: size,
            stale: false,
            suboptimal: false,
            suboptimal_size: None,
            failed_rebuilds: 0,
            timeout,
            drained,
        })
    }

    pub fn resize(&mut self, size: [u32; 2]) {
        self.stale |= self.window_size != size;
        self.window_size = size;
    }

    /// The image to draw next, or `None` if the frame is to be skipped. A rebuild calls `finish_work` first.
    pub fn acquire(&mut self, finish_work: impl Fn() -> Result<()>) -> Result<Option<Acquired>> {
        self.look_for_changes()?;
        for _ in 0..MOST_TRIES_A_FRAME {
            if self.stale || self.chain.is_none() {
                finish_work()?;
                self.rebuild()?;
            }
            let Some(chain) = &mut self.chain else { break };
            match chain.acquire()? {
                Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => self.stale = true,
                Err(vk::Result::TIMEOUT) => break,
                other => {
                    let (index, suboptimal) = other.call("vkAcquireNextImageKHR")?;
                    self.suboptimal |= suboptimal;
                    let Slot { image, view, drawn } = &chain.slots[index as usize];
                    let view = view.as_ref().map(|view| view.raw);
                    let acquired = Acquired { image: *image, view, drawn: drawn.raw, size: chain.size };
                    return Ok(chain.available.wait(TIMEOUT)?.then_some(acquired));
                }
            }
        }
        Ok(None)
    }

    fn look_for_changes(&mut self) -> Result<()> {
        let Some(chain) = &self.chain else { return Ok(()) };
        // A swapchain that was built in mid-resize is not reported by every driver.
        if self.suboptimal || chain.size != self.window_size {
            self.stale |= chain.size != fit(self.window_size, &self.screen.surface.capabilities()?);
        }
        if std::mem::take(&mut self.suboptimal) {
            self.stale |= self.suboptimal_size.replace(chain.size) != Some(chain.size);
        }
        Ok(())
    }

    /// Leaves no swapchain where this frame is to be skipped.
    fn rebuild(&mut self) -> Result<()> {
        self.drain()?;
        // SAFETY: the queue has been drained. The old swapchain is retired even if this fails.
        match unsafe { Chain::new(&self.screen, self.window_size, self.chain.take()) } {
            Ok(chain) => (self.chain, self.stale, self.failed_rebuilds) = (chain, false, 0),
            Err(error) if may_pass(&error) && self.failed_rebuilds < MOST_FAILED_REBUILDS => {
                tracing::warn!("skipping a frame: {error}");
                self.failed_rebuilds += 1;
                Deadline::after(PAUSE_AFTER_FAILED_REBUILD).poll(|| false);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Presents the acquired image if `ready` succeeds. Gives `false` if the swapchain turns out to be out of date.
    ///
    /// # Safety
    /// Work has been submitted that leaves the image in `PRESENT_SRC_KHR` and signals its semaphore. Once `ready` has
    /// succeeded, so has every signal that this work depends on.
    pub unsafe fn present(&mut self, ready: impl FnOnce() -> Result<()>) -> Result<bool> {
        let Some(chain) = &mut self.chain else { return Ok(false) };
        let Some(index) = chain.held.take() else { return Ok(false) };
        // A failure from here on leaves the semaphore signalled, so that only a rebuild helps.
        let was_stale = std::mem::replace(&mut self.stale, true);
        ready()?;
        let (drawn, chains, indices) = ([chain.slots[index as usize].drawn.raw], [chain.raw], [index]);
        let info = vk::PresentInfoKHR::default().wait_semaphores(&drawn).swapchains(&chains).image_indices(&indices);
        let Surface { device, queue, window, .. } = &self.screen.surface;
        window.notify();
        // SAFETY: the queue is locked and supports the surface, the image is acquired, and the caller has drawn it.
        let present = |queue| device.quirks.serialised(|| unsafe { chain.functions.queue_present(queue, &info) });
        match queue.with(present)? {
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => Ok(false),
            other => {
                self.suboptimal |= other.call("vkQueuePresentKHR")?;
                self.stale = was_stale;
                Ok(true)
            }
        }
    }

    /// Waits for what the queue has been given so far, presents included. Unlike idling, this holds no lock meanwhile.
    pub fn drain(&mut self) -> Result<()> {
        let Surface { device, queue, .. } = &self.screen.surface;
        let timeout = self.timeout;
        let wait = |fence: &mut Fence| match fence.wait(timeout)? {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Timeout, format!("presenting did not finish within {timeout:?}"))),
        };
        wait(&mut self.drained)?;
        let fence = self.drained.prepare()?;
        // SAFETY: the fence is reset and of the queue's device, and a `Fence` is not destroyed while it is pending.
        unsafe { queue.submit_raw(device, &[], fence) }?;
        self.drained.pending = true;
        wait(&mut self.drained)?;
        self.chain.as_mut().map_or(Ok(()), |chain| wait(&mut chain.available))
    }
}

impl Chain {
    /// Gives `None` while the window has no area or is changing.
    ///
    /// # Safety
    /// `old` is of this screen, and no pending work uses it.
    unsafe fn new(screen: &Screen, window_size: [u32; 2], old: Option<Self>) -> Result<Option<Self>> {
        let (Screen { surface, format, .. }, device) = (screen, &screen.surface.device);
        let offer = surface.capabilities()?;
        let [width, height] = fit(window_size, &offer);
        if width == 0 || height == 0 {
            return Ok(None);
        }
        let most_images = if offer.max_image_count == 0 { u32::MAX } else { offer.max_image_count };
        let alpha = offer.supported_composite_alpha.as_raw();
        let info = vk::SwapchainCreateInfoKHR::default()
            .surface(surface.raw)
            .min_image_count(offer.min_image_count.max(3).min(most_images))
            .image_format(format.to_vk())
            .image_color_space(vk::ColorSpaceKHR::SRGB_NONLINEAR)
            .image_extent(vk::Extent2D { width, height })
            .image_array_layers(1)
            .image_usage(if screen.storage { vk::ImageUsageFlags::STORAGE } else { vk::ImageUsageFlags::TRANSFER_DST })
            .pre_transform(offer.current_transform)
            // The lowest bit is OPAQUE. Any other does as well, because the pass writes an alpha of 1.
            .composite_alpha(vk::CompositeAlphaFlagsKHR::from_raw(alpha & alpha.wrapping_neg()))
            .present_mode(screen.mode)
            .clipped(true)
            .old_swapchain(old.as_ref().map_or(vk::SwapchainKHR::null(), |old| old.raw));

        let available = Fence::new(device)?;
        let functions = khr::swapchain::Device::new(&device.instance.raw, &device.raw);
        // SAFETY: the extension is enabled, and the surface offers everything that is asked for.
        let raw = match device.quirks.serialised(|| unsafe { functions.create_swapchain(&info, None) }) {
            // The window has changed since the query.
            Err(vk::Result::ERROR_OUT_OF_DATE_KHR) => return Ok(None),
            other => other.call("vkCreateSwapchainKHR")?,
        };
        let mut chain = Self { raw, functions, slots: Vec::new(), size: [width, height], held: None, available };
        // SAFETY: the swapchain was just made.
        for image in unsafe { chain.functions.get_swapchain_images(raw) }.call("vkGetSwapchainImagesKHR")? {
            // SAFETY: the image is of this format and has the usage `STORAGE`.
            let view = || unsafe { device.view(image, &View::first_2d(format.to_vk(), format.aspect())) };
            let view = screen.storage.then(view).transpose()?;
            // SAFETY: a plain binary semaphore.
            let drawn =
                unsafe { device.own("vkCreateSemaphore", device.raw.create_semaphore(&Default::default(), None)) }?;
            chain.slots.push(Slot { image, view, drawn });
        }
        Ok(Some(chain))
    }

    /// The held image's index, and whether the swapchain no longer suits the window.
    fn acquire(&mut self) -> Result<ash::prelude::VkResult<(u32, bool)>> {
        if let Some(index) = self.held {
            return Ok(Ok((index, false)));
        }
        let fence = self.available.prepare()?;
        // SAFETY: the fence is reset, the timeout is finite, and `&mut self` gives the swapchain to this thread.
        let acquire =
            |timeout| unsafe { self.functions.acquire_next_image(self.raw, timeout, Default::default(), fence) };
        let acquired = self.available.device().quirks.blocking(TIMEOUT, acquire);
        Ok(acquired
            .and_then(|acquired| acquired.ok_or(vk::Result::TIMEOUT))
            .inspect(|&(index, _)| (self.held, self.available.pending) = (Some(index), true)))
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.view = None);
        // SAFETY: no pending work uses its images, as `Swapchain::new` requires, and `available` keeps the device alive.
        self.available.device().quirks.serialised(|| unsafe { self.functions.destroy_swapchain(self.raw, None) });
    }
}

/// Whether building a swapchain may work later, after failing with this error.
fn may_pass(error: &Error) -> bool {
    let passing = [vk::Result::ERROR_INITIALIZATION_FAILED, vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR];
    passing.iter().any(|&status| error.driver_code() == Some(DriverCode::Vulkan(status)))
}

/// On Wayland the swapchain sets the window's size, and on X11 both limits are the window's size.
fn fit([width, height]: [u32; 2], offer: &vk::SurfaceCapabilitiesKHR) -> [u32; 2] {
    let (least, most) = (offer.min_image_extent, offer.max_image_extent);
    [width.max(least.width).min(most.width), height.max(least.height).min(most.height)]
}
