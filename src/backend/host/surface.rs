//! Surfaces over a pointer and a pitch.

use crate::{
    backend::{Level, Place},
    error::{Error, Result},
    types::Format,
};

/// CUDA's surface functions over a [`PitchedSurface`], as device code.
pub(crate) const PITCHED_SURFACE_SOURCE: &str = include_str!("../../../shaders/runtime/pitched_surface.h");

/// What a surface object points to. It mirrors `Surface` in [`PITCHED_SURFACE_SOURCE`].
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
pub(crate) struct PitchedSurface {
    base: u64,
    row_pitch: u64,
    slice_pitch: u64,
    row_bytes: u32,
    height: u32,
    slices: u32,
    padding: u32,
}

impl PitchedSurface {
    pub fn new(level: &Level, format: Format) -> Result<Self> {
        let Place::Pitched { address, row_pitch, slice_pitch } = level.place else {
            return Err(Error::unsupported("this back end maps only images with linear tiling"));
        };
        let [width, height, slices] = level.extent;
        let row_bytes = (width.checked_mul(format.block_bytes()).filter(|&bytes| i32::try_from(bytes).is_ok()))
            .ok_or_else(|| Error::invalid(format!("a row of {width} {format} texels is not under 2 GiB")))?;
        Ok(Self { base: address, row_pitch, slice_pitch, row_bytes, height, slices, padding: 0 })
    }
}
