//! Decides whether an event is the interface's or the frame's.
//!
//! egui-winit's own answer goes by where the mouse was a frame ago, and so would give away a click that follows a move.

use egui::{Context, Order, Pos2, Rect, Vec2, vec2};
use winit::{
    event::{MouseButton, TouchPhase, WindowEvent},
    keyboard::{Key, NamedKey},
};

use crate::window::input::Input;

pub(super) struct Share {
    pub reaches_interface: bool,
    pub reaches_frame: bool,
    /// The event may move the keyboard's focus, so those after it wait until egui has seen it.
    pub ends_frame: bool,
}

pub(super) struct Sharing {
    /// The part of the window that panels leave free, in points.
    pub uncovered: Rect,
    /// In pixels.
    cursor: Pos2,
    /// The buttons and the fingers that went down on the interface. A drag stays with whoever it began on.
    buttons: Vec<MouseButton>,
    fingers: Vec<u64>,
}

impl Default for Sharing {
    fn default() -> Self {
        Self { uncovered: Rect::EVERYTHING, cursor: Pos2::ZERO, buttons: Vec::new(), fingers: Vec::new() }
    }
}

impl Sharing {
    /// `shown` is the interface of the frame before, if it had one.
    pub fn share(&mut self, event: &WindowEvent, shown: Option<&Context>, input: &mut Input) -> Share {
        let pointed = shown.filter(|_| !input.is_grabbed);
        let has_keyboard = || shown.is_some_and(Context::egui_wants_keyboard_input);
        let (mut is_of_mouse, mut is_withheld, mut ends_frame) = (false, false, false);
        let is_taken = match event {
            WindowEvent::CursorMoved { position, .. } => {
                (self.cursor, is_of_mouse) = (Pos2::new(position.x as f32, position.y as f32), true);
                if !self.buttons.is_empty() {
                    input.lose_cursor();
                }
                !self.buttons.is_empty()
            }
            WindowEvent::MouseInput { state, button, .. } => {
                (is_of_mouse, ends_frame) = (true, pointed.is_some());
                let is_taken = state.is_pressed() && self.covers(pointed, self.cursor);
                follow(&mut self.buttons, *button, is_taken, !state.is_pressed())
            }
            WindowEvent::MouseWheel { .. } => {
                is_of_mouse = true;
                self.covers(pointed, self.cursor)
            }
            WindowEvent::Touch(touch) => {
                let place = Pos2::new(touch.location.x as f32, touch.location.y as f32);
                let is_taken = touch.phase == TouchPhase::Started && self.covers(shown, place);
                let ends = matches!(touch.phase, TouchPhase::Ended | TouchPhase::Cancelled);
                follow(&mut self.fingers, touch.id, is_taken, ends)
            }
            WindowEvent::KeyboardInput { event, .. } if event.state.is_pressed() => {
                let may_leave =
                    matches!(event.logical_key, Key::Named(NamedKey::Enter | NamedKey::Escape | NamedKey::Tab));
                ends_frame = may_leave && has_keyboard();
                // egui would focus its first widget, and take every later key from the frame.
                is_withheld = event.logical_key == NamedKey::Tab && !has_keyboard();
                has_keyboard()
            }
            WindowEvent::KeyboardInput { event, .. } => shown.is_some() && !input.holds_position(event.physical_key),
            WindowEvent::Ime(_) => has_keyboard(),
            WindowEvent::Focused(false) => {
                self.buttons.clear();
                false
            }
            _ => false,
        };
        Share {
            reaches_interface: !(is_withheld || (is_of_mouse && input.is_grabbed)) || is_taken,
            reaches_frame: !is_taken,
            ends_frame,
        }
    }

    fn covers(&self, context: Option<&Context>, pixel: Pos2) -> bool {
        let Some(context) = context else { return false };
        let point = pixel / context.pixels_per_point();
        // A window is resized from a little outside it.
        let reach = context.global_style().interaction.resize_grab_radius_side;
        let is_on_window = |by: Vec2| context.layer_id_at(point + by).is_some_and(|it| it.order != Order::Background);
        !self.uncovered.contains(point)
            || [Vec2::ZERO, vec2(1.0, 1.0), vec2(1.0, -1.0), vec2(-1.0, 1.0), vec2(-1.0, -1.0)]
                .into_iter()
                .any(|corner| is_on_window(corner * reach))
    }
}

/// Keeps the list of what the interface holds, and gives whether an event of `holder` is the interface's.
fn follow<T: Copy + PartialEq>(held: &mut Vec<T>, holder: T, begins: bool, ends: bool) -> bool {
    let was_held = held.contains(&holder);
    if begins && !was_held {
        held.push(holder);
    } else if ends {
        held.retain(|&other| other != holder);
    }
    begins || was_held
}
