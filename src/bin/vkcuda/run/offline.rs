//! Draws frames with no window, and saves them.

use std::{collections::VecDeque, num::NonZero, panic, thread};

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use vkcuda::window::Window;

use super::{
    canvas::{Canvas, FIXED_STEP},
    kernel::Kernel,
    output::{Output, Pixels},
};
use crate::interrupt;

/// Encoding takes far longer than drawing, so each core saves a frame. This bounds the memory of those frames.
const MOST_BYTES: usize = 1 << 30;

/// `after_drawing` runs before a single picture is saved, so that its failure too leaves the old one.
pub fn render(
    window: &mut Window,
    mut canvas: Canvas,
    kernel: &Kernel,
    output: &Output,
    frames: u32,
    after_drawing: impl FnOnce() -> Result<()>,
) -> Result<()> {
    // It shows only on a terminal.
    let progress = if frames > 1 { ProgressBar::new(frames.into()) } else { ProgressBar::hidden() }
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} frames, {eta} left")?)
        .with_finish(ProgressFinish::Abandon);
    // More than the cores, because savers finish out of order.
    let enough_savers = thread::available_parallelism().map_or(1, NonZero::get) * 3 / 2 + 1;
    let join =
        |saver: thread::ScopedJoinHandle<'_, _>| saver.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
    thread::scope(|scope| {
        let mut savers = VecDeque::new();
        while let Some(frame) = window.next_frame()? {
            canvas.advance(frame, kernel, FIXED_STEP)?;
            if output.is_numbered() {
                let (index, size, mut pixels) = (canvas.index(), frame.size(), frame.start_read_pixels()?);
                // Before the next kernel, whose fault would otherwise lose this frame too.
                pixels.wait()?;
                let frame_bytes = 4 * size[0] as usize * size[1] as usize;
                if savers.len() >= enough_savers.min(MOST_BYTES / frame_bytes) {
                    savers.pop_front().map_or(Ok(()), join)?;
                }
                let save = move || output.save(index, &Pixels::new(size, pixels.wait()?)?);
                savers.push_back(thread::Builder::new().spawn_scoped(scope, save)?);
            } else if canvas.index() + 1 < frames {
                canvas.show_previous(frame)?;
            }
            progress.inc(1);
        }
        savers.into_iter().try_for_each(join)
    })?;
    ensure!(interrupt::exit_status().is_none(), "interrupted");
    progress.finish_and_clear();
    let last = (!output.is_numbered()).then(|| window.read_pixels()).transpose()?;
    after_drawing()?;
    last.map_or(Ok(()), |pixels| output.save(canvas.index(), &Pixels::new(window.size(), &*pixels)?))
}
