//! Rows of texels in linear memory.

use super::Format;

/// How rows of texels lie in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PitchedLayout {
    pub(crate) format: Format,
    pub(crate) size: [u32; 2],
    pub(crate) row_pitch: u64,
    pub(crate) offset: u64,
}

impl PitchedLayout {
    /// Rows that are `row_pitch` bytes apart, from the start of the buffer.
    /// [`Gpu::pitched_layout`](crate::Gpu::pitched_layout) picks the pitch.
    pub const fn new(format: Format, width: u32, height: u32, row_pitch: u64) -> Self {
        Self { format, size: [width, height], row_pitch, offset: 0 }
    }

    /// Sets the byte at which the first row starts.
    #[must_use]
    pub const fn with_offset(self, offset: u64) -> Self {
        Self { offset, ..self }
    }

    /// The bytes from one row to the next.
    pub const fn row_pitch(&self) -> u64 {
        self.row_pitch
    }

    /// The size in bytes that a buffer needs: the offset, and a full pitch for every row. Saturates.
    pub const fn end(&self) -> u64 {
        self.offset.saturating_add(self.row_pitch.saturating_mul(self.size[1] as u64))
    }
}
