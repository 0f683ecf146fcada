//! One swapchain of the stand-in. Its functions are called as Vulkan's rules for a swapchain allow.
#![allow(unsafe_op_in_unsafe_fn, reason = "nearly every line is a Vulkan call on the chain's own objects")]

use std::slice;

use vkcuda::ash::{self, prelude::VkResult, vk};

use super::Frame;

const COLOUR: vk::ImageAspectFlags = vk::ImageAspectFlags::COLOR;

/// A frame, with the number of its present.
type Numbered = (u64, Frame);

struct Slot {
    image: vk::Image,
    buffer: vk::Buffer,
    memories: [vk::DeviceMemory; 2],
    /// Where the buffer is mapped.
    address: usize,
    /// Copies the image to the buffer.
    commands: vk::CommandBuffer,
    copied: vk::Fence,
    is_acquired: bool,
    /// The number of the present whose frame has not been collected.
    present: Option<u64>,
}

pub(super) struct Chain {
    device: ash::Device,
    family: u32,
    pool: vk::CommandPool,
    slots: Vec<Slot>,
    next: usize,
    pub size: [u32; 2],
}

impl Chain {
    pub unsafe fn new(
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
        device: vk::Device,
        family: u32,
        info: &vk::SwapchainCreateInfoKHR<'_>,
    ) -> VkResult<Self> {
        let device = ash::Device::load(instance.fp_v1_0(), device);
        let pool =
            device.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None)?;
        let size = [info.image_extent.width, info.image_extent.height];
        let mut chain = Self { device, family, pool, slots: Vec::new(), next: 0, size };
        let types = instance.get_physical_device_memory_properties(physical);
        for _ in 0..info.min_image_count {
            chain.slots.push(chain.new_slot(&types, info)?);
        }
        Ok(chain)
    }

    unsafe fn new_slot(
        &self,
        types: &vk::PhysicalDeviceMemoryProperties,
        swapchain: &vk::SwapchainCreateInfoKHR<'_>,
    ) -> VkResult<Slot> {
        let device = &self.device;
        let allocate = |needs: vk::MemoryRequirements, flags| {
            let has_flags = |&index: &u32| types.memory_types[index as usize].property_flags.contains(flags);
            let index = (0..32).filter(|index| needs.memory_type_bits >> index & 1 == 1).find(has_flags).unwrap();
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size).memory_type_index(index);
            device.allocate_memory(&info, None)
        };
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(swapchain.image_format)
            .extent(swapchain.image_extent.into())
            .mip_levels(1)
            .array_layers(1)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(swapchain.image_usage | vk::ImageUsageFlags::TRANSFER_SRC);
        let image = device.create_image(&info, None)?;
        let on_device = allocate(device.get_image_memory_requirements(image), vk::MemoryPropertyFlags::DEVICE_LOCAL)?;
        device.bind_image_memory(image, on_device, 0)?;

        let info = vk::BufferCreateInfo::default().size(self.bytes() as u64).usage(vk::BufferUsageFlags::TRANSFER_DST);
        let buffer = device.create_buffer(&info, None)?;
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let on_host = allocate(device.get_buffer_memory_requirements(buffer), visible)?;
        device.bind_buffer_memory(buffer, on_host, 0)?;
        let address = device.map_memory(on_host, 0, vk::WHOLE_SIZE, Default::default())? as usize;

        let (commands, copied) = (self.record_copy(image, buffer)?, device.create_fence(&Default::default(), None)?);
        let memories = [on_device, on_host];
        Ok(Slot { image, buffer, memories, address, commands, copied, is_acquired: false, present: None })
    }

    unsafe fn record_copy(&self, image: vk::Image, buffer: vk::Buffer) -> VkResult<vk::CommandBuffer> {
        let (device, transfer) = (&self.device, vk::PipelineStageFlags::TRANSFER);
        let info = vk::CommandBufferAllocateInfo::default().command_pool(self.pool).command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info)?[0];
        device.begin_command_buffer(commands, &Default::default())?;
        // With no source access here, only the semaphore makes the drawing visible.
        let layout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
        let readable = vk::ImageMemoryBarrier::default()
            .image(image)
            .subresource_range(vk::ImageSubresourceRange::default().aspect_mask(COLOUR).level_count(1).layer_count(1))
            .old_layout(vk::ImageLayout::PRESENT_SRC_KHR)
            .new_layout(layout)
            .dst_access_mask(vk::AccessFlags::TRANSFER_READ);
        device.cmd_pipeline_barrier(commands, transfer, transfer, Default::default(), &[], &[], &[readable]);
        let region = vk::BufferImageCopy::default()
            .image_subresource(vk::ImageSubresourceLayers::default().aspect_mask(COLOUR).layer_count(1))
            .image_extent(vk::Extent3D { width: self.size[0], height: self.size[1], depth: 1 });
        device.cmd_copy_image_to_buffer(commands, image, layout, buffer, &[region]);
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
            .dst_access_mask(vk::AccessFlags::HOST_READ);
        let host = vk::PipelineStageFlags::HOST;
        device.cmd_pipeline_barrier(commands, transfer, host, Default::default(), &[to_host], &[], &[]);
        device.end_command_buffer(commands).map(|()| commands)
    }

    fn bytes(&self) -> usize {
        4 * self.size[0] as usize * self.size[1] as usize
    }

    pub fn images(&self) -> Vec<vk::Image> {
        self.slots.iter().map(|slot| slot.image).collect()
    }

    /// The next image in order and the frame that it held, unless its present takes longer than `timeout`.
    pub unsafe fn acquire(&mut self, timeout: u64) -> Option<(u32, Option<Numbered>)> {
        let index = self.next;
        let frame = self.collect(index, timeout).ok()?;
        assert!(!std::mem::replace(&mut self.slots[index].is_acquired, true), "every image is acquired");
        self.next = (index + 1) % self.slots.len();
        Some((index as u32, frame))
    }

    pub unsafe fn present(&mut self, queue: vk::Queue, index: u32, drawn: vk::Semaphore, number: u64) -> VkResult<()> {
        assert_eq!(queue, self.device.get_device_queue(self.family, 0), "this queue cannot present");
        let bytes = self.bytes();
        let slot = &mut self.slots[index as usize];
        assert!(std::mem::take(&mut slot.is_acquired), "the image is not acquired");
        slot.present = Some(number);
        (slot.address as *mut u8).write_bytes(0, bytes);
        let (waits, stages, commands) = ([drawn], [vk::PipelineStageFlags::TRANSFER], [slot.commands]);
        let info = vk::SubmitInfo::default().wait_semaphores(&waits).wait_dst_stage_mask(&stages);
        self.device.queue_submit(queue, &[info.command_buffers(&commands)], slot.copied)
    }

    /// Whether the first pixel of this present is still zero, which an opaque one is not. It makes no Vulkan call.
    pub fn awaits(&self, number: u64) -> bool {
        // SAFETY: the buffer is mapped and coherent, and has at least one pixel.
        let is_blank = |slot: &Slot| unsafe { (slot.address as *const u32).read_volatile() } == 0;
        self.slots.iter().any(|slot| slot.present == Some(number) && is_blank(slot))
    }

    unsafe fn collect(&mut self, index: usize, timeout: u64) -> VkResult<Option<Numbered>> {
        let Slot { copied, address, present: Some(number), .. } = self.slots[index] else { return Ok(None) };
        self.device.wait_for_fences(&[copied], true, timeout)?;
        self.device.reset_fences(&[copied])?;
        self.slots[index].present = None;
        let bytes = slice::from_raw_parts(address as *const u8, self.bytes()).to_vec();
        Ok(Some((number, Frame { size: self.size, bytes })))
    }

    pub unsafe fn destroy(mut self) -> Vec<Numbered> {
        let indices = 0..self.slots.len();
        // The fence of an earlier submit can be signalled a moment after that of a later one has been seen.
        let collect = |index| self.collect(index, 100_000_000).expect("a swapchain was destroyed in mid-present");
        let frames = indices.filter_map(collect).collect();
        self.device.destroy_command_pool(self.pool, None);
        for slot in &self.slots {
            self.device.destroy_fence(slot.copied, None);
            self.device.destroy_buffer(slot.buffer, None);
            self.device.destroy_image(slot.image, None);
            slot.memories.iter().for_each(|&memory| self.device.free_memory(memory, None));
        }
        frames
    }
}
