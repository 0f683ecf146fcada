//! Makes mip levels.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::{Entry, Scope, module::Build};
use crate::{
    backend::compile::Symbol,
    error::{Error, ErrorKind, Result},
    gpu::{Context, Image},
    os::lock,
    types::{Format, Grid, Shape, Source},
};

const SOURCE: &str = include_str!("../../../shaders/runtime/mips.cu");

/// A surface is tiled, so wide accesses are fastest from narrow blocks.
const TWO_LEVEL_THREADS: [u32; 3] = [4, 32, 1];

/// A kernel of the library's own, which lives as long as its context.
pub(crate) struct BuiltIn {
    pub entry: Arc<Entry>,
    pub build: Build,
}

/// What the kernel is compiled for.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Variant {
    format: Format,
    shape: Shape,
    is_by_alpha: bool,
    /// How many levels one launch makes.
    levels: u32,
}

/// The variants that have been used.
#[derive(Default)]
pub(crate) struct MipKernels(Vec<(Variant, Arc<BuiltIn>)>);

impl Variant {
    fn source(self) -> Source {
        Source::new("mips.cu", SOURCE)
            .with_define("MIP_FORMAT", self.format as u32)
            .with_define("MIP_SHAPE", self.shape as u32)
            .with_define("MIP_BY_ALPHA", u32::from(self.is_by_alpha))
            .with_define("MIP_LEVELS", self.levels)
    }

    /// What `scripts/mip-ptx` has compiled for the commonest images. It loads in a fraction of NVRTC's time.
    fn ptx(self) -> Option<&'static str> {
        macro_rules! by_levels {
            ($name:literal) => {
                [
                    include_str!(concat!("../../../shaders/runtime/mips/", $name, "-1.ptx")),
                    include_str!(concat!("../../../shaders/runtime/mips/", $name, "-2.ptx")),
                ]
            };
        }
        let by_levels = match self.format {
            _ if self.shape != Shape::D2 || self.is_by_alpha => return None,
            // Red and blue are treated alike, so their order does not matter.
            Format::Rgba8Unorm | Format::Bgra8Unorm => by_levels!("unorm"),
            Format::Rgba8Srgb | Format::Bgra8Srgb => by_levels!("srgb"),
            Format::Rgba16Float => by_levels!("half"),
            Format::Rgba32Float => by_levels!("float"),
            _ => return None,
        };
        Some(by_levels[self.levels as usize - 1])
    }
}

impl Context {
    #[cfg(any(feature = "wgpu", feature = "wgpu-30"))]
    pub(super) fn built_in_kernels(&self) -> Vec<Arc<BuiltIn>> {
        lock(&self.mip_kernels).0.iter().map(|(_, kernel)| kernel.clone()).collect()
    }

    /// Built on first use.
    fn mip_kernel(&self, variant: Variant) -> Result<Arc<BuiltIn>> {
        let mut cached = lock(&self.mip_kernels);
        if let Some((_, kernel)) = cached.0.iter().find(|(known, _)| *known == variant) {
            return Ok(kernel.clone());
        }
        let build: Build = match variant.ptx().map(|ptx| self.compute.load(ptx.as_bytes())) {
            // The back end takes no PTX, or the driver has no compiler for it.
            Some(Err(error)) if matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Compile) => None,
            loaded => loaded,
        }
        .unwrap_or_else(|| self.compute.compile(&variant.source()))?
        .into();
        let symbol = build.contents().kernels.first().cloned().unwrap_or_else(|| Symbol::new("downsample"));
        let kernel = build.kernel(&symbol.linker_name)?;
        let kernel = kernel.ok_or_else(|| Error::invalid("the kernel that makes mip levels is missing"))?;
        let built_in = Arc::new(BuiltIn { entry: Arc::new(Entry::new(symbol, kernel)), build });
        cached.0.push((variant, built_in.clone()));
        Ok(built_in)
    }
}

impl Scope {
    /// Takes `image`, and makes each of its mip levels from the one above. A texel is the mean of the area that it
    /// covers, in linear light, so odd sizes lose no row or column. The first call for a format and shape builds a kernel.
    pub fn generate_mips(&self, image: &Image) -> Result<()> {
        self.make_levels(image, false)
    }

    /// As [`Scope::generate_mips`], but each texel's colour counts as much as its alpha, so that the colour of
    /// transparent texels does not darken the edge of a cut-out. It is for alpha that is not premultiplied.
    ///
    /// Alpha itself is the plain mean, and so is the colour of an area that is wholly transparent.
    pub fn generate_mips_by_alpha(&self, image: &Image) -> Result<()> {
        self.make_levels(image, image.desc().format().channels() == 4)
    }

    fn make_levels(&self, image: &Image, is_by_alpha: bool) -> Result<()> {
        let (desc, format, shape) = (image.desc(), image.desc().format(), image.desc().shape());
        if format.is_integer() || format.is_compressed() {
            return Err(Error::unsupported(format!("{format} texels cannot be averaged into mip levels"))
                .with_remedy("write each level yourself"));
        }
        let (image, mut level) = (self.image(image)?, 0);
        while level + 1 < desc.levels() {
            let from = desc.level_extent(level);
            let halves_twice = shape != Shape::D3 && from[0].is_multiple_of(4) && from[1].is_multiple_of(4);
            let levels = if halves_twice && level + 2 < desc.levels() { 2 } else { 1 };
            let variant = Variant { format, shape, is_by_alpha, levels };
            let kernel = self.context.health.note(self.context.mip_kernel(variant))?;
            let to = desc.level_extent(level + levels);
            let grid = if levels == 2 { Grid::cover_with(to, TWO_LEVEL_THREADS) } else { Grid::cover_3d(to) };
            let arguments =
                (image.surface(level)?, image.surface(level + 1)?, image.surface(level + levels)?, from, to);
            // SAFETY: these are the kernel's parameters, it checks its bounds, and it lives as long as the context.
            unsafe { self.launch_built_in(&kernel, grid, arguments) }?;
            level += levels;
        }
        Ok(())
    }
}
