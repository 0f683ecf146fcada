//! The least that an engine has: its own instance, device, queues, memory and submits.

use std::sync::{Arc, Mutex};

use vkcuda::{
    Backend, BorrowedQueue, Gpu, GpuBuilder, Handoff, ImageDesc, Requirements, Result,
    ash::{self, ext, vk},
};

use crate::{
    common::{Messages, load_drivers},
    messenger::Messenger,
    spy::{IS_IN_HOOK, Spy},
};

/// The first queue of a family.
pub struct EngineQueue {
    pub raw: Mutex<vk::Queue>,
    pub family: u32,
    pub flags: vk::QueueFlags,
    pool: vk::CommandPool,
}

type Cleanup = Box<dyn FnOnce(&ash::Device) + Send>;

pub struct Engine {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    /// The first can draw.
    pub queues: Vec<EngineQueue>,
    pub spy: Spy,
    pub spied: ash::Device,
    builder: GpuBuilder,
    cleanups: Mutex<Vec<Cleanup>>,
    messenger: Option<Messenger>,
    _messages: Messages,
}

impl Engine {
    pub fn new(backend: Backend) -> Arc<Self> {
        Self::with_validation(backend, true)
    }

    pub fn with_validation(backend: Backend, validate: bool) -> Arc<Self> {
        load_drivers();
        let (builder, messages) = (Gpu::builder().backend(backend), Messages::default());
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
        let extensions = [ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()];
        let mut checks = vk::ValidationFeaturesEXT::default()
            .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION]);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if validate {
            info = info.enabled_layer_names(&layers).enabled_extension_names(&extensions).push_next(&mut checks);
        }
        // SAFETY: plain Vulkan, whose every use the layer checks. The instance outlives what is made from it.
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let instance = entry.create_instance(&info, None).unwrap();
            let messenger = validate.then(|| Messenger::new(&entry, &instance, messages.reporter()).unwrap());
            let requirements = builder.requirements(&entry, &instance).unwrap();
            assert_eq!(requirements.backend(), backend);
            let (device, queues) = create_device(&instance, &requirements);
            let raw_queues: Vec<_> = queues.iter().map(|queue| *queue.raw.lock().unwrap()).collect();
            let (spy, spied) = Spy::new(&instance, &device, &raw_queues);
            let (physical, cleanups, _messages) = (requirements.physical_device(), Mutex::default(), messages);
            Arc::new(Self {
                entry,
                instance,
                physical,
                device,
                queues,
                spy,
                spied,
                builder,
                cleanups,
                messenger,
                _messages,
            })
        }
    }

    pub fn requirements(&self) -> Requirements {
        // SAFETY: callers keep the engine for longer than the result.
        unsafe { self.builder.requirements_for(&self.entry, &self.instance, self.physical) }.unwrap()
    }

    /// A `Gpu` that keeps the engine alive.
    pub fn lend(self: &Arc<Self>) -> Gpu {
        // SAFETY: the device is as required, the hook locks the queue, and the engine is the owner.
        unsafe { self.requirements().with_owner(self.clone()).borrow(&self.spied, self.hook(0)) }.unwrap()
    }

    pub fn hook(self: &Arc<Self>, queue: usize) -> BorrowedQueue {
        let engine = Arc::downgrade(self);
        BorrowedQueue::new(self.queues[queue].family, move |body| {
            let engine = engine.upgrade().unwrap();
            let raw = engine.queues[queue].raw.lock().unwrap();
            IS_IN_HOOK.set(true);
            body(*raw);
            IS_IN_HOOK.set(false);
        })
    }

    /// Records commands, with a hand-off around them, and submits them once. Gives a fence that follows them.
    pub fn submit(&self, queue: usize, handoff: &Handoff, record: impl FnOnce(Recorder)) -> Result<vk::Fence> {
        let (device, queue) = (&self.device, &self.queues[queue]);
        let allocate = vk::CommandBufferAllocateInfo::default().command_pool(queue.pool).command_buffer_count(1);
        // SAFETY: one thread records, and the command buffer and the fence live as long as the engine.
        unsafe {
            let raw = device.allocate_command_buffers(&allocate)?[0];
            device.begin_command_buffer(raw, &Default::default())?;
            handoff.record_acquire(device, raw);
            record(Recorder { device, raw });
            handoff.record_release(device, raw);
            device.end_command_buffer(raw)?;

            let fence = device.create_fence(&Default::default(), None)?;
            self.at_exit(move |device| device.destroy_fence(fence, None));
            let (waits, signals): (Vec<_>, Vec<_>) = (handoff.wait_infos().collect(), handoff.signal_infos().collect());
            let commands = [vk::CommandBufferSubmitInfo::default().command_buffer(raw)];
            let info = vk::SubmitInfo2::default().command_buffer_infos(&commands).wait_semaphore_infos(&waits);
            device.queue_submit2(*queue.raw.lock().unwrap(), &[info.signal_semaphore_infos(&signals)], fence)?;
            Ok(fence)
        }
    }

    /// A submit with no hand-off, on the first queue.
    pub fn run(&self, record: impl FnOnce(Recorder)) -> vk::Fence {
        self.submit(0, &Handoff::default(), record).unwrap()
    }

    pub fn wait(&self, fence: vk::Fence) {
        // SAFETY: the fence is of this device.
        unsafe { self.device.wait_for_fences(&[fence], true, 20_000_000_000) }.unwrap();
    }

    pub fn at_exit(&self, cleanup: impl FnOnce(&ash::Device) + Send + 'static) {
        self.cleanups.lock().unwrap().push(Box::new(cleanup));
    }

    pub fn memory_types(&self) -> Vec<vk::MemoryPropertyFlags> {
        // SAFETY: the physical device is of this instance.
        let properties = unsafe { self.instance.get_physical_device_memory_properties(self.physical) };
        properties.memory_types_as_slice().iter().map(|memory| memory.property_flags).collect()
    }

    pub fn memory_type(&self, allowed: u32, flags: vk::MemoryPropertyFlags) -> u32 {
        (0..).zip(self.memory_types()).find(|(index, has)| allowed >> index & 1 == 1 && has.contains(flags)).unwrap().0
    }

    /// A buffer of the engine's alone, which lives as long as the engine.
    pub fn staging(&self, words: &[u32]) -> Staging {
        let usage = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default().size(size_of_val(words) as u64).usage(usage);
        let flags = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        // SAFETY: the memory meets the buffer's requirements, and so has room for the words.
        unsafe {
            let raw = self.device.create_buffer(&info, None).unwrap();
            let needs = self.device.get_buffer_memory_requirements(raw);
            let info = vk::MemoryAllocateInfo::default().allocation_size(needs.size);
            let info = info.memory_type_index(self.memory_type(needs.memory_type_bits, flags));
            let memory = self.device.allocate_memory(&info, None).unwrap();
            self.device.bind_buffer_memory(raw, memory, 0).unwrap();
            self.at_exit(move |device| {
                device.destroy_buffer(raw, None);
                device.free_memory(memory, None);
            });
            let address = self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap().cast::<u32>();
            address.copy_from(words.as_ptr(), words.len());
            Staging { raw, address, len: words.len() }
        }
    }

    /// What the work up to `fence` has left in `staging`.
    pub fn read(&self, staging: &Staging, fence: vk::Fence) -> Vec<u32> {
        self.wait(fence);
        // SAFETY: the mapping is this long, and its last writer has finished.
        unsafe { std::slice::from_raw_parts(staging.address, staging.len) }.to_vec()
    }
}

