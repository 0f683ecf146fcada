//! What the window shows over the picture: the demo's parameters, and what has gone wrong.

use vkcuda::window::egui::{
    self, Align2, Color32, Label, RichText, ScrollArea, Slider, SliderClamping, Ui, scroll_area::ScrollBarVisibility,
};

use crate::run::demo::{Parameter, Value};

pub const ERROR: Color32 = Color32::from_rgb(255, 120, 110);
pub const WARNING: Color32 = Color32::from_rgb(255, 205, 100);
/// A compiler can say megabytes, which take long to lay out. The terminal has all of it.
const MOST_CHARACTERS: usize = 8000;

/// Gives whether the user has changed one.
pub fn parameters<'a>(ui: &mut Ui, parameters: impl Iterator<Item = &'a mut Parameter>) -> bool {
    let (mut parameters, mut has_changed) = (Vec::from_iter(parameters), false);
    let height = ui.max_rect().height() - 90.0;
    let window =
        egui::Window::new("Parameters").anchor(Align2::RIGHT_TOP, [-8.0, 8.0]).default_width(250.0).resizable(false);
    window.show(ui, |ui| {
        ScrollArea::vertical().max_height(height).show(ui, |ui| {
            parameters.iter_mut().for_each(|parameter| has_changed |= control(ui, parameter));
        });
        if ui.button("Defaults").clicked() {
            parameters.iter_mut().for_each(|parameter| parameter.current = parameter.default);
            has_changed = true;
        }
    });
    has_changed
}

fn control(ui: &mut Ui, Parameter { name, current, .. }: &mut Parameter) -> bool {
    let (before, label) = (*current, name.replace('_', " "));
    match current {
        Value::Float { value, low, high } => {
            // Otherwise egui would round a value that nobody has touched.
            let slider = Slider::new(value, *low..=*high).clamping(SliderClamping::Edits);
            ui.add(slider.logarithmic(*low > 0.0 && *high >= 100.0 * *low).text(label));
        }
        Value::Integer { value, low, high } => drop(ui.add(Slider::new(value, *low..=*high).text(label))),
        Value::Colour(channels) => {
            let mut bytes = channels.map(|channel| (channel * 255.0).round() as u8);
            if ui.horizontal(|ui| (ui.color_edit_button_srgb(&mut bytes), ui.label(label)).0).inner.changed() {
                *channels = bytes.map(|byte| f32::from(byte) / 255.0);
            }
        }
        Value::CheckBox(is_on) => drop(ui.checkbox(is_on, label)),
    }
    // "nan" can be typed, and is in no range.
    *current = current.checked().unwrap_or(before);
    *current != before
}

/// Along the bottom, over at most two fifths of the picture.
pub fn messages<'a>(ui: &mut Ui, messages: impl Iterator<Item = (Color32, &'a str)>) {
    let screen = ui.max_rect();
    let area = egui::Area::new(ui.scope_id().with("messages")).anchor(Align2::LEFT_BOTTOM, [0.0; 2]).fade_in(false);
    area.default_size([screen.width(), 0.4 * screen.height()]).show(ui, |ui| {
        egui::Frame::new().fill(Color32::from_black_alpha(225)).inner_margin(6).show(ui, |ui| {
            let height = (0.4 * screen.height() - 12.0).max(1.0);
            ui.set_width((screen.width() - 12.0).max(1.0));
            let scroll = ScrollArea::vertical().scroll_bar_visibility(ScrollBarVisibility::VisibleWhenNeeded);
            scroll.max_height(height).min_scrolled_height(height).show(ui, |ui| {
                for (colour, text) in messages {
                    let text: String = text.trim_end().chars().take(MOST_CHARACTERS).collect();
                    ui.add(Label::new(RichText::new(text).monospace().color(colour)).wrap());
                }
            });
        });
    });
}
