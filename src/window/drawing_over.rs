//! A copy of the picture, for the user's own Vulkan commands to draw on.

use ash::vk::{self, ImageUsageFlags as Usage};
use smallvec::SmallVec;

use crate::{
    error::{Error, Result},
    gpu::{Completion, Gpu, Image, Queue, QueueKind, Shared, resources},
    sync::Submission,
    types::ImageDesc,
};

#[derive(Default)]
pub(super) struct DrawingOver {
    /// Whether the copy stands in for the picture.
    pub is_shown: bool,
    copy: Option<Image>,
    queue: Option<Queue>,
}

impl DrawingOver {
    pub fn shown(&self) -> Option<&Image> {
        self.copy.as_ref().filter(|_| self.is_shown)
    }

    pub fn draw(
        &mut self,
        gpu: &Gpu,
        picture: &Image,
        shared: &[&dyn Shared],
        record: impl FnOnce(&ash::Device, vk::CommandBuffer, &Image) -> Result<()>,
    ) -> Result<Completion> {
        if picture.chroma()?.is_some() {
            return Err(Error::unsupported("a video frame's picture cannot be drawn over")
                .with_remedy("convert it with a kernel in Frame::compute first"));
        }
        let [width, height] = picture.size();
        let desc = ImageDesc::new_2d(picture.desc().format(), width, height)
            .with_usage(Usage::COLOR_ATTACHMENT | Usage::SAMPLED);
        let queue = self.queue.take().map_or_else(|| gpu.queue(QueueKind::Graphics), Ok)?;
        let copy = self.copy.take().filter(|copy| *copy.desc() == desc).map_or_else(|| gpu.image(&desc), Ok);
        let (queue, copy) = (self.queue.insert(queue), &*self.copy.insert(copy?));
        if !self.is_shown {
            copy_first_level(queue, picture, copy)?;
            self.is_shown = true;
        }
        let all: SmallVec<[&dyn Shared; 16]> = shared.iter().copied().chain([copy as _]).collect();
        queue.record(&all, |device, commands| record(device, commands, copy)).map(|()| queue.completion())
    }
}

/// The two have the same size and format.
#[allow(unsafe_code)]
fn copy_first_level(queue: &mut Queue, from: &Image, to: &Image) -> Result<()> {
    if !from.allows.usage.contains(Usage::TRANSFER_SRC) {
        return Err(Error::invalid("an imported image without the usage TRANSFER_SRC cannot be drawn over"));
    }
    let vk::BufferImageCopy { image_subresource: level, image_extent, .. } = to.desc().level_region(0);
    let region = vk::ImageCopy::default().src_subresource(level).dst_subresource(level).extent(image_extent);
    let submission = Submission { label: "copy the picture", general_layout: true, ..Submission::default() };
    let copied = queue.lane.turn(resources(&[from, to]), submission, |commands| {
        // SAFETY: the turn holds both in `GENERAL`, they are alike, and their usages allow the copy.
        unsafe { commands.copy_image(from.raw(), to.raw(), region) };
        Ok(())
    });
    copied.map(drop)
}
