//! The window: the demo that it runs, and what the user does to it.

mod files;
mod keys;
mod panel;
mod reload;
mod screen;
pub mod session;
mod status;

use std::{
    collections::VecDeque,
    ffi::OsString,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use vkcuda::{
    ErrorKind, Image, Route,
    window::{Frame, Window, winit::event::WindowEvent},
};

use self::{
    files::{Compiled, Watched},
    keys::Action,
    screen::Screen,
    session::Session,
};
use super::{Options, canvas::Canvas, demo::Demo, destination, pixels::Pixels, sources::Sources};
use crate::{console, interrupt};

/// Keeps a window that draws nothing from spinning where nothing waits for the display.
const IDLE_REST: Duration = Duration::from_millis(15);

/// The files of a run, each as it was before it was read.
pub struct Files {
    pub sources: Option<Sources>,
    pub pictures: Vec<Option<Sources>>,
}

struct Playground<'a> {
    options: &'a Options,
    /// Without one, whatever goes wrong with the running demo ends the run.
    session: Option<Session>,
    canvas: Canvas,
    demo: Option<Compiled>,
    source: Watched<Compiled>,
    pictures: Vec<Watched<Image>>,
    /// There is none where kernels run in a queue, whose work cannot be waited for apart from presenting.
    screen: Option<Screen>,
    /// The steps and restarts that wait for the kernels.
    actions: VecDeque<Action>,
    wants_screenshot: bool,
    is_outdated: bool,
    /// The seconds since the last frame was launched.
    owed: f64,
    frames_left: Option<u32>,
    is_paused: bool,
    is_hidden: bool,
    /// Why the demo does not run.
    stopped: Option<String>,
    news: Option<(String, Instant)>,
}

/// `first` is the outcome of the first compile.
pub fn play(
    window: &mut Window,
    (options, session): (&Options, Option<Session>),
    canvas: Canvas,
    first: Result<Demo>,
    files: Files,
) -> Result<()> {
    let (gpu, fingerprint) = (window.gpu().clone(), files.sources.as_ref().map_or(0, Sources::fingerprint));
    let mut playground = Playground {
        options,
        session,
        canvas,
        demo: None,
        source: files::watch_demo(&gpu, options, files.sources)?,
        pictures: files.pictures.into_iter().map(|file| files::watch_picture(&gpu, file)).collect::<Result<_>>()?,
        screen: (!options.in_queue).then(Screen::default),
        actions: VecDeque::new(),
        wants_screenshot: false,
        is_outdated: false,
        owed: 0.0,
        frames_left: options.frames,
        is_paused: false,
        is_hidden: false,
        stopped: None,
        news: None,
    };
    match first {
        Ok(demo) => playground.adopt((demo, fingerprint)),
        Err(error) => playground.source.error = Some(console::report(&error)),
    }
    if let Some((cause, running)) = playground.session.as_mut().and_then(|session| session.state.lost.take()) {
        playground.stopped = (running == fingerprint).then_some(cause);
    }
    let outcome = playground.run(window);
    playground.end(outcome)
}

fn kind_of(error: &anyhow::Error) -> Option<ErrorKind> {
    error.downcast_ref().map(vkcuda::Error::kind)
}

/// Whether this process can run no more kernels.
fn is_loss(error: &anyhow::Error) -> bool {
    matches!(kind_of(error), Some(ErrorKind::ComputeLost | ErrorKind::VulkanLost | ErrorKind::Timeout))
}

