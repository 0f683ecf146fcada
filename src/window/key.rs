//! The names of keys.

use winit::{
    event::KeyEvent,
    keyboard::{self, NamedKey},
    platform::{modifier_supplement::KeyEventExtModifierSupplement, scancode::PhysicalKeyExtScancode},
};

/// The rows of a US keyboard, each with the Linux code of its first key.
const US_ROWS: [(u32, &str); 4] =
    [(2, "1234567890-="), (16, "qwertyuiop[]"), (30, "asdfghjkl;'`"), (43, "\\zxcvbnm,./")];

/// A key, by what it means in the user's layout with no modifier.
///
/// Where that is a letter of another script than Latin, the key is reported as on a US keyboard, so that shortcuts
/// work in every layout. [`Frame::pressed`](super::Frame::pressed) and [`held`](super::Frame::held) take either name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Key {
    /// A letter, a digit or a sign. A letter is reported in lower case, and can be asked for in either.
    Char(char),
    /// F1 to F12.
    Function(u8),
    /// The space bar.
    Space,
    /// Enter or Return.
    Enter,
    /// Escape.
    Escape,
    /// Tab.
    Tab,
    /// Backspace.
    Backspace,
    /// The left arrow.
    Left,
    /// The right arrow.
    Right,
    /// The up arrow.
    Up,
    /// The down arrow.
    Down,
    /// Either Shift.
    Shift,
    /// Either Control.
    Control,
    /// Alt.
    Alt,
}

impl Key {
    /// The one value under which this key is reported.
    pub(super) fn as_reported(self) -> Self {
        match self {
            Self::Char(' ') => Self::Space,
            Self::Char(sign) => sign.to_lowercase().next().map_or(self, Self::Char),
            _ => self,
        }
    }

    fn from_winit(key: &keyboard::Key) -> Option<Self> {
        use NamedKey::*;
        let named = match key {
            keyboard::Key::Character(text) => return text.chars().next().map(|sign| Self::Char(sign).as_reported()),
            keyboard::Key::Named(named) => named,
            _ => return None,
        };
        Some(match named {
            Space => Self::Space,
            Enter => Self::Enter,
            Escape => Self::Escape,
            Tab => Self::Tab,
            Backspace => Self::Backspace,
            ArrowLeft => Self::Left,
            ArrowRight => Self::Right,
            ArrowUp => Self::Up,
            ArrowDown => Self::Down,
            Shift => Self::Shift,
            Control => Self::Control,
            Alt => Self::Alt,
            _ => Self::Function(
                (1..).zip([F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12]).find(|f| f.1 == *named)?.0,
            ),
        })
    }
}

/// The two names of a key that has gone down. They differ only outside the Latin script.
#[derive(Clone, Copy, Debug)]
pub(super) struct Names {
    pub reported: Key,
    pub in_layout: Key,
}

impl Names {
    pub fn of(event: &KeyEvent) -> Option<Self> {
        let in_layout = Key::from_winit(&event.key_without_modifiers())?;
        let code = event.physical_key.to_scancode().filter(|_| matches!(in_layout, Key::Char(sign) if !is_latin(sign)));
        let on_us_keyboard = code.and_then(|code| {
            US_ROWS.iter().find_map(|(first, row)| row.chars().nth(code.checked_sub(*first)? as usize))
        });
        Some(Self { reported: on_us_keyboard.map_or(in_layout, Key::Char), in_layout })
    }

    pub fn include(&self, key: Key) -> bool {
        self.reported == key || self.in_layout == key
    }
}

/// Whether a Latin layout may have this character: a Latin letter, an accent, or a sign that all scripts share.
fn is_latin(sign: char) -> bool {
    matches!(sign, ..'\u{370}' | '\u{1e00}'..'\u{1f00}' | '\u{2000}'..'\u{2c00}')
}
