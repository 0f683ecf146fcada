//! An instance, and what its physical devices are.
#![allow(unsafe_code)]

use std::{
    ffi::{CStr, c_void},
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, OnceLock},
};

use ash::{ext, khr, vk};

use super::{
    lifecycle::lifecycle_lock,
    loader::{self, creation_error, keep_drivers_loaded},
};
use crate::{
    error::{Call, ErrorKind, Result},
    types::pairing::{Uuid, VulkanCandidate},
};

pub(super) const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";
const SURFACE_EXTENSIONS: [&CStr; 4] =
    [khr::surface::NAME, khr::xlib_surface::NAME, khr::xcb_surface::NAME, khr::wayland_surface::NAME];

/// Receives the validation layer's warnings and errors.
pub(crate) type MessageHandler = Arc<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Instance {
    pub entry: ash::Entry,
    pub raw: ash::Instance,
    /// Whether the surface extensions are enabled.
    pub has_surfaces: bool,
    /// Boxed because the layer keeps its address.
    pub validation: Option<Box<MessageHandler>>,
    messenger: vk::DebugUtilsMessengerEXT,
    /// Whether this crate created the instance, and so knows that it is of Vulkan 1.3.
    pub owned: bool,
    /// Keeps a borrowed instance and device alive. Every Vulkan object of ours holds this instance, so it goes last.
    pub lender: OnceLock<Box<dyn Send + Sync>>,
}

impl Instance {
    /// Creates an instance with every surface extension on offer, so that a window can be chosen later.
    pub fn create(validation: Option<MessageHandler>) -> Result<Arc<Self>> {
        let entry = loader::load()?;
        keep_drivers_loaded(&entry)?;
        let alone = lifecycle_lock();
        // SAFETY: a query with no arguments.
        let offered = unsafe { entry.enumerate_instance_extension_properties(None) }
            .call("vkEnumerateInstanceExtensionProperties")?;
        let mut extensions: Vec<_> =
            SURFACE_EXTENSIONS.iter().filter(|name| contains(&offered, name)).map(|name| name.as_ptr()).collect();
        let has_surfaces = extensions.len() > 1;

        let validation = validation.map(Box::new);
        let application = vk::ApplicationInfo::default().engine_name(c"vkcuda").api_version(vk::API_VERSION_1_3);
        let layers = [VALIDATION_LAYER.as_ptr()];
        let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
        let mut features = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
        let mut info = vk::InstanceCreateInfo::default().application_info(&application);
        if validation.is_some() {
            extensions.extend([ext::debug_utils::NAME.as_ptr(), ext::validation_features::NAME.as_ptr()]);
            info = info.enabled_layer_names(&layers).push_next(&mut features);
        }
        // SAFETY: everything that `info` points to outlives the call.
        let raw = unsafe { entry.create_instance(&info.enabled_extension_names(&extensions), None) }
            .map_err(creation_error)?;
        let messenger = vk::DebugUtilsMessengerEXT::null();
        let mut instance =
            Self { entry, raw, has_surfaces, validation, messenger, owned: true, lender: OnceLock::new() };
        let listening = instance.listen();
        drop(alone);
        listening.map(|()| Arc::new(instance))
    }

    /// # Safety
    /// `raw` came from `entry`, is of Vulkan 1.2 or later, and outlives the result.
    pub unsafe fn borrow(entry: ash::Entry, raw: ash::Instance, has_surfaces: bool) -> Result<Arc<Self>> {
        // One of our threads may be the one that drops the lender, and with it the last other instance.
        // An engine that hands the loader its own driver may have none that a plain instance finds.
        keep_drivers_loaded(&entry)
            .or_else(|error| if error.kind() == ErrorKind::Missing { Ok(()) } else { Err(error) })?;
        let messenger = vk::DebugUtilsMessengerEXT::null();
        Ok(Arc::new(Self {
            entry,
            raw,
            has_surfaces,
            validation: None,
            messenger,
            owned: false,
            lender: OnceLock::new(),
        }))
    }

    fn listen(&mut self) -> Result<()> {
        let Some(handler) = &self.validation else { return Ok(()) };
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(
                vk::DebugUtilsMessageSeverityFlagsEXT::WARNING | vk::DebugUtilsMessageSeverityFlagsEXT::ERROR,
            )
            .message_type(
                vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION | vk::DebugUtilsMessageTypeFlagsEXT::PERFORMANCE,
            )
            .pfn_user_callback(Some(forward_message))
            .user_data(std::ptr::from_ref::<MessageHandler>(handler).cast_mut().cast());
        let debug = ext::debug_utils::Instance::new(&self.entry, &self.raw);
        // SAFETY: the extension is enabled, and the boxed handler outlives the messenger.
        self.messenger =
            unsafe { debug.create_debug_utils_messenger(&info, None) }.call("vkCreateDebugUtilsMessengerEXT")?;
        Ok(())
    }

