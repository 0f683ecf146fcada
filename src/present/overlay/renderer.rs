//! Brings an overlay to the device, and blends it there, within a painter's submit.
#![allow(unsafe_code)]

use ash::vk;

use super::{
    Overlay,
    pass::{Bindings, Pass, Storage},
    scene::Scene,
};
use crate::{
    error::{Error, Result},
    gpu::Context,
    present::canvas::Canvas,
    sync::{Block, Point},
    types::Format,
    vulkan::{Commands, HostBuffer},
};

/// Every device has storage buffers of this size.
const MOST_BYTES: usize = 128 << 20;

/// It is retired until its painter's work has finished.
pub(in crate::present) struct Renderer {
    pass: Pass,
    /// Holds the frame between the two present passes, and is blended on.
    canvas: Option<Canvas>,
    pub format: Format,
    scene: Scene,
    scene_buffer: Option<Storage>,
    texel_buffer: Option<Storage>,
    /// Where each of this frame's textures lies.
    first_texels: Vec<u32>,
    /// The revision and the place of each texture that the device has.
    uploaded: Vec<(u64, u32)>,
}

/// One frame's overlay, ready to be recorded.
pub(in crate::present) struct Blend {
    pub image: vk::Image,
    pub view: vk::ImageView,
    staging: Block<HostBuffer>,
    /// From the staging memory to the scene's buffer, and then to that of the texels.
    copies: Vec<vk::BufferCopy>,
    bindings: Bindings,
}

impl Renderer {
    pub fn new(context: &Context, format: Format, slots: usize) -> Result<Self> {
        let (pass, scene) = (Pass::new(&context.vulkan, format, slots)?, Scene::default());
        let (first_texels, uploaded) = (Vec::new(), Vec::new());
        Ok(Self { pass, canvas: None, format, scene, scene_buffer: None, texel_buffer: None, first_texels, uploaded })
    }

    /// Gives nothing where no triangle touches the frame. What it replaces is freed after `last_use`.
    pub fn prepare(
        &mut self,
        (context, last_use): (&Context, Point),
        overlay: &Overlay,
        size: [u32; 2],
        slot: usize,
    ) -> Result<Option<Blend>> {
        let texel_bytes = overlay.textures.iter().map(|texture| size_of_val(&*texture.texels)).sum();
        if texel_bytes > MOST_BYTES {
            return Err(Error::invalid(format!("the user interface's textures are over {} MiB", MOST_BYTES >> 20)));
        }
        self.first_texels.clear();
        let lengths = overlay.textures.iter().map(|texture| texture.texels.len() as u32);
        self.first_texels.extend(lengths.scan(0, |end, len| Some(std::mem::replace(end, *end + len))));
        self.scene.build(overlay, &self.first_texels, size, MOST_BYTES)?;
        if self.scene.tiles == 0 {
            return Ok(None);
        }

        let (image, view) = Canvas::prepare(&mut self.canvas, context, last_use, self.format, size)?;
        let scene_bytes = self.scene.pieces().map(<[u8]>::len).iter().sum();
        let scene = reserve(&mut self.scene_buffer, context, last_use, scene_bytes)?;
        if self.texel_buffer.as_ref().is_none_or(|buffer| buffer.bytes < texel_bytes) {
            self.uploaded.clear();
        }
        let texels = reserve(&mut self.texel_buffer, context, last_use, texel_bytes)?;

        let stale = (overlay.textures.iter().zip(&self.first_texels))
            .filter(|&(texture, &first)| !self.uploaded.contains(&(texture.revision, first)))
            .map(|(texture, &first)| (bytemuck::cast_slice(&texture.texels), 4 * u64::from(first)));
        let (mut copies, mut end) = (vec![vk::BufferCopy::default().size(scene_bytes as u64)], scene_bytes);
        for (bytes, dst_offset) in stale.clone() {
            copies.push(vk::BufferCopy { src_offset: end as u64, dst_offset, size: <[u8]>::len(bytes) as u64 });
            end += bytes.len();
        }
        let mut staging = context.staging(end)?;
        // SAFETY: no work uses a block that has just been taken.
        let room = unsafe { staging.bytes() };
        self.scene.pieces().into_iter().chain(stale.map(|(bytes, _)| bytes)).fold(0, |at, bytes| {
            room[at..][..bytes.len()].copy_from_slice(bytes);
            at + bytes.len()
        });
        let (first_tile, tiles) = (self.scene.first_tile() as u32, self.scene.tiles);
        let bindings = Bindings { slot, target: view, scene, texels, first_tile, tiles };
        Ok(Some(Blend { image, view, staging, copies, bindings }))
    }

    /// # Safety
    /// `blend` is the latest from [`Renderer::prepare`], no pending work uses its slot, and its image is in `GENERAL`.
    /// If the commands are submitted, [`Renderer::submitted`] follows.
    pub unsafe fn record(&self, commands: Commands<'_>, blend: &Blend) {
        let Blend { staging, copies, bindings, .. } = blend;
        // The frame before may still be reading the buffers.
        commands.flush_writes();
        // SAFETY: the copies lie within the buffers, which were sized for them, and the caller vouches for the rest.
        unsafe {
            for (index, copy) in copies.iter().enumerate() {
                let to = if index == 0 { bindings.scene } else { bindings.texels };
                commands.copy_buffer((staging.raw(), copy.src_offset), (to, copy.dst_offset), copy.size);
            }
            commands.flush_writes();
            self.pass.record(commands, *bindings);
        }
        commands.flush_writes();
    }

    pub fn submitted(&mut self, mut blend: Blend, overlay: &Overlay, point: Point) {
        blend.staging.keep_until(point);
        self.uploaded.clear();
        self.uploaded.extend(overlay.textures.iter().zip(&self.first_texels).map(|(it, &first)| (it.revision, first)));
    }
}

/// Makes sure that `place` holds a buffer of at least `bytes`.
fn reserve(place: &mut Option<Storage>, context: &Context, last_use: Point, bytes: usize) -> Result<vk::Buffer> {
    if let Some(storage) = place.as_ref().filter(|storage| storage.bytes >= bytes) {
        return Ok(storage.buffer.raw);
    }
    let new = context.allocating(|| Storage::new(&context.vulkan, bytes.next_power_of_two()))?;
    if let Some(old) = place.take() {
        context.graveyard.retire(last_use, old);
    }
    Ok(place.insert(new).buffer.raw)
}
