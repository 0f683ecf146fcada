//! Lenia, from a file of ordinary CUDA: a kernel template, a `__constant__` table that the host fills, and shared memory.
//!
//! R sows again, and N changes the size of the neighbourhood.

mod common;

use vkcuda::{
    AddressMode, Format, Grid, ImageDesc, Sampler, Source,
    window::{Frame, Key, Window},
};

/// As in `shaders/examples/lenia.cu`, where the table has room for a radius of 13.
const TILE: u32 = 16;
const RADII: [i32; 2] = [7, 13];

/// A smooth ring whose weights add up to 1.
fn ring(radius: i32) -> Vec<f32> {
    let offsets = (-radius..=radius).flat_map(|y| (-radius..=radius).map(move |x| (x as f32).hypot(y as f32)));
    let bump = |distance: f32| (4.0 - 1.0 / (distance * (1.0 - distance)).max(0.0)).exp();
    let weights: Vec<_> = offsets.map(|offset| bump(offset / radius as f32)).collect();
    let total: f32 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

fn main() -> anyhow::Result<()> {
    common::run(Window::builder("lenia"), |gpu, size| {
        let source = Source::new("lenia.cu", include_str!("../shaders/examples/lenia.cu")).with_fast_math(true);
        let names = RADII.map(|radius| format!("lenia::live<{radius}>"));
        let module = gpu.compile(names.iter().fold(source, Source::with_kernel))?;
        let (sow, show, weights) = (module.function("sow")?, module.function("show")?, module.variable("weights")?);
        let live = [module.function(&names[0])?, module.function(&names[1])?];

        let world @ [width, height] = size.map(|side| side.div_ceil(2));
        let desc = ImageDesc::new_2d(Format::R32Float, width, height);
        let (mut cells, mut choice) = ([gpu.image(&desc)?, gpu.image(&desc)?], 0);

        Ok(move |frame: &mut Frame| {
            let changes = frame.pressed(Key::Char('n'));
            choice = (choice + usize::from(changes)) % RADII.len();
            let (sows, seed) = (frame.index() == 0 || changes || frame.pressed(Key::Char('r')), frame.index() as u32);
            frame.set_status(format!("radius {}", RADII[choice]));
            cells.swap(0, 1);

            frame.compute(|cuda, target| {
                let (now, next, size) = (cuda.image(&cells[0])?.surface(0)?, cuda.image(&cells[1])?, target.size());
                let texture = next.texture(&Sampler::LINEAR.with_address(AddressMode::Wrap))?;
                let tiles = Grid::cover_with([width, height, 1], [TILE, TILE, 1]);
                // SAFETY: each kernel takes these arguments and checks its bounds, and `live` gets blocks of a tile.
                unsafe {
                    if sows {
                        cuda.write_variable_at(&weights, 0, &ring(RADII[choice]))?;
                        cuda.launch(&sow, Grid::cover(width, height), (now, world, RADII[choice], seed))?;
                    }
                    cuda.launch(&live[choice], tiles, (next.surface(0)?, now, world))?;
                    cuda.launch(&show, Grid::cover(size[0], size[1]), (target.surface(0)?, size, texture))
                }
            })
        })
    })
}
