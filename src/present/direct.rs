//! Presents from the GPU's own swapchain.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::{
    PresentOptions, check_presentable,
    overlay::Overlay,
    painter::{Destination, Painter},
    screen::Screen,
    steps::Output,
    swapchain::{MOST_TRIES_A_FRAME, Swapchain},
    window::Window,
};
use crate::{
    error::{ErrorKind, Result},
    gpu::{Context, Image},
    types::Format,
};

pub(super) struct Direct {
    /// `None` only while dropping.
    swapchain: Option<Swapchain>,
    pub format: Format,
    pub painter: Painter,
}

impl Direct {
    pub fn new(
        context: &Arc<Context>,
        window: &Arc<Window>,
        size: [u32; 2],
        storage: bool,
        options: &PresentOptions,
    ) -> Result<Self> {
        let screen = Screen::new(&context.vulkan, window, storage, options)?;
        let format = screen.format;
        let painter = Painter::new(context, &screen.surface.queue, Output::Window(format), options)?;
        // SAFETY: the painter submits to that queue, and dropping waits for it or retires the swapchain.
        let swapchain = unsafe { Swapchain::new(screen, size, context.waiter.timeout) }?;
        Ok(Self { swapchain: Some(swapchain), format, painter })
    }

    /// Gives whether the frame is shown.
    pub fn present(&mut self, image: &Image, overlay: Option<&Overlay>, size: [u32; 2]) -> Result<bool> {
        let Self { swapchain: Some(swapchain), painter, .. } = self else { return Ok(false) };
        check_presentable(image.desc())?;
        swapchain.resize(size);
        painter.wait_for_room()?;
        // A present may depend only on signals that have been submitted, and a host thread's are not until they come.
        let signals_from_host = !painter.context.capabilities.imports_semaphores;
        if signals_from_host {
            painter.wait_for_image(image)?;
        }
        for _ in 0..MOST_TRIES_A_FRAME {
            let finish_work = || painter.context.waiter.wait_for_signal(painter.last());
            let Some(acquired) = swapchain.acquire(finish_work)? else { break };
            // SAFETY: the image is checked, and the swapchain is the painter's and outlives its work.
            let point = unsafe { painter.paint(image, overlay, Destination::Swapchain(acquired)) }?;
            // Earlier work on the queue may be waiting for such a signal too.
            let ready = || if signals_from_host { painter.context.waiter.wait(point) } else { Ok(()) };
            // SAFETY: the painter has submitted the drawing, and `ready` waits where a signal may be missing.
            if unsafe { swapchain.present(ready) }? {
                return Ok(true);
            }
        }
        Ok(false)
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
