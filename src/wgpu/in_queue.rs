//! Kernels between the passes of a wgpu command encoder.
#![allow(unsafe_code)]

use std::{iter, mem};

use ash::vk::{self, ImageUsageFlags as Usage};
use wgpu::{TextureDimension, TextureUsages, hal::api::Vulkan};

use super::{Interop, bridge::with_raw, not_vulkan, texture::resting, version, wgpu};
use crate::{
    error::{Error, Result},
    gpu::{Image, Scope},
    sync::{Resource, Target},
    types::{Format, ImageDesc, Shape},
};

/// What keeps an unshared image alive.
type Owner = (wgpu::Texture, wgpu::TextureUses);

const USAGES: [(TextureUsages, Usage); 4] = [
    (TextureUsages::COPY_SRC, Usage::TRANSFER_SRC),
    (TextureUsages::COPY_DST, Usage::TRANSFER_DST),
    (TextureUsages::TEXTURE_BINDING, Usage::SAMPLED),
    (TextureUsages::STORAGE_BINDING, Usage::STORAGE),
];

impl Interop {
    /// As [`Encoder::scope`](crate::Encoder::scope), after what `encoder` has so far. It takes the shared resources that
    /// wgpu holds, and wgpu's own textures from [`Interop::unshared_texture`].
    ///
    /// A wgpu encoder cannot hold Vulkan's commands beside its own. So this finishes `encoder`, puts a new one in its
    /// place, and gives the finished one and the kernels as two command buffers for the frame's one submit:
    ///
    /// ```no_run
    /// # fn frame(interop: &mut vkcuda::wgpu::Interop, draw: fn(&vkcuda::Scope) -> vkcuda::Result<()>) -> vkcuda::Result<()> {
    /// let mut encoder = interop.device().create_command_encoder(&Default::default());
    /// // The passes before the kernels.
    /// // SAFETY: the command buffers are submitted below, in their order.
    /// let ((), earlier) = unsafe { interop.scope_in(&mut encoder, draw) }?;
    /// // The passes after them.
    /// interop.queue().submit(earlier.into_iter().chain([encoder.finish()]));
    /// # Ok(()) }
    /// ```
    ///
    /// It fails where [`Gpu::supports_in_queue`](crate::Gpu::supports_in_queue) does. If `body` fails, `encoder` stays.
    ///
    /// # Safety
    /// - The two command buffers are dropped, or else submitted together and in order, while wgpu holds the shared
    ///   resources that the scope took.
    /// - Every texel of an unshared texture that the scope takes has been written before anything reads it. wgpu no
    ///   longer clears such a texture on its first use. wgpu 30 still clears one that a pass has discarded.
    pub unsafe fn scope_in<R>(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        body: impl FnOnce(&Scope) -> Result<R>,
    ) -> Result<(R, [wgpu::CommandBuffer; 2])> {
        let bridge = &self.bridge;
        bridge.health()?;
        let kernels = self.encoder.take().map_or_else(|| self.gpu.encoder(), Ok)?;
        self.encoder.insert(kernels).scope_with(body, |work| {
            let texture_of = |resource: &Resource| match resource.target {
                Target::Image { raw, .. } => resource.owner::<Owner>().cloned().or_else(|| bridge.texture_of(raw)),
                Target::Buffer(_) => None,
            };
            let textures: Vec<_> = work.resources().iter().filter_map(|resource| texture_of(resource)).collect();
            bridge.checked("a scope's commands", || {
                let new = |label| bridge.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label });
                let mut raw = new(Some("vkcuda scope"));
                // SAFETY: the caller's promise. wgpu puts each image in its resting layout just before, and keeps what
                // the work needs until it has run.
                with_raw(&mut raw, |commands| unsafe { work.record(commands) })?;
                let needs = work.needs();
                raw.on_submitted_work_done(move || drop(needs));

                for (texture, _) in &textures {
                    // SAFETY: a shared one was zeroed when it was made, and the caller vouches for the others.
                    unsafe { version::mark_written(texture) };
                }
                let transitions = textures.iter().map(|&(ref texture, state)| wgpu::TextureTransition {
                    texture,
                    selector: None,
                    state,
                });
                encoder.transition_resources(iter::empty(), transitions);
                Ok([mem::replace(encoder, new(None)).finish(), raw.finish()])
            })
        })
    }

    /// Lets [`Interop::scope_in`] take one of wgpu's own textures, which the result keeps. It is not shared, so nothing
    /// else accepts the result. A surface needs the usage `STORAGE_BINDING`, and a texture `TEXTURE_BINDING`. One with
    /// layers is a [`Shape::D2Array`].
    ///
    /// # Safety
    /// The texture is of this device, and is not destroyed for as long as the result is used.
    pub unsafe fn unshared_texture(&self, texture: &wgpu::Texture) -> Result<Image> {
        // SAFETY: nothing is destroyed through these.
        let (adapter, hal) = unsafe { (self.adapter.as_hal::<Vulkan>(), texture.as_hal::<Vulkan>()) };
        // SAFETY: as above.
        let raw = unsafe { hal.ok_or_else(|| Error::invalid("the texture is invalid or destroyed"))?.raw_handle() };
        let format = Format::try_from(adapter.ok_or_else(not_vulkan)?.texture_format_as_raw(texture.format()))?;
        let shape = match (texture.dimension(), texture.depth_or_array_layers()) {
            (TextureDimension::D1, _) => Shape::D1,
            (TextureDimension::D2, 1) => Shape::D2,
            (TextureDimension::D2, _) => Shape::D2Array,
            (TextureDimension::D3, _) => Shape::D3,
        };
        let (state, layout) = resting(format);
        let desc = ImageDesc::new(shape, format, [texture.width(), texture.height(), texture.depth_or_array_layers()])
            .with_levels(texture.mip_level_count())
            .with_resting_layout(layout);
        // wgpu makes every depth texture an attachment, to clear it.
        let always = if format.is_depth() { Usage::DEPTH_STENCIL_ATTACHMENT } else { Usage::empty() };
        let usages = USAGES.into_iter().filter(|&(known, _)| texture.usage().contains(known));
        let info = (desc.create_info(vk::ImageTiling::OPTIMAL))
            .usage(usages.fold(always, |all, (_, usage)| all | usage))
            .samples(vk::SampleCountFlags::from_raw(texture.sample_count()));
        // SAFETY: the caller's promise. The image has at least what `info` says, and the owner keeps it.
        let image = unsafe { self.gpu.unshared_image_of(raw, &info, &desc, (texture.clone(), state) as Owner) }?;
        self.bridge.checked("the texture", || version::prepare_unshared(self.device(), self.queue(), texture))?;
        Ok(image)
    }
}
