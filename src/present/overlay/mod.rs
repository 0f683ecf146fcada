//! Triangles that are blended over a frame after it has been scaled and its colours mapped: a user interface.
#![cfg_attr(not(feature = "ui"), allow(dead_code, reason = "only the user interface makes an overlay"))]

mod pass;
mod renderer;
mod scene;

pub(super) use self::renderer::{Blend, Renderer};
use crate::types::{AddressMode, Filter, next_id};

/// A position in pixels, normalised texture coordinates, and sRGB bytes with alpha multiplied in.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Vertex {
    pub position: [f32; 2],
    pub uv: [f32; 2],
    pub colour: [u8; 4],
}

pub(crate) struct Triangle {
    pub vertices: [Vertex; 3],
    /// The first pixel that may be drawn, and the one after the last.
    pub clip: [[u32; 2]; 2],
    /// An index into [`Overlay::textures`].
    pub texture: usize,
}

pub(crate) struct Texture {
    size: [u16; 2],
    texels: Vec<[u8; 4]>,
    /// As the shader takes it.
    sampling: u32,
    /// New whenever the texels change.
    revision: u64,
}

impl Texture {
    /// A transparent one, of at least one texel.
    pub fn new(size: [u16; 2], filter: Filter, wrap: AddressMode) -> Self {
        let size = size.map(|side| side.max(1));
        let wrap = match wrap {
            AddressMode::Wrap => 1,
            AddressMode::Mirror => 2,
            _ => 0,
        };
        let sampling = wrap | if filter == Filter::Point { 4 } else { 0 };
        Self { size, texels: vec![[0; 4]; usize::from(size[0]) * usize::from(size[1])], sampling, revision: next_id() }
    }

    /// Replaces a rectangle, as far as it lies inside.
    pub fn write(&mut self, [left, top]: [usize; 2], width: usize, texels: &[[u8; 4]]) {
        let rows = self.texels.chunks_mut(self.size[0].into()).skip(top);
        for (row, new) in rows.zip(texels.chunks(width.max(1))) {
            row.iter_mut().skip(left).zip(new).for_each(|(texel, new)| *texel = *new);
        }
        self.revision = next_id();
    }
}

/// It holds all its textures, so any presenter can draw any frame, whichever it has missed.
#[derive(Default)]
pub(crate) struct Overlay {
    /// From back to front.
    pub triangles: Vec<Triangle>,
    pub textures: Vec<Texture>,
}
