//! Resources used in rotation.

use crate::error::{Error, Result};

/// Images or buffers used in turn, so that CUDA can fill one while Vulkan reads another. Three suit a window.
///
/// ```no_run
/// # fn frames(gpu: &vkcuda::Gpu, desc: &vkcuda::ImageDesc) -> vkcuda::Result<()> {
/// let mut ring = vkcuda::Ring::new(3, || gpu.image(desc))?;
/// loop {
///     let image = ring.advance();
///     // CUDA's turn on `image`, then Vulkan's.
/// }
/// # }
/// ```
#[derive(Debug)]
pub struct Ring<T> {
    items: Vec<T>,
    current: usize,
}

impl<T> Ring<T> {
    /// The most items that a ring may have.
    const MAX_LEN: usize = 64;

    /// A ring of 1 to 64 results of `make`.
    pub fn new(len: usize, mut make: impl FnMut() -> Result<T>) -> Result<Self> {
        if !(1..=Self::MAX_LEN).contains(&len) {
            return Err(Error::invalid(format!("a ring has 1 to {} items, not {len}", Self::MAX_LEN)));
        }
        Ok(Self { items: (0..len).map(|_| make()).collect::<Result<_>>()?, current: len - 1 })
    }

    /// Moves on to the item that has rested longest, and gives it.
    pub fn advance(&mut self) -> &T {
        self.current = (self.current + 1) % self.items.len();
        self.current()
    }

    /// The item that [`Ring::advance`] gave last.
    pub fn current(&self) -> &T {
        &self.items[self.current]
    }

    /// The item before the current one. In a ring of one they are the same.
    pub fn previous(&self) -> &T {
        &self.items[(self.current + self.items.len() - 1) % self.items.len()]
    }

    /// The position of the current item in [`Ring::items`].
    pub fn index(&self) -> usize {
        self.current
    }

    /// Every item, in the order in which they were made.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}
