//! The window's title: the program's name, the frame rate, its status, and any slow path that is in use.

use std::time::{Duration, Instant};

use crate::{
    gpu::Gpu,
    present::{Presenter, Route},
};

const RATE_PERIOD: Duration = Duration::from_millis(500);
/// A status that changes with every frame must not flood the window manager.
const LEAST_PERIOD: Duration = Duration::from_millis(50);
/// Wayland drops a client whose message is over 4,096 bytes.
const MOST_CHARACTERS: usize = 200;

pub(super) struct Title {
    name: String,
    notes: &'static str,
    rate: f32,
    frames: u32,
    counting_since: Instant,
    status: String,
    /// When the text was last given out, or `None` if it is due at once.
    given: Option<Instant>,
}

impl Title {
    pub fn new(name: &str, gpu: &Gpu) -> Self {
        let notes = match gpu.fallback_reason() {
            _ if !gpu.context.capabilities.is_software => "",
            Some(_) => " | CPU back end (no usable GPU)",
            None => " | CPU back end",
        };
        let (name, counting_since) = (one_line(name), Instant::now());
        Self { name, notes, rate: 0.0, frames: 0, counting_since, status: String::new(), given: None }
    }

    /// Leaves the time until now out of the frame rate.
    pub fn restart_count(&mut self) {
        (self.frames, self.counting_since) = (0, Instant::now());
    }

    /// Counts a frame, and gives the new text when there is one.
    pub fn update(&mut self, status: &str, presenter: &Presenter) -> Option<String> {
        self.frames += 1;
        let elapsed = self.counting_since.elapsed();
        if elapsed >= RATE_PERIOD || self.given.is_none() {
            self.rate = self.frames as f32 / elapsed.as_secs_f32().max(1e-3);
            self.restart_count();
        } else if status == self.status || self.given.is_some_and(|given| given.elapsed() < LEAST_PERIOD) {
            return None;
        }
        status.clone_into(&mut self.status);
        self.given = Some(Instant::now());
        let (separator, decimals) = (if status.is_empty() { "" } else { " | " }, usize::from(self.rate < 10.0));
        let mut text =
            format!("{} | {:.decimals$} fps{separator}{}{}", self.name, self.rate, one_line(status), self.notes);
        if presenter.route() == Route::Relay {
            text += &format!(" | relayed through {}", presenter.device_name());
        }
        Some(text)
    }
}

/// winit panics on a NUL.
pub(super) fn one_line(text: &str) -> String {
    text.chars().take(MOST_CHARACTERS).map(|character| if character.is_control() { ' ' } else { character }).collect()
}
