//! Every shape, format and way of access, on every back end.

mod agreement;
mod boundary;
mod buffers;
#[cfg(feature = "cli")]
mod command;
#[path = "../common/mod.rs"]
mod common;
mod copies;
mod field_faults;
mod header;
mod mips;
mod probe;
mod random_cases;
mod refusals;
#[allow(dead_code, reason = "the command line uses the rest")]
#[path = "../../src/bin/vkcuda/check/suite/mod.rs"]
mod suite;
mod texel;
mod textures;

use vkcuda::{Format, ImageDesc, Shape};

/// An image of `shape` with the sides of `extent` that the shape has. A cube takes the width.
fn desc_of(shape: Shape, format: Format, [width, height, depth]: [u32; 3]) -> ImageDesc {
    let extent = match shape {
        Shape::D1 => [width, 1, 1],
        Shape::D2 => [width, height, 1],
        Shape::D1Array => [width, 1, depth],
        Shape::Cube => [width, width, 6],
        Shape::CubeArray => [width, width, 6 * depth],
        _ => [width, height, depth],
    };
    ImageDesc::new(shape, format, extent)
}
