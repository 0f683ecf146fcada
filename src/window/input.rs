//! The mouse and the keyboard, gathered between frames.

use winit::{
    event::{KeyEvent, MouseButton, MouseScrollDelta, WindowEvent},
    keyboard::PhysicalKey,
};

use super::key::{Key, Names};

/// How far a touchpad scrolls for what counts as one line of a wheel.
const PIXELS_A_LINE: f64 = 40.0;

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
}

#[derive(Debug, Default)]
pub(super) struct Input {
    pub mouse: Mouse,
    /// Since the frame before, in order and without repeats.
    pub presses: Vec<Key>,
    pressed: Vec<Names>,
    held: Vec<(PhysicalKey, Names)>,
}

impl Input {
    pub fn has_pressed(&self, key: Key) -> bool {
        self.pressed.iter().any(|names| names.include(key))
    }

    pub fn holds(&self, key: Key) -> bool {
        self.has_pressed(key) || self.held.iter().any(|(_, names)| names.include(key))
    }

    /// Forgets what a frame has seen.
    pub fn end_frame(&mut self) {
        self.presses.clear();
        self.pressed.clear();
        self.mouse = Mouse { motion: [0.0; 2], drags: Default::default(), pressed: 0, wheel: 0.0, ..self.mouse };
    }

    pub fn take(&mut self, event: &WindowEvent) {
        let mouse = &mut self.mouse;
        match event {
            WindowEvent::CursorMoved { position, .. } => {
                let position = [position.x as f32, position.y as f32];
                if mouse.is_inside {
                    let dragged = mouse.drags.iter_mut().enumerate().filter(|(bit, _)| mouse.held >> bit & 1 == 1);
                    for sum in dragged.map(|(_, drag)| drag).chain([&mut mouse.motion]) {
                        *sum = [0, 1].map(|axis| sum[axis] + position[axis] - mouse.position[axis]);
                    }
                }
                (mouse.position, mouse.is_inside) = (position, true);
            }
            // On X11 a window that gets the focus is told where the mouse is, even outside it.
            WindowEvent::CursorEntered { .. } | WindowEvent::CursorLeft { .. } => mouse.is_inside = false,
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
            WindowEvent::KeyboardInput { event, is_synthetic: false, .. } if !event.repeat => self.take_key(event),
            // The releases go to another window.
            WindowEvent::Focused(false) => {
                mouse.held = 0;
                self.held.clear();
            }
            _ => {}
        }
    }

    fn take_key(&mut self, event: &KeyEvent) {
        self.held.retain(|&(physical, _)| physical != event.physical_key);
        if let Some(names) = Names::of(event).filter(|_| event.state.is_pressed()) {
            self.held.push((event.physical_key, names));
            self.pressed.push(names);
            self.presses.push(names.reported);
        }
    }
}
