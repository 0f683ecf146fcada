//! Numbered frames from a kernel, and the check that the stand-in was given exactly those.

use anyhow::Result;
use vkcuda::{Format, Function, Gpu, Grid, Image, ImageDesc, Presented, Presenter, Ring, Stream};

use crate::{isolation::eventually, pattern::assert_same, stand_in::stand_in};

const SOURCE: &str = r#"
#include <vkcuda.cuh>
extern "C" __global__ void codes(cudaSurfaceObject_t target, vkcuda::Format format, uint2 size, unsigned seed, unsigned most) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    const float red = (5 * x + seed) & most, green = (31 * y + x) & most, blue = ((x ^ y) + 7 * seed) & most;
    if (x < size.x && y < size.y) vkcuda::store2D(target, format, x, y, make_float4(red / most, green / most, blue / most, 0.5f));
}
extern "C" __global__ void rest(unsigned milliseconds) {
    for (unsigned i = 0; i < milliseconds; i++) __nanosleep(1000000);
}"#;

pub const SIZE: [u32; 2] = [211, 37];

/// What a swapchain of `format` holds after the kernel's picture for `seed` has been presented.
fn expected(format: Format, [width, height]: [u32; 2], seed: u32) -> Vec<u8> {
    let bits = if format.is_packed() { 10 } else { 8 };
    let pixel = |x: u32, y: u32| {
        let [red, green, blue] = [5 * x + seed, 31 * y + x, (x ^ y) + 7 * seed].map(|code| code % (1 << bits));
        let [low, high] = if format.to_string().starts_with("Bgr") { [blue, red] } else { [red, blue] };
        (low | green << bits | high << (2 * bits) | u32::MAX << (3 * bits)).to_le_bytes()
    };
    (0..height).flat_map(|y| (0..width).flat_map(move |x| pixel(x, y))).collect()
}

/// Draws numbered frames, and remembers those that were queued.
pub struct Show {
    gpu: Gpu,
    codes: Function,
    rest: Function,
    stream: Stream,
    ring: Option<Ring<Image>>,
    format: Format,
    seed: u32,
    queued: Vec<([u32; 2], u32)>,
}

impl Show {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let (module, stream) = (gpu.compile(SOURCE)?, gpu.stream()?);
        let (codes, rest) = (module.function("codes")?, module.function("rest")?);
        Ok(Self {
            gpu: gpu.clone(),
            codes,
            rest,
            stream,
            ring: None,
            format: Format::Bgra8Unorm,
            seed: 0,
            queued: Vec::new(),
        })
    }

    pub fn begin(&mut self, format: Format) {
        (self.format, self.ring) = (format, None);
        stand_in().reset(SIZE, &[format]);
    }

    /// Presents a new picture of the window's size, whose kernel first rests for `milliseconds`.
    pub fn present(&mut self, presenter: &mut Presenter, milliseconds: u32) -> vkcuda::Result<Presented> {
        let size @ [width, height] = stand_in().size;
        let (format, most) =
            if self.format.is_packed() { (Format::Rgba32Float, 1023) } else { (Format::Rgba8Unorm, 255_u32) };
        let ring = match self.ring.take().filter(|ring| ring.current().size() == size) {
            Some(ring) => ring,
            None => Ring::new(2, || self.gpu.image(&ImageDesc::new_2d(format, width, height)))?,
        };
        let image = self.ring.insert(ring).advance();
        self.seed += 1;
        self.stream.scope(|cuda| {
            let arguments = (cuda.image(image)?.surface(0)?, format, size, self.seed, most);
            // SAFETY: the kernels take these arguments. The first ends by itself, and the second checks its bounds.
            unsafe {
                cuda.launch(&self.rest, Grid::new([1; 3], [1; 3]), (milliseconds,))?;
                cuda.launch(&self.codes, Grid::cover(width, height), arguments)
            }
        })?;
        let outcome = presenter.present(image)?;
        self.queued.extend((outcome == Presented::Queued).then_some((size, self.seed)));
        Ok(outcome)
    }

    /// A busy machine may take so long over a frame that the next is skipped.
    pub fn queue(&mut self, presenter: &mut Presenter, milliseconds: u32) {
        eventually("a frame was queued", || {
            (self.present(presenter, milliseconds).unwrap() == Presented::Queued).then_some(())
        });
    }

    /// Asserts that exactly the queued frames were presented, in order and with every byte right.
    #[track_caller]
    pub fn end(&mut self, mut presenter: Presenter) {
        let what = (presenter.route(), self.format, stand_in().family);
        presenter.finish().unwrap();
        drop(presenter);
        let frames = stand_in().take_frames();
        assert!(!frames.is_empty() && frames.len() == self.queued.len(), "{what:?}: {} frames", frames.len());
        for (frame, (size, seed)) in frames.iter().zip(self.queued.drain(..)) {
            assert_eq!(frame.size, size, "{what:?}");
            assert_same(&frame.bytes, &expected(self.format, size, seed), (what, seed));
        }
    }
}
