//! The options of `vkcuda run`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{
    Args, ValueEnum,
    builder::{PathBufValueParser, TypedValueParser},
};
use vkcuda::{Format, PresentOptions, ToneCurve};

use super::{
    compiler::CompilerOptions,
    demo::Setting,
    destination,
    output::{FileFormat, Output},
    pixels::Light,
    video::Container,
};
use crate::device::DeviceChoice;

/// The limit on the width and the height of the target and of every other image.
pub const LONGEST_SIDE: u32 = 16_384;
pub const MOST_INPUTS: usize = 4;

const FPS: f64 = 60.0;
/// A GIF counts in hundredths of a second, and players slow down frames that are shorter than two of them.
const GIF_FPS: f64 = 50.0;
const VIDEO_SECONDS: f64 = 5.0;

const AFTER_HELP: &str = r#"The file defines this kernel, which is launched with at least one thread for each pixel:
  #include <vkcuda.cuh>
  __global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame)
With <vkcuda_demo.cuh> it can also declare passes, buffers, images and parameters.

Keys, with Ctrl if the demo reads the keyboard:
  Space  pause    . or Right  step           R         restart
  S      save     F or F11    full screen    Q or Esc  quit
  H      hide the parameters and warnings"#;

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Options {
    /// The kernel's source [default: the built-in demo]
    #[arg(value_name = "FILE.cu")]
    pub(super) source: Option<PathBuf>,

    #[command(flatten)]
    pub(super) device: DeviceChoice,

    /// The size in pixels, such as 1920x1080
    #[arg(long, value_name = "WxH", value_parser = parse_size)]
    pub(super) size: Option<[u32; 2]>,

    /// The target's format
    #[arg(long, default_value = "rgba8", ignore_case = true)]
    pub(super) format: TargetFormat,

    /// Treat the target as linear light, and apply the sRGB curve
    #[arg(long)]
    linear_light: bool,

    /// Multiply the target's colours by 2 to the power of STOPS
    #[arg(long, value_name = "STOPS", default_value_t = 0.0, allow_negative_numbers = true)]
    exposure: f32,

    /// How colours above 1 are brought into range
    #[arg(long, value_name = "CURVE", default_value = "clip", ignore_case = true)]
    tone_curve: Curve,

    /// Stop after this many frames [default: 1 for a picture, 5 seconds for a video]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) frames: Option<u32>,

    /// Give one of the demo's parameters a value
    #[arg(long = "set", value_name = "NAME=VALUE")]
    pub(super) settings: Vec<Setting>,

    /// A picture for the kernels to read, or - for standard input; up to four
    #[arg(short, long, value_name = "FILE")]
    pub(super) input: Vec<PathBuf>,

    /// The time of the first frame
    #[arg(long, value_name = "SECONDS", default_value_t = 0.0, allow_negative_numbers = true, value_parser = parse_start)]
    pub(super) start: f64,

    /// The frames in a second of the output [default: 60, and 50 for a GIF]
    #[arg(long, value_name = "RATE", requires = "output", value_parser = parse_fps)]
    fps: Option<f64>,

    /// The bits in a channel of a PNG; 16 needs a float format
    #[arg(long, value_name = "BITS", default_value = "8", requires = "output")]
    depth: Depth,

    /// Open no window, and save the last frame, every frame (frame-%04d.png) or a video: PNG, JPEG, EXR, MP4, WebM, GIF
    #[arg(short, long, value_name = "FILE.png", value_parser = PathBufValueParser::new().try_map(Output::parse))]
    pub(super) output: Option<Output>,

    /// Save a trace for Perfetto, and print where the time went
    #[arg(long, value_name = "FILE.json", value_parser = PathBufValueParser::new().try_map(parse_trace))]
    pub(super) trace: Option<PathBuf>,

    /// Launch the kernel inside Vulkan's queue, which saves about 0.3 ms a frame
    #[arg(long)]
    pub(super) in_queue: bool,

    /// Do not wait for the display's refresh
    #[arg(long)]
    no_vsync: bool,

    /// Run under Vulkan's validation layer, and fail if it reports anything
    #[arg(long)]
    pub(super) validate: bool,

    #[command(flatten)]
    pub(super) compiler: CompilerOptions,
}

