//! Presents from the GPU's own swapchain.

use std::sync::Arc;

use super::{
    PresentOptions, Route,
    painter::{Destination, Output, Painter},
    screen::Screen,
    surface::Window,
    swapchain::Swapchain,
};
use crate::{
    error::{ErrorKind, Result},
    gpu::{Context, Image},
};

pub(super) struct Direct {
    /// `None` only while dropping.
    swapchain: Option<Swapchain>,
    pub route: Route,
    pub painter: Painter,
}

impl Direct {
    pub fn new(
        context: &Arc<Context>,
        window: &Arc<dyn Window>,
        size: [u32; 2],
        options: &PresentOptions,
    ) -> Result<Self> {
        let screen = Screen::new(&context.vulkan, window, options)?;
        let route = if screen.storage { Route::Direct } else { Route::Copy };
        let painter = Painter::new(context, &screen.queue, Output::Window { bgra: screen.is_bgra() }, options)?;
        Ok(Self { swapchain: Some(Swapchain::new(screen, size, context.waiter.timeout)?), route, painter })
    }

    /// Gives whether the frame is shown.
    pub fn present(&mut self, image: &Image, size: [u32; 2]) -> Result<bool> {
        let Self { swapchain: Some(swapchain), painter, .. } = self else { return Ok(false) };
        swapchain.resize(size);
        painter.wait_for_room()?;
        // A present may depend only on signals that have been submitted, and a host thread's are not until they come.
        let signals_from_host = !painter.context.capabilities.imports_semaphores;
        if signals_from_host {
            painter.wait_for_image(image)?;
        }
        let Some(acquired) = swapchain.acquire(|| painter.context.waiter.wait_for_signal(painter.last()))? else {
            return Ok(false);
        };
        let point = painter.paint(image, Destination::Swapchain(acquired))?;
        // Earlier work on the queue may be waiting for such a signal too.
        swapchain.present(|| if signals_from_host { painter.context.waiter.wait(point) } else { Ok(()) })
    }
}

impl Drop for Direct {
    fn drop(&mut self) {
        let (context, last) = (&self.painter.context, self.painter.last());
        let Some(mut swapchain) = self.swapchain.take() else { return };
        // This waits where a resource would be retired, so that the window is free for another swapchain at once.
        let mut finish = || context.waiter.wait_for_signal(last).and_then(|()| swapchain.drain());
        // Retiring waits for the drawing but not for the presents, so a call that failed is worth another try.
        if let Err(error) =
            finish().or_else(|error| if error.kind() == ErrorKind::Timeout { Err(error) } else { finish() })
        {
            tracing::warn!("a dropped presenter keeps its window until its work has finished: {error}");
            context.graveyard.retire(last, swapchain);
        }
    }
}
