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

/// Encoding takes far longer than drawing, so several frames are saved at a time. This bounds their memory.
const MOST_SAVERS: usize = 8;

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
    let most_savers = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_SAVERS);
    let join =
        |saver: thread::ScopedJoinHandle<'_, _>| saver.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
    thread::scope(|scope| {
        let mut savers = VecDeque::new();
        while let Some(frame) = window.next_frame()? {
            canvas.advance(frame, kernel, FIXED_STEP)?;
            if output.is_numbered() {
                let (index, pixels) = (canvas.index(), read(window)?);
                if savers.len() == most_savers {
                    savers.pop_front().map_or(Ok(()), join)?;
                }
                savers.push_back(thread::Builder::new().spawn_scoped(scope, move || output.save(index, &pixels))?);
            } else if canvas.index() + 1 < frames {
                canvas.show_previous(frame)?;
            }
            progress.inc(1);
        }
        savers.into_iter().try_for_each(join)
    })?;
    ensure!(interrupt::exit_status().is_none(), "interrupted");
    progress.finish_and_clear();
    let last = (!output.is_numbered()).then(|| read(window)).transpose()?;
    after_drawing()?;
    last.map_or(Ok(()), |pixels| output.save(canvas.index(), &pixels))
}

fn read(window: &mut Window) -> Result<Pixels> {
    let bytes = window.read_pixels()?;
    // Vulkan goes on after a kernel's fault, with whatever the image holds.
    window.gpu().health()?;
    Pixels::new(window.size(), bytes)
}
