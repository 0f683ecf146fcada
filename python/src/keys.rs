//! Keys by their names in Python.

use vkcuda::window::{Key, NamedKey};

use crate::error::{Error, Result};

const NAMED: [(&str, Key); 18] = [
    ("space", Key::Space),
    ("enter", Key::Enter),
    ("escape", Key::Escape),
    ("tab", Key::Tab),
    ("backspace", Key::Backspace),
    ("left", Key::Left),
    ("right", Key::Right),
    ("up", Key::Up),
    ("down", Key::Down),
    ("shift", Key::Shift),
    ("control", Key::Control),
    ("alt", Key::Alt),
    ("home", Key::Named(NamedKey::Home)),
    ("end", Key::Named(NamedKey::End)),
    ("pageup", Key::Named(NamedKey::PageUp)),
    ("pagedown", Key::Named(NamedKey::PageDown)),
    ("insert", Key::Named(NamedKey::Insert)),
    ("delete", Key::Named(NamedKey::Delete)),
];

pub fn parse(name: &str) -> Result<Key> {
    if let Ok(sign) = name.parse() {
        return Ok(Key::Char(sign));
    }
    let lower = name.to_lowercase();
    let function = lower.strip_prefix('f').and_then(|it| it.parse().ok()).filter(|number| (1..=12).contains(number));
    function.map(Key::Function).or(NAMED.iter().find(|it| it.0 == lower).map(|it| it.1)).ok_or_else(|| {
        let names = NAMED.map(|it| it.0).join(", ");
        Error::invalid(format!("there is no key {name:?}"), format!("name one character, f1 to f12, or one of {names}"))
    })
}

pub fn name(key: Key) -> Option<String> {
    match key {
        Key::Char(sign) => Some(sign.into()),
        Key::Function(number) => Some(format!("f{number}")),
        _ => NAMED.iter().find(|it| it.1 == key).map(|it| it.0.into()),
    }
}
