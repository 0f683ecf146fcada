//! What the playground tells the user, in its title and over its picture.

use std::time::{Duration, Instant};

use anyhow::Result;
use vkcuda::window::Frame;

use super::{Playground, panel};
use crate::console;

/// How long the title keeps a piece of news.
const NEWS_TIME: Duration = Duration::from_secs(3);
const HOW_TO_GO_ON: &str = "Save the file, or press R, to run it again.";

impl Playground<'_> {
    pub(super) fn announce(&mut self, news: String) {
        console::note(&news);
        self.news = Some((news, Instant::now()));
    }

    pub(super) fn status(&self) -> String {
        let broken = if self.demo.is_some() { "compile error (running the last good kernel)" } else { "compile error" };
        let parts = [
            self.source.error.as_ref().map(|_| broken.into()),
            self.stopped.as_ref().map(|_| "stopped by an error".into()),
            self.is_stuck().then(|| "a kernel does not end".into()),
            self.is_paused.then(|| format!("paused at frame {}", self.canvas.index())),
            self.news.as_ref().filter(|(_, since)| since.elapsed() < NEWS_TIME).map(|(news, _)| news.clone()),
        ];
        parts.into_iter().flatten().collect::<Vec<String>>().join(" | ")
    }

    pub(super) fn show_interface(&mut self, frame: &mut Frame) -> Result<()> {
        let stuck = self.busy_for().filter(|_| self.is_stuck()).map(|busy| {
            format!("A kernel has been running for {} s. If it never ends, fix it and save the file.", busy.as_secs())
        });
        let pictures = self.pictures.iter().map(|picture| picture.error.as_deref());
        let errors = [self.stopped.as_deref(), self.stopped.as_ref().map(|_| HOW_TO_GO_ON), stuck.as_deref()];
        let errors = errors.into_iter().chain([self.source.error.as_deref()]).chain(pictures).flatten();
        let warnings = self.demo.as_ref().map(|(demo, _)| &*demo.warnings);
        let warnings = warnings.filter(|text| !text.is_empty() && !self.is_hidden && self.source.error.is_none());
        let messages = errors.map(|text| (panel::ERROR, text)).chain(warnings.map(|text| (panel::WARNING, text)));
        if messages.clone().next().is_some() {
            frame.ui(|ui| panel::messages(ui, messages));
        }

        let Some((demo, _)) = self.demo.as_mut().filter(|_| !self.is_hidden) else { return Ok(()) };
        if demo.parameters().len() > 0 && frame.ui(|ui| panel::parameters(ui, demo.parameters())) {
            self.is_outdated = true;
            if let Some(session) = &mut self.session {
                session.state.parameters = demo.parameters().map(|parameter| parameter.clone()).collect();
                session.save()?;
            }
        }
        Ok(())
    }
}
