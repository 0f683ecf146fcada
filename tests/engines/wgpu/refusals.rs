//! What cannot be shared is an error, where wgpu alone would panic.

use vkcuda::{
    Backend, BorrowedQueue,
    ErrorKind::{InvalidInput, Missing, NoDevice, Unsupported},
    Gpu, QueueKind, Result,
    ash::vk,
};
use wgpu::{BufferUsages, TextureDescriptor as Desc, TextureFormat, TextureUsages as Usages};

use super::{Interop, Validated, api::find_adapter, open, texture_desc, wgpu};
use crate::common::{assert_fails, on_every_backend};

on_every_backend!(devices, textures, buffers, the_raw_queue);

fn devices(backend: Backend) -> Result<()> {
    let (validated, builder) = (Validated::new(), Gpu::builder().backend(backend));
    let (adapter, absent) = (find_adapter(&validated.instance, &builder)?, builder.clone().device_index(99));
    assert_fails(find_adapter(&validated.instance, &absent), NoDevice, &["device 99"]);
    assert_fails(Interop::open(&adapter, &Default::default(), &absent), NoDevice, &["device 99"]);

    let desc = wgpu::InstanceDescriptor::new_without_display_handle();
    let no_vulkan = wgpu::Instance::new(wgpu::InstanceDescriptor { backends: wgpu::Backends::empty(), ..desc });
    assert_fails(find_adapter(&no_vulkan, &builder), Missing, &["Backends::VULKAN"]);

    let required_limits = wgpu::Limits { max_texture_dimension_2d: u32::MAX, ..Default::default() };
    let too_large = wgpu::DeviceDescriptor { required_limits, ..Default::default() };
    assert_fails(Interop::open(&adapter, &too_large, &builder), Unsupported, &["max_texture_dimension_2d"]);
    let too_able = wgpu::DeviceDescriptor { required_features: wgpu::Features::all(), ..Default::default() };
    assert_fails(Interop::open(&adapter, &too_able, &builder), Unsupported, &["features"]);
    // SAFETY: it is a structure of features of Vulkan 1.2.
    let with_features = unsafe { builder.clone().device_features(vk::PhysicalDeviceVulkan12Features::default()) };
    assert_fails(Interop::open(&adapter, &Default::default(), &with_features), InvalidInput, &["DeviceDescriptor"]);

    let required_features = wgpu::Features::DEPTH_CLIP_CONTROL;
    let interop =
        Interop::open(&adapter, &wgpu::DeviceDescriptor { required_features, ..Default::default() }, &builder)?;
    assert!(interop.device().features().contains(required_features) && interop.gpu().backend() == backend);
    Ok(())
}

fn textures(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let (plain, drawn) = (|| texture_desc(TextureFormat::Rgba8Unorm, [16, 16, 1]), Usages::RENDER_ATTACHMENT);
    for (desc, kind, word) in [
        (texture_desc(TextureFormat::Rgba8Unorm, [0, 16, 1]), InvalidInput, "zero"),
        (texture_desc(TextureFormat::Rgba8Unorm, [1 << 20, 16, 1]), InvalidInput, "limit"),
        (Desc { mip_level_count: 6, ..plain() }, InvalidInput, "mip level"),
        (Desc { usage: Usages::empty(), ..plain() }, InvalidInput, "usage"),
        (Desc { format: TextureFormat::Bc1RgbaUnorm, ..plain() }, InvalidInput, "COMPRESSION_BC"),
        (Desc { format: TextureFormat::Depth24PlusStencil8, usage: drawn, ..plain() }, Unsupported, "stencil"),
        (Desc { format: TextureFormat::Rgb9e5Ufloat, ..plain() }, Unsupported, "Rg11B10Ufloat"),
        (Desc { sample_count: 4, usage: drawn, ..plain() }, Unsupported, "multisampled"),
        (Desc { view_formats: &[TextureFormat::Rgba8UnormSrgb], ..plain() }, Unsupported, "view format"),
        (Desc { usage: drawn | Usages::TRANSIENT_ATTACHMENT, ..plain() }, Unsupported, "transient"),
        (Desc { dimension: wgpu::TextureDimension::D3, usage: drawn, ..plain() }, Unsupported, "3D"),
    ] {
        assert_fails(interop.create_texture(&desc), kind, &[word]);
    }
    let copied_only = interop.create_texture(&Desc { usage: Usages::COPY_SRC, ..plain() })?;
    _ = copied_only.texture().create_view(&Default::default());
    Ok(())
}

fn buffers(backend: Backend) -> Result<()> {
    let mut interop = open(backend)?;
    let most = interop.device().limits().max_buffer_size as usize;
    for (len, usage, kind, word) in [
        (0, BufferUsages::STORAGE, InvalidInput, "0 elements"),
        (most + 1, BufferUsages::STORAGE, InvalidInput, "max_buffer_size"),
        (usize::MAX, BufferUsages::STORAGE, InvalidInput, "max_buffer_size"),
        (4, BufferUsages::empty(), InvalidInput, "usage"),
        (4, BufferUsages::MAP_READ | BufferUsages::COPY_DST, Unsupported, "MAP_READ"),
        (4, BufferUsages::BLAS_INPUT, Unsupported, "ray queries"),
    ] {
        assert_fails(interop.create_buffer::<u8>(len, usage), kind, &[word]);
    }
    Ok(())
}

fn the_raw_queue(backend: Backend) -> Result<()> {
    let interop = open(backend)?;
    assert_fails(interop.gpu().queue(QueueKind::Compute)?.with_raw(drop), Unsupported, &["wgpu"]);
    // SAFETY: the hook gives no queue.
    assert_fails(unsafe { interop.gpu().borrow_queue(BorrowedQueue::new(0, |_| ())) }, Unsupported, &["wgpu"]);
    Ok(())
}
