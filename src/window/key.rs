//! The names of keys.

use winit::{
    event::KeyEvent,
    keyboard::{self, KeyCode, NamedKey, PhysicalKey},
    platform::{modifier_supplement::KeyEventExtModifierSupplement, scancode::PhysicalKeyExtScancode},
};

/// The rows of a US keyboard, each with the Linux code of its first key.
const US_ROWS: [(u32, &str); 4] =
    [(2, "1234567890-="), (16, "qwertyuiop[]"), (30, "asdfghjkl;'`"), (43, "\\zxcvbnm,./")];

/// A key, by what it means in the user's layout with no modifier or, with [`Key::At`], by where it is.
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
    /// Any other key that types nothing, such as Home or Delete.
    Named(NamedKey),
    /// The key in this position, whatever the layout: `Key::At(KeyCode::KeyW)` is Z in France. It can be asked for,
    /// and [`Frame::presses`](super::Frame::presses) does not list it.
    At(KeyCode),
}

impl Key {
    /// The one value under which this key is reported.
    pub(super) fn as_reported(self) -> Self {
        match self {
            Self::Char(' ') => Self::Space,
            Self::Char(sign) => sign.to_lowercase().next().map_or(self, Self::Char),
            Self::Named(named) => Self::from_named(named),
            _ => self,
        }
    }

    fn from_winit(key: &keyboard::Key) -> Option<Self> {
        match key {
            keyboard::Key::Character(text) => text.chars().next().map(|sign| Self::Char(sign).as_reported()),
            keyboard::Key::Dead(accent) => accent.map(Self::Char),
            keyboard::Key::Named(named) => Some(Self::from_named(*named)),
            keyboard::Key::Unidentified(_) => None,
        }
    }

    fn from_named(named: NamedKey) -> Self {
        use NamedKey::*;
        match named {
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
            _ => ((1..).zip([F1, F2, F3, F4, F5, F6, F7, F8, F9, F10, F11, F12]).find(|f| f.1 == named))
                .map_or(Self::Named(named), |(number, _)| Self::Function(number)),
        }
    }
}

/// The names of a key that has gone down. The first two differ only outside the Latin script.
#[derive(Clone, Copy, Debug)]
pub(super) struct Names {
    pub reported: Option<Key>,
    in_layout: Option<Key>,
    pub position: PhysicalKey,
}

impl Names {
    pub fn of(event: &KeyEvent) -> Self {
        let (in_layout, position) = (Key::from_winit(&event.key_without_modifiers()), event.physical_key);
        let code = position.to_scancode().filter(|_| matches!(in_layout, Some(Key::Char(sign)) if !is_latin(sign)));
        let on_us_keyboard = code.and_then(|code| {
            US_ROWS.iter().find_map(|(first, row)| row.chars().nth(code.checked_sub(*first)? as usize))
        });
        Self { reported: on_us_keyboard.map(Key::Char).or(in_layout), in_layout, position }
    }

    pub fn include(&self, key: Key) -> bool {
        match key {
            Key::At(code) => self.position == code,
            _ => [self.reported, self.in_layout].contains(&Some(key)),
        }
    }
}

/// Whether a Latin layout may have this character: a Latin letter, an accent, or a sign that all scripts share.
fn is_latin(sign: char) -> bool {
    matches!(sign, ..'\u{370}' | '\u{1e00}'..'\u{1f00}' | '\u{2000}'..'\u{2c00}')
}
