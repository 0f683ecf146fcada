//! Shows images in a window, or draws them to an offscreen target by the same pass.

mod canvas;
mod direct;
mod display;
mod fence;
mod options;
pub(crate) mod overlay;
mod painter;
mod pass;
mod relay;
mod relay_device;
mod route;
mod scaling;
mod screen;
mod steps;
mod surface;
mod swapchain;
mod window;
#[cfg(feature = "window")]
mod x_server;

use std::{fmt, sync::Arc};

use ash::vk;
use raw_window_handle::{HasDisplayHandle, HasWindowHandle};

use self::{
    display::Display,
    overlay::Overlay,
    painter::{Destination, Painter},
    steps::Output,
    window::Window,
};
pub use self::{
    options::{PresentOptions, ToneCurve},
    route::Route,
    scaling::Scaling,
};
use crate::{
    error::{Error, Result},
    gpu::{Gpu, Image, Readback},
    types::{Format, ImageDesc, Shape},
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

/// Shows images in any [`raw_window_handle`] window.
///
/// ```no_run
/// # use std::sync::Arc;
/// # fn show(gpu: &vkcuda::Gpu, image: &vkcuda::Image, window: Arc<winit::window::Window>) -> vkcuda::Result<()> {
/// let mut presenter = vkcuda::Presenter::new(gpu, window.clone(), window.inner_size().into())?;
/// let notified = window.clone();
/// presenter.set_pre_present_notify(move || notified.pre_present_notify());
/// // On each `RedrawRequested`:
/// presenter.resize(window.inner_size().into())?;
/// presenter.present(image)?;
/// window.request_redraw();
/// # Ok(()) }
/// ```
///
/// Dropping a window's presenter waits for its frames, so that the window is free for another at once.
pub struct Presenter {
    target: Target,
    size: [u32; 2],
}

enum Target {
    Window(Box<Display>),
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
        if options.route == Some(Route::Offscreen) {
            return Self::offscreen_with_options(gpu, size, options);
        }
        options.check()?;
        let display = Display::new(&gpu.context, Window::new(window), size, options)?;
        Ok(Self { target: Target::Window(Box::new(display)), size })
    }

    /// Presents to an RGBA8 image of `size`, which [`Presenter::read_pixels`] reads. It needs no display.
    pub fn offscreen(gpu: &Gpu, size: [u32; 2]) -> Result<Self> {
        Self::offscreen_with_options(gpu, size, &PresentOptions::new())
    }

    /// As [`Presenter::offscreen`], with options. Those about windows have no effect.
    pub fn offscreen_with_options(gpu: &Gpu, size: [u32; 2], options: &PresentOptions) -> Result<Self> {
        options.check()?;
        let queue = gpu.context.vulkan.queue_for(vk::QueueFlags::COMPUTE)?;
        let mut painter = Painter::new(&gpu.context, queue, Output::Offscreen, options)?;
        painter.prepare_canvas(size)?;
        Ok(Self { target: Target::Offscreen(Box::new(painter)), size })
    }

    /// Has `notify` called just before each frame goes to the window system, and not for a frame that is skipped.
    ///
    /// Call winit's `pre_present_notify` from it: on Wayland, winit sends no `RedrawRequested` after that call until a
    /// frame has arrived. The relay calls `notify` on its own thread.
    pub fn set_pre_present_notify(&mut self, notify: impl Fn() + Send + Sync + 'static) {
        self.display().inspect(|display| display.window.set_notify(Arc::new(notify)));
    }

    /// Shows the first level of a 2D image, once the work that was enqueued on it has finished.
    ///
    /// The image has the usage `SAMPLED` and no integer format, and no queue or scope holds it. It is free for the next
    /// scope or queue as soon as this returns. The call waits only while too many frames are in flight.
    pub fn present(&mut self, image: &Image) -> Result<Presented> {
        self.present_under(image, None)
    }

    /// As [`Presenter::present`], with an overlay on top.
    #[allow(unsafe_code)]
    pub(crate) fn present_under(&mut self, image: &Image, overlay: Option<&Overlay>) -> Result<Presented> {
        check_presentable(image.desc())?;
        let queued = match &mut self.target {
            _ if self.size.contains(&0) => false,
            Target::Window(display) => display.present(image, overlay, self.size)?,
            Target::Offscreen(painter) => {
                // SAFETY: the image is checked, and the canvas is the painter's own.
                unsafe { painter.paint(image, overlay, Destination::Canvas(self.size)) }.map(|_| true)?
            }
        };
        Ok(if queued { Presented::Queued } else { Presented::Skipped })
    }

    /// Follows the window's inner size, in pixels. The same size again costs nothing, and an empty one skips frames.
    ///
    /// An offscreen presenter gets a new target, which cannot be empty.
    pub fn resize(&mut self, size: [u32; 2]) -> Result<()> {
        if let Target::Offscreen(painter) = &mut self.target {
            painter.prepare_canvas(size)?;
        }
        self.size = size;
        Ok(())
    }

    /// Waits until every frame so far has been drawn and, for a window, handed to the window system.
    pub fn finish(&mut self) -> Result<()> {
        match &mut self.target {
            Target::Window(display) => display.finish(),
            Target::Offscreen(painter) => painter.finish(),
        }
    }

    /// Whether the window system has taken the frame that was just queued. Only the relay has to wait to know.
    #[cfg(feature = "window")]
    pub(crate) fn confirm(&mut self) -> Result<bool> {
        if let Target::Window(display) = &mut self.target { display.confirm() } else { Ok(true) }
    }

    /// Waits for an offscreen presenter's last frame, and gives it as tight rows of RGBA bytes, from the top.
    pub fn read_pixels(&mut self) -> Result<Vec<u8>> {
        self.start_read_pixels()?.to_vec()
    }

    /// As [`Presenter::read_pixels`], but it does not wait, so that the next frame can be drawn meanwhile.
    pub fn start_read_pixels(&mut self) -> Result<Readback> {
        match &mut self.target {
            Target::Offscreen(painter) => painter.read_canvas(),
            _ => Err(Error::unsupported("a window's pixels cannot be read")
                .with_remedy("present the same image to Presenter::offscreen")),
        }
    }

    /// The size that was last given.
    pub fn size(&self) -> [u32; 2] {
        self.size
    }

    /// The way by which frames reach the target. It can change until the first frame has been queued.
    pub fn route(&self) -> Route {
        self.display().map_or(Route::Offscreen, |display| display.route)
    }

    /// The format of the window's swapchain. There is none offscreen.
    pub fn swapchain_format(&self) -> Option<Format> {
        self.display()?.format
    }

    /// What presents: the GPU or, on [`Route::Relay`], another Vulkan device or the X server.
    pub fn device_name(&self) -> &str {
        match &self.target {
            Target::Window(display) => &display.device_name,
            Target::Offscreen(painter) => &painter.context.name,
        }
    }

    /// Why the GPU cannot present by itself, where the relay was taken without being asked for.
    pub fn relay_reason(&self) -> Option<&Error> {
        self.display().filter(|display| display.route == Route::Relay)?.refusal.as_ref()
    }

    fn display(&self) -> Option<&Display> {
        if let Target::Window(display) = &self.target { Some(display) } else { None }
    }
}

impl fmt::Debug for Presenter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Presenter").field("route", &self.route()).field("size", &self.size))
            .field("device_name", &self.device_name())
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
