//! The part of a resource that a transfer moves, and the copies that move it.
#![allow(unsafe_code)]

use std::array;

use ash::vk;

use crate::{
    backend::{BoxCopy, Place},
    sync::{Resource, STAGING_BUDGET},
    types::ImageDesc,
    vulkan::Commands,
};

/// The most that each piece has, of a transfer that is larger than the staging memory.
const PIECE_BYTES: u64 = 32 << 20;

/// A box of blocks. In staging memory it is tightly packed, from the first byte.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub whole: Whole,
    pub origin: [u64; 3],
    pub extent: [u64; 3],
}

#[derive(Clone, Copy)]
pub(super) enum Whole {
    /// One row, whose blocks are bytes.
    Buffer(vk::Buffer),
    Level {
        image: vk::Image,
        aspect: vk::ImageAspectFlags,
        desc: ImageDesc,
        level: u32,
        place: Place,
    },
}

impl Part {
    pub fn bytes(buffer: vk::Buffer, offset: u64, len: u64) -> Self {
        Self { whole: Whole::Buffer(buffer), origin: [offset, 0, 0], extent: [len, 1, 1] }
    }

    fn block_bytes(&self) -> u64 {
        match self.whole {
            Whole::Buffer(_) => 1,
            Whole::Level { desc, .. } => desc.format().block_bytes().into(),
        }
    }

    pub fn row_bytes(&self) -> usize {
        (self.extent[0] * self.block_bytes()) as usize
    }

    /// Of all its layers together.
    pub fn rows(&self) -> usize {
        (self.extent[1] * self.extent[2]) as usize
    }

    pub fn len(&self) -> usize {
        self.row_bytes() * self.rows()
    }

    pub fn is_depth(&self) -> bool {
        matches!(self.whole, Whole::Level { desc, .. } if desc.format().is_depth())
    }

    /// The part itself or, if it is larger than the staging memory, its pieces. Each comes with its offset in host
    /// memory whose rows are `row_pitch` apart.
    pub fn pieces(self, row_pitch: usize) -> impl Iterator<Item = (Self, usize)> {
        let most = if self.len() <= STAGING_BUDGET { u64::MAX } else { PIECE_BYTES };
        self.pieces_of(most, row_pitch as u64)
    }

    /// A piece is whole slices, or whole rows of one slice, or a run within one row.
    fn pieces_of(self, most_bytes: u64, row_pitch: u64) -> impl Iterator<Item = (Self, usize)> {
        let (block, row) = (self.block_bytes(), self.row_bytes() as u64);
        let unit_bytes = [block, row, row * self.extent[1]];
        let step: [u64; 3] = array::from_fn(|axis| (most_bytes / unit_bytes[axis]).clamp(1, self.extent[axis]));
        let [across, down, deep] = array::from_fn(|axis| self.extent[axis].div_ceil(step[axis]));
        (0..across * down * deep).map(move |nth| {
            let at = [nth % across * step[0], nth / across % down * step[1], nth / across / down * step[2]];
            let origin = array::from_fn(|axis| self.origin[axis] + at[axis]);
            let extent = array::from_fn(|axis| step[axis].min(self.extent[axis] - at[axis]));
            (Self { origin, extent, ..self }, ((at[2] * self.extent[1] + at[1]) * row_pitch + at[0] * block) as usize)
        })
    }

    /// # Safety
    /// The turn holds the part's resource, and `staging` is long enough and outlives the work.
    pub unsafe fn record_write(&self, commands: Commands<'_>, staging: vk::Buffer) {
        match self.whole {
            // SAFETY: the caller's promise.
            Whole::Buffer(to) => unsafe { commands.copy_buffer((staging, 0), (to, self.origin[0]), self.extent[0]) },
            // SAFETY: the caller's promise.
            Whole::Level { image, aspect, desc, level, .. } => unsafe {
                commands.copy_to_image(staging, image, self.region(&desc, aspect, level))
            },
        }
    }

    /// # Safety
    /// As for [`Part::record_write`].
    pub unsafe fn record_read(&self, commands: Commands<'_>, staging: vk::Buffer) {
        match self.whole {
            // SAFETY: the caller's promise.
            Whole::Buffer(from) => unsafe {
                commands.copy_buffer((from, self.origin[0]), (staging, 0), self.extent[0])
            },
            // SAFETY: the caller's promise.
            Whole::Level { image, aspect, desc, level, .. } => unsafe {
                commands.copy_from_image(image, staging, self.region(&desc, aspect, level));
            },
        }
        commands.flush_writes();
    }

    /// Vulkan counts texels, and the last block may reach beyond the level.
    fn region(&self, desc: &ImageDesc, aspect: vk::ImageAspectFlags, level: u32) -> vk::BufferImageCopy {
        let (side, size) = (desc.format().block_side(), desc.level_extent(level));
        let ([x, y, z], [width, height, depth]) = (self.origin.map(|at| at as u32), self.extent.map(|len| len as u32));
        let (x, y, mut region) = (x * side, y * side, desc.level_region(level));
        region.image_subresource.aspect_mask = aspect;
        region.image_offset = vk::Offset3D { x: x.cast_signed(), y: y.cast_signed(), z: 0 };
        region.image_extent.width = (width * side).min(size[0] - x);
        region.image_extent.height = (height * side).min(size[1] - y);
        if desc.shape().has_layers() {
            region.image_subresource = region.image_subresource.base_array_layer(z).layer_count(depth);
        } else {
            (region.image_offset.z, region.image_extent.depth) = (z.cast_signed(), depth);
        }
        region
    }

    /// A stream's copy from the start of the buffer `staging` to this part of `resource`.
    pub fn stream_write(&self, staging: &Resource, resource: &Resource) -> BoxCopy {
        let row_pitch = self.row_bytes() as u64;
        let packed = |address| (Place::Pitched { address, row_pitch, slice_pitch: row_pitch * self.extent[1] }, [0; 3]);
        let to = match self.whole {
            Whole::Buffer(_) => packed(resource.mapping.raw + self.origin[0]),
            Whole::Level { place, .. } => (place, self.origin),
        };
        BoxCopy { from: packed(staging.mapping.raw), to, extent: self.extent, block_bytes: self.block_bytes() }
    }

    /// The same copy, the other way.
    pub fn stream_read(&self, staging: &Resource, resource: &Resource) -> BoxCopy {
        let write = self.stream_write(staging, resource);
        BoxCopy { from: write.to, to: write.from, ..write }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{Format, Shape};

    #[test]
    fn pieces_follow_each_other_and_cover_the_part() {
        let desc = ImageDesc::new(Shape::D3, Format::Rg8Unorm, [9, 9, 9]);
        let whole = Whole::Level {
            image: vk::Image::null(),
            aspect: desc.format().aspect(),
            desc,
            level: 0,
            place: Place::Array(0),
        };
        let part = Part { whole, origin: [1, 2, 3], extent: [5, 7, 3] };
        let blocks = |Part { origin: [x, y, z], extent: [width, height, depth], .. }| {
            (0..width * height * depth)
                .map(move |nth| [x + nth % width, y + nth / width % height, z + nth / width / height])
        };
        for most_bytes in 2..220 {
            let pieces = Vec::from_iter(part.pieces_of(most_bytes, 100));
            assert!(pieces.iter().flat_map(|&(piece, _)| blocks(piece)).eq(blocks(part)));
            for (piece @ Part { origin: [x, y, z], .. }, offset) in pieces {
                assert!(piece.len() as u64 <= most_bytes);
                assert_eq!(offset as u64, ((z - 3) * 7 + y - 2) * 100 + (x - 1) * 2);
            }
        }
    }
}
