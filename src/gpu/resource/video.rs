//! Video frames, whose planes CUDA sees as ordinary images.
#![allow(unsafe_code)]

use std::{fmt, sync::Arc};

use ash::vk::{self, ImageLayout as Layout};

use super::Allowed;
use crate::{
    backend::{Handle, Level, Place},
    error::{Error, Result},
    gpu::{Context, Gpu, Image, Keeper, Kind, Sealed, Shared},
    os::lock,
    sync::{Binding, Resource, Target},
    types::{Format, ImageDesc, VideoConversion, VideoEncoding},
    vulkan::{Dedicated, Memory, PlanePlace, Planes, View},
};

/// A frame of video that Vulkan and CUDA take turns on, as one resource.
///
/// Its two planes are [`Image`]s, so a stream's scope gives their surfaces and textures, and the host reads and writes
/// them. Whoever takes one of them holds the whole frame. It rests in the layout `GENERAL`, and Vulkan can sample and
/// copy it.
pub struct VideoFrame {
    planes: [Image; 2],
    picture: Image,
    encoding: VideoEncoding,
}

/// What makes an [`Image`] a part of a frame.
#[derive(Clone, Copy)]
pub(crate) struct Plane {
    pub index: u8,
    pub part: Part,
    /// The back end's mapping of this plane alone.
    pub mapping: u64,
    /// What the presenter needs besides the luma, in the frame's picture.
    colour: Option<(Part, VideoEncoding)>,
}

/// A plane, as Vulkan names it.
#[derive(Clone, Copy)]
pub(crate) struct Part {
    image: vk::Image,
    pub aspect: vk::ImageAspectFlags,
    format: Format,
}

impl Part {
    /// `keeper` is that of the plane's frame.
    pub(super) fn view(self, keeper: &Keeper) -> Result<vk::ImageView> {
        let (wanted, mut views) = (View::first_2d(self.format.to_vk(), self.aspect), lock(&keeper.kernel_views));
        if let Some((_, view)) = views.iter().find(|(known, _)| *known == wanted) {
            return Ok(view.raw);
        }
        // SAFETY: the keeper holds the image, which is sampled, and is of this format or has a plane that is as wide.
        let view = unsafe { keeper.context.vulkan.view(self.image, &wanted) }?;
        let raw = view.raw;
        views.push((wanted, view));
        Ok(raw)
    }
}

impl Image {
    /// In a video frame's picture, the view of the chroma and how to convert the two planes.
    pub(crate) fn chroma(&self) -> Result<Option<(vk::ImageView, VideoConversion)>> {
        let colour = self.plane.and_then(|plane| plane.colour);
        colour.map(|(chroma, encoding)| Ok((chroma.view(&self.keeper)?, encoding.conversion()))).transpose()
    }
}

impl Gpu {
    /// A new black video frame. Its width and height are even.
    pub fn video_frame(&self, encoding: VideoEncoding, size: [u32; 2]) -> Result<VideoFrame> {
        let (context, descs) = (&self.context, encoding.format().plane_descs(size)?);
        let infos = [context.check_image(&descs[0])?, context.check_image(&descs[1])?];
        // SAFETY: those were the checks.
        let frame = context.allocating(|| unsafe { VideoFrame::create(context, encoding, descs, infos) })?;
        for (plane, black) in frame.planes.iter().zip(encoding.black()) {
            let sample = &black.to_le_bytes()[..frame.luma().desc().format().block_bytes() as usize];
            plane.write(0, &sample.repeat(plane.desc().level_bytes(0) as usize / sample.len()))?;
        }
        Ok(frame)
    }
}