/// # Safety
/// The requirements are of this instance.
unsafe fn create_device(instance: &ash::Instance, requirements: &Requirements) -> (ash::Device, Vec<EngineQueue>) {
    let physical = requirements.physical_device();
    let mut features_12 = vk::PhysicalDeviceVulkan12Features::default();
    requirements.enable_features(&mut features_12);
    let mut features_13 = vk::PhysicalDeviceVulkan13Features::default().synchronization2(true).dynamic_rendering(true);
    let extensions: Vec<_> = requirements.extensions().iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the caller's promise, and only what is offered is asked for.
    unsafe {
        // On NVIDIA GPUs these three are for graphics, copies and compute.
        let families = instance.get_physical_device_queue_family_properties(physical);
        let families = || (0..3).zip(&families);
        let queue = vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0]);
        let queues: Vec<_> = families().map(|(family, _)| queue.queue_family_index(family)).collect();
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&extensions);
        let info = info.push_next(&mut features_12).push_next(&mut features_13);
        let device = instance.create_device(physical, &info, None).unwrap();
        let queue = |(family, properties): (u32, &vk::QueueFamilyProperties)| {
            let pool =
                device.create_command_pool(&vk::CommandPoolCreateInfo::default().queue_family_index(family), None);
            let raw = Mutex::new(device.get_device_queue(family, 0));
            EngineQueue { raw, family, flags: properties.queue_flags, pool: pool.unwrap() }
        };
        let queues = families().map(queue).collect();
        (device, queues)
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // SAFETY: nobody has the engine any more. The layer reports whatever is left of vkcuda's.
        unsafe {
            self.device.device_wait_idle().unwrap();
            self.cleanups.get_mut().unwrap().drain(..).rev().for_each(|cleanup| cleanup(&self.device));
            self.queues.iter().for_each(|queue| self.device.destroy_command_pool(queue.pool, None));
            self.device.destroy_device(None);
            self.messenger = None;
            self.instance.destroy_instance(None);
        }
    }
}

pub struct Staging {
    pub raw: vk::Buffer,
    address: *mut u32,
    pub len: usize,
}

