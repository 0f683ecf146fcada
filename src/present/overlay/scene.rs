//! An overlay as the shader reads it: its triangles, and for each tile of the frame those that may touch it.

use super::{Overlay, Vertex};
use crate::error::{Error, Result};

/// The side of a tile, in pixels.
const TILE: u32 = 16;

/// The shader's `Triangle`. Its corners go clockwise on the screen.
#[derive(Clone, Copy, bytemuck::NoUninit)]
#[repr(C)]
struct Triangle {
    vertices: [Vertex; 3],
    /// Also cut down to the triangle and the frame, and never empty.
    clip: [[u16; 2]; 2],
    first_texel: u32,
    texture_size: [u16; 2],
    sampling: u32,
}

impl Triangle {
    fn tiles(&self, columns: u32) -> impl Iterator<Item = usize> {
        let span = |axis: usize| u32::from(self.clip[0][axis]) / TILE..u32::from(self.clip[1][axis]).div_ceil(TILE);
        let across = span(0);
        span(1).flat_map(move |row| {
            let [left, right] = self.reach_in(row).map(|x| (x / f64::from(TILE)) as u32);
            (left.max(across.start)..right.saturating_add(1).min(across.end))
                .map(move |column| (row * columns + column) as usize)
        })
    }

    /// The least and the greatest x in a row of tiles, with a pixel to spare for the shader's rounding. A slanting line
    /// touches few of the tiles in its bounding box.
    fn reach_in(&self, row: u32) -> [f64; 2] {
        let (top, bottom) = (f64::from(row * TILE) - 1.0, f64::from((row + 1) * TILE) + 1.0);
        let [a, b, c] = self.vertices.map(|vertex| vertex.position.map(f64::from));
        let mut reach = [f64::INFINITY, f64::NEG_INFINITY];
        // A level edge ends where the other two do.
        for ([x0, y0], [x1, y1]) in [(a, b), (b, c), (c, a)] {
            let (first, last) = (y0.min(y1).max(top), y0.max(y1).min(bottom));
            if first <= last && y0 != y1 {
                for x in [first, last].map(|y| x0 + (x1 - x0) * (y - y0) / (y1 - y0)) {
                    reach = [reach[0].min(x - 1.0), reach[1].max(x + 1.0)];
                }
            }
        }
        reach
    }
}

/// The vectors are kept from frame to frame.
#[derive(Default)]
pub(super) struct Scene {
    triangles: Vec<Triangle>,
    /// The tiles that are not empty, and then their lists.
    words: Vec<u32>,
    /// For every tile, first the number of its triangles and then where in `words` the next one goes.
    cursors: Vec<usize>,
    pub tiles: u32,
}

impl Scene {
    /// `first_texels` says where each texture lies. A scene of more than `most_bytes` is an error.
    pub fn build(&mut self, overlay: &Overlay, first_texels: &[u32], size: [u32; 2], most_bytes: usize) -> Result<()> {
        let size = size.map(|side| side.min(u16::MAX.into()));
        self.triangles.clear();
        self.triangles.extend(overlay.triangles.iter().filter_map(|triangle| {
            let ([a, b, c], texture) = (triangle.vertices, overlay.textures.get(triangle.texture)?);
            let [from, to] = [b, c].map(|it| [0, 1].map(|axis| it.position[axis] - a.position[axis]));
            let area = from[0] * to[1] - from[1] * to[0];
            let [[left, right], [top, bottom]] = [0, 1].map(|axis| {
                let [a, b, c] = [a, b, c].map(|vertex| vertex.position[axis]);
                let low = (a.min(b).min(c) as u32).max(triangle.clip[0][axis]);
                let high = (a.max(b).max(c).ceil() as u32).min(triangle.clip[1][axis]);
                [low, high].map(|place| place.min(size[axis]) as u16)
            });
            (area.is_normal() && left < right && top < bottom).then(|| Triangle {
                vertices: if area > 0.0 { [a, b, c] } else { [a, c, b] },
                clip: [[left, top], [right, bottom]],
                first_texel: first_texels[triangle.texture],
                texture_size: texture.size,
                sampling: texture.sampling,
            })
        }));
        self.sort_into_tiles(size.map(|side| side.div_ceil(TILE)), most_bytes)
    }

