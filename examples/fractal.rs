//! The Mandelbrot set: an image that lasts from frame to frame, which a kernel refines while the window shows it.
//!
//! Drag to pan, and turn the wheel to zoom. R goes back to the tour that runs until you do either.

mod common;

use vkcuda::{
    Backend, Format, Grid, ImageDesc,
    window::{Button, Frame, Key, Window},
};

const SAMPLES: u32 = 64;

/// The part of the plane that is shown.
#[derive(Clone, Copy, PartialEq)]
struct View {
    centre: [f64; 2],
    height: f64,
}

fn main() -> anyhow::Result<()> {
    common::run(Window::builder("fractal"), |gpu, size| {
        let refine =
            common::compile(gpu, "fractal.cu", include_str!("../shaders/examples/fractal.cu"))?.function("refine")?;
        let desc = |[width, height]: [u32; 2]| ImageDesc::new_2d(Format::Rgba32Float, width, height);
        let mut mean = gpu.image(&desc(size))?;
        // The CPU keeps up with a drag by starting with squares of 4 pixels, and then of 2.
        let coarse_passes = if gpu.backend() == Backend::Cpu { 2 } else { 0 };
        let (mut view, mut tour_began, mut pass) = (View::HOME, Some(0.0), 0u32);

        Ok(move |frame: &mut Frame| {
            let (before, size) = (view, frame.size());
            view.steer(frame);
            if frame.pressed(Key::Char('r')) {
                tour_began = Some(frame.seconds());
            } else if view != before {
                tour_began = None;
            }
            if let Some(began) = tour_began {
                view = View::on_tour(f64::from(frame.seconds() - began));
            }
            if size != mean.size() {
                (mean, pass) = (frame.gpu().image(&desc(size))?, 0);
            } else if view != before {
                pass = 0;
            }

            let (block, sample) =
                (1u32 << u32::saturating_sub(coarse_passes, pass), pass.saturating_sub(coarse_passes));
            if sample < SAMPLES {
                let grid = Grid::cover(size[0].div_ceil(block), size[1].div_ceil(block));
                let view = [view.centre[0], view.centre[1], view.height / f64::from(size[1])];
                frame.scope(|cuda| {
                    // SAFETY: the kernel takes these arguments and checks its bounds.
                    unsafe { cuda.launch(&refine, grid, (cuda.image(&mean)?.surface(0)?, size, view, block, sample)) }
                })?;
                pass += 1;
            }
            let ([x, y], zoom) = (view.centre, View::HOME.height / view.height);
            frame.set_status(format!("{x:.6}{y:+.6}i, zoom {zoom:.1}, {} samples", pass.saturating_sub(coarse_passes)));
            frame.show(&mean)
        })
    })
}

impl View {
    const HOME: Self = Self { centre: [-0.7, 0.0], height: 2.4 };

    /// Dives into the valley of the sea horses and out again. It rests for two seconds in five, to be refined.
    fn on_tour(seconds: f64) -> Self {
        let (leg, part) = ((seconds / 5.0).floor(), ((seconds % 5.0 - 2.0) / 3.0).max(0.0));
        let stops = 4.0 - ((leg + part * part * (3.0 - 2.0 * part)) % 8.0 - 4.0).abs();
        let (factor, goal) = (0.06f64.powf(stops), [-0.743_643_887_037_151, 0.131_825_904_205_33]);
        let centre = [0, 1].map(|axis| goal[axis] + (Self::HOME.centre[axis] - goal[axis]) * factor.powf(1.3));
        Self { centre, height: Self::HOME.height * factor }
    }

    fn steer(&mut self, frame: &Frame) {
        let (mouse, [width, height]) = (frame.mouse(), frame.size().map(f64::from));
        let mut pan = |[right, down]: [f64; 2], span: f64| {
            self.centre = [self.centre[0] - right * span / height, self.centre[1] + down * span / height];
        };
        pan(mouse.drag(Button::Left).map(f64::from), self.height);
        // The point under the mouse stays there. Doubles run out of digits below the lower limit.
        let zoomed = (self.height * 0.8f64.powf(mouse.wheel().into())).clamp(1e-12, 8.0);
        let [x, y] = mouse.position().map(f64::from);
        pan([x - width / 2.0, y - height / 2.0], zoomed - self.height);
        self.height = zoomed;
    }
}
