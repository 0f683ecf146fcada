//! An image, as CUDA sees it.

use std::{ffi::c_void, marker::PhantomData};

use super::{DevicePointer, Region, Scope, Surface, Texture, copy::ImageHome};
use crate::{
    backend::{Level, Place, TextureSource},
    error::{Error, Result},
    gpu::Image,
    sync::ViewKey,
    types::{AddressMode, Filter, ImageDesc, PitchedLayout, Sampler},
};

/// An image that a [`Scope`] has taken. Surfaces and textures are made once and kept, so asking again is cheap.
#[derive(Clone, Copy, Debug)]
pub struct CudaImage<'a> {
    scope: &'a Scope,
    image: &'a Image,
}

impl Scope {
    /// Takes an image until the scope ends. The scope's later work sees every earlier write to it.
    pub fn image<'a>(&'a self, image: &'a Image) -> Result<CudaImage<'a>> {
        if image.plane.is_some() {
            self.needs_stream("planes of video frames")?;
        }
        self.take(&image.keeper)?;
        Ok(CudaImage { scope: self, image })
    }
}

impl<'a> CudaImage<'a> {
    /// What the image is.
    pub fn desc(self) -> &'a ImageDesc {
        self.image.desc()
    }

    /// The width and height.
    pub fn size(self) -> [u32; 2] {
        self.image.size()
    }

    /// One mip level, with all its layers, to read and write.
    pub fn surface(self, level: u32) -> Result<Surface<'a>> {
        let (found, format) = (self.level(level)?, self.desc().format());
        if format.is_compressed() {
            return Err(Error::unsupported(format!("a {format} image has no surfaces"))
                .with_remedy("read it as a texture, and write it with a copy"));
        }
        if self.desc().is_linear() {
            return Err(Error::unsupported("an image with linear tiling has no surfaces")
                .with_remedy("write through its pointer and row pitch"));
        }
        if let Some(raw) = self.scope.surface_in_queue(self.image, level)? {
            return Ok(Surface(self.scope.tag(&self.image.keeper, raw)));
        }
        let make = || self.scope.context.compute.surface(&found, format);
        self.scope.view(&self.image.keeper, ViewKey::Surface { plane: self.plane(), level }, make).map(Surface)
    }

    /// The whole image, to read: a mipmapped-array texture if it has several levels, else as
    /// [`CudaImage::level_texture`].
    pub fn texture(self, sampler: &Sampler) -> Result<Texture<'a>> {
        let Image { keeper, levels, .. } = self.image;
        if levels.len() == 1 {
            return self.level_texture(0, sampler);
        }
        if let Some(raw) = self.scope.texture_in_queue(self.image, None, sampler)? {
            return Ok(Texture(self.scope.tag(keeper, raw)));
        }
        let raw = if matches!(levels[0].place, Place::Array(_)) { keeper.mapping.raw } else { 0 };
        self.texture_of(None, TextureSource::Mipmapped { raw, levels }, sampler)
    }

    /// One mip level, to read: an array texture, or a pitch2D one where the image has linear tiling.
    ///
    /// An image that has both layers and levels needs normalised coordinates here too.
    pub fn level_texture(self, level: u32, sampler: &Sampler) -> Result<Texture<'a>> {
        let (found, desc) = (self.level(level)?, self.desc());
        let is_in_layered_chain = desc.shape().has_layers() && desc.levels() > 1;
        if is_in_layered_chain && !sampler.normalized_coordinates {
            return Err(Error::unsupported("an image with both layers and mip levels needs normalised coordinates")
                .with_remedy("divide by the level's size, or read its surface"));
        }
        if let Some(raw) = self.scope.texture_in_queue(self.image, Some(level), sampler)? {
            return Ok(Texture(self.scope.tag(&self.image.keeper, raw)));
        }
        let source = match found.place {
            // NVIDIA's texture over such a level's own array looks for later layers in the wrong place.
            Place::Array(_) if is_in_layered_chain => {
                let (raw, levels) = (self.image.keeper.mapping.raw, &self.image.levels[..=level as usize]);
                let pinned = Sampler { first_level: level, mip_filter: Filter::Point, ..*sampler };
                return self.texture_of(Some(level), TextureSource::Mipmapped { raw, levels }, &pinned);
            }
            Place::Pitched { address, row_pitch, .. } if desc.is_linear() => {
                let keeper = &self.image.keeper;
                let offset = keeper.offset() + (address - keeper.mapping.raw);
                let [width, height] = desc.size();
                let layout = PitchedLayout::new(desc.format(), width, height, row_pitch).with_offset(offset);
                layout.check_for_texture(self.scope.context.compute.limits())?;
                TextureSource::Pitch2d { address, size: desc.size(), row_pitch }
            }
            _ => TextureSource::Level { level: found },
        };
        self.texture_of(Some(level), source, sampler)
    }

    /// The first texel of an image with [linear tiling](ImageDesc::with_linear_tiling), and the bytes between rows.
    pub fn pointer_and_pitch(self) -> Result<(DevicePointer<'a, u8>, u64)> {
        self.scope.needs_stream("pointer to an image")?;
        match self.level(0)?.place {
            Place::Pitched { address, row_pitch, .. } if self.desc().is_linear() => {
                Ok((DevicePointer(self.scope.tag(&self.image.keeper, address), PhantomData), row_pitch))
            }
            _ => Err(Error::unsupported("an image with optimal tiling has no pointer: its layout is the driver's own")
                .with_remedy("use a surface, copy it to a buffer, or create it with linear tiling")),
        }
    }

    /// One mip level, with all its layers, to [copy](Scope::copy) from or to.
    pub fn region(self, level: u32) -> Result<Region<'a>> {
        let (image, desc) = (self.image, self.desc());
        let home = ImageHome { image: image.raw(), usage: image.allows.usage, shape: desc.shape(), level };
        Ok(Region::of_level((self.scope.tag(&image.keeper, level.into()), home), self.level(level)?, desc.format()))
    }

    /// A mip level's `cudaArray_t`, for work that is enqueued on this scope's stream before the scope ends.
    ///
    /// Where the image has both layers and levels, a texture over it reads only the first layer right.
    pub fn raw_array(self, level: u32) -> Result<*mut c_void> {
        self.scope.needs_stream("CUDA arrays")?;
        match self.level(level)?.place {
            Place::Array(raw) => Ok(raw as _),
            Place::Pitched { .. } => {
                Err(Error::unsupported("only an optimally tiled image on the CUDA back end is a CUDA array"))
            }
        }
    }

    /// The `cudaMipmappedArray_t`, on the same terms as [`CudaImage::raw_array`].
    pub fn raw_mipmapped_array(self) -> Result<*mut c_void> {
        self.raw_array(0).map(|_| self.image.plane.map_or(self.image.keeper.mapping.raw, |plane| plane.mapping) as _)
    }

    fn plane(self) -> u8 {
        self.image.plane.map_or(0, |plane| plane.index)
    }

    fn level(self, level: u32) -> Result<Level> {
        self.desc().check_level(level)?;
        Ok(self.image.levels[level as usize])
    }

    fn texture_of(self, level: Option<u32>, source: TextureSource<'_>, sampler: &Sampler) -> Result<Texture<'a>> {
        let (format, mut effective) = (self.desc().format(), *sampler);
        if self.desc().shape().is_1d() {
            // NVIDIA reads the one row at its top edge, where a filter would blend in half of the border.
            effective.address[1] = AddressMode::Clamp;
        }
        let make = || {
            sampler.validate(format, level.is_none())?;
            self.scope.context.compute.texture(source, format, &effective)
        };
        self.scope
            .view(&self.image.keeper, ViewKey::Texture { plane: self.plane(), level, sampler: *sampler }, make)
            .map(Texture)
    }
}
