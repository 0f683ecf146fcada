//! A logical device, created or borrowed.
#![allow(unsafe_code)]

use std::{collections::HashSet, ffi::CStr, sync::Arc};

use ash::{ext, khr, nvx, vk};

use super::{Extras, Instance, Launcher, Queue, Quirks, lifecycle::lifecycle_lock};
use crate::error::{Call, Error, Result};

/// What a device must be able to do.
#[derive(Clone, Copy, Default)]
pub(crate) struct Needs<'a> {
    pub memory_fd: bool,
    pub semaphore_fd: bool,
    /// Leaves the graphics queue out, if another can compute.
    pub no_graphics: bool,
    /// What a [`Launcher`] needs, which [`Launcher::refusal`] has found on offer.
    pub launcher: bool,
    /// `bufferDeviceAddress`, which [`Instance::offers_addresses`] has found on offer.
    pub addresses: bool,
    pub extras: Option<&'a Extras>,
}

/// What a device was created with, as far as this crate knows.
pub(crate) struct Enabled {
    pub extensions: Vec<&'static CStr>,
    pub has_addresses: bool,
}

impl Needs<'_> {
    /// The extensions that are needed, and the one that a trace uses where it is offered.
    pub fn extensions(self, instance: &Instance, physical: vk::PhysicalDevice) -> Result<Vec<&'static CStr>> {
        let needed =
            [(self.memory_fd, khr::external_memory_fd::NAME), (self.semaphore_fd, khr::external_semaphore_fd::NAME)];
        let needed = needed.into_iter().chain(Launcher::EXTENSIONS.map(|name| (self.launcher, name)));
        let mut needed: Vec<_> = needed.filter_map(|(is_needed, name)| is_needed.then_some(name)).collect();
        needed.extend(self.extras.iter().flat_map(|extras| &extras.extensions));
        let mut offered = instance.offered(physical, &[&needed[..], &[ext::calibrated_timestamps::NAME]].concat())?;
        let mut seen = HashSet::new();
        offered.retain(|&name| seen.insert(name));
        let fault = match needed.iter().find(|name| !offered.contains(name)) {
            Some(name) => format!("lacks {name:?}"),
            None if self.semaphore_fd && !instance.exports_timelines(physical) => {
                "cannot export a timeline semaphore as an opaque file descriptor".into()
            }
            None => return Ok(offered),
        };
        let name = instance.identify(physical)?.name;
        Err(Error::unsupported(format!("{name} {fault}")).with_remedy("update its Vulkan driver"))
    }
}

pub(crate) struct Device {
    pub raw: ash::Device,
    pub physical: vk::PhysicalDevice,
    pub properties: vk::PhysicalDeviceProperties,
    pub memory_types: vk::PhysicalDeviceMemoryProperties,
    pub max_allocation: u64,
    pub memory_fd: khr::external_memory_fd::Device,
    pub semaphore_fd: khr::external_semaphore_fd::Device,
    pub binary_import: nvx::binary_import::Device,
    pub extensions: Vec<&'static CStr>,
    /// Whether `bufferDeviceAddress` is on. Every shared buffer then has an address.
    pub has_addresses: bool,
    /// Never empty. The first is the most capable one.
    pub queues: Vec<Arc<Queue>>,
    /// Whether this crate created the device, and so knows which features are on.
    pub owned: bool,
    pub quirks: Quirks,
    pub instance: Arc<Instance>,
}

