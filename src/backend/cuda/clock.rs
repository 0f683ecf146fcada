//! Puts CUDA's events on the host's clock.
#![allow(unsafe_code)]

use std::{
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use super::{
    context::{Context, Free, Object},
    stream,
    sys::*,
};
use crate::{
    backend::{Timestamp, ffi::library::call},
    error::Result,
    os::lock,
};

/// CUDA gives a distance as `f32` milliseconds, which is good to 0.06 us up to here. A later event becomes the anchor.
const ANCHOR_REACH_MS: f32 = 1000.0;

const CALIBRATION_TRIES: usize = 5;

/// An event that has happened, and when.
struct Anchor {
    event: Arc<Object>,
    moment: Instant,
}

pub(super) struct Clock {
    /// Never has work to wait for.
    idle_stream: Object,
    anchor: Mutex<Anchor>,
}

fn record(context: &Arc<Context>, stream: Raw) -> Result<Arc<Object>> {
    let (driver, _current) = (context.driver, context.enter()?);
    // SAFETY: the stream is alive and of this context. An event may be destroyed while it is pending.
    unsafe {
        let event = context.own(Free::Driver(driver.cuEventDestroy_v2), |raw| call!(driver.cuEventCreate(raw, 0)))?;
        call!(driver.cuEventRecord(event.raw, stream))?;
        Ok(Arc::new(event))
    }
}

/// An event lies between two readings of the host's clock. This takes the middle of the closest pair.
fn measure(stream: &Object) -> Result<Anchor> {
    let (driver, _current) = (stream.context.driver, stream.context.enter()?);
    let attempt = || {
        let before = Instant::now();
        let event = record(&stream.context, stream.raw)?;
        // SAFETY: the event is alive.
        unsafe { call!(driver.cuEventSynchronize(event.raw)) }?;
        let doubt = before.elapsed() / 2;
        Ok::<_, crate::error::Error>((doubt, Anchor { event, moment: before + doubt }))
    };
    let mut best = attempt()?;
    for _ in 1..CALIBRATION_TRIES {
        best = std::cmp::min_by_key(best, attempt()?, |(doubt, _)| *doubt);
    }
    Ok(best.1)
}

impl Clock {
    pub fn new(context: &Arc<Context>) -> Result<Arc<Self>> {
        let idle_stream = stream::create(context)?;
        Ok(Arc::new(Self { anchor: Mutex::new(measure(&idle_stream)?), idle_stream }))
    }

    pub fn calibrate(&self) -> Result<()> {
        let anchor = measure(&self.idle_stream)?;
        *lock(&self.anchor) = anchor;
        Ok(())
    }

    pub fn timestamp(self: &Arc<Self>, stream: Raw) -> Result<Box<dyn Timestamp>> {
        let event = record(&self.idle_stream.context, stream)?;
        Ok(Box::new(Mark { event, clock: self.clone(), moment: OnceLock::new() }))
    }
}

struct Mark {
    event: Arc<Object>,
    clock: Arc<Clock>,
    /// Kept, so that a new anchor does not move it.
    moment: OnceLock<Instant>,
}

impl Timestamp for Mark {
    fn read(&self) -> Result<Option<Instant>> {
        if let Some(&moment) = self.moment.get() {
            return Ok(Some(moment));
        }
        let (driver, _current) = (self.event.context.driver, self.event.context.enter()?);
        // SAFETY: the event is alive.
        if !driver.check_ready("cuEventQuery", unsafe { (driver.cuEventQuery)(self.event.raw) })? {
            return Ok(None);
        }
        let (mut anchor, mut milliseconds) = (lock(&self.clock.anchor), 0.0);
        // SAFETY: both events are alive, and it writes one number.
        unsafe { call!(driver.cuEventElapsedTime(&mut milliseconds, anchor.event.raw, self.event.raw)) }?;
        let distance = Duration::try_from_secs_f64(f64::from(milliseconds.abs()) / 1000.0).unwrap_or_default();
        let shift = if milliseconds < 0.0 { Instant::checked_sub } else { Instant::checked_add };
        let moment = shift(&anchor.moment, distance).unwrap_or(anchor.moment);
        if milliseconds > ANCHOR_REACH_MS {
            *anchor = Anchor { event: self.event.clone(), moment };
        }
        Ok(Some(*self.moment.get_or_init(|| moment)))
    }
}
