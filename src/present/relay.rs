//! Presents through host memory where the GPU cannot: a thread shows one frame while the GPU draws the next.
#![allow(unsafe_code)]

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    time::Duration,
};

use ash::vk;

use super::{
    PresentOptions,
    canvas::host_frame,
    check_presentable,
    overlay::Overlay,
    painter::{Destination, Painter},
    steps::Output,
    swapchain::TIMEOUT,
};
use crate::{
    error::{Error, ErrorKind, Result},
    gpu::{Context, Image},
    os::{Worker, exit},
    sync::{Core, Point},
    types::Format,
    vulkan::HostBuffer,
};

/// What puts frames from host memory into the window.
pub(super) trait Outlet: Send {
    fn name(&self) -> &str;

    fn format(&self) -> Format;

    /// Takes tight rows of pixels in that format. Gives whether they are shown.
    fn show(&mut self, pixels: &[u8], size: [u32; 2]) -> Result<bool>;

    /// Ends an outlet that may have been given frames.
    fn close(self: Box<Self>) {}
}

/// A frame in host memory.
struct Parcel {
    buffer: HostBuffer,
    size: [u32; 2],
}

/// A frame, and when the GPU has written it.
type Delivery = (Parcel, Point);
/// What the thread answers for each frame: whether it was shown. It keeps a parcel that the GPU may still write.
type Receipt = (Option<Parcel>, Result<bool>);

pub(super) struct Relay {
    courier: Worker<Delivery>,
    receipts: Receiver<Receipt>,
    /// The frames that have no receipt yet, oldest first.
    under_way: VecDeque<Point>,
    most_under_way: usize,
    spare: Vec<Parcel>,
    last_was_shown: bool,
    painter: Painter,
}

impl Relay {
    pub fn new(context: &Arc<Context>, outlet: Box<dyn Outlet>, options: &PresentOptions) -> Result<Self> {
        let queue = context.vulkan.queue_for(vk::QueueFlags::COMPUTE)?;
        let painter = Painter::new(context, queue, Output::Window(outlet.format()), options)?;
        let most_under_way = options.slots(false);
        let (outbox, receipts) = mpsc::sync_channel(most_under_way);
        let core = context.core.clone();
        // The thread may be held in a driver's present, which has no deadline, by a window that is hidden.
        let courier = Worker::start("vkcuda-relay", most_under_way, context.waiter.timeout, move |inbox| {
            deliver(&core, outlet, &inbox, &outbox);
        })?;
        let (under_way, spare) = (VecDeque::new(), Vec::new());
        Ok(Self { courier, receipts, under_way, most_under_way, spare, last_was_shown: true, painter })
    }

    /// Gives whether the frame is on its way. An error may be that of an earlier frame.
    pub fn present(&mut self, image: &Image, overlay: Option<&Overlay>, size: [u32; 2]) -> Result<bool> {
        check_presentable(image.desc())?;
        if self.under_way.len() == self.most_under_way && !self.take_receipt(TIMEOUT)? {
            return Ok(false);
        }
        self.painter.prepare_canvas(size)?;
        let parcel = match self.spare.pop().filter(|parcel| parcel.size == size) {
            Some(parcel) => parcel,
            None => Parcel { buffer: host_frame(&self.painter.context.vulkan, size)?, size },
        };
        // SAFETY: the image is checked, and the parcel is of this size and is kept or retired until the point.
        let point = unsafe { self.painter.paint(image, overlay, Destination::Host(size, &parcel.buffer)) }?;
        if let Err(unsent) = self.courier.send((parcel, point)) {
            self.painter.context.graveyard.retire(point, unsent);
            return Err(thread_gone());
        }
        self.under_way.push_back(point);
        Ok(true)
    }

    /// Waits until every frame has been handed to the window system. Gives whether it took the last one.
    pub fn finish(&mut self) -> Result<bool> {
        let timeout = self.painter.context.waiter.timeout;
        while !self.under_way.is_empty() {
            if !self.take_receipt(timeout)? {
                let message = format!("the window system has not taken a frame after {timeout:?}");
                return Err(Error::new(ErrorKind::Timeout, message));
            }
        }
        Ok(self.last_was_shown)
    }

    /// Whether the oldest frame was dealt with within `timeout` of being drawn. A slow kernel so skips no frame.
    fn take_receipt(&mut self, timeout: Duration) -> Result<bool> {
        self.under_way.front().map_or(Ok(()), |&point| self.painter.context.waiter.wait_for_signal(point))?;
        let (parcel, outcome) = match self.receipts.recv_timeout(timeout) {
            Ok(receipt) => receipt,
            Err(RecvTimeoutError::Timeout) => return Ok(false),
            Err(RecvTimeoutError::Disconnected) => return Err(thread_gone()),
        };
        self.under_way.pop_front();
        self.spare.extend(parcel);
        self.last_was_shown = outcome?;
        Ok(true)
    }
}

fn deliver(core: &Core, mut outlet: Box<dyn Outlet>, inbox: &Receiver<Delivery>, outbox: &SyncSender<Receipt>) {
    for (mut parcel, point) in inbox {
        exit::postponed_or_halt(|| {
            let receipt = match core.waiter.wait(point) {
                Ok(()) => {
                    // SAFETY: the copy into the parcel has finished.
                    let outcome = outlet.show(unsafe { parcel.buffer.bytes() }, parcel.size);
                    (Some(parcel), outcome)
                }
                Err(error) => {
                    core.graveyard.retire(point, parcel);
                    (None, Err(error))
                }
            };
            // Nobody listens once the presenter has given up on this thread.
            let _ = outbox.send(receipt);
        });
    }
    exit::postponed_or_halt(|| outlet.close());
}

fn thread_gone() -> Error {
    Error::new(ErrorKind::Window, "the relay's thread has stopped")
}
