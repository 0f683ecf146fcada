//! Dye in water: float images that kernels write as surfaces and read as filtered textures.
//!
//! Drag to stir. Space stops or starts the three brushes that move by themselves, and C clears the water.

#[path = "../common/mod.rs"]
mod common;
mod solver;

use solver::{Brush, Fluid, Step};
use vkcuda::window::{Button, Frame, Key, Window};

fn main() -> anyhow::Result<()> {
    common::run(Window::builder("fluid"), |gpu, size| {
        let kernels = common::compile(gpu, "fluid.cu", include_str!("../../shaders/examples/fluid.cu"))?;
        let mut fluid = Fluid::new(gpu, &kernels, size)?;
        let (mut time, mut stirs_itself) = (0.0, true);

        Ok(move |frame: &mut Frame| {
            if frame.pressed(Key::Char('c')) || frame.size() != fluid.dye.current().size() {
                fluid = Fluid::new(frame.gpu(), &kernels, frame.size())?;
            }
            stirs_itself ^= frame.pressed(Key::Space);
            frame.set_status(if stirs_itself { "drag to stir" } else { "drag to stir; brushes off" });

            // A slow machine gets slow motion, not long and inexact steps.
            let seconds = frame.delta().clamp(1e-4, 1.0 / 30.0);
            time += seconds;
            let aspect = frame.size()[0] as f32 / frame.size()[1] as f32;
            let brushes = [0, 1, 2, 3].map(|index| match index {
                0 if frame.mouse().held(Button::Left) => mouse_brush(frame, time),
                1.. if stirs_itself => wandering_brush(index as f32, time, seconds, aspect),
                _ => Brush::default(),
            });
            frame.compute(|cuda, target| {
                fluid.advance(cuda, Step { brushes, seconds, aspect })?;
                fluid.draw(cuda, target)
            })
        })
    })
}

fn mouse_brush(frame: &Frame, time: f32) -> Brush {
    let [to, moved] = [frame.mouse().position(), frame.mouse().drag(Button::Left)]
        .map(|pixels| pixels.map(|pixels| pixels / frame.size()[1] as f32));
    Brush { from: [to[0] - moved[0], to[1] - moved[1]], to, hue: 0.15 * time, strength: 1.0 }
}

fn wandering_brush(index: f32, time: f32, seconds: f32, aspect: f32) -> Brush {
    let path = |time: f32| {
        let (across, down) = ((0.7 + 0.11 * index) * time + 2.1 * index, (1.7 - 0.19 * index) * time + 4.0 * index);
        [aspect * (0.5 + 0.4 * across.sin()), 0.5 + 0.34 * down.sin()]
    };
    Brush { from: path(time - seconds), to: path(time), hue: index / 3.0 + 0.06 * time, strength: 1.0 }
}
