//! The mouse and the keyboard, gathered between frames.

use std::{collections::VecDeque, path::PathBuf};

use winit::{
    event::{Ime, KeyEvent, MouseButton, MouseScrollDelta, WindowEvent},
    keyboard::{ModifiersState, PhysicalKey},
    platform::modifier_supplement::KeyEventExtModifierSupplement,
};

use super::key::{Key, Names};

/// How far a touchpad scrolls for what counts as one line of a wheel.
const PIXELS_A_LINE: f64 = 40.0;

/// What the window system has told a window.
#[derive(Debug)]
pub(super) enum Event {
    Window(WindowEvent),
    /// Of the mouse itself, which goes on where the cursor cannot.
    Motion([f32; 2]),
}

/// A mouse button.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Button {
    /// The main button.
    Left = 0,
    /// The secondary button.
    Right = 1,
    /// The wheel, pressed.
    Middle = 2,
}

impl Button {
    fn bit(self) -> u32 {
        1 << self as u32
    }
}

/// The mouse at the start of a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mouse {
    position: [f32; 2],
    motion: [f32; 2],
    /// By button.
    drags: [[f32; 2]; 3],
    is_inside: bool,
    held: u32,
    pressed: u32,
    wheel: f32,
    wheel_total: f32,
}

impl Mouse {
    /// Pixels from the top left corner of the frame; 0, 0 until the mouse first moves. A drag can leave the frame.
    pub fn position(&self) -> [f32; 2] {
        self.position
    }

    /// The pixels moved since the frame before. Entering the window is no movement.
    ///
    /// While the cursor is [grabbed](super::Frame::grab_cursor), this is the mouse's own motion, which no edge stops.
    pub fn motion(&self) -> [f32; 2] {
        self.motion
    }

    /// The part of the [motion](Mouse::motion) that was made with a button down, however long the frame was.
    pub fn drag(&self, button: Button) -> [f32; 2] {
        self.drags[button as usize]
    }

    /// Whether a button is down. A click between two frames counts as down for one.
    pub fn held(&self, button: Button) -> bool {
        self.buttons() & button.bit() != 0
    }

    /// Whether a button has gone down since the frame before.
    pub fn pressed(&self, button: Button) -> bool {
        self.pressed & button.bit() != 0
    }

    /// The buttons that are [held](Mouse::held), for a kernel: bit 0 for left, 1 for right, 2 for middle.
    pub fn buttons(&self) -> u32 {
        self.held | self.pressed
    }

    /// The lines scrolled since the frame before. Away from the user is positive.
    pub fn wheel(&self) -> f32 {
        self.wheel
    }

    /// The lines scrolled since the first frame.
    pub fn wheel_total(&self) -> f32 {
        self.wheel_total
    }

    fn add_motion(&mut self, by: [f32; 2]) {
        let dragged = self.drags.iter_mut().enumerate().filter(|(bit, _)| self.held >> bit & 1 == 1);
        for sum in dragged.map(|(_, drag)| drag).chain([&mut self.motion]) {
            *sum = [sum[0] + by[0], sum[1] + by[1]];
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Input {
    /// Those that no frame has seen yet.
    pub waiting: VecDeque<Event>,
    pub mouse: Mouse,
    pub is_grabbed: bool,
    pub events: Vec<WindowEvent>,
    pub text: String,
    pub dropped_files: Vec<PathBuf>,
    /// Since the frame before, in order and without repeats.
    pub presses: Vec<Key>,
    /// For each of `presses`.
    pub modifiers_of_presses: Vec<ModifiersState>,
    modifiers: ModifiersState,
    pressed: Vec<Names>,
    held: Vec<Names>,
}

impl Input {
    pub fn has_pressed(&self, key: Key) -> bool {
        self.pressed.iter().any(|names| names.include(key))
    }

    pub fn holds(&self, key: Key) -> bool {
        self.has_pressed(key) || self.held.iter().any(|names| names.include(key))
    }

    #[cfg_attr(not(feature = "ui"), expect(dead_code, reason = "only the user interface asks"))]
    pub fn holds_position(&self, position: PhysicalKey) -> bool {
        self.held.iter().any(|names| names.position == position)
    }

    /// Makes the cursor's next position count as no movement.
    pub fn lose_cursor(&mut self) {
        self.mouse.is_inside = false;
    }

    /// Forgets what a frame has seen.
    pub fn end_frame(&mut self) {
        self.events.clear();
        self.text.clear();
        self.dropped_files.clear();
        self.presses.clear();
        self.modifiers_of_presses.clear();
        self.pressed.clear();
        self.mouse = Mouse { motion: [0.0; 2], drags: Default::default(), pressed: 0, wheel: 0.0, ..self.mouse };
    }

    pub fn take(&mut self, event: Event) {
        match event {
            Event::Motion(by) if self.is_grabbed => self.mouse.add_motion(by),
            Event::Motion(_) => {}
            Event::Window(event) => {
                self.note(&event);
                self.events.push(event);
            }
        }
    }

    fn note(&mut self, event: &WindowEvent) {
        let mouse = &mut self.mouse;
        match event {
            WindowEvent::CursorMoved { position, .. } => {
                let position = [position.x as f32, position.y as f32];
                if mouse.is_inside && !self.is_grabbed {
                    mouse.add_motion([0, 1].map(|axis| position[axis] - mouse.position[axis]));
                }
                (mouse.position, mouse.is_inside) = (position, true);
            }
            // On X11 a window that gets the focus is told where the mouse is, even outside it.
            WindowEvent::CursorEntered { .. } | WindowEvent::CursorLeft { .. } => self.lose_cursor(),
            WindowEvent::MouseInput { state, button, .. } => {
                let bit = match button {
                    MouseButton::Left => Button::Left.bit(),
                    MouseButton::Right => Button::Right.bit(),
                    MouseButton::Middle => Button::Middle.bit(),
                    _ => return,
                };
                match state.is_pressed() {
                    true => (mouse.held, mouse.pressed) = (mouse.held | bit, mouse.pressed | bit),
                    false => mouse.held &= !bit,
                }
            }
            WindowEvent::MouseWheel { delta, .. } => {
                let lines = match delta {
                    MouseScrollDelta::LineDelta(_, lines) => *lines,
                    MouseScrollDelta::PixelDelta(pixels) => (pixels.y / PIXELS_A_LINE) as f32,
                };
                mouse.wheel += lines;
                mouse.wheel_total += lines;
            }
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } => self.note_key(event),
            WindowEvent::ModifiersChanged(modifiers) => self.modifiers = modifiers.state(),
            WindowEvent::Ime(Ime::Commit(text)) => self.text += text,
            WindowEvent::DroppedFile(path) => self.dropped_files.push(path.clone()),
            // The releases go to another window.
            WindowEvent::Focused(false) => {
                mouse.held = 0;
                self.held.clear();
            }
            _ => {}
        }
    }

    fn note_key(&mut self, event: &KeyEvent) {
        let typed = event.text_with_all_modifiers().filter(|_| event.state.is_pressed()).unwrap_or_default();
        self.text.extend(typed.chars().filter(|character| !character.is_control()));
        if event.repeat {
            return;
        }
        self.held.retain(|names| names.position != event.physical_key);
        if event.state.is_pressed() {
            let names = Names::of(event);
            self.held.push(names);
            self.pressed.push(names);
            self.presses.extend(names.reported);
            self.modifiers_of_presses.resize(self.presses.len(), self.modifiers);
        }
    }
}
