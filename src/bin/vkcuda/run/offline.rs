//! Draws frames with no window, and saves them.

use std::{collections::VecDeque, num::NonZero, panic, thread};

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use vkcuda::window::Window;

use super::{Options, canvas::Canvas, demo::Demo, output::Output, pixels::Pixels, video::Recording};
use crate::interrupt;

/// Encoding takes far longer than drawing, so each core saves a frame. This bounds the memory of those frames.
const MOST_BYTES: usize = 1 << 30;

/// `after_drawing` runs before a single picture or a video is saved, so that its failure too leaves the old one.
pub fn render(
    window: &mut Window,
    (options, output): (&Options, &Output),
    mut canvas: Canvas,
    mut demo: Demo,
    after_drawing: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (frames, size, setup) = (options.frames_to_save(), window.size(), canvas.setup);
    // It shows only on a terminal.
    let progress = if frames > 1 { ProgressBar::new(frames.into()) } else { ProgressBar::hidden() }
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} frames, {eta} left")?)
        .with_finish(ProgressFinish::Abandon);
    let mut recording = output.container().map(|it| Recording::start(it, size, options.fps())).transpose()?;
    let saves_floats = options.saves_floats();
    let save = |index, bytes: &[u8]| match saves_floats {
        true => output.save(index, size, Pixels::Floats(bytes, setup.format, options.light())),
        false => output.save(index, size, Pixels::Bytes(bytes)),
    };
    let read_target =
        |canvas: &Canvas| anyhow::Ok(canvas.target().context("no frame was drawn")?.region(0)?.start_read()?);

    // More than the cores, because savers finish out of order.
    let enough_savers = thread::available_parallelism().map_or(1, NonZero::get) * 3 / 2 + 1;
    let frame_bytes = if saves_floats { 48 } else { 4 } * size[0] as usize * size[1] as usize;
    let join =
        |saver: thread::ScopedJoinHandle<'_, _>| saver.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
    thread::scope(|scope| {
        let mut savers = VecDeque::new();
        while let Some(frame) = window.next_frame()? {
            canvas.advance(frame, &mut demo, setup.step)?;
            if let Some(recording) = &mut recording {
                canvas.show_target(frame)?;
                recording.add(frame.start_read_pixels()?.wait()?)?;
            } else if output.is_numbered() {
                canvas.show_target(frame)?;
                let mut pixels = if saves_floats { read_target(&canvas)? } else { frame.start_read_pixels()? };
                // Before the next kernel, whose fault would otherwise lose this frame too.
                pixels.wait()?;
                if savers.len() >= enough_savers.min(MOST_BYTES / frame_bytes) {
                    savers.pop_front().map_or(Ok(()), join)?;
                }
                let index = canvas.index();
                savers.push_back(thread::Builder::new().spawn_scoped(scope, move || save(index, pixels.wait()?))?);
            } else if canvas.index() + 1 < frames {
                canvas.show_previous(frame)?;
            } else {
                canvas.show_target(frame)?;
            }
            progress.inc(1);
        }
        savers.into_iter().try_for_each(join)
    })?;
    let check_interrupt = || {
        ensure!(interrupt::exit_status().is_none(), "interrupted");
        Ok(())
    };
    check_interrupt()?;
    progress.finish_and_clear();
    if let Some(mut recording) = recording {
        recording.wait().and_then(|()| check_interrupt()).and_then(|()| after_drawing())?;
        return recording.save(&output.destination(0));
    }
    if output.is_numbered() {
        return after_drawing();
    }
    let last = if saves_floats { read_target(&canvas)?.to_vec()? } else { window.read_pixels()? };
    after_drawing().and_then(|()| save(canvas.index(), &last))
}
