//! One of a demo's kernels, and how it is launched.

use anyhow::{Result, anyhow, bail, ensure};
use vkcuda::{Argument, Composite, Format, Function, Grid, Module, Scope, Surface};

use super::declarations::{PassGrid, Place, Size};

const RENDER_REMEDY: &str = "remedy: define __global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame)";
const PASS_REMEDY: &str =
    "remedy: let it take (vkcuda::Frame frame, Demo demo), with the target before them if it draws";
/// CUDA's limits along y and z.
const MOST_BLOCKS: u32 = 65_535;
const MOST_THREADS_ALONG_Z: u32 = 64;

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

pub struct Pass {
    function: Function,
    grid: PassGrid,
    place: Option<Place>,
    /// Which of the target, the frame, the demo's struct and the round the kernel takes.
    takes: [bool; 4],
}

impl Pass {
    /// `render`, where it is not declared.
    pub fn render(module: &Module, struct_bytes: usize) -> Result<Self> {
        let function = module.function("render").map_err(|error| anyhow!("{}\n{RENDER_REMEDY}", error.message()))?;
        let grid = PassGrid { size: Size::WINDOW, threads: [32, 8, 1], shared_bytes: 0, repeats: 1 };
        Self::new(function, grid, None, struct_bytes)
    }

    pub fn declared(module: &Module, (place, grid): &(Place, PassGrid), struct_bytes: usize) -> Result<Self> {
        let function = module.function(&place.name).map_err(|error| anyhow!("{}", error.message()));
        place.blame(function.and_then(|function| Self::new(function, *grid, Some(place.clone()), struct_bytes)))
    }

    fn new(function: Function, grid: PassGrid, place: Option<Place>, struct_bytes: usize) -> Result<Self> {
        let (name, found) = (function.name(), function.parameter_sizes());
        let mut rest = found;
        let takes = [size_of::<u64>(), size_of::<FrameArgument>(), struct_bytes, size_of::<u32>()]
            .map(|bytes| rest.strip_prefix(&[bytes]).map(|after| rest = after).is_some());
        // A struct of two parameters has the frame's size.
        let frames_type = function.parameter_types().and_then(|types| types.split(", ").nth(takes[0].into()));
        if struct_bytes == size_of::<FrameArgument>() && takes[1] && frames_type.is_some_and(|it| it != "vkcuda::Frame")
        {
            bail!("{name} does not take the frame ahead of the demo's struct\n{PASS_REMEDY}");
        }
        if !rest.is_empty() || !takes[1] || (name == "render" && !takes[0]) {
            let remedy = match struct_bytes {
                0 if found.len() > 2 => "remedy: put VKCUDA_DEMO(Demo); after the struct that has the declarations",
                _ if name == "render" => RENDER_REMEDY,
                _ => PASS_REMEDY,
            };
            bail!("the parameters of {name} have {found:?} bytes, which are not those that it is given\n{remedy}");
        }

        let (threads, most) =
            (grid.threads.iter().fold(1_u32, |all, &it| all.saturating_mul(it)), function.max_block_threads());
        ensure!((1..=most).contains(&threads), "a block of this kernel has 1 to {most} threads");
        ensure!(grid.threads[2] <= MOST_THREADS_ALONG_Z, "a block is at most {MOST_THREADS_ALONG_Z} threads deep");
        let most = function.max_shared_bytes();
        ensure!(grid.shared_bytes <= most, "a block of this kernel has at most {most} bytes of dynamic shared memory");
        Ok(Self { function, grid, place, takes })
    }

    pub fn is_render(&self) -> bool {
        self.function.name() == "render"
    }

    pub fn function(&self) -> &Function {
        &self.function
    }

    fn grid(&self, window: [u32; 2]) -> Grid {
        Grid::cover_with(self.grid.size.at(window), self.grid.threads).with_shared_bytes(self.grid.shared_bytes)
    }

    pub fn check_size(&self, window: [u32; 2]) -> Result<()> {
        let check = || {
            self.grid.size.count(window)?;
            let [_, down, deep] = self.grid(window).blocks();
            ensure!(down.max(deep) <= MOST_BLOCKS, "the limit is {MOST_BLOCKS} blocks along y and z");
            Ok(())
        };
        self.place.as_ref().map_or(Ok(()), |place| place.blame(check()))
    }

    #[allow(unsafe_code)]
    pub fn launch(
        &self,
        cuda: &Scope,
        target: Surface<'_>,
        frame: &FrameArgument,
        demo: &Composite<'_>,
    ) -> vkcuda::Result<()> {
        (0..self.grid.repeats).try_for_each(|round| {
            let (mut arguments, mut count): ([&dyn Argument; 4], _) = ([&target, frame, demo, &round], 0);
            for taken in (0..4).filter(|&index| self.takes[index]) {
                arguments[count] = arguments[taken];
                count += 1;
            }
            // SAFETY: the parameters' sizes match, and the handles are this scope's. The user, who asked to run this
            // code, vouches for the rest.
            unsafe { cuda.launch(&self.function, self.grid(frame.size), &arguments[..count]) }
        })
    }
}
