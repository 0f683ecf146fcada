//! Moves bytes between the host and a shared resource, through staging memory.
//!
//! No transfer is submitted to Vulkan while kernels are at work on its resource, because it would hold up the others.
#![allow(unsafe_code)]

use std::{fmt::Debug, sync::Arc};

use ash::vk;
use bytemuck::Pod;

use crate::{
    backend::{BoxCopy, Place},
    error::{Error, Result},
    gpu::{Buffer, Context, Sealed},
    sync::{Block, Party, Point, Resource, Submission},
    vulkan::{Commands, HostBuffer},
};

/// The part of a resource that a transfer moves. In staging memory it is tightly packed, from the first byte.
#[derive(Clone, Copy)]
pub(super) enum Part {
    Bytes {
        buffer: vk::Buffer,
        offset: u64,
        len: u64,
    },
    /// A whole mip level. Its extent counts blocks.
    Level {
        image: vk::Image,
        region: vk::BufferImageCopy,
        place: Place,
        extent: [u64; 3],
        block_bytes: u64,
    },
}

impl Part {
    fn len(&self) -> usize {
        match *self {
            Self::Bytes { len, .. } => len as usize,
            Self::Level { extent, block_bytes, .. } => (extent.iter().product::<u64>() * block_bytes) as usize,
        }
    }

    /// # Safety
    /// The turn holds the part's resource, and `staging` is long enough and outlives the work.
    unsafe fn record_write(&self, commands: Commands<'_>, staging: vk::Buffer) {
        match *self {
            // SAFETY: the caller's promise.
            Self::Bytes { buffer, offset, len } => unsafe { commands.copy_buffer((staging, 0), (buffer, offset), len) },
            Self::Level { image, region, .. } => commands.copy_to_image(staging, image, region),
        }
    }

    /// # Safety
    /// As for [`Part::record_write`].
    unsafe fn record_read(&self, commands: Commands<'_>, staging: vk::Buffer) {
        match *self {
            // SAFETY: the caller's promise.
            Self::Bytes { buffer, offset, len } => unsafe { commands.copy_buffer((buffer, offset), (staging, 0), len) },
            Self::Level { image, region, .. } => commands.copy_from_image(image, staging, region),
        }
        commands.flush_writes();
    }

    /// A stream's copy from the start of the buffer `staging` to this part of `resource`.
    fn stream_write(&self, staging: &Resource, resource: &Resource) -> BoxCopy {
        let packed = |address, row_pitch, rows| Place::Pitched { address, row_pitch, slice_pitch: row_pitch * rows };
        let (place, extent, block_bytes) = match *self {
            Self::Bytes { offset, len, .. } => (packed(resource.mapping.raw + offset, len, 1), [len, 1, 1], 1),
            Self::Level { place, extent, block_bytes, .. } => (place, extent, block_bytes),
        };
        let from = packed(staging.mapping.raw, extent[0] * block_bytes, extent[1]);
        BoxCopy { from: (from, [0; 3]), to: (place, [0; 3]), extent, block_bytes }
    }
}

impl Context {
    /// Host memory of at least `bytes`, which no work uses.
    pub(super) fn staging(&self, bytes: usize) -> Result<Block<HostBuffer>> {
        self.host_staging.take(&self.waiter, bytes, |size| self.allocating(|| HostBuffer::new(&self.vulkan, size)))
    }

    /// Takes a turn on `resource` that writes `bytes` to `part`.
    ///
    /// # Safety
    /// `part` lies within `resource`, which can be copied to, and is as long as `bytes`.
    pub(super) unsafe fn upload(self: &Arc<Self>, resource: &Arc<Resource>, part: Part, bytes: &[u8]) -> Result<()> {
        let last_stream_turn = resource.ownership().last_stream_turn();
        // SAFETY: the caller's promise.
        unsafe {
            match last_stream_turn {
                Some(point) if !self.timelines.is_reached(point)? && self.health.check_known().is_ok() => {
                    self.upload_behind(point.party, resource, part, bytes)
                }
                _ => self.upload_now(resource, part, bytes).map(drop),
            }
        }
    }

    /// # Safety
    /// As for [`Context::upload`].
    unsafe fn upload_now(&self, resource: &Arc<Resource>, part: Part, bytes: &[u8]) -> Result<Point> {
        let mut staging = self.staging(bytes.len())?;
        staging.bytes()[..bytes.len()].copy_from_slice(bytes);
        let turn = Submission { label: "write", general_layout: true, ..Submission::default() };
        let point = self.home()?.turn([resource].into_iter(), turn, |commands| {
            // SAFETY: the caller's promise, and the block is kept until the work has run.
            unsafe { part.record_write(commands, staging.raw()) };
            Ok(())
        })?;
        staging.keep_until(point);
        Ok(point)
    }

    /// Uploads to a shared buffer now, and has a stream copy from there once the stream `busy` has finished.
    ///
    /// # Safety
    /// As for [`Context::upload`].
    unsafe fn upload_behind(
        self: &Arc<Self>,
        busy: Party,
        resource: &Arc<Resource>,
        part: Part,
        bytes: &[u8],
    ) -> Result<()> {
        // A `Buffer` would keep the context open, so the pool has only what lies behind one.
        let make = |size| {
            let buffer = Buffer::<u8>::create(self, size, Default::default())?;
            Ok((buffer.resource().clone(), buffer.raw()))
        };
        let mut staging = self.device_staging.take(&self.waiter, bytes.len(), make)?;
        let (shared, buffer) = (staging.0.clone(), staging.1);
        let start = Part::Bytes { buffer, offset: 0, len: bytes.len() as u64 };
        // SAFETY: the block is at least this long.
        let point = unsafe { self.upload_now(&shared, start, bytes) }?;
        staging.keep_until(point);
        let copy = part.stream_write(&shared, resource);
        // SAFETY: as above, and the caller's promise.
        let point = self.health.note(unsafe { self.writers.copy(&self.core, busy, [&shared, resource], &copy) })?;
        staging.keep_until(point);
        Ok(())
    }

    /// Waits for the last turn on `resource`, takes one that reads `part`, and waits for that.
    ///
    /// # Safety
    /// `part` lies within `resource`, which can be copied from, and is a whole number of `T`.
    pub(super) unsafe fn download<T: Pod>(&self, resource: &Arc<Resource>, part: Part) -> Result<Vec<T>> {
        let last_uses = resource.ownership().last_uses();
        for point in last_uses.into_iter().flatten().filter(|point| point.party != self.home_party) {
            if !self.timelines.is_reached(point)? {
                self.waiter.wait(point)?;
            }
        }
        let bytes = part.len();
        let mut staging = self.staging(bytes)?;
        let turn = Submission { label: "read", general_layout: true, ..Submission::default() };
        let point = self.home()?.turn([resource].into_iter(), turn, |commands| {
            // SAFETY: the caller's promise, and the block is kept until the work has run.
            unsafe { part.record_read(commands, staging.raw()) };
            Ok(())
        })?;
        staging.keep_until(point);
        self.waiter.wait(point)?;
        resource.loans.check()?;
        let mut values = bytemuck::try_zeroed_vec(bytes / size_of::<T>())
            .map_err(|()| Error::out_of_memory(format!("the host cannot spare {bytes} bytes")))?;
        bytemuck::cast_slice_mut(&mut values).copy_from_slice(&staging.bytes()[..bytes]);
        Ok(values)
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
