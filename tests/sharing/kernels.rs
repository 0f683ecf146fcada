//! Small kernels, and the calls that launch them.

use vkcuda::{Buffer, Format, Gpu, Grid, Image, ImageDesc, Module, Result, Scope};

pub const SOURCE: &str = r#"
#include <vkcuda.cuh>

__device__ void pause(unsigned microseconds) {
    for (unsigned slept = 0; slept < microseconds; slept += 500) __nanosleep(500000);
}

extern "C" __global__ void fill(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned seed) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) surf2Dwrite(seed + y * width + x, target, x * 4, y, cudaBoundaryModeZero);
}

// Copies the first word to `slot` and, after a pause, replaces it.
extern "C" __global__ void stamp(volatile unsigned* words, unsigned slot, unsigned value, unsigned microseconds) {
    words[slot] = words[0];
    pause(microseconds);
    words[0] = value;
}

extern "C" __global__ void outside(cudaSurfaceObject_t target, unsigned microseconds) {
    pause(microseconds);
    vkcuda::write2D(target, 1 << 18, 0, 1u, cudaBoundaryModeTrap);
}"#;

pub const ONE_THREAD: Grid = Grid::new([1; 3], [1; 3]);

pub struct Kernels(pub Module);

impl Kernels {
    pub fn compile(gpu: &Gpu) -> Result<Self> {
        gpu.compile(SOURCE).map(Self)
    }

    /// Numbers the texels of an image from [`words`], from `seed` on.
    pub fn fill(&self, cuda: &Scope, image: &Image, seed: u32) -> Result<()> {
        let [width, height] = image.size();
        let arguments = (cuda.image(image)?.surface(0)?, width, height, seed);
        // SAFETY: the kernel takes these arguments and checks its bounds.
        unsafe { cuda.launch(&self.0.function("fill")?, Grid::cover(width, height), arguments) }
    }

    pub fn stamp(&self, cuda: &Scope, words: &Buffer<u32>, slot: u32, value: u32, microseconds: u32) -> Result<()> {
        assert!((slot as usize) < words.len());
        let arguments = (cuda.buffer(words)?.pointer(), slot, value, microseconds);
        // SAFETY: the kernel takes these arguments, and the slot is within the buffer.
        unsafe { cuda.launch(&self.0.function("stamp")?, ONE_THREAD, arguments) }
    }
}

pub fn words(width: u32, height: u32) -> ImageDesc {
    ImageDesc::new_2d(Format::R32Uint, width, height)
}

#[track_caller]
pub fn assert_filled(image: &Image, seed: u32) {
    let ([width, height], found) = (image.size(), image.read(0).unwrap());
    assert!(found.into_iter().eq((seed..seed + width * height).flat_map(u32::to_ne_bytes)), "not filled from {seed}");
}
