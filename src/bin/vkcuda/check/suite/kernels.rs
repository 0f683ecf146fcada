//! The suite's kernels. Shapes and formats are arguments, so that they are compiled once.

use std::thread;

use vkcuda::{
    DevicePointer, Format, Function, Gpu, Grid, ImageDesc, Numeric, Result, Scope, Shape, Source, Surface, Texture,
};

/// Tightly packed bytes in a buffer, from an offset.
pub type Bytes<'a> = (DevicePointer<'a, u8>, usize);

#[derive(Clone, Copy)]
pub enum Access {
    Read = 0,
    Write = 1,
}

/// Which function reads a texture.
#[derive(Clone, Copy)]
pub enum Lookup {
    Level(u32),
    OnlyLevel,
    ByIndex,
}

pub struct Kernels {
    surface_texels: Function,
    pointer_rows: Function,
    /// For floats, unsigned integers and signed ones.
    sample: [Function; 3],
}

/// The format in which a texture of `format` is compared: its own, unless the texture unit returns something else.
pub fn sampled_format(format: Format) -> Format {
    match format.channels() {
        _ if format.is_packed() => Format::R32Uint,
        _ if !format.is_compressed() => format,
        1 => Format::R32Float,
        2 => Format::Rg32Float,
        _ => Format::Rgba32Float,
    }
}

impl Kernels {
    pub fn compile(gpu: &Gpu) -> Result<Self> {
        let (memory, textures) = thread::scope(|threads| {
            let memory = threads.spawn(|| gpu.compile(Source::new("memory.cu", include_str!("memory.cu"))));
            let textures = gpu.compile(Source::new("textures.cu", include_str!("textures.cu")));
            (memory.join().expect("compiling does not panic"), textures)
        });
        let (memory, textures) = (memory?, textures?);
        let sample = |result: &str| textures.function(&format!("sample_{result}"));
        Ok(Self {
            surface_texels: memory.function("surface_texels")?,
            pointer_rows: memory.function("pointer_rows")?,
            sample: [sample("float4")?, sample("uint4")?, sample("int4")?],
        })
    }

    /// # Safety
    /// `surface` is this level of such an image, and `bytes` has room for it.
    pub unsafe fn surface(
        &self,
        cuda: &Scope,
        access: Access,
        (surface, desc, level): (Surface<'_>, &ImageDesc, u32),
        (buffer, offset): Bytes<'_>,
    ) -> Result<()> {
        let extent = desc.level_extent(level);
        let arguments = (surface, desc.shape(), desc.format(), extent, buffer, offset, access as u32);
        // SAFETY: the kernel takes these arguments, and stays within the extent.
        unsafe { cuda.launch(&self.surface_texels, Grid::cover_1d(extent.iter().product()), arguments) }
    }

    /// # Safety
    /// There are `size[1]` rows of `size[0]` bytes, `pitch` apart, and `bytes` has room for them.
    pub unsafe fn rows(
        &self,
        cuda: &Scope,
        access: Access,
        (rows, pitch, size): (DevicePointer<'_, u8>, u64, [u32; 2]),
        (buffer, offset): Bytes<'_>,
    ) -> Result<()> {
        let arguments = (rows, pitch, size, buffer, offset, access as u32);
        // SAFETY: the kernel takes these arguments, and stays within the size.
        unsafe { cuda.launch(&self.pointer_rows, Grid::cover_1d(size[0] * size[1]), arguments) }
    }

    /// # Safety
    /// `texture` has this shape and format, and `bytes` has room for `extent` texels of its [`sampled_format`].
    pub unsafe fn sample(
        &self,
        cuda: &Scope,
        (texture, lookup): (Texture<'_>, Lookup),
        (shape, format, extent): (Shape, Format, [u32; 3]),
        (buffer, offset): Bytes<'_>,
    ) -> Result<()> {
        let format = sampled_format(format);
        let kernel = match format.numeric() {
            Numeric::Uint => &self.sample[1],
            Numeric::Sint => &self.sample[2],
            _ => &self.sample[0],
        };
        let level = match lookup {
            Lookup::Level(level) => level.cast_signed(),
            Lookup::OnlyLevel => -1,
            Lookup::ByIndex => -2,
        };
        let arguments = (texture, shape, level, format, extent, buffer, offset);
        // SAFETY: the kernel takes these arguments, and stays within the extent.
        unsafe { cuda.launch(kernel, Grid::cover_1d(extent.iter().product()), arguments) }
    }
}
