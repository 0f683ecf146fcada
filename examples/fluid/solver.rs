//! The fluid's state, in float images, and the kernels that advance it.

use vkcuda::{
    CudaImage, Format, Function, Gpu, Grid, Image, ImageDesc, Module, Result, Ring, Sampler, Scope, Surface, Texture,
};

/// How many times finer the dye is than the flow.
const DYE_DETAIL: u32 = 4;

/// As in `shaders/examples/fluid.cu`.
#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Brush {
    pub from: [f32; 2],
    pub to: [f32; 2],
    pub hue: f32,
    pub strength: f32,
}

/// As in `shaders/examples/fluid.cu`.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub struct Step {
    pub brushes: [Brush; 4],
    pub seconds: f32,
    pub aspect: f32,
}

/// A kernel cannot write the image that it filters, so most fields are a ring of two: the old values and the new.
pub struct Fluid {
    pub velocity: Ring<Image>,
    pub dye: Ring<Image>,
    pressure: Ring<Image>,
    measures: Image,
    measure: Function,
    stir: Function,
    relax: Function,
    project: Function,
    carry: Function,
    shade: Function,
}

impl Fluid {
    /// Still and clear, because new images are zero.
    pub fn new(gpu: &Gpu, kernels: &Module, size: [u32; 2]) -> Result<Self> {
        let [width, height] = size.map(|side| side.div_ceil(DYE_DETAIL));
        let field = |format| gpu.image(&ImageDesc::new_2d(format, width, height));
        Ok(Self {
            velocity: Ring::new(2, || field(Format::Rg32Float))?,
            dye: Ring::new(2, || gpu.image(&ImageDesc::new_2d(Format::Rgba16Float, size[0], size[1])))?,
            pressure: Ring::new(2, || field(Format::R32Float))?,
            measures: field(Format::Rg32Float)?,
            measure: kernels.function("measure")?,
            stir: kernels.function("stir")?,
            relax: kernels.function("relax")?,
            project: kernels.function("project")?,
            carry: kernels.function("carry")?,
            shade: kernels.function("shade")?,
        })
    }

    pub fn advance(&mut self, cuda: &Scope, step: Step) -> Result<()> {
        let Self { velocity, dye, pressure, .. } = self;
        let (size, dye_size) = (self.measures.size(), dye.current().size());
        let (grid, dye_grid) = (Grid::cover(size[0], size[1]), Grid::cover(dye_size[0], dye_size[1]));
        let (to_measures, measures) = (cuda.image(&self.measures)?.surface(0)?, read(cuda, &self.measures)?);
        // SAFETY: each kernel takes these arguments, and checks its bounds against the size of the image it writes.
        unsafe {
            cuda.launch(&self.measure, grid, (to_measures, size, read(cuda, velocity.current())?))?;
            let (new, old) = flip(cuda, velocity)?;
            cuda.launch(&self.stir, grid, (new, size, old, measures, step))?;
            cuda.launch(&self.measure, grid, (to_measures, size, read(cuda, velocity.current())?))?;
            // Pressure spreads by one texel a round, so a finer grid needs more rounds.
            for _ in 0..(size[1] / 4).clamp(12, 60) {
                let (new, old) = flip(cuda, pressure)?;
                cuda.launch(&self.relax, grid, (new, size, old, measures))?;
            }
            let (new, old) = flip(cuda, velocity)?;
            cuda.launch(&self.project, grid, (new, size, old, read(cuda, pressure.current())?))?;
            let (new, old) = flip(cuda, dye)?;
            cuda.launch(&self.carry, dye_grid, (new, dye_size, old, read(cuda, velocity.current())?, step))
        }
    }

    pub fn draw(&self, cuda: &Scope, target: &CudaImage) -> Result<()> {
        let (size, dye) = (target.size(), read(cuda, self.dye.current())?);
        // SAFETY: the kernel takes these arguments and checks its bounds.
        unsafe { cuda.launch(&self.shade, Grid::cover(size[0], size[1]), (target.surface(0)?, size, dye)) }
    }
}

/// The texture is made once and kept with the image, so asking for it in every frame is cheap.
fn read<'a>(cuda: &'a Scope, image: &'a Image) -> Result<Texture<'a>> {
    cuda.image(image)?.texture(&Sampler::LINEAR)
}

/// Gives a surface for a field's new values, and a texture of its old ones.
fn flip<'a>(cuda: &'a Scope, field: &'a mut Ring<Image>) -> Result<(Surface<'a>, Texture<'a>)> {
    field.advance();
    Ok((cuda.image(field.current())?.surface(0)?, read(cuda, field.previous())?))
}
