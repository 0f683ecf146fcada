//! The images that a window's kernels draw in.

use std::collections::VecDeque;

use crate::{
    error::Result,
    gpu::{Gpu, Image},
    types::ImageDesc,
};

/// Enough for CUDA to draw one image while Vulkan presents another, with one to spare.
pub(super) const RING_LENGTH: usize = 3;

#[derive(Default)]
pub(super) struct Targets {
    /// The one that was drawn last is at the back.
    images: VecDeque<Image>,
}

impl Targets {
    /// Gives an image to draw in, and the one drawn last. With `among` 1 they are the same.
    pub fn next(&mut self, gpu: &Gpu, desc: &ImageDesc, among: usize) -> Result<[&Image; 2]> {
        // The old images go first, so that their memory can serve the new ones.
        self.images.retain(|image| image.desc() == desc);
        while self.images.len() < among {
            self.images.push_front(gpu.image(desc)?);
        }
        let len = self.images.len();
        Ok([&self.images[len - among], &self.images[len - 1]])
    }

    /// Notes that the image from [`Targets::next`] has been drawn, and gives it.
    pub fn advance(&mut self, among: usize) -> &Image {
        let len = self.images.len();
        self.images.make_contiguous()[len - among..].rotate_left(1);
        &self.images[len - 1]
    }
}
