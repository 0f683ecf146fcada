//! What cannot be mapped exactly is refused by name.

use std::sync::Arc;

use vkcuda::{
    Backend, ErrorKind, Format, ImageDesc, Result, Shape,
    ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage},
};

use super::{Block, DESC, Importer, buffer_info};
use crate::common::{assert_fails, on_every_backend};

on_every_backend!(an_image_that_would_not_map_exactly_is_refused, memory_that_does_not_fit_is_refused);

fn an_image_that_would_not_map_exactly_is_refused(backend: Backend) -> Result<()> {
    let mut it = Importer::new(backend)?;
    let info = it.gpu.image_create_info(&DESC)?;
    let (raw, block) = it.image(&info, &DESC)?;
    let other_tiling = if backend == Backend::Cpu { vk::ImageTiling::OPTIMAL } else { vk::ImageTiling::LINEAR };
    for (given, word) in [
        (info.image_type(vk::ImageType::TYPE_3D), "image_type"),
        (info.format(vk::Format::B8G8R8A8_UNORM), "format"),
        (info.extent(info.extent.width(32)), "extent"),
        (info.array_layers(2), "array_layers"),
        (info.mip_levels(2), "mip_levels"),
        (info.tiling(other_tiling), "tiling"),
        (info.flags(vk::ImageCreateFlags::MUTABLE_FORMAT), "flags"),
        (info.sharing_mode(vk::SharingMode::CONCURRENT), "sharing_mode"),
        (info.samples(vk::SampleCountFlags::TYPE_4), "multisampled"),
        (info.usage(info.usage | Usage::TRANSIENT_ATTACHMENT), "TRANSIENT_ATTACHMENT"),
    ] {
        assert_fails(it.import(raw, &given, &DESC, block.at(0)), ErrorKind::Unsupported, &[word]);
    }
    let layered = ImageDesc::new(Shape::D2Array, Format::Rgba8Unorm, [37, 11, 2]).with_levels(2);
    let partial_chain = it.gpu.image_create_info(&layered)?.mip_levels(2);
    assert_fails(
        it.import(raw, &partial_chain, &layered, block.at(0)),
        ErrorKind::Unsupported,
        &["one mip level or all"],
    );

    let sampled = info.usage(Usage::SAMPLED);
    let (raw, block) = it.image(&sampled, &DESC)?;
    for layout in [Layout::TRANSFER_SRC_OPTIMAL, Layout::TRANSFER_DST_OPTIMAL, Layout::COLOR_ATTACHMENT_OPTIMAL] {
        let refused = it.import(raw, &sampled, &DESC.with_resting_layout(layout), block.at(0));
        assert_fails(refused, ErrorKind::InvalidInput, &["usage"]);
    }
    let image = it.import(raw, &sampled, &DESC, block.at(0))?;
    it.queue.release(&[&image])?;
    assert_fails(image.read(0), ErrorKind::InvalidInput, &["TRANSFER_SRC"]);
    assert_fails(image.write(0, &[0; 4 * 33 * 17]), ErrorKind::InvalidInput, &["TRANSFER_DST"]);
    Ok(())
}

fn memory_that_does_not_fit_is_refused(backend: Backend) -> Result<()> {
    let mut it = Importer::new(backend)?;
    let (info, invalid) = (it.gpu.image_create_info(&DESC)?, ErrorKind::InvalidInput);
    let (raw, block) = it.image(&info, &DESC)?;
    let (size, alignment) = (block.info.allocation_size, it.unbound_image(&info)?.1.alignment);
    let of_type = |index| Block { info: block.info.memory_type_index(index), ..block }.at(0);
    let mut cases = vec![
        (block.at(size), invalid, "size"),
        (block.at(u64::MAX), invalid, "size"),
        (block.at(1), invalid, "alignment"),
        (block.at(alignment).with_dedicated(true), invalid, "offset 0"),
        (of_type(99), ErrorKind::Unsupported, "device-local"),
    ];
    let types = (0..).zip(it.engine.memory_types());
    let on_host = types.filter(|(_, flags)| !flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL));
    cases.extend(on_host.map(|(index, _)| (of_type(index), ErrorKind::Unsupported, "device-local")));
    for (memory, kind, word) in cases {
        let owner = Arc::new(());
        assert_fails(it.import(raw, &info, &DESC, memory.with_owner(owner.clone())), kind, &[word]);
        assert_eq!(Arc::strong_count(&owner), 1);
    }

    let info = buffer_info(3);
    let (raw, block) = it.buffer(&info)?;
    assert_fails(it.import_words(raw, &info, block.at(0)), invalid, &["0 elements"]);
    assert_fails(it.import_words(raw, &info, block.at(block.info.allocation_size)), invalid, &["size"]);
    for given in [info.flags(vk::BufferCreateFlags::SPARSE_BINDING), info.sharing_mode(vk::SharingMode::CONCURRENT)] {
        assert_fails(it.import_words(raw, &given, block.at(0)), ErrorKind::Unsupported, &["EXCLUSIVE"]);
    }
    Ok(())
}
