//! Reading and writing a buffer from the host.
#![allow(unsafe_code)]

use std::ops::RangeBounds;

use ash::vk::BufferUsageFlags as Usage;
use bytemuck::Pod;

use super::{
    Buffer, Readback,
    part::Part,
    transfer::{check_usage, elements, zeroed_vec},
};
use crate::error::Result;

impl<T: Pod> Buffer<T> {
    /// Replaces the elements from `start` on with `values`, after the buffer's last turn. It waits only if
    /// earlier writes have filled the staging memory.
    pub fn write(&self, start: usize, values: &[T]) -> Result<()> {
        let range = start..start.saturating_add(values.len());
        let Some(part) = self.part(range, Usage::TRANSFER_DST)? else { return Ok(()) };
        // SAFETY: the range and the usage are checked.
        unsafe { self.keeper.context.upload(&self.keeper, part, (bytemuck::cast_slice(values), part.len())) }
    }

    /// As [`Buffer::write`], but `fill` makes the elements of `range` in staging memory, which saves a copy.
    ///
    /// It must set them all: they start as whatever an earlier transfer left. If it fails, nothing is written.
    pub fn write_in_place(
        &self,
        range: impl RangeBounds<usize>,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<()> {
        let Some(part) = self.part(range, Usage::TRANSFER_DST)? else { return fill(&mut []) };
        let mut staging = self.keeper.context.staging(part.len())?;
        staging.lend();
        // SAFETY: no work uses a block that has just been taken.
        fill(unsafe { elements(&mut staging, part.len()) }?)?;
        // SAFETY: the range and the usage are checked, and the block is long enough.
        unsafe { self.keeper.context.upload_staged(&self.keeper, part, staging) }
    }

    /// Waits for the buffer's last turn, and gives the elements in `range`: all of them for `..`.
    pub fn read(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
        let Some(part) = self.part(range, Usage::TRANSFER_SRC)? else { return Ok(Vec::new()) };
        let mut values = zeroed_vec(part.len() / size_of::<T>())?;
        self.read_into(part.origin[0] as usize / size_of::<T>(), &mut values).map(|()| values)
    }

    /// Waits for the buffer's last turn, and fills `values` with the elements from `start` on.
    pub fn read_into(&self, start: usize, values: &mut [T]) -> Result<()> {
        let range = start..start.saturating_add(values.len());
        let Some(part) = self.part(range, Usage::TRANSFER_SRC)? else { return Ok(()) };
        // SAFETY: the range and the usage are checked.
        unsafe { self.keeper.context.download(&self.keeper, part, (bytemuck::cast_slice_mut(values), part.len())) }
    }

    /// Takes a turn that reads the elements in `range`, and does not wait for it. The buffer is free at once.
    pub fn start_read(&self, range: impl RangeBounds<usize>) -> Result<Readback<T>> {
        let context = &self.keeper.context;
        let Some(part) = self.part(range, Usage::TRANSFER_SRC)? else { return Ok(Readback::empty(context)) };
        // SAFETY: the range and the usage are checked.
        unsafe { Readback::start(context, &self.keeper, part) }
    }

    /// `None` for an empty range.
    fn part(&self, range: impl RangeBounds<usize>, usage: Usage) -> Result<Option<Part>> {
        check_usage(self.usage.contains(usage), usage)?;
        let bytes = self.byte_range(range)?;
        Ok((!bytes.is_empty()).then(|| Part::bytes(self.raw(), bytes.start, bytes.end - bytes.start)))
    }
}
