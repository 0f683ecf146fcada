//! Presents from the GPU's own swapchain.
#![allow(unsafe_code)]

use std::{mem, sync::Arc};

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
        let Self { painter, swapchain, .. } = self;
        let Some(mut swapchain) = swapchain.take() else { return };
        // This waits where a resource would be retired, so that the window is free for another swapchain at once.
        let mut finish = || painter.context.waiter.wait_for_signal(painter.last()).and_then(|()| swapchain.drain());
        let finished = finish().or_else(|error| if error.kind() == ErrorKind::Timeout { Err(error) } else { finish() });
        let Err(error) = finished else { return };
        tracing::warn!("a dropped presenter keeps its window until its work has finished: {error}");
        // The last frame's point is too early: its present and the fence come after it.
        match painter.mark() {
            Err(error) if error.kind() != ErrorKind::VulkanLost => {
                tracing::warn!("leaking a swapchain that may still be in use: {error}");
                mem::forget(swapchain);
            }
            _ => painter.context.graveyard.retire(painter.last(), swapchain),
        }
    }
}
