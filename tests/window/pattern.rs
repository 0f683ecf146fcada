//! A picture that depends on x, y and a seed, from a kernel and from the host.

use vkcuda::{CudaImage, Format, Function, Gpu, Grid, Image, ImageDesc, Result, Scope, window::Frame};

const SOURCE: &str = r#"
extern "C" __global__ void pattern(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned seed) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) surf2Dwrite(make_uchar4(x + seed, 3 * y + x, (x ^ y) + 7 * seed, 255), target, 4 * x, y);
}"#;

pub struct Pattern(Function);

impl Pattern {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        Ok(Self(gpu.compile(SOURCE)?.function("pattern")?))
    }

    pub fn launch(&self, cuda: &Scope, target: &CudaImage<'_>, seed: u32) -> Result<()> {
        let [width, height] = target.size();
        // SAFETY: the kernel takes these four arguments and checks its bounds.
        unsafe { cuda.launch(&self.0, Grid::cover(width, height), (target.surface(0)?, width, height, seed)) }
    }

    pub fn draw(&self, frame: &mut Frame, seed: u32) -> Result<()> {
        frame.compute(|cuda, target| self.launch(cuda, target, seed))
    }
}

/// What the kernel writes.
pub fn expected([width, height]: [u32; 2], seed: u32) -> Vec<u8> {
    let pixel = |x: u32, y: u32| [x + seed, 3 * y + x, (x ^ y) + 7 * seed, 255].map(|value| value as u8);
    (0..height).flat_map(|y| (0..width).flat_map(move |x| pixel(x, y))).collect()
}

pub fn upload(gpu: &Gpu, format: Format, [width, height]: [u32; 2], bytes: &[u8]) -> Result<Image> {
    let image = gpu.image(&ImageDesc::new_2d(format, width, height))?;
    image.write(0, bytes)?;
    Ok(image)
}

/// Images of each common format that must all be shown as the RGBA bytes in `pixels`.
pub fn in_every_format(gpu: &Gpu, size: [u32; 2], pixels: &[u8]) -> Result<Vec<Image>> {
    let bgra: Vec<u8> = pixels.chunks(4).flat_map(|pixel| [pixel[2], pixel[1], pixel[0], pixel[3]]).collect();
    let floats = || pixels.iter().map(|&byte| f32::from(byte) / 255.0);
    // Every value is zero or a normal half, so rebasing the exponent and rounding converts it.
    let half = |value: f32| ((value.to_bits().saturating_sub(112 << 23) + 0x1000) >> 13) as u16;
    [
        (Format::Rgba8Unorm, pixels.to_vec()),
        (Format::Rgba8Srgb, pixels.to_vec()),
        (Format::Bgra8Unorm, bgra.clone()),
        (Format::Bgra8Srgb, bgra),
        (Format::Rgba16Float, floats().flat_map(|value| half(value).to_le_bytes()).collect()),
        (Format::Rgba32Float, floats().flat_map(f32::to_le_bytes).collect()),
    ]
    .iter()
    .map(|(format, bytes)| upload(gpu, *format, size, bytes))
    .collect()
}

#[track_caller]
pub fn assert_same(actual: &[u8], expected: &[u8], what: impl std::fmt::Debug) {
    assert_eq!(actual.len(), expected.len(), "{what:?}");
    let wrong = actual.chunks(4).zip(expected.chunks(4)).enumerate().find(|(_, (actual, expected))| actual != expected);
    assert_eq!(wrong, None, "{what:?}: the first wrong pixel, as it is and as it should be");
}
