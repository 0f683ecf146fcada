//! Reading and writing an image from the host.
#![allow(unsafe_code)]

use std::array;

use ash::vk::ImageUsageFlags as Usage;

use super::{
    Image, Readback,
    part::{Part, Whole},
    transfer::{check_usage, zeroed_vec},
};
use crate::{
    error::{Error, Result},
    types::Format,
};

/// A box in one mip level of an image, for the host to read or write. It starts from [`Image::region`].
///
/// On the host its bytes are its rows from the top, and then its layers or depth steps. Rows are tightly packed unless a
/// row pitch is given. In a compressed format a row is a row of blocks.
#[derive(Clone, Copy, Debug)]
pub struct ImageRegion<'a> {
    image: &'a Image,
    level: u32,
    origin: [u32; 3],
    extent: [u32; 3],
}

impl Image {
    /// Replaces a mip level with `bytes`: its rows tightly packed, then its layers or depth steps. The write follows
    /// the image's last turn, and the call waits only if earlier writes have filled the staging memory.
    ///
    /// Vulkan allows only values from 0 to 1 in a [`Format::D32Float`] image, so others are refused.
    pub fn write(&self, level: u32, bytes: &[u8]) -> Result<()> {
        self.region(level)?.write(bytes)
    }

    /// Waits for the image's last turn, and gives a mip level laid out as [`Image::write`] takes it.
    pub fn read(&self, level: u32) -> Result<Vec<u8>> {
        self.region(level)?.read()
    }

    /// A whole mip level, for the other ways to read and write: in part, with a row pitch, in place, or without waiting.
    pub fn region(&self, level: u32) -> Result<ImageRegion<'_>> {
        self.desc().check_level(level)?;
        Ok(ImageRegion { image: self, level, origin: [0; 3], extent: self.desc().level_extent(level) })
    }
}

