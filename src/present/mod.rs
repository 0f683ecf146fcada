//! Shows images in a window, or draws them to an offscreen target by the same pass.

mod direct;
mod fence;
mod options;
mod painter;
mod pass;
mod relay;
mod screen;
mod stand_in;
mod surface;
mod swapchain;

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use ash::vk;
use raw_window_handle::{HasDisplayHandle, HasWindowHandle};

pub use self::options::{PresentOptions, Route};
use self::{
    direct::Direct,
    painter::{Destination, Output, Painter},
    relay::Relay,
    stand_in::StandIn,
    surface::Window,
};
use crate::{
    error::{Error, ErrorKind, Result},
    gpu::{Gpu, Image},
    os::exclusive,
    types::{ImageDesc, Shape},
};

/// What became of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Presented {
    /// It is on its way to the target.
    Queued,
    /// The window has no area, is changing size, or took no frame for a quarter of a second. Present again later.
    Skipped,
}

/// Shows images in any [`raw_window_handle`] window, scaled to fill it.
///
/// ```no_run
/// # use std::sync::Arc;
/// # fn show(gpu: &vkcuda::Gpu, image: &vkcuda::Image, window: Arc<winit::window::Window>) -> vkcuda::Result<()> {
/// let mut presenter = vkcuda::Presenter::new(gpu, window.clone(), window.inner_size().into())?;
/// // For each frame:
/// presenter.resize(window.inner_size().into())?;
/// presenter.present(image)?;
/// # Ok(()) }
/// ```
///
/// Dropping a window's presenter waits for its frames, so that the window is free for another at once.
pub struct Presenter {
    way: Way,
    size: [u32; 2],
    device_name: String,
    relay_reason: Option<Error>,
}

enum Way {
    Direct(Box<Direct>),
    /// The lock only makes the presenter `Sync`, and is never taken.
    Relay(Box<Mutex<Relay>>),
    Offscreen(Box<Painter>),
}

impl Presenter {
    /// Presents to a window whose inner size is `size` pixels. Pass an `Arc` to go on using the window yourself.
    pub fn new(
        gpu: &Gpu,
        window: impl HasWindowHandle + HasDisplayHandle + Send + Sync + 'static,
        size: [u32; 2],
    ) -> Result<Self> {
        Self::with_options(gpu, window, size, &PresentOptions::new())
    }

    /// As [`Presenter::new`], with options.
    pub fn with_options(
        gpu: &Gpu,
        window: impl HasWindowHandle + HasDisplayHandle + Send + Sync + 'static,
        size: [u32; 2],
        options: &PresentOptions,
    ) -> Result<Self> {
        let (context, window): (_, Arc<dyn Window>) = (&gpu.context, Arc::new(window));
        options.slots(false)?;
        let relay_reason = match options.route {
            Some(Route::Offscreen) => return Self::offscreen_with_options(gpu, size, options),
            Some(Route::Relay) => None,
            forced => match Direct::new(context, &window, size, options) {
                Ok(direct) => return Ok(Self::on_gpu(gpu, Way::Direct(Box::new(direct)), size)),
                // Running out of memory once is no reason to take the slow route for good.
                Err(error)
                    if forced.is_some() || matches!(error.kind(), ErrorKind::OutOfMemory | ErrorKind::VulkanLost) =>
                {
                    return Err(error);
                }
                Err(error) => Some(error),
            },
        };
        let stand_in = StandIn::find(context, &window, size, options, relay_reason.as_ref())?;
        let device_name = stand_in.name.clone();
        tracing::info!(reason = relay_reason.as_ref().map(Error::message), "relaying frames through {device_name}");
        let way = Way::Relay(Box::new(Mutex::new(Relay::new(context, stand_in, options)?)));
        Ok(Self { way, size, device_name, relay_reason })
    }

    /// Presents to an RGBA8 image of `size`, which [`Presenter::read_pixels`] reads. It needs no display.
    pub fn offscreen(gpu: &Gpu, size: [u32; 2]) -> Result<Self> {
        Self::offscreen_with_options(gpu, size, &PresentOptions::new())
    }

    /// As [`Presenter::offscreen`], with options. Those about windows have no effect.
    pub fn offscreen_with_options(gpu: &Gpu, size: [u32; 2], options: &PresentOptions) -> Result<Self> {
        let queue = gpu.context.vulkan.queue_for(vk::QueueFlags::COMPUTE)?;
        let mut painter = Painter::new(&gpu.context, queue, Output::Offscreen, options)?;
        painter.prepare_canvas(size)?;
        Ok(Self::on_gpu(gpu, Way::Offscreen(Box::new(painter)), size))
    }

