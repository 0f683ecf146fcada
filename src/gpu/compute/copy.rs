//! Copies between images, buffers and the user's own device memory.
#![allow(unsafe_code)]

use std::{array, fmt};

use ash::vk;

use super::{Scope, arguments::Tagged, scope::Sink};
use crate::{
    backend::{BoxCopy, Level, Place},
    error::{Error, ErrorKind, Result},
    sync::{Activity, EventKind},
    types::{Format, Shape},
};

/// One side of a [copy](Scope::copy): a box in a mip level, or a run of bytes.
#[derive(Clone, Copy)]
pub struct Region<'a> {
    /// `None` for the user's own memory.
    resource: Option<Tagged<'a>>,
    span: Span,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Span {
    Texels(Texels),
    Bytes(Bytes),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Texels {
    pub home: ImageHome,
    level: Level,
    pub format: Format,
    pub origin: [u32; 3],
    pub extent: [u32; 3],
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Bytes {
    /// `None` for the user's own memory.
    pub home: Option<BufferHome>,
    address: u64,
    pub len: u64,
    pub row_pitch: Option<u64>,
}

/// Where Vulkan finds a region of an image.
#[derive(Clone, Copy, Debug)]
pub(super) struct ImageHome {
    pub image: vk::Image,
    pub usage: vk::ImageUsageFlags,
    pub shape: Shape,
    pub level: u32,
}

/// Where Vulkan finds a region of a buffer.
#[derive(Clone, Copy, Debug)]
pub(super) struct BufferHome {
    pub buffer: vk::Buffer,
    pub usage: vk::BufferUsageFlags,
    pub offset: u64,
}

impl<'a> Region<'a> {
    pub(super) fn of_level((image, home): (Tagged<'a>, ImageHome), level: Level, format: Format) -> Self {
        let texels = Texels { home, level, format, origin: [0; 3], extent: level.extent };
        Self { resource: Some(image), span: Span::Texels(texels) }
    }

    pub(super) fn of_bytes(buffer: Option<(Tagged<'a>, BufferHome)>, address: u64, len: u64) -> Self {
        let (resource, home) = buffer.unzip();
        Self { resource, span: Span::Bytes(Bytes { home, address, len, row_pitch: None }) }
    }

    /// `len` bytes of the program's own device memory: on the CPU back end, host memory.
    ///
    /// # Safety
    /// The memory is of the device that copies it, and stays valid until the copies have run. Nothing else writes
    /// it meanwhile, or reads what they write, unless ordered by their stream.
    pub unsafe fn from_raw(address: u64, len: u64) -> Self {
        Self::of_bytes(None, address, len)
    }

    /// A box within a region of an image, in texels; z counts layers or depth. In a compressed format it is made
    /// of whole blocks, or reaches the edge.
    pub fn crop(self, origin: [u32; 3], extent: [u32; 3]) -> Result<Self> {
        let Span::Texels(whole) = self.span else {
            return Err(Error::invalid("only a region of an image can be cropped").with_remedy("take a shorter range"));
        };
        whole.format.check_box(origin, extent, whole.extent)?;
        let origin = array::from_fn(|axis| whole.origin[axis] + origin[axis]);
        Ok(Self { span: Span::Texels(Texels { origin, extent, ..whole }), ..self })
    }

    /// Sets the bytes from one row to the next, for a run of bytes that is copied to or from an image. Rows are
    /// otherwise tightly packed. Layers follow each other with no further gap.
    pub fn with_row_pitch(self, row_pitch: u64) -> Result<Self> {
        match self.span {
            Span::Bytes(bytes) => Ok(Self { span: Span::Bytes(Bytes { row_pitch: Some(row_pitch), ..bytes }), ..self }),
            Span::Texels(_) => Err(Error::invalid("an image's row pitch cannot be set")),
        }
    }
}

impl Scope {
    /// Enqueues a copy of the bytes as they are, with no conversion. The two regions must not overlap.
    ///
    /// Two images need the same extent and texel size. A run of bytes must be long enough for an image's rows, or
    /// as long as another run.
    pub fn copy(&self, from: Region<'_>, to: Region<'_>) -> Result<()> {
        let origins = [from.resource, to.resource].into_iter().flatten().map(|resource| resource.origin);
        if origins.clone().any(|(scope, _)| scope != self.id) {
            let message = "a region of the copy came from another stream's or queue's scope";
            return Err(Error::new(ErrorKind::OutOfTurn, message));
        }
        let (copy, resources) = (plan(from.span, to.span)?, origins.map(|(_, resource)| resource));
        if copy.extent.contains(&0) {
            return Ok(());
        }
        match &mut *self.sink.borrow_mut() {
            Sink::Stream(lane) => {
                let describe = || Activity::new(EventKind::Copy, "copy", resources);
                // SAFETY: each box is within its region, which this scope holds or the user vouched for, and they are
                // apart.
                self.context.health.note(lane.enqueue(describe, |stream| unsafe { stream.copy(&copy) }))
            }
            // SAFETY: as above.
            Sink::Queue(script) => unsafe { script.add_copy(copy, [from.span, to.span], resources) },
        }
    }
}

fn plan(from: Span, to: Span) -> Result<BoxCopy> {
    let overlap = || Err(Error::invalid("the two regions of the copy overlap"));
    match (from, to) {
        (Span::Texels(from), Span::Texels(to)) => {
            let block = |format: Format| (format.block_bytes(), format.block_side());
            if block(from.format) != block(to.format) || from.extent != to.extent {
                return Err(Error::invalid(format!(
                    "cannot copy {:?} of {} to {:?} of {}: the extents and texel sizes must be the same",
                    from.extent, from.format, to.extent, to.format
                )));
            }
            let meet = |axis: usize| from.origin[axis].abs_diff(to.origin[axis]) < from.extent[axis];
            if (from.home.image, from.home.level) == (to.home.image, to.home.level) && (0..3).all(meet) {
                return overlap();
            }
            Ok(from.copy(from.side(), to.side()))
        }
        (Span::Texels(from), Span::Bytes(to)) => Ok(from.copy(from.side(), to.side_for(&from)?)),
        (Span::Bytes(from), Span::Texels(to)) => Ok(to.copy(from.side_for(&to)?, to.side())),
        (Span::Bytes(from), Span::Bytes(to)) => {
            if from.row_pitch.or(to.row_pitch).is_some() {
                return Err(Error::invalid("a row pitch is only for a copy to or from an image"));
            }
            if from.len != to.len {
                return Err(Error::invalid(format!("cannot copy {} bytes to a region of {}", from.len, to.len)));
            }
            if from.address.abs_diff(to.address) < from.len {
                return overlap();
            }
            let side =
                |Bytes { address, len, .. }| (Place::Pitched { address, row_pitch: len, slice_pitch: len }, [0; 3]);
            Ok(BoxCopy { from: side(from), to: side(to), extent: [from.len, 1, 1], block_bytes: 1 })
        }
    }
}

impl Texels {
    fn in_blocks(&self, [x, y, z]: [u32; 3]) -> [u64; 3] {
        let side = self.format.block_side();
        [x.div_ceil(side), y.div_ceil(side), z].map(u64::from)
    }

    fn side(&self) -> (Place, [u64; 3]) {
        (self.level.place, self.in_blocks(self.origin))
    }

    fn copy(&self, from: (Place, [u64; 3]), to: (Place, [u64; 3])) -> BoxCopy {
        BoxCopy { from, to, extent: self.in_blocks(self.extent), block_bytes: self.format.block_bytes().into() }
    }
}

impl Bytes {
    fn side_for(&self, texels: &Texels) -> Result<(Place, [u64; 3])> {
        let [width, height, depth] = texels.in_blocks(texels.extent);
        let row = width * u64::from(texels.format.block_bytes());
        let row_pitch = self.row_pitch.unwrap_or(row);
        if !(row..1 << 31).contains(&row_pitch) {
            return Err(Error::invalid(format!("the row pitch {row_pitch} is outside the limit of {row} to 2^31 - 1")));
        }
        let needed = row_pitch.saturating_mul(height * depth - 1).saturating_add(row);
        if needed > self.len {
            return Err(Error::invalid(format!("the copy needs {needed} bytes, and the region has {}", self.len)));
        }
        Ok((Place::Pitched { address: self.address, row_pitch, slice_pitch: row_pitch * height }, [0; 3]))
    }
}

impl fmt::Debug for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Region").field(&self.span).finish()
    }
}
