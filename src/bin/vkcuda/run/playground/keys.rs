//! The playground's own keys.

use vkcuda::window::{Frame, Key};

#[derive(Clone, Copy)]
pub enum Action {
    Pause,
    Step,
    Restart,
    Screenshot,
    Hide,
    Fullscreen,
    Quit,
}

#[derive(Default)]
pub struct Keys {
    had_control: bool,
}

impl Keys {
    /// A demo that reads the keyboard gets the plain keys, and the playground those with Control.
    pub fn actions(&mut self, frame: &Frame, demo_reads_keyboard: bool) -> Vec<Action> {
        // One slow frame can have keys from before Control went down, and from before it came up.
        let mut has_control = std::mem::replace(&mut self.had_control, frame.held(Key::Control));
        let action = |&key: &Key| {
            has_control |= key == Key::Control;
            action(key, has_control || !demo_reads_keyboard)
        };
        frame.presses().iter().filter_map(action).collect()
    }
}

fn action(key: Key, is_ours: bool) -> Option<Action> {
    match key {
        Key::Escape => Some(Action::Quit),
        Key::Function(11) => Some(Action::Fullscreen),
        _ if !is_ours => None,
        Key::Space => Some(Action::Pause),
        Key::Char('.') | Key::Right => Some(Action::Step),
        Key::Char('r') => Some(Action::Restart),
        Key::Char('s') => Some(Action::Screenshot),
        Key::Char('h') => Some(Action::Hide),
        Key::Char('f') => Some(Action::Fullscreen),
        Key::Char('q') => Some(Action::Quit),
        _ => None,
    }
}