    /// The devices of Vulkan 1.2 and later, which have timeline semaphores.
    pub fn physical_devices(&self) -> Result<Vec<vk::PhysicalDevice>> {
        let _alone = lifecycle_lock();
        // SAFETY: the instance is alive.
        let mut devices = match unsafe { self.raw.enumerate_physical_devices() } {
            // The loader's answer when no driver has a device.
            Err(vk::Result::ERROR_INITIALIZATION_FAILED) => Vec::new(),
            other => other.call("vkEnumeratePhysicalDevices")?,
        };
        devices.retain(|&device| self.properties(device).api_version >= vk::API_VERSION_1_2);
        Ok(devices)
    }

    pub fn properties(&self, physical: vk::PhysicalDevice) -> vk::PhysicalDeviceProperties {
        // SAFETY: physical devices live as long as their instance.
        unsafe { self.raw.get_physical_device_properties(physical) }
    }

    pub fn families(&self, physical: vk::PhysicalDevice) -> Vec<vk::QueueFamilyProperties> {
        // SAFETY: physical devices live as long as their instance.
        unsafe { self.raw.get_physical_device_queue_family_properties(physical) }
    }

    /// Those of `names` that the device offers.
    pub fn offered(&self, physical: vk::PhysicalDevice, names: &[&'static CStr]) -> Result<Vec<&'static CStr>> {
        let offered = self.extensions_of(physical)?;
        Ok(names.iter().copied().filter(|name| contains(&offered, name)).collect())
    }

    pub(super) fn extensions_of(&self, physical: vk::PhysicalDevice) -> Result<Vec<vk::ExtensionProperties>> {
        // SAFETY: physical devices live as long as their instance.
        unsafe { self.raw.enumerate_device_extension_properties(physical) }.call("vkEnumerateDeviceExtensionProperties")
    }

    /// Whether the device has `bufferDeviceAddress`.
    pub fn offers_addresses(&self, physical: vk::PhysicalDevice) -> bool {
        let mut offered = vk::PhysicalDeviceVulkan12Features::default();
        let mut all = vk::PhysicalDeviceFeatures2::default().push_next(&mut offered);
        // SAFETY: a query of Vulkan 1.2, which every listed device has.
        unsafe { self.raw.get_physical_device_features2(physical, &mut all) };
        offered.buffer_device_address == vk::TRUE
    }

    /// The extension alone promises no type of semaphore and no type of handle.
    pub fn exports_timelines(&self, physical: vk::PhysicalDevice) -> bool {
        let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let query = vk::PhysicalDeviceExternalSemaphoreInfo::default()
            .handle_type(vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD)
            .push_next(&mut timeline);
        let mut answer = vk::ExternalSemaphoreProperties::default();
        // SAFETY: a query of Vulkan 1.2, which every listed device has.
        unsafe { self.raw.get_physical_device_external_semaphore_properties(physical, &query, &mut answer) };
        answer.external_semaphore_features.contains(vk::ExternalSemaphoreFeatureFlags::EXPORTABLE)
    }

    pub fn identify(&self, physical: vk::PhysicalDevice) -> Result<VulkanCandidate> {
        let has_pci = !self.offered(physical, &[ext::pci_bus_info::NAME])?.is_empty();
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut ids).push_next(&mut driver);
        if has_pci {
            all = all.push_next(&mut pci);
        }
        // SAFETY: the chain holds only structures that this device knows.
        unsafe { self.raw.get_physical_device_properties2(physical, &mut all) };
        Ok(VulkanCandidate {
            name: all.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned(),
            uuid: Uuid(ids.device_uuid),
            is_lavapipe: driver.driver_id == vk::DriverId::MESA_LLVMPIPE,
            pci: has_pci.then_some([pci.pci_domain, pci.pci_bus, pci.pci_device]),
        })
    }

    /// The version of the loader.
    pub fn loader_version(&self) -> Result<u32> {
        // SAFETY: a query with no arguments.
        let version = unsafe { self.entry.try_enumerate_instance_version() }.call("vkEnumerateInstanceVersion")?;
        Ok(version.unwrap_or(vk::API_VERSION_1_0))
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        if !self.owned {
            return;
        }
        let _alone = lifecycle_lock();
        // SAFETY: every child holds an `Arc` of the instance, so none is left.
        unsafe {
            if self.messenger != vk::DebugUtilsMessengerEXT::null() {
                ext::debug_utils::Instance::new(&self.entry, &self.raw)
                    .destroy_debug_utils_messenger(self.messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}

fn contains(offered: &[vk::ExtensionProperties], name: &CStr) -> bool {
    offered.iter().any(|extension| extension.extension_name_as_c_str() == Ok(name))
}

unsafe extern "system" fn forward_message(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    handler: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that `listen` gave it.
    let (message, handler) = unsafe { ((*data).message_as_c_str(), &*handler.cast::<MessageHandler>()) };
    // A panic must not unwind into the layer.
    let _ = catch_unwind(AssertUnwindSafe(|| handler(&message.unwrap_or_default().to_string_lossy())));
    vk::FALSE
}
