//! Times a hand-off through each version of wgpu, and prints a Markdown table.
//!
//! `cargo bench --bench wgpu --features wgpu,wgpu-30`

use std::{iter::zip, time::Instant};

use anyhow::{Result, ensure};
use vkcuda::{Gpu, Grid};

const KERNEL: &str = r#"
#include <vkcuda.cuh>
extern "C" __global__ void count(cudaSurfaceObject_t image) {
    vkcuda::write2D(image, 0, 0, vkcuda::read2D<unsigned>(image, 0, 0) + 1);
}"#;

/// The versions take turns, so that a change in the machine's speed meets both.
const ROUNDS: usize = 21;
const HAND_OFFS: u32 = 100;

/// Gives a closure that makes a round of hand-offs. Its result is the microseconds that each one takes: on the host,
/// and until the work has run.
macro_rules! rounds_through {
    ($version:ident) => {{
        use vkcuda::$version::{Interop, find_adapter, wgpu};
        let (flags, builder) = (wgpu::InstanceFlags::empty(), Gpu::builder().cpu_fallback(true));
        let desc = wgpu::InstanceDescriptor { flags, ..wgpu::InstanceDescriptor::new_without_display_handle() };
        let adapter = find_adapter(&wgpu::Instance::new(desc), &builder)?;
        let mut interop = Interop::open(&adapter, &Default::default(), &builder)?;
        let shared = interop.create_texture_2d(wgpu::TextureFormat::R32Uint, [1920, 1080])?;
        let (kernel, mut stream) = (interop.gpu().compile(KERNEL)?.function("count")?, interop.gpu().stream()?);
        let (name, mut expected) = (interop.gpu().name().to_owned(), 0);
        let round = move || -> Result<[f64; 2]> {
            let start = Instant::now();
            for _ in 0..HAND_OFFS {
                let one = Grid::new([1; 3], [1; 3]);
                let count = |cuda: &vkcuda::Scope| {
                    let surface = cuda.image(&shared)?.surface(0)?;
                    // SAFETY: the kernel takes a surface, and touches only its first texel.
                    unsafe { cuda.launch(&kernel, one, (surface,)) }
                };
                interop.lend(&[&shared], || stream.scope(count))?;
            }
            let returned = start.elapsed();
            interop.device().poll(wgpu::PollType::wait_indefinitely())?;
            let times = [returned, start.elapsed()].map(|time| time.as_secs_f64() * 1e6 / f64::from(HAND_OFFS));

            expected += HAND_OFFS;
            let counted = interop.lend(&[&shared], || shared.region(0)?.crop([0; 3], [1; 3])?.read())?;
            ensure!(counted == expected.to_ne_bytes(), "a kernel's turn was lost");
            Ok(times)
        };
        (name, round)
    }};
}

fn main() -> Result<()> {
    let ((name, mut older), (_, mut newer)) = (rounds_through!(wgpu_30), rounds_through!(wgpu));
    let rounds = (0..=ROUNDS).map(|_| Ok([older()?, newer()?])).collect::<Result<Vec<_>>>()?.split_off(1);
    println!(
        "| {name}, microseconds a hand-off | wgpu 30 | wgpu 31 | Ratio | Target |\n| --- | --: | --: | --: | --- |"
    );
    for (part, what) in zip(0.., ["On the host", "Until the work has run"]) {
        let [older, newer] = [0, 1].map(|version| {
            let mut times = Vec::from_iter(rounds.iter().map(|round| round[version][part]));
            times.sort_by(f64::total_cmp);
            times[ROUNDS / 2]
        });
        println!("| {what} | {older:.1} | {newer:.1} | {:.2} | at most 1.1 |", older / newer);
    }
    Ok(())
}
