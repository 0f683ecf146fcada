//! Where a picture lies on a target of another size.

/// How an image is fitted to a target of another size. The picture is centred, and any bars are opaque black.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Scaling {
    /// It covers the target, whatever that does to its shape.
    #[default]
    Stretch,
    /// It keeps its shape and is shown whole, between bars.
    Fit,
    /// It keeps its shape and covers the target. What does not fit is cut off.
    Fill,
    /// Each texel becomes the largest whole square of pixels that fits. An image that is too large is fitted.
    Integer,
}

/// A pixel that covers more texels than this is averaged in two passes. One invocation would be too slow, and lavapipe
/// ends a shader's loops after 65,535 rounds.
const MOST_TEXELS_IN_ONE_PASS: f32 = 1024.0;

/// A rectangle of the target, and the part of the image that it shows.
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::NoUninit)]
#[repr(C)]
pub(super) struct Placement {
    pub origin: [u32; 2],
    pub size: [u32; 2],
    source_origin: [f32; 2],
    pub texels_per_pixel: [f32; 2],
}

impl Scaling {
    /// The position in an image of size `image`, in texels, that is shown at `pixel` of a target of size `target`.
    /// Use it for the mouse. It is outside the image where the pixel is on a bar.
    pub fn to_image(self, pixel: [f32; 2], image: [u32; 2], target: [u32; 2]) -> [f32; 2] {
        let Placement { origin, source_origin, texels_per_pixel, .. } = self.place(image, target);
        [0, 1].map(|axis| source_origin[axis] + (pixel[axis] - origin[axis] as f32) * texels_per_pixel[axis])
    }

    pub(super) fn place(self, image: [u32; 2], target: [u32; 2]) -> Placement {
        let [image, target] = [image, target].map(|size| size.map(|side| f64::from(side.max(1))));
        let [across, down] = [0, 1].map(|axis| target[axis] / image[axis]);
        let zoom = match self {
            Self::Stretch => [across, down],
            Self::Fill => [across.max(down); 2],
            Self::Integer if across.min(down) >= 1.0 => [across.min(down).floor(); 2],
            Self::Fit | Self::Integer => [across.min(down); 2],
        };
        let whole = [0, 1].map(|axis| (image[axis] * zoom[axis]).round().max(1.0));
        let size = [0, 1].map(|axis| whole[axis].min(target[axis]));
        // Halves are rounded down, so that an image that is only cropped keeps its texels whole.
        let cut = [0, 1].map(|axis| ((whole[axis] - size[axis]) / 2.0).floor());
        Placement {
            origin: [0, 1].map(|axis| ((target[axis] - size[axis]) / 2.0) as u32),
            size: size.map(|side| side as u32),
            source_origin: [0, 1].map(|axis| (cut[axis] * image[axis] / whole[axis]) as f32),
            texels_per_pixel: [0, 1].map(|axis| (image[axis] / whole[axis]) as f32),
        }
    }
}

impl Placement {
    pub fn shrinks(&self) -> bool {
        self.texels_per_pixel.iter().any(|&texels| texels > 1.0)
    }

    /// The two halves of a great reduction. Each final pixel is a whole block of the first half's, so the average is
    /// the same.
    pub fn split(&self) -> Option<[Self; 2]> {
        let covered = self.texels_per_pixel.map(|texels| texels.max(1.0));
        let block = covered.map(|texels| texels.sqrt().floor());
        let first = Self {
            origin: [0; 2],
            size: [0, 1].map(|axis| self.size[axis] * block[axis] as u32),
            texels_per_pixel: [0, 1].map(|axis| self.texels_per_pixel[axis] / block[axis]),
            ..*self
        };
        let second = Self { source_origin: [0.0; 2], texels_per_pixel: block, ..*self };
        (covered[0] * covered[1] > MOST_TEXELS_IN_ONE_PASS).then_some([first, second])
    }
}
