//! Reads textures at chosen places.

use std::ops::Range;

use vkcuda::{
    Buffer, Format, Function, Gpu, Grid, Result, Scope, Shape, Source, Texture,
    bytemuck::{Pod, Zeroable},
};

/// Which of CUDA's functions reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    Plain,
    Lod,
    Grad,
    Gather,
    Fetch,
}

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Probe {
    pub gradients: [[f32; 4]; 2],
    pub at: [f32; 3],
    pub lod: f32,
    /// The layer, the cube, or the texel to fetch.
    pub index: i32,
    pub call: u32,
    pub padding: [u32; 2],
}

impl Probe {
    pub fn at(x: f32, y: f32) -> Self {
        Self { at: [x, y, 0.0], ..Self::default() }
    }

    pub fn lod(self, lod: f32) -> Self {
        Self { lod, call: Call::Lod as u32, ..self }
    }

    pub fn gradients(self, [a, b]: [f32; 2], [c, d]: [f32; 2]) -> Self {
        Self { gradients: [[a, b, 0.0, 0.0], [c, d, 0.0, 0.0]], call: Call::Grad as u32, ..self }
    }
}

pub fn compile(gpu: &Gpu) -> Result<Function> {
    gpu.compile(Source::new("probe.cu", include_str!("probe.cu")))?.function("probe")
}

pub fn is_read_as_integers(format: Format) -> bool {
    format.is_integer() || format.is_packed()
}

/// Probes on the device, and what each has found.
pub struct Probes {
    kernel: Function,
    probes: Buffer<Probe>,
    pub results: Buffer<[u32; 4]>,
}

impl Probes {
    pub fn new(gpu: &Gpu, kernel: &Function, all: &[Probe]) -> Result<Self> {
        let probes = gpu.buffer(all.len(), Default::default())?;
        probes.write(0, all)?;
        Ok(Self { kernel: kernel.clone(), probes, results: gpu.buffer(all.len(), Default::default())? })
    }

    /// `texture` has this shape and format, and suits the calls of the probes in `range`.
    pub fn run(&self, cuda: &Scope, texture: Texture<'_>, kind: (Shape, Format), range: Range<usize>) -> Result<()> {
        assert!(range.end <= self.probes.len());
        let (probes, results) = (cuda.buffer(&self.probes)?.pointer(), cuda.buffer(&self.results)?.pointer());
        let arguments = (texture, kind.0, u32::from(is_read_as_integers(kind.1)), probes, results, range.start as u32);
        // SAFETY: the kernel takes these arguments, and has one thread for each probe in the range.
        unsafe { cuda.launch(&self.kernel, Grid::new([1; 3], [range.len() as u32, 1, 1]), arguments) }
    }
}
