//! Ownership of plain device children.
#![allow(unsafe_code)]

use std::{ptr, sync::Arc};

use ash::{prelude::VkResult, vk};

use super::{Device, lifecycle::lifecycle_lock};
use crate::error::{Call, Result};

pub(crate) trait Destroy: Copy {
    /// # Safety
    /// The object is a child of `device` that no pending work uses, and is not used again.
    unsafe fn destroy(self, device: &Device);
}

macro_rules! destroyed_by {
    ($($handle:ident => $function:ident,)*) => {$(
        impl Destroy for vk::$handle {
            unsafe fn destroy(self, device: &Device) {
                // SAFETY: the caller's promise.
                unsafe { device.raw.$function(self, None) }
            }
        }
    )*};
}

destroyed_by! {
    Buffer => destroy_buffer,
    CommandPool => destroy_command_pool,
    DescriptorPool => destroy_descriptor_pool,
    DescriptorSetLayout => destroy_descriptor_set_layout,
    DeviceMemory => free_memory,
    Fence => destroy_fence,
    Image => destroy_image,
    ImageView => destroy_image_view,
    Pipeline => destroy_pipeline,
    PipelineLayout => destroy_pipeline_layout,
    QueryPool => destroy_query_pool,
    Sampler => destroy_sampler,
    Semaphore => destroy_semaphore,
    ShaderModule => destroy_shader_module,
}

impl Destroy for vk::CuModuleNVX {
    unsafe fn destroy(self, device: &Device) {
        let _alone = lifecycle_lock();
        // SAFETY: the caller's promise. The object shows that the extension is on.
        unsafe { (device.binary_import.fp().destroy_cu_module_nvx)(device.raw.handle(), self, ptr::null()) }
    }
}

impl Destroy for vk::CuFunctionNVX {
    unsafe fn destroy(self, device: &Device) {
        let _alone = lifecycle_lock();
        // SAFETY: as above.
        unsafe { (device.binary_import.fp().destroy_cu_function_nvx)(device.raw.handle(), self, ptr::null()) }
    }
}

/// An object that is destroyed on drop. Whoever submits work that uses it keeps it until that work has finished.
pub(crate) struct Owned<T: Destroy> {
    pub raw: T,
    pub device: Arc<Device>,
}

impl Device {
    /// Takes over the result of the `vkCreate` function `call`.
    ///
    /// # Safety
    /// This device has just returned it, and nothing else destroys it.
    pub unsafe fn own<T: Destroy>(self: &Arc<Self>, call: &str, created: VkResult<T>) -> Result<Owned<T>> {
        Ok(Owned { raw: created.call(call)?, device: self.clone() })
    }

    /// # Safety
    /// `info` is valid for this device.
    pub unsafe fn compute_pipeline(
        self: &Arc<Self>,
        info: vk::ComputePipelineCreateInfo<'_>,
    ) -> Result<Owned<vk::Pipeline>> {
        // SAFETY: the caller's promise.
        unsafe {
            let created = self.raw.create_compute_pipelines(vk::PipelineCache::null(), &[info], None);
            self.own("vkCreateComputePipelines", created.map(|pipelines| pipelines[0]).map_err(|(_, status)| status))
        }
    }
}

impl<T: Destroy> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this is the only owner, and the type's rule is that no work is pending.
        self.device.quirks.serialised(|| unsafe { self.raw.destroy(&self.device) });
    }
}
