//! Plain values that describe images, samplers, launches and devices. Nothing here calls a driver.
#![forbid(unsafe_code)]

mod backend;
pub(crate) mod format;
mod grid;
mod id;
mod image_desc;
pub(crate) mod pairing;
mod pitched;
mod ring;
mod sampler;
mod source;
mod video;

pub use self::{
    backend::Backend,
    format::{Format, Numeric},
    grid::Grid,
    id::{FunctionId, ResourceId},
    image_desc::{ImageDesc, Shape},
    pitched::PitchedLayout,
    ring::Ring,
    sampler::{AddressMode, BoundaryMode, Filter, Sampler},
    source::{DEMO_HEADER, DEVICE_HEADER, MATH_HEADER, Source},
    video::{VideoEncoding, VideoFormat, VideoMatrix, VideoRange},
};
pub(crate) use self::{id::next_id, video::VideoConversion};
