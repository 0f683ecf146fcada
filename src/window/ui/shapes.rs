//! Turns what egui has drawn into an overlay.

use egui::{
    ClippedPrimitive, ImageData, TextureFilter, TextureId, TextureWrapMode, TexturesDelta,
    epaint::{ImageDelta, Mesh, Primitive},
};

use crate::{
    present::overlay::{Overlay, Texture, Triangle, Vertex},
    types::{AddressMode, Filter},
};

#[derive(Default)]
pub(super) struct Shapes {
    pub overlay: Overlay,
    /// egui's name for each of the overlay's textures.
    ids: Vec<TextureId>,
    /// Those that the current triangles are the last to use.
    freed: Vec<TextureId>,
}

impl Shapes {
    pub fn replace(&mut self, mut changes: TexturesDelta, primitives: &[ClippedPrimitive], scale: f32) {
        for id in std::mem::replace(&mut self.freed, changes.free.drain().collect()) {
            if let Some(index) = self.index_of(id) {
                self.ids.remove(index);
                self.overlay.textures.remove(index);
            }
        }
        for (id, deltas) in changes.set.drain() {
            deltas.iter().for_each(|delta| self.update(id, delta));
        }
        self.overlay.triangles.clear();
        for ClippedPrimitive { clip_rect, primitive } in primitives {
            if let Primitive::Mesh(mesh) = primitive {
                let clip = [clip_rect.min, clip_rect.max].map(|at| [at.x, at.y].map(|it| (it * scale).round() as u32));
                self.add(mesh, clip, scale);
            }
        }
    }

    fn index_of(&self, id: TextureId) -> Option<usize> {
        self.ids.iter().position(|&known| known == id)
    }

    fn update(&mut self, id: TextureId, ImageDelta { image: ImageData::Color(image), options, pos }: &ImageDelta) {
        let whole = || {
            let filter = if options.magnification == TextureFilter::Nearest { Filter::Point } else { Filter::Linear };
            let wrap = match options.wrap_mode {
                TextureWrapMode::ClampToEdge => AddressMode::Clamp,
                TextureWrapMode::Repeat => AddressMode::Wrap,
                TextureWrapMode::MirroredRepeat => AddressMode::Mirror,
            };
            Texture::new(image.resolution().map(|side| side.try_into().unwrap_or(u16::MAX)), filter, wrap)
        };
        let index = self.index_of(id).unwrap_or(self.ids.len());
        match self.overlay.textures.get_mut(index) {
            Some(_) if pos.is_some() => {}
            Some(texture) => *texture = whole(),
            None => {
                self.ids.push(id);
                self.overlay.textures.push(whole());
            }
        }
        self.overlay.textures[index].write(
            pos.unwrap_or_default(),
            image.width(),
            bytemuck::cast_slice(image.pixels()),
        );
    }

    fn add(&mut self, mesh: &Mesh, clip: [[u32; 2]; 2], scale: f32) {
        let Some(texture) = self.index_of(mesh.texture_id) else { return };
        let vertex = |index: u32| {
            let it = mesh.vertices.get(index as usize)?;
            Some(Vertex { position: (it.pos * scale).into(), uv: it.uv.into(), colour: it.color.to_array() })
        };
        self.overlay.triangles.extend(
            mesh.indices.as_chunks().0.iter().filter_map(|&[a, b, c]| {
                Some(Triangle { vertices: [vertex(a)?, vertex(b)?, vertex(c)?], clip, texture })
            }),
        );
    }
}
