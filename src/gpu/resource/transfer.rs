//! Moves bytes between the host and a shared resource, through staging memory.
//!
//! No transfer is submitted to Vulkan while kernels are at work on its resource, because it would hold up the others.
#![allow(unsafe_code)]

use std::{fmt::Debug, sync::Arc};

use ash::vk;

use super::part::{Part, Whole};
use crate::{
    error::{Error, Result},
    gpu::{Buffer, Context, Sealed},
    sync::{Block, Party, Point, Resource, Submission},
    vulkan::HostBuffer,
};

/// Up to this many bytes for a busy buffer go among a stream's commands, and need no staging memory.
const INLINE_BYTES: usize = 4096;

pub(super) type DeviceBlock = Block<(Arc<Resource>, vk::Buffer)>;

/// Staging memory, and the point at which a read has filled it.
pub(crate) type Download = (Block<HostBuffer>, Point);

impl Context {
    /// Host memory of at least `bytes`, which no work uses.
    pub(crate) fn staging(&self, bytes: usize) -> Result<Block<HostBuffer>> {
        self.host_staging.take(&self.waiter, bytes, |size| self.allocating(|| HostBuffer::new(&self.vulkan, size)))
    }

    /// The same on the device, where streams can reach it.
    pub(super) fn staging_on_device(self: &Arc<Self>, bytes: usize) -> Result<DeviceBlock> {
        // A `Buffer` would keep the context open, so the pool has only what lies behind one.
        self.device_staging.take(&self.waiter, bytes, |size| {
            let buffer = Buffer::<u8>::create(self, size, Default::default())?;
            Ok((buffer.resource().clone(), buffer.raw()))
        })
    }

    /// The stream whose turn on `resource` has still to run.
    pub(super) fn busy_stream(&self, resource: &Resource) -> Result<Option<Party>> {
        let Some(point) = resource.ownership().last_stream_turn() else { return Ok(None) };
        Ok((!self.timelines.is_reached(point)? && self.health.check_known().is_ok()).then_some(point.party))
    }

    /// Writes `bytes`, whose rows are `row_pitch` apart, to `part`.
    ///
    /// # Safety
    /// `part` lies within `resource`, which can be copied to. `bytes` has all its rows, which do not overlap.
    pub(super) unsafe fn upload(
        self: &Arc<Self>,
        resource: &Arc<Resource>,
        part: Part,
        (bytes, row_pitch): (&[u8], usize),
    ) -> Result<()> {
        if matches!(part.whole, Whole::Buffer(_))
            && bytes.len() <= INLINE_BYTES
            && let Some(busy) = self.busy_stream(resource)?
        {
            let address = resource.mapping.raw + part.origin[0];
            // SAFETY: the caller's promise, and the turn holds the buffer.
            let written =
                self.writers.turn(&self.core, busy, "write", &[resource], |it| unsafe { it.write(address, bytes) });
            return self.health.note(written).map(drop);
        }
        part.pieces(row_pitch).try_for_each(|(piece, offset)| {
            let (mut staging, row_bytes) = (self.staging(piece.len())?, piece.row_bytes());
            // SAFETY: no work uses a block that has just been taken.
            let room = unsafe { staging.bytes() };
            self.copier.copy((&bytes[offset..], row_pitch), (room, row_bytes), row_bytes, piece.rows());
            // SAFETY: the caller's promise, and the block is long enough.
            unsafe { self.upload_staged(resource, piece, staging) }
        })
    }

    /// Takes a turn on `resource` that copies `staging` to `part`.
    ///
    /// # Safety
    /// `part` lies within `resource`, which can be copied to, and is no longer than `staging`.
    pub(super) unsafe fn upload_staged(
        self: &Arc<Self>,
        resource: &Arc<Resource>,
        part: Part,
        staging: Block<HostBuffer>,
    ) -> Result<()> {
        let Some(busy) = self.busy_stream(resource)? else {
            // SAFETY: the caller's promise.
            return unsafe { self.submit_write(resource, part, staging) }.map(drop);
        };
        // The bytes go to the device now, and a stream copies them on once the busy one has finished.
        let mut waiting = self.staging_on_device(part.len())?;
        let shared = waiting.0.clone();
        // SAFETY: both blocks are at least this long.
        let point = unsafe { self.submit_write(&shared, Part::bytes(waiting.1, 0, part.len() as u64), staging) }?;
        waiting.keep_until(point);
        let copy = part.stream_write(&shared, resource);
        // SAFETY: as above, the caller's promise, and the turn holds both.
        let copied = self.writers.turn(&self.core, busy, "write", &[&shared, resource], |it| unsafe { it.copy(&copy) });
        waiting.keep_until(self.health.note(copied)?);
        Ok(())
    }

