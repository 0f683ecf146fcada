//! Reading and writing images and buffers from the host.
#![allow(unsafe_code)]

use std::ops::{Range, RangeBounds};

use ash::vk::{self, BufferUsageFlags as Usage};
use bytemuck::Pod;

use super::{
    Buffer, Image,
    transfer::{Part, check_usage},
};
use crate::{
    error::{Error, Result},
    types::Format,
};

impl Image {
    /// Replaces a mip level with `bytes`: its rows tightly packed, then its layers or depth steps. The write follows
    /// the image's last turn, and the call waits only if earlier writes have filled the staging memory.
    ///
    /// Vulkan allows only values from 0 to 1 in a [`Format::D32Float`] image, so others are refused.
    pub fn write(&self, level: u32, bytes: &[u8]) -> Result<()> {
        self.check_copy(level, vk::ImageUsageFlags::TRANSFER_DST)?;
        let expected = self.desc().level_bytes(level);
        if bytes.len() as u64 != expected {
            return Err(Error::invalid(format!("mip level {level} has {expected} bytes, not {}", bytes.len())));
        }
        if self.desc().format() == Format::D32Float {
            let mut depths = bytes.as_chunks().0.iter().map(|&word| f32::from_ne_bytes(word));
            if let Some(depth) = depths.find(|depth| !(0.0..=1.0).contains(depth)) {
                return Err(Error::invalid(format!("the depth {depth} is outside the limit of 0 to 1")));
            }
        }
        // SAFETY: the level, the length and the usage are checked.
        unsafe { self.keeper.context.upload(&self.keeper, self.part(level), bytes) }
    }

    /// Waits for the image's last turn, and gives a mip level laid out as [`Image::write`] takes it.
    pub fn read(&self, level: u32) -> Result<Vec<u8>> {
        self.check_copy(level, vk::ImageUsageFlags::TRANSFER_SRC)?;
        // SAFETY: the level and the usage are checked.
        unsafe { self.keeper.context.download(&self.keeper, self.part(level)) }
    }

    fn check_copy(&self, level: u32, usage: vk::ImageUsageFlags) -> Result<()> {
        self.desc().check_level(level)?;
        super::transfer::check_usage(self.usage.contains(usage), usage)
    }

    fn part(&self, level: u32) -> Part {
        Part::Level {
            image: self.raw(),
            region: self.desc().level_region(level),
            place: self.levels[level as usize].place,
            extent: self.desc().level_blocks(level).map(u64::from),
            block_bytes: self.desc().format().block_bytes().into(),
        }
    }
}

impl<T: Pod> Buffer<T> {
    /// Replaces the elements from `start` on with `values`, after the buffer's last turn. It waits only if
    /// earlier writes have filled the staging memory.
    pub fn write(&self, start: usize, values: &[T]) -> Result<()> {
        check_usage(self.usage.contains(Usage::TRANSFER_DST), Usage::TRANSFER_DST)?;
        let bytes = self.byte_range(start..start.saturating_add(values.len()))?;
        if bytes.is_empty() {
            return Ok(());
        }
        // SAFETY: the range and the usage are checked.
        unsafe { self.keeper.context.upload(&self.keeper, self.part(bytes), bytemuck::cast_slice(values)) }
    }

    /// Waits for the buffer's last turn, and gives the elements in `range`: all of them for `..`.
    pub fn read(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        check_usage(self.usage.contains(Usage::TRANSFER_SRC), Usage::TRANSFER_SRC)?;
        let bytes = self.byte_range(range)?;
        if bytes.is_empty() {
            return Ok(Vec::new());
        }
        // SAFETY: the range and the usage are checked.
        unsafe { self.keeper.context.download(&self.keeper, self.part(bytes)) }
    }

    fn part(&self, bytes: Range<u64>) -> Part {
        Part::Bytes { buffer: self.raw(), offset: bytes.start, len: bytes.end - bytes.start }
    }
}