impl Options {
    /// Refuses options that do not go together.
    pub fn check(&self) -> Result<()> {
        ensure!(self.input.len() <= MOST_INPUTS, "the limit is {MOST_INPUTS} input pictures");
        let format = self.output.as_ref().map(|output| output.format);
        let has_depth = self.depth == Depth::Eight || format == Some(FileFormat::Png);
        ensure!(has_depth, "--depth 16 is for PNG files");
        let has_floats = !matches!(self.format, TargetFormat::Rgba8);
        ensure!(has_floats || !self.saves_floats(), "EXR and 16-bit PNG need --format rgba16f or rgba32f");
        let is_gif = format == Some(FileFormat::Video(Container::Gif));
        ensure!(!is_gif || self.fps() <= GIF_FPS, "the limit for a GIF is --fps {GIF_FPS}");
        Ok(())
    }

    pub(super) fn fps(&self) -> f64 {
        let is_gif = self.output.as_ref().and_then(Output::container) == Some(Container::Gif);
        self.fps.unwrap_or(if is_gif { GIF_FPS } else { FPS })
    }

    pub(super) fn frames_to_save(&self) -> u32 {
        let is_video = self.output.as_ref().and_then(Output::container).is_some();
        self.frames.unwrap_or(if is_video { (VIDEO_SECONDS * self.fps()).ceil() as u32 } else { 1 })
    }

    /// Whether the output is made from the target itself, and not from the 8 bits that are presented.
    pub(super) fn saves_floats(&self) -> bool {
        self.depth == Depth::Sixteen || self.output.as_ref().is_some_and(|output| output.format == FileFormat::Exr)
    }

    pub(super) fn light(&self) -> Light {
        let tone_curve = match self.tone_curve {
            Curve::Clip => ToneCurve::Clip,
            Curve::Reinhard => ToneCurve::Reinhard,
            Curve::Aces => ToneCurve::Aces,
        };
        Light { stops: self.exposure, tone_curve, is_linear: self.linear_light }
    }

    pub(super) fn present_options(&self) -> PresentOptions {
        (self.device.present_options().with_vsync(!self.no_vsync).with_linear_light(self.linear_light))
            .with_exposure(self.exposure)
            .with_tone_curve(self.light().tone_curve)
            .with_ten_bits(!matches!(self.format, TargetFormat::Rgba8))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Depth {
    #[value(name = "8")]
    Eight,
    #[value(name = "16")]
    Sixteen,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Curve {
    Clip,
    Reinhard,
    Aces,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum TargetFormat {
    #[value(alias = "rgba8unorm")]
    Rgba8,
    #[value(alias = "rgba16float")]
    Rgba16f,
    #[value(alias = "rgba32float")]
    Rgba32f,
}

impl From<TargetFormat> for Format {
    fn from(format: TargetFormat) -> Self {
        match format {
            TargetFormat::Rgba8 => Self::Rgba8Unorm,
            TargetFormat::Rgba16f => Self::Rgba16Float,
            TargetFormat::Rgba32f => Self::Rgba32Float,
        }
    }
}

fn parse_fps(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|rate| (0.01..=1000.0).contains(rate)).ok_or("a rate is a number from 0.01 to 1000")
}

fn parse_start(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&seconds: &f64| (seconds as f32).is_finite()).ok_or("a time is a number of seconds")
}

fn parse_trace(path: PathBuf) -> Result<PathBuf> {
    destination::choose_format(&path, &[("json", ())]).map(|()| path)
}

fn parse_size(text: &str) -> Result<[u32; 2], String> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=LONGEST_SIDE).contains(side));
    (text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([side(width)?, side(height)?])))
        .ok_or_else(|| format!("a size is WIDTHxHEIGHT, and the limit is 1 to {LONGEST_SIDE} pixels a side"))
}
