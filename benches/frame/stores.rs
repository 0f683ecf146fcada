//! How fast a kernel fills an 8K surface through `vkcuda.cuh`, beside linear memory.

use anyhow::{Result, ensure};
use vkcuda::{Format, Gpu, Grid, ImageDesc, Scope, Source, Stream, ash::vk};

use crate::{
    design::{Run, UHD_8K, median},
    library::wrong_pixels,
    report::Report,
};

const FORMAT: Format = Format::Rgba8Unorm;
const LAUNCHES: u32 = 150;
/// The target compares each kernel's best.
const BLOCKS: [[u32; 2]; 4] = [[4, 64], [8, 32], [16, 16], [32, 8]];
/// Each with the pixels that one thread writes.
const KERNELS: [(&str, u32); 6] =
    [("linear", 4), ("wide", 4), ("wide_any_format", 4), ("narrow", 1), ("plain_checked", 1), ("plain_unchecked", 1)];

pub fn measure(gpu: &Gpu, report: &mut Report) -> Result<()> {
    let module =
        gpu.compile(Source::new("stores.cu", concat!(include_str!("../fill.cu"), include_str!("../stores.cu"))))?;
    let [width, height] = UHD_8K;
    let image = gpu.image(&ImageDesc::new_2d(FORMAT, width, height))?;
    let buffer = gpu.buffer::<u8>((width * height * 4) as usize, vk::BufferUsageFlags::STORAGE_BUFFER)?;
    let (mut stream, mut frame, mut rates) = (gpu.stream()?, 0u32, Vec::new());

    report.table("stores", &[("kernel", 15), ("block", 6), ("fill_us", 7), ("gb_per_s", 8)]);
    for (name, pixels_a_thread) in KERNELS {
        let (kernel, is_linear, mut best) = (module.function(name)?, name == "linear", 0.0f64);
        for [columns, rows] in BLOCKS {
            let grid = Grid::cover_with([width / pixels_a_thread, height, 1], [columns, rows, 1]);
            let mut launch = |cuda: &Scope| {
                frame += 1;
                // SAFETY: the kernels take these arguments and stay within `width` by `height` pixels.
                unsafe {
                    if is_linear {
                        cuda.launch(&kernel, grid, (cuda.buffer(&buffer)?.pointer(), width, height, frame))
                    } else {
                        cuda.launch(&kernel, grid, (cuda.image(&image)?.surface(0)?, width, height, frame, FORMAT))
                    }
                }
            };
            let mut fill = |stream: &mut Stream| Ok(stream.scope(|cuda| (0..LAUNCHES).try_for_each(|_| launch(cuda)))?);
            let run = |_| Ok(Run::time(&mut stream, &mut fill, |stream| stream.wait())?.finished / f64::from(LAUNCHES));
            let micros = median((0..3).map(run).collect::<Result<Vec<_>>>()?);
            let rate = buffer.len() as f64 / micros / 1e3;
            report.row(&[name.into(), format!("{columns}x{rows}").into(), micros.into(), rate.into()]);
            best = best.max(rate);
        }
        let pixels = if is_linear { buffer.read(..)? } else { image.read(0)? };
        ensure!(wrong_pixels(&pixels, width, frame) == 0, "{name} wrote wrong pixels");
        rates.push(best);
    }
    report.at_least(
        "8K surface through store2DWide: % of the rate of linear memory",
        100.0 * rates[1] / rates[0],
        90.0,
    );
    Ok(())
}
