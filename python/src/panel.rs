//! The panel of controls over a window's picture.

use pyo3::prelude::*;
use vkcuda::window::{Frame, egui};

/// One row of the panel, as `vkcuda._panel.Control` has it.
#[derive(FromPyObject)]
pub struct Control {
    kind: String,
    label: String,
    number: f64,
    text: String,
    limits: [f64; 2],
    is_logarithmic: bool,
}

/// Draws the controls, and gives the number and the text that each has afterwards.
pub fn draw(frame: &mut Frame, mut controls: Vec<Control>) -> Vec<(f64, String)> {
    frame.ui(|ui| {
        let panel = egui::Window::new("Controls").resizable(false).fade_in(false);
        panel.show(ui, |ui| controls.iter_mut().for_each(|control| control.draw(ui)));
    });
    controls.into_iter().map(|control| (control.number, control.text)).collect()
}

impl Control {
    fn draw(&mut self, ui: &mut egui::Ui) {
        let Self { kind, label, number, text, limits: [low, high], is_logarithmic } = self;
        match kind.as_str() {
            "slider" | "integer" => {
                let slider = egui::Slider::new(number, *low..=*high).logarithmic(*is_logarithmic).text(&*label);
                // By default egui also rounds a value that nobody has touched.
                let slider = slider.clamping(egui::SliderClamping::Edits);
                ui.add(if kind == "integer" { slider.integer() } else { slider });
            }
            "checkbox" => {
                let mut is_checked = *number != 0.0;
                ui.checkbox(&mut is_checked, &*label);
                *number = is_checked.into();
            }
            "button" => *number += f64::from(ui.button(&*label).clicked()),
            "field" => drop(ui.horizontal(|ui| (ui.text_edit_singleline(text), ui.label(&*label)))),
            _ => drop(ui.label(&*label)),
        }
    }
}