    /// # Safety
    /// As for [`Context::upload_staged`].
    unsafe fn submit_write(
        &self,
        resource: &Arc<Resource>,
        part: Part,
        mut staging: Block<HostBuffer>,
    ) -> Result<Point> {
        let turn = Submission { label: "write", general_layout: true, ..Submission::default() };
        let point =
            self.lane_with_room(self.copy_lane(part.is_depth()))?.turn([resource].into_iter(), turn, |commands| {
                // SAFETY: the caller's promise, and the block is kept until the work has run.
                unsafe { part.record_write(commands, staging.raw()) };
                Ok(())
            })?;
        staging.keep_until(point);
        Ok(point)
    }

    /// Takes a turn on `resource` that copies `part` to staging memory.
    ///
    /// # Safety
    /// `part` lies within `resource`, which can be copied from.
    pub(super) unsafe fn submit_read(&self, resource: &Arc<Resource>, part: Part) -> Result<Download> {
        let mut staging = self.staging(part.len())?;
        let turn = Submission { label: "read", general_layout: true, ..Submission::default() };
        let point =
            self.lane_with_room(self.copy_lane(part.is_depth()))?.turn([resource].into_iter(), turn, |commands| {
                // SAFETY: the caller's promise, and the block is kept until the work has run.
                unsafe { part.record_read(commands, staging.raw()) };
                Ok(())
            })?;
        staging.keep_until(point);
        Ok((staging, point))
    }

    /// Waits for the last turn on `resource`, and reads `part` into `bytes`, whose rows are `row_pitch` apart.
    ///
    /// # Safety
    /// `part` lies within `resource`, which can be copied from. `bytes` has all its rows, which do not overlap.
    pub(super) unsafe fn download(
        &self,
        resource: &Arc<Resource>,
        part: Part,
        (bytes, row_pitch): (&mut [u8], usize),
    ) -> Result<()> {
        let (last_uses, own) = (resource.ownership().last_uses(), self.copy_lane(part.is_depth()).party);
        for point in last_uses.into_iter().flatten().filter(|point| point.party != own) {
            if !self.timelines.is_reached(point)? {
                self.waiter.wait(point)?;
            }
        }
        let mut collect = |(piece, offset, (mut staging, point)): (Part, usize, Download)| {
            self.waiter.wait(point)?;
            resource.loans.check()?;
            // SAFETY: the copy into the block has finished.
            let (read, row_bytes) = (unsafe { staging.bytes() }, piece.row_bytes());
            self.copier.copy((read, row_bytes), (&mut bytes[offset..], row_pitch), row_bytes, piece.rows());
            Ok(())
        };
        // The device copies one piece while the host collects the one before.
        let mut previous: Option<(Part, usize, Download)> = None;
        for (piece, offset) in part.pieces(row_pitch) {
            previous.iter_mut().for_each(|(.., (staging, _))| staging.lend());
            // SAFETY: the caller's promise.
            let download = unsafe { self.submit_read(resource, piece) }?;
            previous.replace((piece, offset, download)).map_or(Ok(()), &mut collect)?;
        }
        previous.map_or(Ok(()), collect)
    }

    /// The memory type, among those `allowed`, for a resource that the back end will map.
    pub(crate) fn shared_memory_type(&self, allowed: u32) -> Result<u32> {
        self.vulkan.memory_type(allowed, vk::MemoryPropertyFlags::DEVICE_LOCAL, Default::default())
    }
}

/// Only an imported resource can lack a transfer usage.
pub(crate) fn check_usage(has_usage: bool, usage: impl Debug) -> Result<()> {
    if has_usage {
        return Ok(());
    }
    Err(Error::invalid(format!("the imported resource was created without the usage {usage:?}")))
}

/// What a read fills.
pub(super) fn zeroed_vec<T: bytemuck::Pod>(len: usize) -> Result<Vec<T>> {
    bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::out_of_memory(format!("the host cannot spare {} bytes", len * size_of::<T>())))
}

/// The first `bytes` of staging memory, as elements.
///
/// # Safety
/// As for [`HostBuffer::bytes`].
pub(super) unsafe fn elements<T: bytemuck::Pod>(staging: &mut HostBuffer, bytes: usize) -> Result<&mut [T]> {
    // SAFETY: the caller's promise.
    bytemuck::try_cast_slice_mut(&mut unsafe { staging.bytes() }[..bytes]).map_err(|_| {
        Error::unsupported(format!("the driver's staging memory is not aligned to {} bytes", align_of::<T>()))
            .with_remedy("use read or write, which copy")
    })
}
