//! What is measured: a design, at one size, format and ring depth.

use std::time::Instant;

use anyhow::Result;
use vkcuda::Format;

pub const SMALL: [u32; 2] = [256, 256];
pub const HD: [u32; 2] = [1920, 1080];
pub const UHD_4K: [u32; 2] = [3840, 2160];
pub const UHD_8K: [u32; 2] = [7680, 4320];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Vkcuda,
    HandWritten,
    /// Vulkan only copies the frame, on the transfer-only queue.
    VkcudaCopy,
    HandWrittenCopy,
    /// CUDA fills the whole ring, and hands it over at once.
    VkcudaBatch,
    HandWrittenBatch,
    /// Vulkan launches the kernel, in the submit of the present pass.
    VkcudaInQueue,
    HandWrittenInQueue,
    /// The same, four times in one command buffer.
    VkcudaFourTimes,
    HandWrittenFourTimes,
    Simple,
    Pinned,
    Floor,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Vkcuda => "vkcuda",
            Self::HandWritten => "hand-written",
            Self::VkcudaCopy => "vkcuda-copy",
            Self::HandWrittenCopy => "hand-written-copy",
            Self::VkcudaBatch => "vkcuda-batch",
            Self::HandWrittenBatch => "hand-written-batch",
            Self::VkcudaInQueue => "vkcuda-in-queue",
            Self::HandWrittenInQueue => "hand-written-in-queue",
            Self::VkcudaFourTimes => "vkcuda-4-times",
            Self::HandWrittenFourTimes => "hand-written-4-times",
            Self::Simple => "simple",
            Self::Pinned => "pinned",
            Self::Floor => "floor",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    pub size: [u32; 2],
    pub format: Format,
    pub ring: u32,
}

impl Case {
    pub fn rgba8(size: [u32; 2], ring: u32) -> Self {
        Self { size, format: Format::Rgba8Unorm, ring }
    }

    pub fn size_name(&self) -> String {
        format!("{}x{}", self.size[0], self.size[1])
    }

    pub fn format_name(&self) -> &'static str {
        if self.format == Format::Rgba8Unorm { "rgba8" } else { "rgba16f" }
    }
}

/// Microseconds from the start of a run until its last call returned, and until the GPU had finished it.
#[derive(Clone, Copy)]
pub struct Run {
    pub enqueued: f64,
    pub finished: f64,
}

impl Run {
    pub fn time<T>(
        subject: &mut T,
        enqueue: impl FnOnce(&mut T) -> Result<()>,
        finish: impl FnOnce(&mut T) -> vkcuda::Result<()>,
    ) -> Result<Self> {
        let start = Instant::now();
        enqueue(subject)?;
        let enqueued = micros_since(start);
        finish(subject)?;
        Ok(Self { enqueued, finished: micros_since(start) })
    }
}

pub trait Design {
    /// Enqueues `frames` frames, then waits for the last.
    fn run(&mut self, frames: u32) -> Result<Run>;

    /// Enqueues and awaits one frame at a time.
    fn trips(&mut self, count: u32) -> Result<Vec<Run>> {
        (0..count).map(|_| self.run(1)).collect()
    }

    /// How many pixels of Vulkan's target differ from the last frame's pattern.
    fn wrong_pixels(&mut self) -> Result<u64>;
}

pub fn micros_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e6
}

/// By nearest rank.
pub fn percentile(samples: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut sorted: Vec<f64> = samples.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    sorted[(sorted.len() * percent).div_ceil(100) - 1]
}

pub fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    percentile(samples, 50)
}
