//! The suite on wgpu 31.

#[path = "mod.rs"]
mod suite;

use vkcuda::wgpu::{self as api, wgpu};

/// Whether wgpu can read what a kernel has written to a texture that a pass had discarded.
const FORGIVES_A_DISCARD: bool = true;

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
        texture_binding_view_dimension: None,
    }
}