impl Playground<'_> {
    fn run(&mut self, window: &mut Window) -> Result<()> {
        while let Some(frame) = window.next_frame()? {
            self.frame(frame)?;
            if frame.index() == 0 && window.route() == Some(Route::Relay) {
                console::note(
                    "note: frames are relayed through host memory, which is slower than presenting from the GPU",
                );
            }
        }
        // The user has asked to stop, so a fault from now on brings no new window.
        if let Some(session) = &mut self.session {
            session.state.running = None;
        }
        Ok(window.gpu().health()?)
    }

    fn end(mut self, outcome: Result<()>) -> Result<()> {
        if let Some(session) = &mut self.session {
            match &outcome {
                Err(error) if is_loss(error) && session.state.running.is_some() => {
                    return Err(session.hand_over(console::report(error)));
                }
                _ => session.state.running = None,
            }
            session.save()?;
        }
        if self.busy_for().is_some() {
            match &outcome {
                Ok(()) => interrupt::end_soon(0)?,
                // An error is printed only after the device has closed, which may be never.
                Err(error) if interrupt::exit_status().is_none() && self.is_stuck() => {
                    console::report(error);
                    signal_hook::low_level::exit(1);
                }
                Err(_) => {}
            }
        }
        outcome.map_err(|error| match kind_of(&error) {
            Some(ErrorKind::Window) => anyhow!("{error}\nnote: with --output FILE.png, vkcuda needs no window"),
            _ => error,
        })
    }

    fn busy_for(&self) -> Option<Duration> {
        self.screen.as_ref()?.busy_for()
    }

    fn frame(&mut self, frame: &mut Frame) -> Result<()> {
        self.source.update();
        self.pictures.iter_mut().for_each(Watched::update);
        self.follow_window(frame)?;
        let reads_keyboard = self.stopped.is_none() && self.demo.as_ref().is_some_and(|(it, _)| it.reads_keyboard());
        let actions = keys::actions(frame, reads_keyboard);
        if reads_keyboard {
            self.canvas.keyboard.update(frame, !actions.is_empty());
        }
        self.canvas.note_clicks(frame);
        actions.into_iter().for_each(|action| self.obey(frame, action));

        self.owed += f64::from(frame.delta());
        if self.busy_for().is_none() {
            self.take_saves();
            match self.launch(frame) {
                Err(error) if self.session.is_some() && !is_loss(&error) => {
                    self.stopped = Some(console::report(&error))
                }
                outcome => outcome?,
            }
            self.frames_left = self.frames_left.map(|left| left.saturating_sub(1));
        }
        self.screen.as_mut().map_or(Ok(()), |screen| screen.collect(frame))?;
        self.give_up_if_endless()?;
        if self.frames_left == Some(0) && self.busy_for().is_none() {
            frame.exit();
        }

        // Before the interface, which is no part of the picture.
        if (self.actions.is_empty() || self.is_stuck()) && std::mem::take(&mut self.wants_screenshot) {
            match self.save_screenshot(frame).context("cannot save a screenshot in this folder") {
                Ok(name) => self.announce(format!("saved {}", name.display())),
                Err(error) => self.announce(format!("error: {error:#}")),
            }
        }
        frame.set_status(self.status());
        self.show_interface(frame)
    }

    /// Notes the window's place for the one that may replace it.
    fn follow_window(&mut self, frame: &mut Frame) -> Result<()> {
        let Some(session) = &mut self.session else { return Ok(()) };
        let state = &mut session.state;
        let before = (state.size, state.position, state.is_fullscreen);
        if frame.index() == 0 && state.is_fullscreen {
            frame.set_fullscreen(true);
        }
        state.is_fullscreen = frame.is_fullscreen();
        if !state.is_fullscreen {
            let moved = |event: &_| if let WindowEvent::Moved(to) = event { Some([to.x, to.y]) } else { None };
            state.position = frame.events().iter().rev().find_map(moved).or(state.position);
            state.size = Some(frame.size());
        }
        if before != (state.size, state.position, state.is_fullscreen) {
            session.save()?;
        }
        Ok(())
    }

    fn obey(&mut self, frame: &mut Frame, action: Action) {
        match action {
            Action::Pause => {
                self.is_paused = !self.is_paused;
                self.canvas.forget_presses();
            }
            Action::Step => {
                self.is_paused = true;
                self.actions.push_back(action);
            }
            Action::Restart => self.actions.push_back(action),
            Action::Screenshot => self.wants_screenshot = true,
            Action::Hide => self.is_hidden = !self.is_hidden,
            Action::Fullscreen => frame.set_fullscreen(!frame.is_fullscreen()),
            Action::Quit => frame.exit(),
        }
    }

    fn take_saves(&mut self) {
        if let Some((compiled, took)) = self.source.loaded.take() {
            let size = self.canvas.target().map_or([1, 1], Image::size);
            match compiled.0.check_size(size) {
                Ok(()) => {
                    self.adopt(compiled);
                    self.announce(format!("reloaded in {} ms", took.as_millis()));
                }
                Err(error) => self.source.error = Some(console::report(&error)),
            }
        }
        for number in 0..self.pictures.len() {
            if let Some((image, _)) = self.pictures[number].loaded.take() {
                self.canvas.inputs.replace(number, image);
                self.is_outdated = true;
                self.announce(format!("reloaded {}", self.options.input[number].display()));
            }
        }
    }

    fn adopt(&mut self, (mut demo, fingerprint): Compiled) {
        for setting in &self.options.settings {
            if let Err(error) = setting.apply(demo.parameters()) {
                demo.warnings += &format!("\nwarning: {error:#}");
            }
        }
        let earlier: Vec<_> = match (&mut self.demo, &self.session) {
            (Some((demo, _)), _) => demo.parameters().map(|parameter| parameter.clone()).collect(),
            (None, session) => session.iter().flat_map(|session| session.state.parameters.clone()).collect(),
        };
        demo.parameters().for_each(|parameter| parameter.inherit(&earlier));
        demo.warnings = demo.warnings.trim().into();
        self.canvas.change_demo();
        (self.demo, self.stopped, self.is_outdated) = (Some((demo, fingerprint)), None, true);
    }

    /// Launches whatever kernels are due.
    fn launch(&mut self, frame: &mut Frame) -> Result<()> {
        let (action, delta, step) = (self.actions.pop_front(), std::mem::take(&mut self.owed), self.canvas.setup.step);
        if let Some(Action::Restart) = action {
            self.stopped = None;
        }
        let is_due = std::mem::take(&mut self.is_outdated) || !self.is_paused || action.is_some();
        let Some((demo, fingerprint)) = self.demo.as_mut().filter(|_| is_due && self.stopped.is_none()) else {
            thread::sleep(IDLE_REST);
            return Ok(frame.gpu().health()?);
        };
        if let Some(session) = self.session.as_mut().filter(|session| session.state.running != Some(*fingerprint)) {
            session.state.running = Some(*fingerprint);
            session.save()?;
        }
        match action {
            Some(Action::Restart) => {
                demo.reset_variables(frame.stream())?;
                self.canvas.restart();
                self.canvas.advance(frame, demo, step)
            }
            Some(_) => self.canvas.advance(frame, demo, step),
            None if self.is_paused => self.canvas.redraw(frame, demo),
            None => self.canvas.advance(frame, demo, delta),
        }?;
        match self.screen.as_mut().zip(self.canvas.target()) {
            Some((screen, target)) => screen.expect(frame, target),
            None => self.canvas.show_target(frame),
        }
    }

    fn is_stuck(&self) -> bool {
        self.screen.as_ref().is_some_and(Screen::is_stuck)
    }

    fn give_up_if_endless(&mut self) -> Result<()> {
        let Some(busy) = self.busy_for() else { return Ok(()) };
        let (timeout, is_replaced) = (self.options.device.timeout(), self.is_stuck() && self.source.is_waiting());
        let cause = || {
            let seconds = busy.as_secs_f32();
            anyhow!("a kernel has not ended after {seconds:.1} s\nremedy: look for an endless loop, or raise --timeout")
        };
        if let Some(session) = self.session.as_mut().filter(|_| is_replaced || busy > timeout) {
            return Err(session.hand_over(console::report(&cause())));
        }
        ensure!(busy <= timeout, cause());
        Ok(())
    }

    fn save_screenshot(&self, frame: &mut Frame) -> Result<PathBuf> {
        let pixels = frame.read_pixels()?;
        let stem = self.options.source.as_deref().and_then(|path| path.file_stem()).unwrap_or("demo".as_ref());
        let name = |number| OsString::from_iter([stem, format!("-{number:03}.png").as_ref()]).into();
        destination::write_new((1..u32::MAX).map(name), |writer| Pixels::Bytes(&pixels).write_png(frame.size(), writer))
    }
}
