//! The keys, as `vkcuda::Keyboard` has them.

use std::mem;

use vkcuda::window::{Frame, Key, KeyCode, KeyCode::*};

/// Runs of keys with consecutive numbers, each with the number of its first.
const RUNS: &[(u8, &[KeyCode])] = &[
    (1, &[ArrowLeft, ArrowRight, ArrowUp, ArrowDown, ShiftLeft, ControlLeft, AltLeft, Backspace, Tab, Enter]),
    (5, &[ShiftRight, ControlRight, AltRight]),
    (10, &[NumpadEnter, Home, End, PageUp, PageDown, Insert, Delete]),
    (b' ', &[Space]),
    (b'\'', &[Quote]),
    (b',', &[Comma, Minus, Period, Slash]),
    (b'0', &[Digit0, Digit1, Digit2, Digit3, Digit4, Digit5, Digit6, Digit7, Digit8, Digit9]),
    (b';', &[Semicolon]),
    (b'=', &[Equal]),
    (b'[', &[BracketLeft, Backslash, BracketRight]),
    (b'`', &[Backquote, KeyA, KeyB, KeyC, KeyD, KeyE, KeyF, KeyG, KeyH, KeyI, KeyJ, KeyK, KeyL, KeyM]),
    (b'n', &[KeyN, KeyO, KeyP, KeyQ, KeyR, KeyS, KeyT, KeyU, KeyV, KeyW, KeyX, KeyY, KeyZ]),
];

#[derive(Clone, Copy, Default)]
pub struct Keyboard {
    held: u128,
    /// Kept until a kernel has seen them, which after a slow one can be many of the window's frames later.
    pressed: u128,
    /// Those that went down as one of the playground's shortcuts, until they come up.
    withheld: u128,
}

impl Keyboard {
    pub fn update(&mut self, frame: &Frame, has_shortcut: bool) {
        let (mut held, mut pressed) = (0, 0);
        for (number, &code) in RUNS.iter().flat_map(|&(first, codes)| (first..).zip(codes)) {
            held |= u128::from(frame.held(Key::At(code))) << number;
            pressed |= u128::from(frame.pressed(Key::At(code))) << number;
        }
        self.withheld &= held & !pressed;
        if has_shortcut {
            self.withheld |= mem::take(&mut pressed);
        }
        (self.held, self.pressed) = (held & !self.withheld, self.pressed | pressed);
    }

    pub fn forget_presses(&mut self) {
        self.pressed = 0;
    }

    pub fn words(self) -> [u64; 4] {
        let held = self.held | self.pressed;
        [held, held >> 64, self.pressed, self.pressed >> 64].map(|bits| bits as u64)
    }
}
