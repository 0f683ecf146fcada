//! The picture of `hello`, with a slider for its speed and a text field for the window's title.

use vkcuda::{
    Grid,
    window::{Window, egui},
};

fn main() -> anyhow::Result<()> {
    let mut window = Window::builder("vkcuda plasma").build()?;
    let plasma = window.gpu().compile(include_str!("../shaders/examples/plasma.cu"))?.function("plasma")?;
    let (mut time, mut speed, mut caption) = (0.0_f32, 1.0, String::new());
    while let Some(frame) = window.next_frame()? {
        frame.ui(|ui| {
            egui::Window::new("Plasma").show(ui, |ui| {
                ui.add(egui::Slider::new(&mut speed, 0.0..=8.0).text("speed"));
                ui.text_edit_singleline(&mut caption);
            })
        });
        frame.set_status(&caption);
        time += speed * frame.delta();
        frame.compute(|cuda, target| {
            let (surface, [w, h]) = (target.surface(0)?, target.size());
            // SAFETY: the kernel takes these four arguments and checks its bounds.
            unsafe { cuda.launch(&plasma, Grid::cover(w, h), (surface, w, h, time)) }
        })?;
    }
    Ok(())
}