impl ImageRegion<'_> {
    /// A box within this one, in texels; z counts layers or depth. In a compressed format it is made of whole blocks,
    /// or reaches the edge.
    pub fn crop(self, origin: [u32; 3], extent: [u32; 3]) -> Result<Self> {
        self.image.desc().format().check_box(origin, extent, self.extent)?;
        Ok(Self { origin: array::from_fn(|axis| self.origin[axis] + origin[axis]), extent, ..self })
    }

    /// The region's size in bytes, when rows are tightly packed.
    pub fn size_bytes(&self) -> usize {
        self.part().len()
    }

    /// Replaces the region with `bytes`, as [`Image::write`] replaces a level.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.write_pitched(bytes, self.tight_pitch(bytes.len())?)
    }

    /// The same from rows that start `row_pitch` bytes apart. Layers follow each other with no further gap.
    pub fn write_pitched(&self, bytes: &[u8], row_pitch: usize) -> Result<()> {
        let (part, keeper) = (self.checked_part(Usage::TRANSFER_DST)?, &self.image.keeper);
        check_rows(&part, bytes.len(), row_pitch)?;
        self.check_depths(bytes.chunks(row_pitch).take(part.rows()).map(|row| &row[..part.row_bytes()]))?;
        // SAFETY: the box, the usage and the rows are checked.
        unsafe { keeper.context.upload(keeper, part, (bytes, row_pitch)) }
    }

    /// As [`ImageRegion::write`], but `fill` makes the bytes in staging memory, which saves a copy.
    ///
    /// It must set them all: they start as whatever an earlier transfer left. If it fails, nothing is written.
    pub fn write_in_place(&self, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let (part, keeper) = (self.checked_part(Usage::TRANSFER_DST)?, &self.image.keeper);
        let mut staging = keeper.context.staging(part.len())?;
        staging.lend();
        // SAFETY: no work uses a block that has just been taken.
        let bytes = &mut unsafe { staging.bytes() }[..part.len()];
        fill(bytes)?;
        self.check_depths([&*bytes].into_iter())?;
        // SAFETY: the box and the usage are checked, and the block is long enough.
        unsafe { keeper.context.upload_staged(keeper, part, staging) }
    }

    /// Waits for the image's last turn, and gives the region's bytes.
    pub fn read(&self) -> Result<Vec<u8>> {
        let mut bytes = zeroed_vec(self.size_bytes())?;
        self.read_into(&mut bytes).map(|()| bytes)
    }

    /// The same into `bytes`, which is faster than a new `Vec` whose pages are touched for the first time.
    pub fn read_into(&self, bytes: &mut [u8]) -> Result<()> {
        let row_pitch = self.tight_pitch(bytes.len())?;
        self.read_pitched(bytes, row_pitch)
    }

    /// The same into rows that start `row_pitch` bytes apart. The bytes between them stay as they are.
    pub fn read_pitched(&self, bytes: &mut [u8], row_pitch: usize) -> Result<()> {
        let (part, keeper) = (self.checked_part(Usage::TRANSFER_SRC)?, &self.image.keeper);
        check_rows(&part, bytes.len(), row_pitch)?;
        // SAFETY: the box, the usage and the rows are checked.
        unsafe { keeper.context.download(keeper, part, (bytes, row_pitch)) }
    }

    /// Takes a turn that reads the region, and does not wait for it. The image is free at once.
    pub fn start_read(&self) -> Result<Readback> {
        let (part, keeper) = (self.checked_part(Usage::TRANSFER_SRC)?, &self.image.keeper);
        // SAFETY: the box and the usage are checked.
        unsafe { Readback::start(&keeper.context, keeper, part) }
    }

    fn part(&self) -> Part {
        let (Self { image, level, .. }, desc) = (*self, *self.image.desc());
        let side = desc.format().block_side();
        let blocks = |[x, y, z]: [u32; 3]| [x.div_ceil(side), y.div_ceil(side), z].map(u64::from);
        let place = image.levels[level as usize].place;
        let whole = Whole::Level { image: image.raw(), aspect: image.aspect(), desc, level, place };
        Part { whole, origin: blocks(self.origin), extent: blocks(self.extent) }
    }

    fn checked_part(&self, usage: Usage) -> Result<Part> {
        check_usage(self.image.allows.usage.contains(usage), usage).map(|()| self.part())
    }

    /// The row pitch of `len` tightly packed bytes, which must be the region's size.
    fn tight_pitch(&self, len: usize) -> Result<usize> {
        let (part, level) = (self.part(), self.level);
        if len == part.len() {
            return Ok(part.row_bytes());
        }
        let which = if self.extent == self.image.desc().level_extent(level) { "" } else { "the region of " };
        Err(Error::invalid(format!("{which}mip level {level} has {} bytes, not {len}", part.len())))
    }

    fn check_depths<'a>(&self, rows: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        if self.image.desc().format() != Format::D32Float {
            return Ok(());
        }
        let mut depths = rows.flat_map(|row| row.as_chunks().0).map(|&word| f32::from_ne_bytes(word));
        match depths.find(|depth| !(0.0..=1.0).contains(depth)) {
            Some(depth) => Err(Error::invalid(format!("the depth {depth} is outside the limit of 0 to 1"))),
            None => Ok(()),
        }
    }
}

fn check_rows(part: &Part, len: usize, row_pitch: usize) -> Result<()> {
    let (row_bytes, rows) = (part.row_bytes(), part.rows());
    if row_pitch < row_bytes {
        return Err(Error::invalid(format!("the row pitch {row_pitch} is less than a row's {row_bytes} bytes")));
    }
    let needed = row_pitch.saturating_mul(rows - 1).saturating_add(row_bytes);
    if len < needed {
        return Err(Error::invalid(format!("{rows} rows with a pitch of {row_pitch} need {needed} bytes, not {len}")));
    }
    Ok(())
}

impl Format {
    /// Refuses a box of texels that is empty, is not within `whole`, or cuts through blocks.
    pub(crate) fn check_box(self, origin: [u32; 3], extent: [u32; 3], whole: [u32; 3]) -> Result<()> {
        for axis in 0..3 {
            let side = if axis < 2 { self.block_side() } else { 1 };
            let end = origin[axis].checked_add(extent[axis]).filter(|&end| end <= whole[axis] && extent[axis] > 0);
            let end = end
                .ok_or_else(|| Error::invalid(format!("{extent:?} at {origin:?} is empty or not within {whole:?}")))?;
            if !origin[axis].is_multiple_of(side) || !(end.is_multiple_of(side) || end == whole[axis]) {
                return Err(Error::invalid(format!("{extent:?} at {origin:?} cuts through {self} blocks")));
            }
        }
        Ok(())
    }
}
