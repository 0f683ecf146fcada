//! What must hold of the fluid's velocity, whatever the picture looks like.

#[path = "../../examples/fluid/solver.rs"]
#[allow(dead_code, reason = "nothing is drawn here")]
mod solver;

use solver::{Brush, Fluid, Step};
use vkcuda::{Backend, Result};

use crate::common::{on_every_backend, open};

on_every_backend!(a_stroke_makes_a_flow_that_swirls_without_spreading_and_dies_down);

const KERNELS: &str =
    concat!(include_str!("../../shaders/examples/common.cuh"), include_str!("../../shaders/examples/fluid.cu"));

struct Flow {
    energy: f32,
    /// The root of the summed squares of the divergence, as `spin` is of the curl.
    spread: f32,
    spin: f32,
    at_centre: [f32; 2],
}

fn measure(fluid: &Fluid) -> Result<Flow> {
    let image = fluid.velocity.current();
    let ([width, height], velocity) = (image.size().map(|side| side as usize), image.read(0)?);
    let v: Vec<[f32; 2]> = bytemuck::pod_collect_to_vec(&velocity);
    let inside = || (1..height - 1).flat_map(|y| (1..width - 1).map(move |x| y * width + x));
    let norm = |of: &dyn Fn(usize) -> f32| inside().map(|at| of(at).powi(2)).sum::<f32>().sqrt();
    Ok(Flow {
        energy: v.as_flattened().iter().map(|speed| speed * speed).sum(),
        spread: norm(&|at| v[at + 1][0] - v[at - 1][0] + v[at + width][1] - v[at - width][1]),
        spin: norm(&|at| v[at + 1][1] - v[at - 1][1] - v[at + width][0] + v[at - width][0]),
        at_centre: v[height / 2 * width + width / 2],
    })
}

fn a_stroke_makes_a_flow_that_swirls_without_spreading_and_dies_down(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (mut fluid, mut stream) = (Fluid::new(&gpu, &gpu.compile(KERNELS)?, [132, 132])?, gpu.stream()?);
    let mut run = |brush, steps| {
        let step = Step {
            brushes: [brush, Brush::default(), Brush::default(), Brush::default()],
            seconds: 1.0 / 60.0,
            aspect: 1.0,
        };
        stream.scope(|cuda| (0..steps).try_for_each(|_| fluid.advance(cuda, step)))?;
        measure(&fluid)
    };

    assert_eq!(run(Brush::default(), 2)?.energy, 0.0, "still water moved");

    let Flow { energy, spread, spin, at_centre: [right, down] } =
        run(Brush { from: [0.49, 0.5], to: [0.51, 0.5], hue: 0.0, strength: 1.0 }, 20)?;
    println!("energy {energy}, spread {spread}, spin {spin}, at the centre {right}, {down}");
    assert!((0.5..1.3).contains(&right) && down.abs() < 0.05, "a brush moving right at 1.2 gave {right}, {down}");
    assert!(spread < 0.2 * spin, "the flow spreads by {spread} and spins by {spin}");

    let later = run(Brush::default(), 240)?.energy;
    assert!(later > 0.0 && later < energy, "left alone, the energy went from {energy} to {later}");
    Ok(())
}
