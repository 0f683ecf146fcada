//! Checks `store2DWide`, which is right only where a GPU keeps neighbouring texels side by side in its tiles.

use anyhow::{Result, ensure};
use vkcuda::{Format, Gpu, Grid, ImageDesc, Module};

use super::suite::random::NOISE;

/// One for each size of texel.
const FORMATS: [Format; 5] = [Format::R8Uint, Format::R16Uint, Format::R32Uint, Format::Rg32Uint, Format::Rgba32Uint];
/// Less than a tile, whole tiles, and tiles with a ragged edge.
const SIZES: [[u32; 2]; 3] = [[6, 3], [256, 64], [333, 131]];

#[allow(unsafe_code)]
pub fn check(gpu: &Gpu, module: &Module) -> Result<String> {
    let (kernel, mut stream, mut wrong) = (module.function("store_wide")?, gpu.stream()?, Vec::new());
    for format in FORMATS {
        for [width, height] in SIZES {
            let image = gpu.image(&ImageDesc::new_2d(format, width, height))?;
            let bytes = &NOISE[..(width * height * format.block_bytes()) as usize];
            let rows = gpu.buffer::<u8>(bytes.len(), Default::default())?;
            rows.write(0, bytes)?;
            stream.scope(|cuda| {
                let arguments =
                    (cuda.image(&image)?.surface(0)?, format, [width, height], cuda.buffer(&rows)?.pointer());
                // SAFETY: the kernel takes these arguments and checks its bounds, and the buffer holds every row.
                unsafe { cuda.launch(&kernel, Grid::cover(width.div_ceil(4), height), arguments) }
            })?;
            if image.read(0)? != bytes {
                wrong.push(format!("{format} at {width}x{height}"));
            }
        }
    }
    ensure!(wrong.is_empty(), "store2DWide writes the wrong texels in {}", wrong.join(", "));
    Ok("exact with texels of 1, 2, 4, 8 and 16 bytes".into())
}
