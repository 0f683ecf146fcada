//! Presents to a window by the fastest route that works.

use std::sync::{Arc, Mutex};

use super::{
    PresentOptions, Route, direct::Direct, overlay::Overlay, relay::Relay, relay_device::RelayDevice, window::Window,
};
use crate::{
    error::{Error, ErrorKind, Result},
    gpu::{Context, Image, LateDrop},
    os::exclusive,
    types::Format,
};

enum Way {
    Direct(Box<LateDrop<Direct>>),
    /// The lock only makes the presenter `Sync`, and is never taken.
    Relay(Box<Mutex<Relay>>),
}

pub(super) struct Display {
    /// `None` between giving up one route and opening the next.
    way: Option<Way>,
    pub route: Route,
    /// Whether a failure is the end, because the route was asked for or has shown a frame.
    is_settled: bool,
    pub format: Option<Format>,
    pub device_name: String,
    /// Why the route before this one did not work.
    pub refusal: Option<Error>,
    pub window: Arc<Window>,
    options: PresentOptions,
    context: Arc<Context>,
}

impl Display {
    pub fn new(context: &Arc<Context>, window: Arc<Window>, size: [u32; 2], options: &PresentOptions) -> Result<Self> {
        let forced = options.route.map_or_else(Route::from_environment, |route| Ok(Some(route)))?;
        let mut display = Self {
            way: None,
            route: forced.unwrap_or(Route::Direct),
            is_settled: forced.is_some(),
            format: None,
            device_name: context.name.clone(),
            refusal: None,
            window,
            options: *options,
            context: context.clone(),
        };
        while let Err(error) = display.way(size) {
            display.fall_back(error)?;
        }
        Ok(display)
    }

    /// Gives whether the frame is on its way.
    pub fn present(&mut self, image: &Image, overlay: Option<&Overlay>, size: [u32; 2]) -> Result<bool> {
        loop {
            let outcome = self.way(size).and_then(|way| match way {
                Way::Direct(direct) => direct.present(image, overlay, size),
                Way::Relay(relay) => exclusive(relay).present(image, overlay, size),
            });
            match outcome {
                Ok(is_queued) => {
                    self.is_settled |= is_queued;
                    return Ok(is_queued);
                }
                Err(error) => self.fall_back(error)?,
            }
        }
    }

    /// Waits until every frame has been drawn and handed to the window system.
    pub fn finish(&mut self) -> Result<()> {
        match &mut self.way {
            Some(Way::Direct(direct)) => direct.painter.finish(),
            _ => self.confirm().map(drop),
        }
    }

    /// Whether the window system has taken the frame that was just queued. Only the relay has to wait to know.
    pub fn confirm(&mut self) -> Result<bool> {
        if let Some(Way::Relay(relay)) = &mut self.way { exclusive(relay).finish() } else { Ok(true) }
    }

    /// Opens the current route, unless it is open.
    fn way(&mut self, size: [u32; 2]) -> Result<&mut Way> {
        let Self { context, window, options, refusal, .. } = self;
        match &mut self.way {
            Some(way) => Ok(way),
            closed if self.route == Route::Relay => {
                let outlet = RelayDevice::find(context, window, size, options, refusal.as_ref())?;
                (self.format, self.device_name) = (Some(outlet.format()), outlet.name().to_owned());
                tracing::info!("relaying frames through {}", outlet.name());
                Ok(closed.insert(Way::Relay(Box::new(Mutex::new(Relay::new(context, outlet, options)?)))))
            }
            closed => {
                let direct = Direct::new(context, window, size, self.route == Route::Direct, options)?;
                self.format = Some(direct.format);
                Ok(closed.insert(Way::Direct(Box::new(LateDrop::new(direct, context)))))
            }
        }
    }

    /// Moves on to the next route if the error may be this one's fault, and otherwise returns the error. Running out of
    /// memory once, for example, is no reason to take a slower route for good.
    fn fall_back(&mut self, error: Error) -> Result<()> {
        let is_refusal = matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Driver | ErrorKind::Window);
        let Some(next) = self.route.next().filter(|_| is_refusal && !self.is_settled) else { return Err(error) };
        tracing::info!("the {} route does not work: {}", self.route, error.message());
        // A window takes one swapchain at a time.
        (self.way, self.format) = (None, None);
        (self.route, self.refusal) = (next, Some(error));
        Ok(())
    }
}
