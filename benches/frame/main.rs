//! Measures vkcuda beside hand-written designs, and holds it against its targets. `docs/performance.md` has the method.

mod baseline;
mod demo;
mod design;
mod engine;
mod frames;
mod heap;
mod library;
mod memory;
mod overhead;
mod pass;
mod progress;
mod report;
mod resources;
mod scaling;
mod stores;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use vkcuda::{Backend, Gpu};

use crate::{baseline::Baseline, report::Report, scaling::Objects};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    /// Every design at every size, format and ring depth.
    Frames,
    /// The crate's own CPU time and heap allocations.
    Overhead,
    /// Handing over 1, 100 and 1,000 images together.
    Resources,
    /// Creating, using and dropping 1,000 and 10,000 resources and streams. It needs no GPU.
    Scaling,
    /// Filling an 8K surface through vkcuda.cuh.
    Stores,
    /// What a ring takes, and whether that grows over 100,000 frames.
    Memory,
    /// The demo in a 1080p window, through the relay. It needs a display.
    #[cfg(feature = "window")]
    Relay,
    /// The demo on the CPU back end, on two cores. It needs no GPU.
    Cpu,
}

/// Measures vkcuda beside hand-written designs. A wrong pixel is an error; a missed target is not.
#[derive(Parser)]
struct Options {
    /// The parts to run. The default is all of them, without the relay where there is no display.
    parts: Vec<Part>,
    /// Print JSON, and send the tables to stderr.
    #[arg(long)]
    json: bool,
    /// Measure only the frames that a target needs.
    #[arg(long)]
    quick: bool,
    /// Measure the scaling of only these objects.
    #[arg(long, value_delimiter = ',')]
    objects: Option<Vec<Objects>>,
    /// Use this output of benches/baseline/build, in place of building one.
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,
    /// Cargo passes this to every benchmark.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let Options { mut parts, json, quick, objects, baseline, .. } = Options::parse();
    if parts.is_empty() {
        parts = Part::value_variants().to_vec();
        #[cfg(feature = "window")]
        if ["DISPLAY", "WAYLAND_DISPLAY"].iter().all(|name| std::env::var_os(name).is_none()) {
            eprintln!("leaving out the relay, because there is no display");
            parts.retain(|&part| part != Part::Relay);
        }
    }

    let mut report = Report::new(json);
    if parts.iter().any(|part| !matches!(part, Part::Cpu | Part::Scaling)) {
        let builder = Gpu::builder().backend(Backend::Cuda).graphics_queue(false).allow_in_queue(true);
        let gpu = builder.open().context("only the parts `cpu` and `scaling` run without a GPU")?;
        report.name_gpu(gpu.name());
        for part in &parts {
            match part {
                Part::Frames => {
                    let program = baseline.clone().map_or_else(baseline::build, Ok)?;
                    frames::measure(&gpu, &mut Baseline::start(&program)?, quick, &mut report)
                }
                Part::Overhead => overhead::measure(&gpu, &mut report),
                Part::Resources => resources::measure(&gpu, &mut report),
                Part::Stores => stores::measure(&gpu, &mut report),
                Part::Memory => memory::measure(&gpu, &mut report),
                #[cfg(feature = "window")]
                Part::Relay => demo::measure_relay(&gpu, &mut report),
                Part::Cpu | Part::Scaling => Ok(()),
            }?;
        }
    }
    if parts.contains(&Part::Scaling) {
        scaling::measure(objects.as_deref().unwrap_or(Objects::value_variants()), &mut report)?;
    }
    if parts.contains(&Part::Cpu) {
        demo::measure_cpu(&mut report)?;
    }
    report.finish();
    Ok(())
}
