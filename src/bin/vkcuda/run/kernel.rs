//! The user's `render` kernel, and the `vkcuda::Frame` that it takes.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use vkcuda::{Format, Function, Gpu, Grid, Scope, Source, Surface};

use super::{compiler::CompilerOptions, sources};
use crate::console;

const DEMO: &str = include_str!("../../../../shaders/examples/demo.cu");
const REMEDY: &str = "remedy: define __global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame)";

/// Mirrors `vkcuda::Frame` in `shaders/include/vkcuda.cuh`.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub struct FrameArgument {
    pub size: [u32; 2],
    pub index: u32,
    pub time: f32,
    pub delta: f32,
    pub format: Format,
    pub mouse: [f32; 2],
    pub buttons: u32,
    pub wheel: f32,
    pub previous: u64,
    pub input: u64,
    pub input_size: [u32; 2],
    pub input_levels: u32,
    pub reserved: [u32; 15],
}

/// The file's text, or the demo's.
pub fn read_source(path: Option<&Path>, options: &CompilerOptions) -> Result<Source> {
    let Some(path) = path else { return Ok(options.apply(Source::new("demo.cu", DEMO)).with_fast_math(true)) };
    let behind_link = sources::folder_behind_link(path);
    Ok(options.apply(behind_link.into_iter().fold(Source::from_file(path)?, Source::with_include_dir)))
}

pub struct Kernel(Function);

impl Kernel {
    pub fn compile(gpu: &Gpu, source: Source, in_queue: bool) -> Result<Self> {
        let module = gpu.compile(source)?;
        if !module.warnings().is_empty() {
            console::note(module.warnings());
        }
        let render = module.function("render").map_err(|error| anyhow!("{}\n{REMEDY}", error.message()))?;
        let (found, wanted) = (render.parameter_sizes(), [size_of::<u64>(), size_of::<FrameArgument>()]);
        ensure!(found == wanted, "the parameters of render have {found:?} bytes, not {wanted:?}\n{REMEDY}");
        if in_queue {
            render.supports_in_queue()?;
        }
        Ok(Self(render))
    }

    #[allow(unsafe_code)]
    pub fn launch(&self, cuda: &Scope, target: Surface<'_>, frame: FrameArgument) -> vkcuda::Result<()> {
        // SAFETY: the parameters' sizes match, and the handles are this scope's. The user, who asked to run this
        // code, vouches for the rest.
        unsafe { cuda.launch(&self.0, Grid::cover(frame.size[0], frame.size[1]), (target, frame)) }
    }
}
