//! A buffer, as CUDA sees it.

use std::{
    marker::PhantomData,
    ops::{Range, RangeBounds},
};

use ash::vk;
use bytemuck::Pod;

use super::{DevicePointer, Region, Scope, Texture, copy::BufferHome};
use crate::{
    backend::{Limits, TextureSource},
    error::{Error, Result},
    gpu::{Buffer, Gpu},
    sync::ViewKey,
    types::{Format, PitchedLayout, Sampler},
};

/// A buffer that a [`Scope`] has taken.
#[derive(Clone, Copy, Debug)]
pub struct CudaBuffer<'a, T: Pod> {
    scope: &'a Scope,
    buffer: &'a Buffer<T>,
}

impl Scope {
    /// Takes a buffer until the scope ends. The scope's later work sees every earlier write to it.
    pub fn buffer<'a, T: Pod>(&'a self, buffer: &'a Buffer<T>) -> Result<CudaBuffer<'a, T>> {
        if self.is_in_queue() && !buffer.usage.contains(vk::BufferUsageFlags::SHADER_DEVICE_ADDRESS) {
            return Err(Error::unsupported("a queue's scope reaches a buffer by its address, and this one has none")
                .with_remedy("create it with the usage SHADER_DEVICE_ADDRESS, or use a stream"));
        }
        self.take(&buffer.keeper)?;
        Ok(CudaBuffer { scope: self, buffer })
    }
}

impl<'a, T: Pod> CudaBuffer<'a, T> {
    /// The number of elements, which is at least 1.
    #[expect(clippy::len_without_is_empty, reason = "a buffer is never empty")]
    pub fn len(&self) -> usize {
        self.buffer.len()
    }

    /// The address of the first element.
    pub fn pointer(self) -> DevicePointer<'a, T> {
        DevicePointer(self.scope.tag(&self.buffer.keeper, self.address()), PhantomData)
    }

    /// A range of elements, all of them for `..`, to [copy](Scope::copy) from or to.
    pub fn region(self, range: impl RangeBounds<usize>) -> Result<Region<'a>> {
        let Range { start, end } = self.buffer.byte_range(range)?;
        let home = BufferHome { buffer: self.buffer.raw(), usage: self.buffer.usage, offset: start };
        Ok(Region::of_bytes(Some((self.pointer().0, home)), self.address() + start, end - start))
    }

    /// A range of elements as texels of `format`, which a kernel reads by index with `tex1Dfetch`. There is no
    /// filtering, and sRGB is decoded. The range starts at a multiple of [`Gpu::texture_alignment`] bytes.
    pub fn linear_texture(self, format: Format, range: impl RangeBounds<usize>) -> Result<Texture<'a>> {
        let (Range { start: offset, end }, limits) = (self.buffer.byte_range(range)?, self.limits());
        let (bytes, texel) = (end - offset, u64::from(format.block_bytes()));
        let texels = bytes / texel;
        check_start(format, self.buffer.keeper.offset() + offset, limits)?;
        if !bytes.is_multiple_of(texel) || !(1..=limits.max_linear_texels).contains(&texels) {
            return Err(Error::invalid(format!(
                "{bytes} bytes are not a whole number of {format} texels within the limit of 1 to {}",
                limits.max_linear_texels
            )));
        }
        let source = TextureSource::Linear { address: self.address() + offset, texels };
        let sampler = Sampler::POINT.with_normalized_coordinates(false);
        self.texture(ViewKey::Linear { format, offset, texels }, source, format, &sampler)
    }

    /// Rows of texels in the buffer, as a pitch2D texture that a kernel reads with `tex2D`.
    pub fn pitched_texture(self, layout: &PitchedLayout, sampler: &Sampler) -> Result<Texture<'a>> {
        let PitchedLayout { format, size, row_pitch, offset } = *layout;
        layout.with_offset(offset.saturating_add(self.buffer.keeper.offset())).check_for_texture(self.limits())?;
        if layout.end() > self.buffer.size_bytes() {
            return Err(Error::invalid(format!(
                "the rows end at byte {}, past the buffer's size of {}",
                layout.end(),
                self.buffer.size_bytes()
            )));
        }
        let source = TextureSource::Pitch2d { address: self.address() + offset, size, row_pitch };
        self.texture(ViewKey::Pitched { layout: *layout, sampler: *sampler }, source, format, sampler)
    }

    fn texture(
        self,
        key: ViewKey,
        source: TextureSource<'_>,
        format: Format,
        sampler: &Sampler,
    ) -> Result<Texture<'a>> {
        self.scope.needs_stream("textures over buffers")?;
        let make = || {
            sampler.validate(format, false)?;
            self.scope.context.compute.texture(source, format, sampler)
        };
        self.scope.view(&self.buffer.keeper, key, make).map(Texture)
    }

    fn address(self) -> u64 {
        self.scope.launcher().and(self.buffer.vulkan_address).unwrap_or(self.buffer.keeper.mapping.raw)
    }

    fn limits(self) -> &'a Limits {
        self.scope.context.compute.limits()
    }
}

impl Gpu {
    /// Rows with the smallest pitch that a texture of this device accepts.
    pub fn pitched_layout(&self, format: Format, width: u32, height: u32) -> Result<PitchedLayout> {
        let (row, limits) = (u64::from(width) * u64::from(format.block_bytes()), self.context.compute.limits());
        let layout = PitchedLayout::new(format, width, height, row.next_multiple_of(limits.pitch_alignment));
        layout.check_for_texture(limits).map(|()| layout)
    }

    /// What the offset in bytes of a texture over a buffer must be a multiple of.
    pub fn texture_alignment(&self) -> u64 {
        self.context.compute.limits().texture_alignment
    }
}

impl PitchedLayout {
    /// Here the offset counts from the start of the allocation.
    pub(super) fn check_for_texture(&self, limits: &Limits) -> Result<()> {
        let Self { format, size: [width, height], row_pitch, offset } = *self;
        let ([most_width, most_height, most_pitch], alignment) = (limits.max_pitch_2d, limits.pitch_alignment);
        let row = u64::from(width) * u64::from(format.block_bytes());
        check_start(format, offset, limits)?;
        if !(1..=most_width).contains(&width) || !(1..=most_height).contains(&height) {
            return Err(Error::invalid(format!(
                "a pitch2D texture of {width}x{height} is outside the limit of 1x1 to {most_width}x{most_height}"
            )));
        }
        if !row_pitch.is_multiple_of(alignment) || !(row..=most_pitch.into()).contains(&row_pitch) {
            return Err(Error::invalid(format!(
                "the pitch {row_pitch} is not a multiple of the alignment {alignment} from {row} to {most_pitch}"
            ))
            .with_remedy("let Gpu::pitched_layout pick it"));
        }
        Ok(())
    }
}

fn check_start(format: Format, offset: u64, limits: &Limits) -> Result<()> {
    if format.is_compressed() {
        return Err(Error::unsupported(format!("a texture over linear memory cannot be {format}")));
    }
    if !offset.is_multiple_of(limits.texture_alignment) {
        return Err(Error::invalid(format!(
            "the texture's offset {offset} in its allocation is not a multiple of the alignment {}",
            limits.texture_alignment
        )));
    }
    Ok(())
}
