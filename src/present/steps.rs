//! What the present pass has to do for one image and one target.

use super::{PresentOptions, Scaling, ToneCurve, scaling::Placement};
use crate::types::{Filter, Format, ImageDesc, Numeric, VideoConversion};

/// The values are the shader's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Sampling {
    #[default]
    Unscaled = 0,
    Nearest = 1,
    Bilinear = 2,
    Average = 3,
}

/// The storage image that the shader declares.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Store {
    #[default]
    Rgba8,
    /// Any format that the device can write without its name.
    Unformatted,
    Rgba32Float,
}

/// What the pixels are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Output {
    Offscreen,
    /// A swapchain of this format.
    Window(Format),
}

/// What the pass does beyond copying. Each combination is a pipeline of its own, so a step left out costs nothing.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Steps {
    pub store: Store,
    pub sampling: Sampling,
    tone_curve: ToneCurve,
    map_range: bool,
    grey: bool,
    encode_srgb: bool,
    swap_red_and_blue: bool,
    opaque: bool,
    pack_ten_bits: bool,
    /// Whether the source is a video frame's luma, which takes another shader.
    pub video: bool,
}

impl Steps {
    /// The shader's specialization constants, in order.
    pub fn constants(self) -> [u32; 8] {
        [
            self.sampling as u32,
            self.tone_curve as u32,
            self.map_range.into(),
            self.grey.into(),
            self.encode_srgb.into(),
            self.swap_red_and_blue.into(),
            self.opaque.into(),
            self.pack_ten_bits.into(),
        ]
    }
}

/// The shader's push constants.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub(super) struct Parameters {
    placement: Placement,
    gain: f32,
    video: VideoConversion,
}

/// One dispatch, over a target of `size`.
#[derive(Clone, Copy)]
pub(super) struct Draw {
    pub steps: Steps,
    pub parameters: Parameters,
    pub size: [u32; 2],
}

/// A frame's dispatches.
pub(super) struct Plan {
    /// Shrinks the image part of the way, into a float image that `last` then reads.
    pub reduction: Option<Draw>,
    pub last: Draw,
}

impl Plan {
    /// `in_place` means that the target is the swapchain's own image. Otherwise it is an RGBA8 one, which gets the
    /// bytes that the swapchain is to hold.
    pub fn new(source: &ImageDesc, size: [u32; 2], output: Output, in_place: bool, options: &PresentOptions) -> Self {
        let (placement, gain) = (options.scaling.place(source.size(), size), options.gain());
        let sampling = match options.filter {
            _ if source.size() == size => Sampling::Unscaled,
            Filter::Point => Sampling::Nearest,
            _ if placement.shrinks() => Sampling::Average,
            _ if options.scaling == Scaling::Integer => Sampling::Nearest,
            _ => Sampling::Bilinear,
        };
        let format = if let Output::Window(format) = output { format } else { Format::Rgba8Unorm };
        let is_blue_first = matches!(format, Format::Bgra8Unorm | Format::Bgra8Srgb | Format::Bgr10A2Unorm);
        let (numeric, tone_curve) = (source.format().numeric(), options.tone_curve);
        let is_in_range = matches!(numeric, Numeric::Unorm | Numeric::Srgb);
        let map_range = !is_in_range || gain != 1.0 || tone_curve != ToneCurve::Clip;
        let steps = Steps {
            store: if in_place && format != Format::Rgba8Unorm { Store::Unformatted } else { Store::Rgba8 },
            sampling,
            tone_curve,
            map_range,
            grey: source.format().channels() == 1,
            // Reading an sRGB image decodes it, so this restores its bytes.
            encode_srgb: options.linear_light || numeric == Numeric::Srgb,
            swap_red_and_blue: is_blue_first && !in_place,
            opaque: output != Output::Offscreen,
            pack_ten_bits: format.is_packed() && !in_place,
            video: false,
        };
        let video = VideoConversion::default();
        let draw = |steps, placement, size| Draw { steps, parameters: Parameters { placement, gain, video }, size };
        let Some([first, second]) = (sampling == Sampling::Average).then(|| placement.split()).flatten() else {
            return Self { reduction: None, last: draw(steps, placement, size) };
        };
        let reading = Steps { store: Store::Rgba32Float, sampling, tone_curve, map_range, ..Steps::default() };
        let writing = Steps { tone_curve: ToneCurve::Clip, map_range: false, ..steps };
        Self { reduction: Some(draw(reading, first, first.size)), last: draw(writing, second, size) }
    }

    /// With a conversion, the source is a video frame's luma, and the first dispatch makes colours of it.
    pub fn with_video(mut self, conversion: Option<VideoConversion>) -> Self {
        if let Some(conversion) = conversion {
            self.last.steps.grey = false;
            let first = self.reduction.as_mut().unwrap_or(&mut self.last);
            (first.steps.video, first.parameters.video) = (true, conversion);
        }
        self
    }
}