impl Device {
    /// Creates a device with a graphics queue, and a compute-only and a transfer-only one where it has them.
    pub fn create(instance: &Arc<Instance>, physical: vk::PhysicalDevice, needs: Needs<'_>) -> Result<Arc<Self>> {
        let mut extensions = needs.extensions(instance, physical)?;
        if instance.has_surfaces && !extensions.contains(&khr::swapchain::NAME) {
            extensions.extend(instance.offered(physical, &[khr::swapchain::NAME])?);
        }
        let families = instance.families(physical);
        let mut chosen = choose_families(&families)?;
        let can_compute = |&family: &u32| families[family as usize].queue_flags.contains(vk::QueueFlags::COMPUTE);
        if needs.no_graphics && chosen.get(1).is_some_and(can_compute) {
            chosen.remove(0);
        }
        let queue_infos: Vec<_> = (chosen.iter())
            .map(|&family| vk::DeviceQueueCreateInfo::default().queue_family_index(family).queue_priorities(&[1.0]))
            .collect();

        // Users record their own commands on this device, so it gets every core feature that costs nothing.
        // SAFETY: `physical` is of this instance.
        let features = unsafe { instance.raw.get_physical_device_features(physical) }.robust_buffer_access(false);
        let mut extras = needs.extras.cloned().unwrap_or_default();
        let asked = extras.feature_names();
        let features_12: vk::PhysicalDeviceVulkan12Features<'_> = extras.take().unwrap_or_default();
        let has_addresses = needs.launcher || needs.addresses || features_12.buffer_device_address == vk::TRUE;
        let mut features_12 =
            features_12.timeline_semaphore(true).host_query_reset(true).buffer_device_address(has_addresses);
        let features_13: Option<vk::PhysicalDeviceVulkan13Features<'_>> = extras.take();
        let has_13 = instance.owned && instance.properties(physical).api_version >= vk::API_VERSION_1_3;
        let lacks_feature = || {
            Error::unsupported(format!(
                "the Vulkan device lacks a feature that was asked for in {}",
                asked.join(" or ")
            ))
            .with_remedy("look in vulkaninfo for what it has")
        };
        if features_13.is_some() && !has_13 {
            return Err(lacks_feature());
        }
        let mut features_13 = features_13.unwrap_or_default().dynamic_rendering(true).synchronization2(true);
        let mut links = extras.links();
        let names: Vec<_> = extensions.iter().map(|name| name.as_ptr()).collect();
        let mut info = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queue_infos)
            .enabled_extension_names(&names)
            .enabled_features(&features)
            .push_next(&mut features_12);
        if has_13 {
            info = info.push_next(&mut features_13);
        }
        let info = links.iter_mut().fold(info, |info, link| info.push_next(&mut **link));
        let _alone = lifecycle_lock();
        // SAFETY: the extensions and core features are offered, and the others are mandatory in their versions.
        // Whoever added extras has vouched for them.
        let raw = match unsafe { instance.raw.create_device(physical, &info, None) } {
            Err(vk::Result::ERROR_FEATURE_NOT_PRESENT) if !asked.is_empty() => return Err(lacks_feature()),
            created => created.call("vkCreateDevice")?,
        };
        let queue = |&family: &u32| {
            // SAFETY: one queue of this family was asked for, and nobody else has it.
            Arc::new(Queue::exclusive(unsafe { raw.get_device_queue(family, 0) }, family, families[family as usize]))
        };
        let queues = chosen.iter().map(queue).collect();
        Ok(Self::assemble(instance, physical, raw, Enabled { extensions, has_addresses }, queues, true))
    }

    /// # Safety
    /// `raw` was made from `physical` with what `enabled` says and the features that go with it, has `queue`, and outlives
    /// the result.
    pub unsafe fn borrow(
        instance: &Arc<Instance>,
        physical: vk::PhysicalDevice,
        raw: ash::Device,
        enabled: Enabled,
        queue: Queue,
    ) -> Arc<Self> {
        Self::assemble(instance, physical, raw, enabled, vec![Arc::new(queue)], false)
    }

    fn assemble(
        instance: &Arc<Instance>,
        physical: vk::PhysicalDevice,
        raw: ash::Device,
        Enabled { extensions, has_addresses }: Enabled,
        queues: Vec<Arc<Queue>>,
        owned: bool,
    ) -> Arc<Self> {
        let mut allocation = vk::PhysicalDeviceMaintenance3Properties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut allocation);
        // SAFETY: `physical` is of this instance, and of Vulkan 1.2 or later.
        let memory_types = unsafe {
            instance.raw.get_physical_device_properties2(physical, &mut all);
            instance.raw.get_physical_device_memory_properties(physical)
        };
        Arc::new(Self {
            physical,
            properties: all.properties,
            memory_types,
            // No sum of a size and some padding may overflow.
            max_allocation: allocation.max_memory_allocation_size.min(1 << 48),
            memory_fd: khr::external_memory_fd::Device::new(&instance.raw, &raw),
            semaphore_fd: khr::external_semaphore_fd::Device::new(&instance.raw, &raw),
            binary_import: nvx::binary_import::Device::new(&instance.raw, &raw),
            raw,
            has_addresses,
            extensions,
            queues,
            owned,
            // SAFETY: as above.
            quirks: unsafe { Quirks::detect(instance, physical, !owned) },
            instance: instance.clone(),
        })
    }

    /// The least capable queue that can do `work`: it disturbs the others least, and on NVIDIA the transfer-only one
    /// runs beside CUDA without a context switch.
    pub fn queue_for(&self, work: vk::QueueFlags) -> Result<&Arc<Queue>> {
        (self.queues.iter().rev().find(|queue| queue.flags.contains(work)))
            .ok_or_else(|| Error::unsupported(format!("this needs a {work:?} queue, and the Gpu was given none")))
    }

    pub fn has(&self, extension: &CStr) -> bool {
        self.extensions.contains(&extension)
    }

    pub fn format_properties(&self, format: vk::Format) -> vk::FormatProperties {
        // SAFETY: the physical device is of this instance.
        unsafe { self.instance.raw.get_physical_device_format_properties(self.physical, format) }
    }

    /// The core features that are known to be on.
    fn features(&self) -> vk::PhysicalDeviceFeatures {
        // SAFETY: the physical device is of this instance.
        let offered = unsafe { self.instance.raw.get_physical_device_features(self.physical) };
        if self.owned { offered } else { Default::default() }
    }

    pub fn has_cube_arrays(&self) -> bool {
        self.features().image_cube_array == vk::TRUE
    }

    /// Whether a shader may write a storage image without naming its format, as BGRA needs.
    pub fn writes_without_format(&self) -> bool {
        self.features().shader_storage_image_write_without_format == vk::TRUE
    }

    /// The first of the `allowed` memory types that has `preferred` as well as `required`, else just `required`.
    pub fn memory_type(
        &self,
        allowed: u32,
        required: vk::MemoryPropertyFlags,
        preferred: vk::MemoryPropertyFlags,
    ) -> Result<u32> {
        let with = |flags| {
            (0..).zip(self.memory_types.memory_types_as_slice()).find_map(|(index, memory_type): (u32, _)| {
                (allowed >> index & 1 == 1 && memory_type.property_flags.contains(flags)).then_some(index)
            })
        };
        (with(required | preferred).or_else(|| with(required)))
            .ok_or_else(|| Error::unsupported(format!("the device has no {required:?} memory for this resource")))
    }

    pub fn check_allocation(&self, bytes: u64) -> Result<()> {
        if bytes <= self.max_allocation {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{bytes} bytes are over this device's limit of {} for one allocation",
            self.max_allocation
        )))
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        if self.owned {
            let _alone = lifecycle_lock();
            // SAFETY: every child holds an `Arc` of the device, and is dropped only after its work has finished.
            unsafe { self.raw.destroy_device(None) };
        }
    }
}

fn choose_families(families: &[vk::QueueFamilyProperties]) -> Result<Vec<u32>> {
    let both = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
    let exactly = |flags| {
        // Video and optical-flow families can also transfer, but are not copy engines.
        let copies = vk::QueueFlags::TRANSFER | vk::QueueFlags::SPARSE_BINDING | vk::QueueFlags::PROTECTED;
        (0..).zip(families).find_map(|(index, family)| {
            let fits =
                family.queue_flags & both == flags && (flags.intersects(both) || copies.contains(family.queue_flags));
            fits.then_some(index)
        })
    };
    let chosen: Vec<u32> =
        [both, vk::QueueFlags::COMPUTE, vk::QueueFlags::empty()].into_iter().filter_map(exactly).collect();
    if chosen.is_empty() {
        return Err(Error::unsupported("the Vulkan device has no usable queue"));
    }
    Ok(chosen)
}
