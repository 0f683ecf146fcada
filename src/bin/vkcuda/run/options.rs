//! The options of `vkcuda run`.

use std::path::PathBuf;

use clap::{
    Args, ValueEnum,
    builder::{PathBufValueParser, TypedValueParser},
};
use vkcuda::{Format, PresentOptions, ToneCurve};

use super::{compiler::CompilerOptions, destination, output::Output};
use crate::device::DeviceChoice;

/// The limit on the width and the height of the target and of the input picture.
pub const LONGEST_SIDE: u32 = 16_384;

const AFTER_HELP: &str = r#"The file defines this kernel, which is launched with at least one thread for each pixel:
  #include <vkcuda.cuh>
  __global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame)

Keys:
  Space  pause    . or Right  step           R         restart
  S      save     F or F11    full screen    Q or Esc  quit"#;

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

    /// Stop after this many frames [default: 1 with --output]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) frames: Option<u32>,

    /// A PNG or JPEG picture, which the kernel reads as frame.input
    #[arg(short, long, value_name = "FILE")]
    pub(super) input: Option<PathBuf>,

    /// Open no window and save the last frame or, to a name such as frame-%04d.png, every frame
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
    pub(super) fn present_options(&self) -> PresentOptions {
        let tone_curve = match self.tone_curve {
            Curve::Clip => ToneCurve::Clip,
            Curve::Reinhard => ToneCurve::Reinhard,
            Curve::Aces => ToneCurve::Aces,
        };
        (self.device.present_options().with_vsync(!self.no_vsync).with_linear_light(self.linear_light))
            .with_exposure(self.exposure)
            .with_tone_curve(tone_curve)
            .with_ten_bits(!matches!(self.format, TargetFormat::Rgba8))
    }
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

fn parse_trace(path: PathBuf) -> anyhow::Result<PathBuf> {
    destination::choose_format(&path, &[("json", ())]).map(|()| path)
}

fn parse_size(text: &str) -> Result<[u32; 2], String> {
    let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=LONGEST_SIDE).contains(side));
    (text.split_once(['x', 'X', '×']).and_then(|(width, height)| Some([side(width)?, side(height)?])))
        .ok_or_else(|| format!("a size is WIDTHxHEIGHT, and the limit is 1 to {LONGEST_SIDE} pixels a side"))
}
