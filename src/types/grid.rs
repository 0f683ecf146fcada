//! The shape of a launch.

/// How many blocks a launch has, and how many threads each block has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub(crate) blocks: [u32; 3],
    pub(crate) threads: [u32; 3],
    pub(crate) shared_bytes: u32,
    pub(crate) is_cooperative: bool,
}

impl Grid {
    /// Exactly `blocks` blocks of `threads` threads.
    pub const fn new(blocks: [u32; 3], threads: [u32; 3]) -> Self {
        Self { blocks, threads, shared_bytes: 0, is_cooperative: false }
    }

    /// At least one thread for each pixel. Like the other `cover` forms it rounds up, so kernels check their bounds.
    pub fn cover(width: u32, height: u32) -> Self {
        Self::cover_3d([width, height, 1])
    }

    /// At least one thread for each of `count` items, along x.
    pub fn cover_1d(count: u32) -> Self {
        Self::cover_with([count, 1, 1], [256, 1, 1])
    }

    /// At least one thread for each texel of each layer or depth step.
    pub fn cover_3d(extent: [u32; 3]) -> Self {
        Self::cover_with(extent, [32, 8, 1])
    }

    /// At least one thread for each point of `extent`, in blocks of `threads`.
    pub fn cover_with(extent: [u32; 3], threads: [u32; 3]) -> Self {
        Self::new([0, 1, 2].map(|axis| extent[axis].div_ceil(threads[axis].max(1))), threads)
    }

    /// Gives each block dynamic shared memory, up to [`Function::max_shared_bytes`](crate::Function::max_shared_bytes).
    #[must_use]
    pub const fn with_shared_bytes(self, shared_bytes: u32) -> Self {
        Self { shared_bytes, ..self }
    }

    /// Makes the launch cooperative: all its blocks run at once, so that `this_grid().sync()` works. There can be
    /// [`Function::max_cooperative_blocks`](crate::Function::max_cooperative_blocks) of them.
    #[must_use]
    pub const fn cooperative(self) -> Self {
        Self { is_cooperative: true, ..self }
    }

    pub(crate) fn block_count(&self) -> u64 {
        self.blocks.iter().fold(1, |count, &side| count.saturating_mul(side.into()))
    }

    /// The blocks along x, y and z.
    pub const fn blocks(&self) -> [u32; 3] {
        self.blocks
    }

    /// The threads in a block along x, y and z.
    pub const fn threads(&self) -> [u32; 3] {
        self.threads
    }
}
