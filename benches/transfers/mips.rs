//! Mip chains, beside a kernel for RGBA8 alone that is launched for each level.

use anyhow::{Result, ensure};
use cudarc::driver::{LaunchConfig, PushKernelArg};
use vkcuda::{Format, Gpu, ImageDesc};

use crate::{
    median, noise,
    plain::{Array, Plain},
    row, time, verdict,
};

/// How many chains are timed together, so that the time is the GPU's.
const CHAINS: u32 = 20;

const HALVE: &str = r#"
extern "C" __global__ void halve(cudaSurfaceObject_t from, cudaSurfaceObject_t to, unsigned side) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side) return;
    uint4 sum = {2, 2, 2, 2};
    for (int i = 0; i < 4; i++) {
        const uchar4 c = surf2Dread<uchar4>(from, 4 * (2 * x + i % 2), 2 * y + i / 2, cudaBoundaryModeZero);
        sum = {sum.x + c.x, sum.y + c.y, sum.z + c.z, sum.w + c.w};
    }
    surf2Dwrite(make_uchar4(sum.x / 4, sum.y / 4, sum.z / 4, sum.w / 4), to, 4 * x, y, cudaBoundaryModeZero);
}"#;

/// It comes before anything else has loaded a compiler.
pub fn first_calls(gpu: &Gpu) -> Result<()> {
    let mut stream = gpu.stream()?;
    for (format, [width, height]) in [
        (Format::Rgba8Unorm, [4096; 2]),
        (Format::Rgba8Srgb, [1920, 1080]),
        (Format::Rgba16Float, [1920, 1080]),
        (Format::R8Unorm, [4096; 2]),
    ] {
        let image = gpu.image(&ImageDesc::new_2d(format, width, height).with_all_levels())?;
        gpu.wait_idle()?;
        let first = time(|| Ok(stream.scope(|cuda| cuda.generate_mips(&image)).and_then(|()| stream.wait())?))?;
        println!("| {width}x{height} {format}: the first `generate_mips` | {first:.0} | | | {} |", verdict(first, 1e5));
    }
    Ok(())
}

pub fn chain(gpu: &Gpu, plain: &Plain, side: u32) -> Result<()> {
    let desc = ImageDesc::new_2d(Format::Rgba8Unorm, side, side).with_all_levels();
    let (image, mut stream, top) = (gpu.image(&desc)?, gpu.stream()?, noise(desc.level_bytes(0) as usize, 5));
    image.write(0, &top)?;
    let ours = median(9, || {
        time(|| {
            stream.scope(|cuda| (0..CHAINS).try_for_each(|_| cuda.generate_mips(&image)))?;
            Ok(stream.wait()?)
        })
    })?;

    let arrays = (0..desc.levels()).map(|level| Array::new([side >> level; 2])).collect::<Result<Vec<_>>>()?;
    let halve = plain.compile(HALVE, "halve")?;
    plain.upload(&top, &arrays[0])?;
    let theirs = median(9, || {
        time(|| {
            for pair in (0..CHAINS).flat_map(|_| arrays.windows(2)) {
                let side = pair[1].size[0];
                let grid_dim = (side.div_ceil(32), side.div_ceil(8), 1);
                let config = LaunchConfig { grid_dim, block_dim: (32, 8, 1), shared_mem_bytes: 0 };
                let mut launch = plain.stream.launch_builder(&halve);
                // SAFETY: the kernel takes these arguments and checks its bounds.
                unsafe { launch.arg(&pair[0].surface).arg(&pair[1].surface).arg(&side).launch(config) }?;
            }
            plain.wait()
        })
    })?;
    row(
        &format!("{side}x{side} RGBA8: `generate_mips`"),
        ours / f64::from(CHAINS),
        theirs / f64::from(CHAINS),
        Some(0.8),
    );

    // The two round a tie differently, and the baseline drops the last row and column of an odd side.
    for level in 1..=side.trailing_zeros() {
        let mut expected = vec![0; desc.level_bytes(level) as usize];
        plain.download(&arrays[level as usize], &mut expected)?;
        let is_close = image.read(level)?.iter().zip(&expected).all(|(a, &b)| u32::from(a.abs_diff(b)) <= level);
        ensure!(is_close && expected.iter().any(|&byte| byte > 0), "level {level} differs from the baseline's");
    }
    Ok(())
}