impl VideoFrame {
    /// # Safety
    /// [`Context::check_image`] has given `infos` for `descs`, which are the planes of a frame of this encoding.
    unsafe fn create(
        context: &Arc<Context>,
        encoding: VideoEncoding,
        descs: [ImageDesc; 2],
        infos: [vk::ImageCreateInfo<'_>; 2],
    ) -> Result<Self> {
        let device = &context.vulkan;
        // SAFETY: the caller's promise.
        let planes = unsafe { Planes::new(device, encoding.format().to_vk(), infos) }?;
        let type_index = context.shared_memory_type(planes.memory_type_bits)?;
        // Vulkan allows a disjoint image no dedicated allocation.
        let memory = Memory::exportable(device, planes.size(), type_index, Dedicated::No)?;
        let (binding, places @ [luma, chroma]) = (Binding::whole(&memory), planes.places);
        // SAFETY: the memory was allocated for these planes and for export, and both outlive the mappings.
        let [(first, first_level), (second, second_level)] = unsafe {
            planes.bind(device, &memory)?;
            [map(context, &descs[0], luma, binding)?, map(context, &descs[1], chroma, binding)?]
        };
        let (mappings, levels) = ([first.raw, second.raw], [first_level, second_level]);
        let second_plane = Some(chroma.image).filter(|&image| image != luma.image);
        let (aspect, [resting_layout, released_layout]) = (descs[0].format().aspect(), [Layout::GENERAL; 2]);
        let target = Target::Image { raw: luma.image, second_plane, aspect, resting_layout, released_layout };
        let mapping = Handle::new(first.raw, (first, second));
        let keeper = Arc::new(Keeper::new(context, target, Some(binding), mapping, (planes, memory)));
        context.home()?.initialise(&keeper, |commands| {
            for image in [luma.image].into_iter().chain(second_plane) {
                // SAFETY: the images are new, and the keeper is retired until the work has run.
                unsafe {
                    commands.transition(image, vk::ImageAspectFlags::COLOR, [Layout::UNDEFINED, Layout::GENERAL])
                };
            }
            Ok(())
        })?;

        let part = |index: usize| Part {
            image: places[index].image,
            aspect: places[index].aspect,
            format: descs[index].format(),
        };
        let image = |index: usize, colour| {
            let (part, allows) = (part(index), Allowed::by(&infos[index]));
            let mut image = Image::assemble(keeper.clone(), part.image, &descs[index], allows, vec![levels[index]]);
            image.plane = Some(Plane { index: index as u8, part, mapping: mappings[index], colour });
            image
        };
        Ok(Self { planes: [image(0, None), image(1, None)], picture: image(0, Some((part(1), encoding))), encoding })
    }

    /// The plane of luma, with one channel.
    pub fn luma(&self) -> &Image {
        &self.planes[0]
    }

    /// The plane of Cb and Cr, with two channels, and half as wide and high as the frame.
    pub fn chroma(&self) -> &Image {
        &self.planes[1]
    }

    /// What to give a [`Presenter`](crate::Presenter) or a window, to show the frame in colour. To everything else it
    /// is the luma.
    pub fn picture(&self) -> &Image {
        &self.picture
    }

    /// What the samples mean.
    pub fn encoding(&self) -> VideoEncoding {
        self.encoding
    }

    /// The width and height.
    pub fn size(&self) -> [u32; 2] {
        self.luma().size()
    }

    /// The one `VkImage` that has both planes, in [`VideoFormat::to_vk`](crate::VideoFormat::to_vk).
    ///
    /// It fails where the driver cannot share such an image exactly, which includes NVIDIA's. Each plane is then an image
    /// of its own, and [`Image::raw`], [`Image::aspect`] and [`Image::view`] are right for a plane either way.
    pub fn raw(&self) -> Result<vk::Image> {
        if self.luma().raw() == self.chroma().raw() {
            return Ok(self.luma().raw());
        }
        let format = self.encoding.format().to_vk();
        Err(Error::unsupported(format!("the Vulkan driver cannot share {format:?} as one image"))
            .with_remedy("use each plane's own raw image or view"))
    }
}

/// Maps one plane as an ordinary image. Never map a frame as one array: see `vulkan/planes.rs`.
///
/// # Safety
/// The plane matches `desc`, and is bound at its place to the live, exportable memory of `binding`.
unsafe fn map(context: &Context, desc: &ImageDesc, plane: PlanePlace, binding: Binding) -> Result<(Handle, Level)> {
    // SAFETY: the caller's promise.
    let memory = unsafe { binding.export(&context.vulkan) }?;
    if context.maps_as_array(desc) {
        return context.compute.map_array(memory, plane.offset, desc).map(|(mapping, levels)| (mapping, levels[0]));
    }
    let mapping = context.compute.map_bytes(memory, plane.offset, plane.size)?;
    // SAFETY: an image that is not mapped as an array is linear.
    let vk::SubresourceLayout { offset, row_pitch, .. } =
        unsafe { context.vulkan.level_layout(plane.image, plane.aspect, 0) };
    let (address, slice_pitch) = (mapping.raw + offset, row_pitch * u64::from(desc.size()[1]));
    Ok((mapping, Level { place: Place::Pitched { address, row_pitch, slice_pitch }, extent: desc.extent() }))
}

impl Sealed for VideoFrame {
    fn resource(&self) -> &Arc<Resource> {
        self.luma().resource()
    }

    fn resource_kind(&self) -> Kind<'_> {
        self.luma().resource_kind()
    }
}

impl Shared for VideoFrame {}

impl fmt::Debug for VideoFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("VideoFrame").field("id", &self.id()).field("size", &self.size()))
            .field("encoding", &self.encoding)
            .finish_non_exhaustive()
    }
}
