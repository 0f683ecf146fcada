//! Times transfers, mip levels and graphs beside plain CUDA, checks their bytes, and prints a Markdown table.
//!
//! `cargo bench --bench transfers -- [images] [buffers] [mips] [graphs]` runs the parts that are named, or all.

mod graphs;
mod host;
mod mips;
mod plain;

use std::{env, time::Instant};

use anyhow::{Result, ensure};
use vkcuda::Gpu;

use crate::plain::Plain;

const PARTS: [&str; 4] = ["mips", "images", "buffers", "graphs"];

fn main() -> Result<()> {
    let named = Vec::from_iter(env::args().skip(1).filter(|word| word != "--bench"));
    ensure!(named.iter().all(|name| PARTS.contains(&&**name)), "the parts are {PARTS:?}");
    let is_wanted = |part| named.is_empty() || named.iter().any(|name| name == part);
    // SAFETY: there is no other thread yet. With the driver's cache, a first call would be one only once.
    unsafe { env::set_var("CUDA_CACHE_DISABLE", "1") };

    let gpu = Gpu::new()?;
    println!(
        "| {}, microseconds | vkcuda | Plain CUDA | Ratio | Target |\n| --- | --: | --: | --: | --- |",
        gpu.name()
    );
    if is_wanted("mips") {
        mips::first_calls(&gpu)?;
    }
    let plain = Plain::new()?;
    if is_wanted("mips") {
        [1296, 4096, 12960].into_iter().try_for_each(|side| mips::chain(&gpu, &plain, side))?;
    }
    if is_wanted("images") {
        [[1216, 682], [3840, 2160], [12144, 6832]].into_iter().try_for_each(|size| host::image(&gpu, &plain, size))?;
    }
    if is_wanted("buffers") {
        [102, 1024, 10240].into_iter().try_for_each(|bytes| host::buffer(&gpu, &plain, bytes))?;
    }
    if is_wanted("graphs") {
        [10, 100, 1000].into_iter().try_for_each(|launches| graphs::launches(&gpu, &plain, launches))?;
    }
    Ok(())
}

/// In microseconds.
fn time(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1e6)
}

/// The median of `runs` times, after two that warm up.
fn median(runs: usize, mut run: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut times = (0..runs + 2).map(|_| run()).collect::<Result<Vec<_>>>()?.split_off(2);
    times.sort_by(f64::total_cmp);
    Ok(times[runs / 2])
}

fn row(name: &str, ours: f64, plain: f64, most_ratio: Option<f64>) {
    let ratio = ours / plain;
    let target = most_ratio.map(|most| verdict(ratio, most)).unwrap_or_default();
    println!("| {name} | {ours:.1} | {plain:.1} | {ratio:.2} | {target} |");
}

fn verdict(found: f64, most: f64) -> String {
    format!("at most {most}: {}", if found <= most { "met" } else { "**missed**" })
}

/// Bytes that differ for each seed, and do not repeat within a row.
fn noise(len: usize, seed: u64) -> Vec<u8> {
    let word =
        |index: u64| (index + (seed << 40)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29).wrapping_mul(index | 1);
    let mut bytes = vec![0; len.next_multiple_of(8)];
    (1..).zip(bytes.as_chunks_mut().0).for_each(|(index, bytes)| *bytes = word(index).to_ne_bytes());
    bytes.truncate(len);
    bytes
}
