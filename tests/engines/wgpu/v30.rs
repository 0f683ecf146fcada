//! The suite on wgpu 30.

#[path = "mod.rs"]
#[allow(clippy::duplicate_mod, reason = "it is compiled once for each version")]
mod suite;

use vkcuda::wgpu_30::{self as api, wgpu};

/// Whether wgpu can read what a kernel has written to a texture that a pass had discarded.
const FORGIVES_A_DISCARD: bool = false;

fn texture_desc(format: wgpu::TextureFormat, [width, height, layers]: [u32; 3]) -> wgpu::TextureDescriptor<'static> {
    use wgpu::TextureUsages as Usages;
    wgpu::TextureDescriptor {
        label: Some("shared"),
        size: wgpu::Extent3d { width, height, depth_or_array_layers: layers },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: Usages::COPY_SRC | Usages::COPY_DST | Usages::TEXTURE_BINDING,
        view_formats: &[],
    }
}
