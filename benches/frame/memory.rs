//! What a ring takes of the GPU's memory, and whether the GPU's or the host's grows with the frames.

use std::{
    ffi::{c_int, c_void},
    fs,
};

use anyhow::{Context, Result, ensure};
use vkcuda::Gpu;

use crate::{
    design::{Case, Design, Kind, SMALL, UHD_4K},
    library::{self, Library},
    report::Report,
};

const LONG_RUN: u32 = 100_000;

pub fn measure(gpu: &Gpu, report: &mut Report) -> Result<()> {
    let module = library::compile(gpu)?;
    // The drivers set some things up on first use, which are not the ring's.
    let mut small = Library::new(gpu, &module, Kind::Vkcuda, Case::rgba8(SMALL, 64))?;
    small.run(2000)?;
    gpu.wait_idle()?;

    let before = [used_on_gpu(gpu)?, resident_on_host()?];
    small.run(LONG_RUN)?;
    let growth = [used_on_gpu(gpu)? - before[0], resident_on_host()? - before[1]];
    ensure!(small.wrong_pixels()? == 0, "the last frame is wrong");
    report.table("growth", &[("frames", 6), ("gpu_bytes", 9), ("host_bytes", 10)]);
    report.row(&[LONG_RUN.into(), growth[0].into(), growth[1].into()]);
    report.at_most("GPU memory gained in 100,000 frames: bytes", growth[0] as f64, 0.0);
    report.at_most("Host memory gained in 100,000 frames: bytes a frame", growth[1] as f64 / f64::from(LONG_RUN), 1.0);

    gpu.wait_idle()?;
    let before = used_on_gpu(gpu)?;
    let mut large = Library::new(gpu, &module, Kind::Vkcuda, Case::rgba8(UHD_4K, 3))?;
    large.run(300)?;
    let used = used_on_gpu(gpu)? - before;
    // The presenter's target is a fourth image like the ring's.
    let (image, count) = (large.ring.current(), large.ring.items().len() as u64 + 1);
    // SAFETY: the image is of this device.
    let required = count * unsafe { gpu.device().get_image_memory_requirements(image.raw()) }.size;
    let pixels = count * image.desc().level_bytes(0);
    report.table("memory", &[("images", 6), ("pixel_bytes", 11), ("image_bytes", 11), ("used_bytes", 11)]);
    report.row(&[count.into(), pixels.into(), required.into(), used.into()]);
    let extra = 100.0 * (used as f64 / required as f64 - 1.0);
    report.at_most("GPU memory of a 4K ring and its presenter: % beyond the images", extra, 1.0);
    Ok(())
}

/// By both APIs, and by every other process.
fn used_on_gpu(gpu: &Gpu) -> Result<i64> {
    let context = gpu.raw_cuda_context().context("the back end is not CUDA")?;
    let (mut free, mut total) = (0, 0);
    // SAFETY: the library is loaded already, these are the functions' types in cuda.h, and the context is alive.
    let statuses = unsafe {
        let driver = libloading::Library::new("libcuda.so.1")?;
        [
            driver.get::<unsafe extern "C" fn(*mut c_void) -> c_int>("cuCtxPushCurrent_v2")?(context),
            driver.get::<unsafe extern "C" fn(&mut usize, &mut usize) -> c_int>("cuMemGetInfo_v2")?(
                &mut free, &mut total,
            ),
            driver.get::<unsafe extern "C" fn(&mut usize) -> c_int>("cuCtxPopCurrent_v2")?(&mut 0),
        ]
    };
    ensure!(statuses == [0; 3], "asking CUDA for its free memory gave {statuses:?}");
    Ok((total - free) as i64)
}

fn resident_on_host() -> Result<i64> {
    let status = fs::read_to_string("/proc/self/smaps_rollup")?;
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("Rss:")?.strip_suffix("kB"));
    Ok(1024 * kibibytes.context("the kernel reports no resident size")?.trim().parse::<i64>()?)
}
