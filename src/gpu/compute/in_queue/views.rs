//! Surfaces and textures for kernels in a queue: Vulkan views that behave as CUDA's objects do.
#![allow(unsafe_code)]

use ash::vk::{self, ComponentSwizzle as Swizzle, ImageCreateFlags as Flags, ImageUsageFlags as Usage};

use crate::{
    error::{Error, Result},
    gpu::{Image, Scope, compute::scope::not_in_queue},
    os::lock,
    types::{AddressMode, Filter, Format, Numeric, Sampler, Shape, format::Packing},
    vulkan::{SamplerState, View},
};

/// Both give `None` where the back end's own object is to be used.
impl Scope {
    pub(in crate::gpu::compute) fn surface_in_queue(&self, image: &Image, level: u32) -> Result<Option<u64>> {
        if !self.is_in_queue() {
            return Ok(None);
        }
        let view = surface_view(image, level)?;
        let bytes = image.desc().format().block_bytes() as u8;
        // SAFETY: the image allows the view, whose usage is `STORAGE`.
        self.launcher().map(|launcher| unsafe { launcher.surface(cached(image, &view)?, bytes) }).transpose()
    }

    /// Of one level, or else of all.
    pub(in crate::gpu::compute) fn texture_in_queue(
        &self,
        image: &Image,
        level: Option<u32>,
        sampler: &Sampler,
    ) -> Result<Option<u64>> {
        if !self.is_in_queue() {
            return Ok(None);
        }
        sampler.validate(image.desc().format(), level.is_none())?;
        let (view, state) = (texture_view(image, level, sampler)?, sampler_state(image, level, sampler)?);
        // SAFETY: the image allows the view, whose usage is `SAMPLED`.
        self.launcher().map(|launcher| unsafe { launcher.texture(cached(image, &view)?, state) }).transpose()
    }
}

/// # Safety
/// The image allows this view.
unsafe fn cached(image: &Image, view: &View) -> Result<vk::ImageView> {
    let mut views = lock(&image.keeper.kernel_views);
    if let Some((_, made)) = views.iter().find(|(known, _)| known == view) {
        return Ok(made.raw);
    }
    // SAFETY: the caller's promise.
    let made = unsafe { image.keeper.context.vulkan.view(image.raw(), view) }?;
    let raw = made.raw;
    views.push((*view, made));
    Ok(raw)
}

fn check_usage(image: &Image, usage: Usage, what: &str) -> Result<()> {
    if image.allows_kernels.usage.contains(usage) {
        return Ok(());
    }
    let format = image.desc().format();
    Err(Error::unsupported(format!("{what} in a queue needs the usage {usage:?}, which this {format} image lacks"))
        .with_remedy("create the image with that usage, or use a stream"))
}

fn surface_view(image: &Image, level: u32) -> Result<View> {
    let (desc, whole) = (image.desc(), View::whole(image.desc()));
    if desc.format().is_depth() {
        return Err(not_in_queue("surfaces of depth images"));
    }
    check_usage(image, Usage::STORAGE, "a surface")?;
    // A surface moves bytes, so any format of their size serves.
    let is_extended = image.allows_kernels.flags.contains(Flags::EXTENDED_USAGE | Flags::MUTABLE_FORMAT);
    Ok(View {
        // CUDA's functions for cubes are those for layers.
        view_type: if desc.shape().is_cube() { vk::ImageViewType::TYPE_2D_ARRAY } else { whole.view_type },
        format: if is_extended { desc.format().as_words().to_vk() } else { whole.format },
        levels: [level, 1],
        usage: Usage::STORAGE,
        ..whole
    })
}

fn texture_view(image: &Image, level: Option<u32>, sampler: &Sampler) -> Result<View> {
    let (desc, stored) = (image.desc(), image.desc().format());
    match desc.shape() {
        // CUDA compiles tex1D to a 2D read, and Vulkan has no 2D view of a 1D image.
        Shape::D1 => return Err(not_in_queue("1D textures").with_remedy("use a 2D image of one row, or a stream")),
        Shape::CubeArray if !image.keeper.context.vulkan.has_cube_arrays() => {
            return Err(not_in_queue("cube array textures on a borrowed device"));
        }
        _ => check_usage(image, Usage::SAMPLED, "a texture")?,
    }
    let format = match stored.numeric() {
        _ if stored.is_packed() => Format::R32Uint,
        Numeric::Srgb if !sampler.decode_srgb => stored.with_numeric(Numeric::Unorm).unwrap_or(stored),
        _ => stored,
    };
    if format != stored && !image.allows_kernels.flags.contains(Flags::MUTABLE_FORMAT) {
        return Err(not_in_queue(format_args!("texture that reads this {stored} image as it is stored")));
    }
    // CUDA gives channels in memory order, and 0 for those that an uncompressed format lacks.
    let mut swizzle = [Swizzle::R, Swizzle::G, Swizzle::B, Swizzle::A];
    match format.packing() {
        Packing::Bgra => swizzle.swap(0, 2),
        _ if format.is_compressed() => {}
        _ => swizzle[format.channels() as usize..].fill(Swizzle::ZERO),
    }
    let levels = level.map_or([0, desc.levels()], |level| [level, 1]);
    Ok(View { format: format.to_vk(), levels, swizzle, usage: Usage::SAMPLED, ..View::whole(desc) })
}

fn sampler_state(image: &Image, level: Option<u32>, sampler: &Sampler) -> Result<SamplerState> {
    // Every field is named, so that a new one has to be applied or refused.
    let Sampler {
        filter,
        mip_filter,
        address,
        border: _,
        normalized_coordinates,
        anisotropy,
        decode_srgb: _,
        first_level: _,
    } = *sampler;
    let (shape, format) = (image.desc().shape(), image.desc().format());
    if shape == Shape::D3 && !normalized_coordinates {
        return Err(not_in_queue("3D textures with coordinates in texels"));
    }
    if anisotropy > 1 {
        return Err(not_in_queue("anisotropy"));
    }
    if address.contains(&AddressMode::Border) && sampler.border_bits(format) != [0; 4] {
        return Err(not_in_queue("border colour but zero"));
    }
    if shape.is_cube() && filter == Filter::Linear {
        return Err(not_in_queue("filtered cube textures, as Vulkan filters across the edges of faces"));
    }
    let blends_levels = level.is_none() && mip_filter == Filter::Linear;
    Ok(SamplerState {
        filter: if filter == Filter::Linear { vk::Filter::LINEAR } else { vk::Filter::NEAREST },
        mip_filter: if blends_levels { vk::SamplerMipmapMode::LINEAR } else { vk::SamplerMipmapMode::NEAREST },
        address: address.map(|mode| match mode {
            AddressMode::Wrap => vk::SamplerAddressMode::REPEAT,
            AddressMode::Clamp => vk::SamplerAddressMode::CLAMP_TO_EDGE,
            AddressMode::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
            AddressMode::Border => vk::SamplerAddressMode::CLAMP_TO_BORDER,
        }),
        is_normalized: normalized_coordinates,
        is_integer: format.is_integer() || format.is_packed(),
    })
}
