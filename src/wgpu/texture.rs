//! A shared image that wgpu knows as a texture.
#![allow(unsafe_code)]

use std::{ops::Deref, sync::Arc};

use ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage};
use wgpu::{
    TextureDescriptor, TextureDimension, TextureUsages, TextureUses,
    hal::{self, api::Vulkan},
};

use super::{
    Interop,
    bridge::{Tracked, Tracking},
    not_vulkan, version, wgpu,
};
use crate::{
    error::{Error, Result},
    gpu::{Image, Kind, Sealed, Shared},
    sync::Resource,
    types::{Format, ImageDesc, Shape},
};

/// A `wgpu::Texture` and an [`Image`] on the same memory, which lives for as long as either does.
///
/// wgpu cannot clear a texture that it did not allocate. It refuses `clear_texture`, and loses its device if it reads
/// what a pass has stored with `StoreOp::Discard` before the next hand-off. wgpu 30 panics on such a read even
/// after a hand-off, until it has overwritten the texture itself.
#[derive(Debug)]
pub struct SharedTexture {
    texture: wgpu::Texture,
    image: Image,
    _tracking: Tracking,
}

impl SharedTexture {
    /// What wgpu uses, while it holds the image. After its `destroy` the image still works, with unspecified contents.
    pub fn texture(&self) -> &wgpu::Texture {
        &self.texture
    }
}

impl Interop {
    /// A new texture, filled with zeros, which wgpu holds.
    ///
    /// A square 2D texture of 6 layers is a [`Shape::Cube`] to a kernel, and one of 12, 18 and so on a
    /// [`Shape::CubeArray`], because wgpu may view it as one. Other view formats, transient attachments and rendering
    /// to a 3D texture are refused.
    pub fn create_texture(&mut self, desc: &TextureDescriptor<'_>) -> Result<SharedTexture> {
        self.bridge.health()?;
        self.bridge.checked("the texture", || version::check_texture(self.device(), desc))?;
        check_flags(desc)?;
        // SAFETY: nothing is destroyed through this.
        let adapter = unsafe { self.adapter.as_hal::<Vulkan>() }.ok_or_else(not_vulkan)?;
        let format = Format::try_from(adapter.texture_format_as_raw(desc.format))?;

        let (state, layout) = resting(format);
        let wgpu::Extent3d { width, height, depth_or_array_layers } = desc.size;
        let mut image_desc = ImageDesc::new(shape(desc), format, [width, height, depth_or_array_layers])
            .with_levels(desc.mip_level_count)
            .with_samples(desc.sample_count)
            .with_usage(usage(desc.usage, format))
            .with_resting_layout(layout);
        image_desc.released_layout = layout;
        let image = self.gpu.image(&image_desc)?;

        let texture = self.bridge.checked("the texture", || self.wrap(&image, desc, state))?;
        let (raw, resource, aspect) = (image.raw(), image.resource().clone(), format.aspect());
        let tracking = self.bridge.track(Tracked { texture: texture.clone(), raw, resource, state, layout, aspect });
        // With a signal, after which the textures that have been dropped can be freed.
        self.turns.acquire(&[&image])?;
        Ok(SharedTexture { texture, image, _tracking: tracking })
    }

    /// As [`Interop::create_texture`], for the commonest kind: 2D, with one level, and for wgpu to sample and copy.
    pub fn create_texture_2d(&mut self, format: wgpu::TextureFormat, size: [u32; 2]) -> Result<SharedTexture> {
        let usage = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_SRC | TextureUsages::COPY_DST;
        self.create_texture(&version::texture_2d(format, size, usage))
    }

    fn wrap(&self, image: &Image, desc: &TextureDescriptor<'_>, state: TextureUses) -> Result<wgpu::Texture> {
        let resource = image.resource().clone();
        let (let_go, memory) = (Box::new(move || drop(resource)), hal::vulkan::TextureMemory::External);
        // SAFETY: the image is of this device, matches `desc`, and lives until wgpu lets go of the resource. It has
        // been zeroed, and put in the layout of `state`, on wgpu's queue.
        unsafe {
            let device = self.device().as_hal::<Vulkan>().ok_or_else(not_vulkan)?;
            let raw = device.texture_from_raw(image.raw(), &version::hal_texture(desc, state), Some(let_go), memory);
            Ok(version::wrap_texture(self.device(), raw, desc, state))
        }
    }
}

/// wgpu has a state for each of these layouts, so the image can stay in it through every hand-off.
pub(super) fn resting(format: Format) -> (TextureUses, Layout) {
    match format.is_depth() {
        true => (TextureUses::RESOURCE, Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL),
        false => (TextureUses::STORAGE_READ_ONLY, Layout::GENERAL),
    }
}

/// Refuses what needs a Vulkan flag that may change the layout in memory.
fn check_flags(desc: &TextureDescriptor<'_>) -> Result<()> {
    if let Some(other) = desc.view_formats.iter().find(|&&other| other != desc.format) {
        Err(Error::unsupported(format!("a shared {:?} texture cannot have the view format {other:?}", desc.format))
            .with_remedy("create it in the format that you view it in: kernels see the same bytes"))
    } else if desc.usage.contains(TextureUsages::TRANSIENT_ATTACHMENT) {
        Err(Error::unsupported("a transient attachment has no memory to share"))
    } else if desc.dimension == TextureDimension::D3 && desc.usage.contains(TextureUsages::RENDER_ATTACHMENT) {
        Err(Error::unsupported("a shared 3D texture cannot be a render attachment")
            .with_remedy("render to a 2D array, or write it as a storage texture"))
    } else {
        Ok(())
    }
}

fn shape(desc: &TextureDescriptor<'_>) -> Shape {
    let is_square = desc.size.width == desc.size.height;
    match (desc.dimension, desc.size.depth_or_array_layers) {
        (TextureDimension::D1, _) => Shape::D1,
        (TextureDimension::D3, _) => Shape::D3,
        (TextureDimension::D2, 1) => Shape::D2,
        (TextureDimension::D2, 6) if is_square => Shape::Cube,
        (TextureDimension::D2, layers) if is_square && layers.is_multiple_of(6) => Shape::CubeArray,
        (TextureDimension::D2, _) => Shape::D2Array,
    }
}

fn usage(wanted: TextureUsages, format: Format) -> vk::ImageUsageFlags {
    // wgpu allows a view of any texture, and Vulkan does not of one that is only for copies.
    let mut usage = Usage::SAMPLED;
    if wanted.intersects(TextureUsages::STORAGE_BINDING | TextureUsages::STORAGE_ATOMIC) {
        usage |= Usage::STORAGE;
    }
    if format.is_depth() {
        usage |= Usage::DEPTH_STENCIL_ATTACHMENT;
    } else if wanted.contains(TextureUsages::RENDER_ATTACHMENT) {
        usage |= Usage::COLOR_ATTACHMENT;
    }
    usage
}

impl Deref for SharedTexture {
    type Target = Image;

    fn deref(&self) -> &Image {
        &self.image
    }
}

impl Sealed for SharedTexture {
    fn resource(&self) -> &Arc<Resource> {
        self.image.resource()
    }

    fn resource_kind(&self) -> Kind<'_> {
        self.image.resource_kind()
    }
}

impl Shared for SharedTexture {}