    fn sort_into_tiles(&mut self, [columns, rows]: [u32; 2], most_bytes: usize) -> Result<()> {
        self.cursors.clear();
        self.cursors.resize((columns * rows) as usize, 0);
        self.triangles.iter().flat_map(|triangle| triangle.tiles(columns)).for_each(|tile| self.cursors[tile] += 1);
        let tiles = self.cursors.iter().filter(|&&count| count > 0).count();
        let (base, len) = (self.first_tile(), 3 * tiles + self.cursors.iter().sum::<usize>());
        if 4 * (base + len) > most_bytes {
            return Err(Error::invalid(format!("the user interface's shapes are over {} MiB", most_bytes >> 20)));
        }

        self.words.clear();
        let mut next = 3 * tiles;
        for (tile, cursor) in (0..).zip(&mut self.cursors).filter(|(_, count)| **count > 0) {
            let (place, end) = ((tile % columns * TILE) | (tile / columns * TILE) << 16, next + *cursor);
            self.words.extend([place, (base + next) as u32, (base + end) as u32]);
            (*cursor, next) = (next, end);
        }
        self.words.resize(len, 0);
        for (number, triangle) in (0..).zip(&self.triangles) {
            for tile in triangle.tiles(columns) {
                self.words[self.cursors[tile]] = number;
                self.cursors[tile] += 1;
            }
        }
        self.tiles = tiles as u32;
        Ok(())
    }

    /// In words from the start.
    pub fn first_tile(&self) -> usize {
        size_of_val(&*self.triangles) / 4
    }

    /// The bytes, in two pieces that follow each other.
    pub fn pieces(&self) -> [&[u8]; 2] {
        [bytemuck::cast_slice(&self.triangles), bytemuck::cast_slice(&self.words)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIDE: u32 = 160;

    fn tiles_of(corners: [[f32; 2]; 3]) -> Vec<usize> {
        let vertices = corners.map(|position| Vertex { position, uv: [0.0; 2], colour: [0; 4] });
        let clip = [[0; 2], [SIDE as u16; 2]];
        Triangle { vertices, clip, first_texel: 0, texture_size: [1; 2], sampling: 0 }.tiles(SIDE / TILE).collect()
    }

    #[test]
    fn a_triangle_is_listed_wherever_it_covers_a_pixel() {
        let mut state = 1_u32;
        let mut coordinate = || {
            state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
            // Halves, so that many edges are level or run through the centres of pixels.
            (state >> 26) as f32 * 4.5 - 64.0
        };
        for _ in 0..200 {
            let corners @ [a, b, c] = [(); 3].map(|()| [coordinate(), coordinate()]);
            let tiles = tiles_of(corners);
            for (x, y) in (0..SIDE * SIDE).map(|pixel| (pixel % SIDE, pixel / SIDE)) {
                let side = |(p, q): ([f32; 2], [f32; 2])| {
                    (q[0] - p[0]) * (y as f32 + 0.5 - p[1]) - (q[1] - p[1]) * (x as f32 + 0.5 - p[0])
                };
                let sides = [(a, b), (b, c), (c, a)].map(side);
                let is_inside = sides.iter().any(|&it| it > 0.0) != sides.iter().any(|&it| it < 0.0);
                let tile = (y / TILE * (SIDE / TILE) + x / TILE) as usize;
                assert!(!is_inside || tiles.contains(&tile), "{corners:?} at {x}, {y}");
            }
        }
    }

    #[test]
    fn a_diagonal_line_is_listed_only_along_itself() {
        assert_eq!(tiles_of([[0.0, 0.0], [160.0, 160.0], [159.0, 160.0]]).len(), 28);
    }
}
