//! Makes mip levels.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::{Entry, Scope, module::Build};
use crate::{
    error::{Error, Result},
    gpu::{Context, Image},
    os::lock,
    types::{Grid, Source},
};

/// A kernel of the library's own, which lives as long as its context.
pub(crate) struct BuiltIn {
    pub entry: Entry,
    pub build: Build,
}

impl Context {
    /// Compiled on first use.
    pub(crate) fn mip_kernel(&self) -> Result<Arc<BuiltIn>> {
        let mut cached = lock(&self.mip_kernel);
        if let Some(kernel) = &*cached {
            return Ok(kernel.clone());
        }
        let source = Source::new("mips.cu", include_str!("../../../shaders/runtime/mips.cu"));
        let build: Build = self.compute.compile(&source)?.into();
        let missing = || Error::invalid("the kernel that makes mip levels is missing");
        let symbol = build.contents().kernels.first().cloned().ok_or_else(missing)?;
        let kernel = build.kernel(&symbol.linker_name)?.ok_or_else(missing)?;
        Ok(cached.insert(Arc::new(BuiltIn { entry: Entry::new(symbol, kernel), build })).clone())
    }
}

impl Scope {
    /// Takes `image`, and makes each of its mip levels from the one above. A texel is the mean of the area that it
    /// covers, in linear light, so odd sizes lose no row or column. The first call compiles the kernel.
    pub fn generate_mips(&self, image: &Image) -> Result<()> {
        let (desc, format) = (image.desc(), image.desc().format());
        if format.is_integer() || format.is_compressed() {
            return Err(Error::unsupported(format!("{format} texels cannot be averaged into mip levels"))
                .with_remedy("write each level yourself"));
        }
        let image = self.image(image)?;
        for level in 1..desc.levels() {
            let built_in = self.context.health.note(self.context.mip_kernel())?;
            let (from, to) = (desc.level_extent(level - 1), desc.level_extent(level));
            let grid = Grid::cover_3d(to);
            let arguments = (image.surface(level - 1)?, image.surface(level)?, desc.shape(), format, from, to);
            // SAFETY: these are the kernel's parameters, it checks its bounds, and it lives as long as the context.
            unsafe { self.launch_built_in(&built_in, grid, arguments) }?;
        }
        Ok(())
    }
}
