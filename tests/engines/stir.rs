//! Kernels whose result depends on each word's old value and on its place, so that one comparison checks the way
//! to CUDA, the way back, the order of turns and the layout in memory.

use vkcuda::{Buffer, Function, Gpu, Grid, Image, Result, Scope};

/// The words stay floats between 0.125 and 0.25, which a depth image can hold.
const KERNELS: &str = r#"
#include <vkcuda.cuh>
__device__ unsigned stirred(unsigned word, unsigned index, unsigned ticks) {
    for (const long long start = clock64(); index == 0 && clock64() - start < ticks;) {}
    return (word * 3 + index + 1) & 0x7fffff | 0x3e000000;
}
extern "C" __global__ void texels(cudaSurfaceObject_t image, vkcuda::Shape shape, uint3 extent, unsigned ticks) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y,
              z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= extent.x || y >= extent.y || z >= extent.z) return;
    const int3 at = make_int3(x, y, z);
    const unsigned index = (z * extent.y + y) * extent.x + x;
    vkcuda::write(image, shape, at, stirred(vkcuda::read<unsigned>(image, shape, at), index, ticks));
}
extern "C" __global__ void words(unsigned* words, unsigned count, unsigned ticks) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) words[index] = stirred(words[index], index, ticks);
}"#;

pub struct Stir {
    texels: Function,
    words: Function,
    /// How long each launch lingers, in ticks of about a nanosecond, so that a missing wait shows.
    pub ticks: u32,
}

impl Stir {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let module = gpu.compile(KERNELS)?;
        Ok(Self { texels: module.function("texels")?, words: module.function("words")?, ticks: 1_000_000 })
    }

    /// Stirs every level of an image whose texels have four bytes.
    pub fn image(&self, cuda: &Scope, image: &Image) -> Result<()> {
        (0..image.desc().levels()).try_for_each(|level| {
            let extent = image.desc().level_extent(level);
            let arguments = (cuda.image(image)?.surface(level)?, image.desc().shape(), extent, self.ticks);
            // SAFETY: the kernel takes these arguments and checks its bounds.
            unsafe { cuda.launch(&self.texels, Grid::cover_3d(extent), arguments) }
        })
    }

    pub fn buffer(&self, cuda: &Scope, buffer: &Buffer<u32>) -> Result<()> {
        let count = buffer.len() as u32;
        // SAFETY: the kernel takes these arguments and checks its bounds.
        unsafe { cuda.launch(&self.words, Grid::cover_1d(count), (cuda.buffer(buffer)?.pointer(), count, self.ticks)) }
    }
}

pub fn stirred(words: &[u32]) -> Vec<u32> {
    (1..).zip(words).map(|(place, word)| word.wrapping_mul(3).wrapping_add(place) & 0x7f_ffff | 0x3e00_0000).collect()
}

pub fn noise(count: usize, seed: u32) -> Vec<u32> {
    (0..count as u32).map(|index| (seed << 20 | index).wrapping_mul(2654435761) >> 9 | 0x3e00_0000).collect()
}

pub fn texel_count(desc: &vkcuda::ImageDesc, level: u32) -> usize {
    desc.level_bytes(level) as usize / 4
}

pub fn read_words(image: &Image, level: u32) -> Result<Vec<u32>> {
    Ok(bytemuck::pod_collect_to_vec(&image.read(level)?))
}
