//! Depth of field from a mip chain: a kernel writes each level as a surface, and one texture reads them all.
//!
//! The mouse picks the level of detail (across) and the row in focus (down). B cycles the boundary modes.

mod common;

use vkcuda::{
    AddressMode, BoundaryMode, Format, Grid, ImageDesc, Sampler,
    window::{Frame, Key, Window},
};

/// What a surface read finds beyond the edge, and the address mode that does the same for a texture.
const EDGES: [(BoundaryMode, AddressMode); 3] = [
    (BoundaryMode::Trap, AddressMode::Wrap),
    (BoundaryMode::Zero, AddressMode::Border),
    (BoundaryMode::Clamp, AddressMode::Clamp),
];

fn main() -> anyhow::Result<()> {
    common::run(Window::builder("mip_blur"), |gpu, [_, height]| {
        let kernels = common::compile(gpu, "mip_blur.cu", include_str!("../shaders/examples/mip_blur.cu"))?;
        let (paint, shrink, view) =
            (kernels.function("paint")?, kernels.function("shrink")?, kernels.function("view")?);
        let side = height.next_power_of_two().clamp(64, 2048);
        let desc = ImageDesc::new_2d(Format::Rgba16Float, side, side).with_all_levels();
        let tile = gpu.image(&desc)?;
        let (mut edges, mut pointer) = (0, None);

        Ok(move |frame: &mut Frame| {
            let (time, size, mouse) = (frame.seconds(), frame.size(), frame.mouse());
            // The focus wanders until the mouse has been in the window.
            let at = [0, 1].map(|axis| mouse.position()[axis] / size[axis] as f32);
            if at != [0.0; 2] && at.iter().all(|part| (0.0..1.0).contains(part)) {
                pointer = Some(at);
            }
            let [across, focus] = pointer.unwrap_or([0.38 + 0.1 * (0.5 * time).sin(), 0.5 + 0.15 * (0.7 * time).sin()]);
            let lod = across * (desc.levels() - 1) as f32;
            edges = (edges + usize::from(frame.pressed(Key::Char('b')))) % EDGES.len();
            let (boundary, address) = EDGES[edges];
            frame.set_status(format!("level {lod:.1}, boundary {boundary:?}, address {address:?}"));

            frame.compute(|cuda, target| {
                let tile = cuda.image(&tile)?;
                let texture = tile.texture(&Sampler::LINEAR.with_address(address))?;
                // SAFETY: each kernel takes these arguments, and checks its bounds against the size that it writes.
                unsafe {
                    cuda.launch(&paint, Grid::cover(side, side), (tile.surface(0)?, [side; 2], time))?;
                    for level in 1..desc.levels() {
                        let (side, out, above) = (side >> level, tile.surface(level)?, tile.surface(level - 1)?);
                        cuda.launch(&shrink, Grid::cover(side, side), (out, [side; 2], above, boundary))?;
                    }
                    let arguments = (target.surface(0)?, size, texture, desc.levels(), lod, focus, time);
                    cuda.launch(&view, Grid::cover(size[0], size[1]), arguments)
                }
            })
        })
    })
}
