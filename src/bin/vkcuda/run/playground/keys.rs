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

/// A demo that reads the keyboard gets the plain keys, and the playground those with Control.
pub fn actions(frame: &Frame, demo_reads_keyboard: bool) -> Vec<Action> {
    let presses = frame.presses_with_modifiers();
    presses.filter_map(|(key, modifiers)| action(key, modifiers.control_key() || !demo_reads_keyboard)).collect()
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