/// Commands that each wait for all before them. The layer checks what they are given.
#[derive(Clone, Copy)]
pub struct Recorder<'a> {
    pub device: &'a ash::Device,
    pub raw: vk::CommandBuffer,
}

impl Recorder<'_> {
    fn barrier(self, images: &[vk::ImageMemoryBarrier]) {
        let (all, access) =
            (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
        let memory =
            vk::MemoryBarrier::default().src_access_mask(access).dst_access_mask(access | vk::AccessFlags::HOST_READ);
        let images: Vec<_> = images.iter().map(|image| image.src_access_mask(access).dst_access_mask(access)).collect();
        let after = all | vk::PipelineStageFlags::HOST;
        // SAFETY: the command buffer is recording.
        unsafe { self.device.cmd_pipeline_barrier(self.raw, all, after, Default::default(), &[memory], &[], &images) }
    }

    /// The layer checks that the image really is in the layout `from`.
    pub fn transition(self, image: vk::Image, desc: &ImageDesc, from: vk::ImageLayout, to: vk::ImageLayout) {
        let range = desc.subresource_range().level_count(vk::REMAINING_MIP_LEVELS);
        let barrier = vk::ImageMemoryBarrier::default().image(image).subresource_range(range);
        self.barrier(&[barrier.old_layout(from).new_layout(to)]);
    }

    /// The image is in its resting layout.
    pub fn clear_in_a_pass(self, view: vk::ImageView, desc: &ImageDesc, value: vk::ClearValue) {
        let target = vk::RenderingAttachmentInfo::default().image_view(view).image_layout(desc.resting_layout());
        let (target, [width, height]) = ([target.load_op(vk::AttachmentLoadOp::CLEAR).clear_value(value)], desc.size());
        let pass = vk::RenderingInfo::default().render_area(vk::Extent2D { width, height }.into()).layer_count(1);
        let pass =
            if desc.format().is_depth() { pass.depth_attachment(&target[0]) } else { pass.color_attachments(&target) };
        // SAFETY: the view is of an attachment of this size.
        unsafe {
            self.device.cmd_begin_rendering(self.raw, &pass);
            self.device.cmd_end_rendering(self.raw);
        }
    }

    /// Both images are in `GENERAL`. Unlike a clear or a copy to a buffer, this takes the GPU's graphics pipeline.
    pub fn blit(self, from: vk::Image, to: vk::Image, desc: &ImageDesc) {
        let (layers, [width, height]) = (region(desc, 0).image_subresource, desc.size().map(u32::cast_signed));
        let corners = [Default::default(), vk::Offset3D { x: width, y: height, z: 1 }];
        let whole = vk::ImageBlit {
            src_subresource: layers,
            src_offsets: corners,
            dst_subresource: layers,
            dst_offsets: corners,
        };
        let general = vk::ImageLayout::GENERAL;
        self.barrier(&[]);
        // SAFETY: both images are as described.
        unsafe { self.device.cmd_blit_image(self.raw, from, general, to, general, &[whole], vk::Filter::NEAREST) };
    }

    pub fn copy(self, from: vk::Buffer, to: vk::Buffer, words: usize) {
        // SAFETY: both buffers are this long.
        unsafe { self.device.cmd_copy_buffer(self.raw, from, to, &[vk::BufferCopy::default().size(4 * words as u64)]) };
        self.barrier(&[]);
    }

    /// The image is in its resting layout before and after.
    pub fn upload(self, from: &Staging, image: vk::Image, desc: &ImageDesc, level: u32) {
        let layout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
        self.transition(image, desc, desc.resting_layout(), layout);
        // SAFETY: the buffer is as large as the level.
        unsafe { self.device.cmd_copy_buffer_to_image(self.raw, from.raw, image, layout, &[region(desc, level)]) };
        self.transition(image, desc, layout, desc.resting_layout());
    }

    /// The image is in its resting layout before and after.
    pub fn download(self, image: vk::Image, desc: &ImageDesc, level: u32, to: &Staging) {
        let layout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
        self.transition(image, desc, desc.resting_layout(), layout);
        // SAFETY: the buffer is as large as the level.
        unsafe { self.device.cmd_copy_image_to_buffer(self.raw, image, layout, to.raw, &[region(desc, level)]) };
        self.transition(image, desc, layout, desc.resting_layout());
    }
}

fn region(desc: &ImageDesc, level: u32) -> vk::BufferImageCopy {
    let [width, height, depth] = desc.level_extent(level);
    let layers = vk::ImageSubresourceLayers::default().aspect_mask(desc.format().aspect()).layer_count(desc.layers());
    let extent = vk::Extent3D { width, height, depth: depth / desc.layers() };
    vk::BufferImageCopy::default().image_subresource(layers.mip_level(level)).image_extent(extent)
}