    fn on_gpu(gpu: &Gpu, way: Way, size: [u32; 2]) -> Self {
        Self { way, size, device_name: gpu.name().to_owned(), relay_reason: None }
    }

    /// Shows the first level of a 2D image, once the work that was enqueued on it has finished.
    ///
    /// The image has the usage `SAMPLED` and no integer format, and no queue or scope holds it. It is free for the next
    /// scope or queue as soon as this returns. The call waits only while too many frames are in flight.
    pub fn present(&mut self, image: &Image) -> Result<Presented> {
        check_presentable(image.desc())?;
        let queued = match &mut self.way {
            _ if self.size.contains(&0) => false,
            Way::Direct(direct) => direct.present(image, self.size)?,
            Way::Relay(relay) => exclusive(relay).present(image, self.size)?,
            Way::Offscreen(painter) => painter.paint(image, Destination::Canvas(self.size)).map(|_| true)?,
        };
        Ok(if queued { Presented::Queued } else { Presented::Skipped })
    }

    /// Follows the window's inner size, in pixels. The same size again costs nothing, and an empty one skips frames.
    ///
    /// An offscreen presenter gets a new target, which cannot be empty.
    pub fn resize(&mut self, size: [u32; 2]) -> Result<()> {
        if let Way::Offscreen(painter) = &mut self.way {
            painter.prepare_canvas(size)?;
        }
        self.size = size;
        Ok(())
    }

    /// Waits until every frame so far has been drawn and, for a window, handed to the window system.
    pub fn finish(&mut self) -> Result<()> {
        match &mut self.way {
            Way::Direct(direct) => direct.painter.context.waiter.wait(direct.painter.last()),
            Way::Relay(relay) => exclusive(relay).finish().map(drop),
            Way::Offscreen(painter) => painter.context.waiter.wait(painter.last()),
        }
    }

    /// Whether the window system has taken the frame that was just queued. Only the relay has to wait to know.
    #[cfg(feature = "window")]
    pub(crate) fn confirm(&mut self) -> Result<bool> {
        if let Way::Relay(relay) = &mut self.way { exclusive(relay).finish() } else { Ok(true) }
    }

    /// Waits for an offscreen presenter's last frame, and gives it as tight rows of RGBA bytes, from the top.
    pub fn read_pixels(&mut self) -> Result<Vec<u8>> {
        match &mut self.way {
            Way::Offscreen(painter) => painter.read_canvas(),
            _ => Err(Error::unsupported("a window's pixels cannot be read")
                .with_remedy("present the same image to Presenter::offscreen")),
        }
    }

    /// The size that was last given.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// The way by which frames reach the target.
    pub fn route(&self) -> Route {
        match &self.way {
            Way::Direct(direct) => direct.route,
            Way::Relay(_) => Route::Relay,
            Way::Offscreen(_) => Route::Offscreen,
        }
    }

    /// The Vulkan device that presents, which on [`Route::Relay`] is not the GPU.
    pub fn device_name(&self) -> &str {
        &self.device_name
    }

    /// Why the GPU cannot present by itself, where the relay was taken without being asked for.
    pub fn relay_reason(&self) -> Option<&Error> {
        self.relay_reason.as_ref()
    }
}

impl fmt::Debug for Presenter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Presenter").field("route", &self.route()).field("size", &self.size))
            .field("device_name", &self.device_name)
            .finish_non_exhaustive()
    }
}

pub(crate) fn check_presentable(desc: &ImageDesc) -> Result<()> {
    let (shape, format) = (desc.shape(), desc.format());
    if shape != Shape::D2 {
        return Err(
            Error::invalid(format!("a {shape:?} image cannot be presented")).with_remedy("draw it into a 2D one")
        );
    }
    if format.is_integer() {
        return Err(Error::invalid(format!("a {format} image cannot be presented: integers are no colours"))
            .with_remedy("use a UNORM, sRGB or float format"));
    }
    if !desc.usage().contains(vk::ImageUsageFlags::SAMPLED) {
        return Err(Error::invalid("an image without the usage SAMPLED cannot be presented")
            .with_remedy("add it to ImageDesc::with_usage"));
    }
    Ok(())
}
