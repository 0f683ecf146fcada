//! How fast a kernel fills an 8K surface through `vkcuda.cuh`, beside linear memory.

use anyhow::{Result, ensure};
use vkcuda::{Format, Gpu, Grid, ImageDesc, Source, ash::vk};

use crate::{
    design::{Run, UHD_8K, median},
    library::wrong_pixels,
    report::Report,
};

const LAUNCHES: u32 = 200;
/// Each kernel gets the best of these blocks.
const BLOCKS: [[u32; 3]; 4] = [[32, 8, 1], [16, 16, 1], [8, 32, 1], [128, 2, 1]];

pub fn measure(gpu: &Gpu, report: &mut Report) -> Result<()> {
    let module =
        gpu.compile(Source::new("stores.cu", concat!(include_str!("../fill.cu"), include_str!("../stores.cu"))))?;
    let [width, height] = UHD_8K;
    let image = gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, width, height))?;
    let buffer = gpu.buffer::<u8>((width * height * 4) as usize, vk::BufferUsageFlags::STORAGE_BUFFER)?;
    let (mut stream, mut frame, mut rates) = (gpu.stream()?, 0u32, Vec::new());

    report.table("stores", &[("kernel", 11), ("block", 6), ("fill_us", 7), ("gb_per_s", 8)]);
    for (name, pixels_a_thread) in [("linear", 4), ("store2DWide", 4), ("store2D", 1)] {
        let (kernel, is_linear, mut best) = (module.function(name)?, name == "linear", (f64::MAX, BLOCKS[0]));
        for block in BLOCKS {
            let grid = Grid::cover_with([width / pixels_a_thread, height, 1], block);
            let mut launch = |cuda: &vkcuda::Scope| {
                frame += 1;
                // SAFETY: each kernel takes these four arguments and stays within `width` by `height` pixels.
                unsafe {
                    if is_linear {
                        cuda.launch(&kernel, grid, (cuda.buffer(&buffer)?.pointer(), width, height, frame))
                    } else {
                        cuda.launch(&kernel, grid, (cuda.image(&image)?.surface(0)?, width, height, frame))
                    }
                }
            };
            let mut fill =
                |stream: &mut vkcuda::Stream| Ok(stream.scope(|cuda| (0..LAUNCHES).try_for_each(|_| launch(cuda)))?);
            let run = |_| Ok(Run::time(&mut stream, &mut fill, |stream| stream.wait())?.finished / f64::from(LAUNCHES));
            let micros = median((0..3).map(run).collect::<Result<Vec<_>>>()?);
            if micros < best.0 {
                best = (micros, block);
            }
        }
        let pixels = if is_linear { buffer.read(..)? } else { image.read(0)? };
        ensure!(wrong_pixels(&pixels, width, frame) == 0, "{name} wrote wrong pixels");
        let (micros, [columns, rows, _]) = best;
        let rate = pixels.len() as f64 / micros / 1e3;
        report.row(&[name.into(), format!("{columns}x{rows}").into(), micros.into(), rate.into()]);
        rates.push(rate);
    }
    report.at_least(
        "8K surface through store2DWide: % of the rate of linear memory",
        100.0 * rates[1] / rates[0],
        90.0,
    );
    Ok(())
}
