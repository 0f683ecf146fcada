//! The window: its keys, its title, and the kernel that it runs.

use std::{
    ffi::OsString,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow};
use image::ImageFormat;
use vkcuda::{
    ErrorKind, Route,
    window::{Frame, Key, Window},
};

use super::{
    canvas::{Canvas, FIXED_STEP},
    destination,
    kernel::Kernel,
    output::Pixels,
    reload::{Reloaded, Reloader},
    sources::Sources,
};
use crate::console;

/// How long the title keeps a piece of news.
const NEWS_TIME: Duration = Duration::from_secs(3);
/// Keeps a paused window from spinning where nothing waits for the display.
const PAUSED_REST: Duration = Duration::from_millis(15);

struct Playground {
    canvas: Canvas,
    kernel: Kernel,
    /// What screenshots are named after.
    stem: OsString,
    is_paused: bool,
    is_broken: bool,
    news: Option<(String, Instant)>,
}

pub fn play(
    window: &mut Window,
    canvas: Canvas,
    kernel: Kernel,
    sources: Option<Sources>,
    in_queue: bool,
) -> Result<()> {
    let stem = sources.as_ref().and_then(|sources| sources.main().file_stem()).unwrap_or("demo".as_ref()).into();
    let reloader = sources.map(|sources| Reloader::start(window.gpu(), sources, in_queue)).transpose()?;
    let mut playground = Playground { canvas, kernel, stem, is_paused: false, is_broken: false, news: None };
    while let Some(frame) = window.next_frame().map_err(suggest_output)? {
        playground.frame(frame, reloader.as_ref().and_then(Reloader::poll))?;
        if frame.index() == 0 && window.route() == Some(Route::Relay) {
            console::note("note: frames are relayed through host memory, which is slower than presenting from the GPU");
        }
    }
    Ok(window.gpu().health()?)
}

fn suggest_output(error: vkcuda::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::Window => anyhow!("{error}\nnote: with --output FILE.png, vkcuda needs no window"),
        _ => error.into(),
    }
}

impl Playground {
    fn frame(&mut self, frame: &mut Frame, reloaded: Option<Reloaded>) -> Result<()> {
        let has_new_kernel = reloaded.is_some_and(|reloaded| self.take(reloaded));
        if !self.is_paused {
            self.canvas.advance(frame, &self.kernel, frame.delta().into())?;
        } else if has_new_kernel {
            self.canvas.redraw(frame, &self.kernel)?;
        } else {
            frame.gpu().health()?;
            thread::sleep(PAUSED_REST);
        }
        frame.presses().to_vec().into_iter().try_for_each(|key| self.obey(frame, key))?;
        frame.set_status(self.status());
        Ok(())
    }

    /// Gives whether there is a new kernel.
    fn take(&mut self, reloaded: Reloaded) -> bool {
        (self.is_broken, self.news) = (true, None);
        if let Reloaded::Compiled(kernel, took) = reloaded {
            (self.is_broken, self.kernel) = (false, kernel);
            self.announce(format!("reloaded in {} ms", took.as_millis()));
        }
        !self.is_broken
    }

    fn obey(&mut self, frame: &mut Frame, key: Key) -> Result<()> {
        match key {
            Key::Space => self.is_paused = !self.is_paused,
            Key::Char('.') | Key::Right => {
                self.is_paused = true;
                self.canvas.advance(frame, &self.kernel, FIXED_STEP)?;
            }
            Key::Char('r') => {
                self.canvas.restart();
                self.canvas.advance(frame, &self.kernel, FIXED_STEP)?;
            }
            Key::Char('s') => match self.save_screenshot(frame).context("cannot save a screenshot in this folder") {
                Ok(name) => self.announce(format!("saved {}", name.display())),
                Err(error) => self.announce(format!("error: {error:#}")),
            },
            Key::Char('f') | Key::Function(11) => frame.set_fullscreen(!frame.is_fullscreen()),
            Key::Char('q') | Key::Escape => frame.exit(),
            _ => {}
        }
        Ok(())
    }

    fn save_screenshot(&self, frame: &mut Frame) -> Result<PathBuf> {
        let pixels = Pixels::new(frame.size(), frame.read_pixels()?)?;
        let names =
            (1..u32::MAX).map(|number| [&*self.stem, format!("-{number:03}.png").as_ref()].join("".as_ref()).into());
        destination::write_new(names, |writer| pixels.encode(ImageFormat::Png, writer))
    }

    fn announce(&mut self, news: String) {
        console::note(&news);
        self.news = Some((news, Instant::now()));
    }

    fn status(&self) -> String {
        let parts = [
            self.is_broken.then(|| "compile error (running the last good kernel)".into()),
            self.is_paused.then(|| format!("paused at frame {}", self.canvas.index())),
            self.news.clone().filter(|(_, since)| since.elapsed() < NEWS_TIME).map(|(news, _)| news),
        ];
        parts.into_iter().flatten().collect::<Vec<String>>().join(" | ")
    }
}
