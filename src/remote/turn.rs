//! What an importer can reach during its turn.

use std::{ffi::c_void, fmt};

use super::{
    channel::{Mask, indices},
    mapped::Mapped,
};
use crate::{
    backend::Place,
    error::{Error, ErrorKind, Result},
};

/// One turn of an [`Importer`](super::Importer). Its handles are the same in every turn, and are for work that is
/// enqueued on [`Turn::raw_stream`] before the turn ends.
pub struct Turn<'a> {
    pub(super) resources: &'a [Mapped],
    pub(super) mask: Mask,
    pub(super) stream: usize,
}

impl Turn<'_> {
    /// The `CUstream`, which has already waited for the exporter's writes.
    pub fn raw_stream(&self) -> *mut c_void {
        self.stream as _
    }

    /// The `CUdeviceptr` of a buffer, or of an image with linear tiling.
    pub fn raw_pointer(&self, resource: usize) -> Result<u64> {
        match self.held(resource)? {
            Mapped { levels, mapping, .. } if levels.is_empty() => Ok(mapping.raw),
            _ => Err(Error::unsupported("an image with optimal tiling has no pointer: its layout is the driver's own")
                .with_remedy("use a surface or an array, or export a buffer")),
        }
    }

    /// The `cudaSurfaceObject_t` of a mip level, with all its layers.
    pub fn raw_surface(&self, resource: usize, level: u32) -> Result<u64> {
        self.raw_array(resource, level)?;
        let surface = self.held(resource)?.surfaces.get(level as usize);
        surface.map(|surface| surface.raw).ok_or_else(|| Error::unsupported("a compressed image has no surfaces"))
    }

    /// The `cudaArray_t` of a mip level.
    pub fn raw_array(&self, resource: usize, level: u32) -> Result<*mut c_void> {
        let levels = &self.held(resource)?.levels;
        match levels.get(level as usize).map(|level| level.place) {
            Some(Place::Array(raw)) => Ok(raw as _),
            _ if levels.is_empty() => Err(Error::unsupported("only an optimally tiled image is a CUDA array")),
            _ => {
                Err(Error::invalid(format!("mip level {level} does not exist: the image has {} levels", levels.len())))
            }
        }
    }

    /// The `cudaMipmappedArray_t`, to make a texture of.
    pub fn raw_mipmapped_array(&self, resource: usize) -> Result<*mut c_void> {
        self.raw_array(resource, 0)?;
        Ok(self.held(resource)?.mapping.raw as _)
    }

    fn held(&self, resource: usize) -> Result<&Mapped> {
        let held = self.resources.get(resource).filter(|_| self.mask >> resource & 1 == 1);
        held.ok_or_else(|| Error::new(ErrorKind::OutOfTurn, format!("resource {resource} is not part of this turn")))
    }
}

impl fmt::Debug for Turn<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Turn").field(&indices(self.mask).collect::<Vec<_>>()).finish()
    }
}
