//! Shows only pictures that are finished, so that a slow or endless kernel does not hold up the window.

use std::time::{Duration, Instant};

use anyhow::Result;
use vkcuda::{Image, window::Frame};

/// How long one of the window's frames waits for the kernels.
const PATIENCE: Duration = Duration::from_millis(50);
/// A frame is taken for endless when it has run this long, and this many times as long as the one before.
const LEAST_STUCK: Duration = Duration::from_secs(2);
const STUCK_FACTOR: u32 = 4;

#[derive(Default)]
pub struct Screen {
    /// Copies of targets, because the next frame's kernels hold the last target as `previous`.
    shown: Option<Image>,
    coming: Option<Image>,
    /// When the frame that is still being drawn was launched.
    launched: Option<Instant>,
    last_took: Duration,
}

impl Screen {
    /// How long the frame that is still being drawn has taken.
    pub fn busy_for(&self) -> Option<Duration> {
        self.launched.map(|launched| launched.elapsed())
    }

    pub fn is_stuck(&self) -> bool {
        self.busy_for().is_some_and(|busy| busy > LEAST_STUCK.max(STUCK_FACTOR * self.last_took))
    }

    /// Follows the kernels that draw `target` on the frame's stream.
    pub fn expect(&mut self, frame: &mut Frame, target: &Image) -> Result<()> {
        self.launched = Some(Instant::now());
        let fitting = self.coming.take().filter(|image| image.desc() == target.desc());
        let copy = self.coming.insert(fitting.map_or_else(|| frame.gpu().image(target.desc()), Ok)?);
        Ok(frame.scope(|cuda| cuda.copy(cuda.image(target)?.region(0)?, cuda.image(copy)?.region(0)?))?)
    }

    /// Shows that picture if it is finished soon.
    pub fn collect(&mut self, frame: &mut Frame) -> Result<()> {
        if let Some(launched) = self.launched
            && frame.stream().wait_for(PATIENCE)?
        {
            (self.launched, self.last_took) = (None, launched.elapsed());
            if let Some(finished) = self.coming.take() {
                frame.show(&finished)?;
                self.coming = self.shown.replace(finished);
            }
        }
        Ok(())
    }
}
