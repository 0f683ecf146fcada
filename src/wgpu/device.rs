//! Opens a wgpu device that can export its memory and semaphores.
#![allow(unsafe_code)]

use std::{borrow::Cow, sync::Arc};

use ash::{khr, vk};
use wgpu::hal::{api::Vulkan, vulkan as hal};

use super::{Bridge, Interop, not_vulkan, now, refusal};
use crate::{
    error::{Error, ErrorKind, Result},
    gpu::{BorrowedQueue, GpuBuilder, QueueKind, Requirements},
};

/// The adapter of `instance` that `builder` chooses: by default, the first GPU that Vulkan and CUDA both know.
pub fn find_adapter(instance: &wgpu::Instance, builder: &GpuBuilder) -> Result<wgpu::Adapter> {
    // SAFETY: nothing is destroyed through this.
    let vulkan = unsafe { instance.as_hal::<Vulkan>() }.ok_or_else(|| {
        Error::new(ErrorKind::Missing, "wgpu's instance has no Vulkan back end")
            .with_remedy("put Backends::VULKAN in its descriptor, and install the Vulkan loader and a driver")
    })?;
    let shared = checked_version(vulkan.shared_instance())?;
    // SAFETY: the version is checked, and the requirements end with this statement.
    let chosen = unsafe { builder.requirements(shared.entry(), shared.raw_instance()) }?.physical_device();
    // SAFETY: nothing is destroyed through this.
    let physical = |adapter: &wgpu::Adapter| Some(unsafe { adapter.as_hal::<Vulkan>() }?.raw_physical_device());
    let adapters = now(instance.enumerate_adapters(wgpu::Backends::VULKAN)).unwrap_or_default();
    adapters.into_iter().find(|adapter| physical(adapter) == Some(chosen)).ok_or_else(|| {
        Error::new(ErrorKind::NoDevice, "wgpu has no adapter for the device that runs the kernels")
            .with_remedy("read wgpu's log for why it hides that device, or choose another")
    })
}

impl Interop {
    /// As [`wgpu::Adapter::request_device`], with the extensions that sharing needs. `builder` must allow the
    /// adapter's device: pass the one that was given to [`find_adapter`].
    pub fn open(adapter: &wgpu::Adapter, desc: &wgpu::DeviceDescriptor<'_>, builder: &GpuBuilder) -> Result<Self> {
        // SAFETY: nothing is destroyed through this.
        let vulkan = unsafe { adapter.as_hal::<Vulkan>() }.ok_or_else(not_vulkan)?;
        let (shared, physical) = (checked_version(vulkan.shared_instance())?, vulkan.raw_physical_device());
        // SAFETY: the version is checked. The adapter keeps the instance alive here, and the owner from then on.
        let requirements =
            unsafe { builder.requirements_for(shared.entry(), shared.raw_instance(), physical) }?.with_in_queue();
        let desc = checked_descriptor(adapter, desc)?;

        let mut needed = vk::PhysicalDeviceVulkan12Features::default();
        requirements.enable_features(&mut needed);
        let add_extensions = |arguments: hal::CreateDeviceCallbackArgs<'_, '_, '_>| {
            // wgpu turns the feature on wherever it finds the extension that Vulkan 1.2 took it from.
            if needed.buffer_device_address == vk::TRUE {
                let with_addresses = [&arguments.extensions[..], &[khr::buffer_device_address::NAME]].concat();
                *arguments.device_features = vulkan.physical_device_features(&with_addresses, desc.required_features);
            }
            for name in requirements.extensions() {
                if !arguments.extensions.contains(name) {
                    arguments.extensions.push(name);
                }
            }
        };
        let (features, limits) = (desc.required_features, &desc.required_limits);
        // SAFETY: the adapter has these features, limits and extensions. wgpu itself enables timeline semaphores.
        let opened =
            unsafe { vulkan.open_with_callback(features, limits, &desc.memory_hints, Some(Box::new(add_extensions))) }
                .map_err(|error| refusal(ErrorKind::Driver, "to open the device", &error))?;
        let (raw, family) = (opened.device.raw_device().clone(), opened.device.queue_family_index());
        // SAFETY: the device is of this adapter, and has the descriptor's features.
        let (device, queue) = unsafe { adapter.create_device_from_hal(opened, &desc) }
            .map_err(|error| refusal(ErrorKind::Driver, "to open the device", &error))?;

        // The queue must not be part of the owner: it holds the textures in flight, and they hold the owner.
        let requirements = requirements.with_owner(device.clone());
        // SAFETY: the device is as required and has an owner, and the hook gives no queue: the bridge submits.
        let gpu = unsafe { requirements.borrow(&raw, BorrowedQueue::new(family, |_| ())) }?;
        let bridge = Arc::new(Bridge::new(device, queue, &gpu.context));
        gpu.context.proxy.get_or_init(|| bridge.clone());
        Ok(Self { turns: gpu.queue(QueueKind::Graphics)?, encoder: None, bridge, gpu, adapter: adapter.clone() })
    }
}

fn checked_version(instance: &hal::InstanceShared) -> Result<&hal::InstanceShared> {
    if instance.instance_api_version() >= Requirements::API_VERSION {
        return Ok(instance);
    }
    Err(Error::new(ErrorKind::Missing, "wgpu's instance is older than Vulkan 1.2").with_remedy("update the loader"))
}

/// The checks and defaults of `request_device`, which a device from wgpu-hal goes without.
fn checked_descriptor<'a>(
    adapter: &wgpu::Adapter,
    desc: &wgpu::DeviceDescriptor<'a>,
) -> Result<wgpu::DeviceDescriptor<'a>> {
    let mut checked = desc.map_label(|label| label.map(Cow::Borrowed));
    (adapter.as_core().ok_or_else(not_vulkan)?.validate_device_descriptor(&mut checked))
        .map_err(|error| refusal(ErrorKind::Unsupported, "the device descriptor", &error))?;
    let (required_features, required_limits) = (checked.required_features, checked.required_limits);
    Ok(wgpu::DeviceDescriptor { required_features, required_limits, ..desc.clone() })
}
