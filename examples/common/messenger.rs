//! Listens to the validation layer on an instance that vkcuda did not create.

use std::ffi::c_void;

use vkcuda::ash::{self, ext::debug_utils, prelude::VkResult, vk};

type Report = Box<dyn Fn(&str) + Send + Sync>;

/// Passes on the layer's warnings and errors until it is dropped.
pub struct Messenger {
    functions: debug_utils::Instance,
    raw: vk::DebugUtilsMessengerEXT,
    /// Boxed again because the layer keeps its address.
    _report: Box<Report>,
}

impl Messenger {
    /// # Safety
    /// `instance` has `VK_EXT_debug_utils`, and outlives the result.
    pub unsafe fn new(
        entry: &ash::Entry,
        instance: &ash::Instance,
        report: impl Fn(&str) + Send + Sync + 'static,
    ) -> VkResult<Self> {
        use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Type};
        let (functions, mut report) =
            (debug_utils::Instance::new(entry, instance), Box::<Report>::new(Box::new(report)));
        let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
            .message_severity(Severity::WARNING | Severity::ERROR)
            .message_type(Type::VALIDATION | Type::PERFORMANCE)
            .pfn_user_callback(Some(forward))
            .user_data((&raw mut *report).cast());
        // SAFETY: the caller's promise, and `report` outlives the messenger.
        let raw = unsafe { functions.create_debug_utils_messenger(&info, None) }?;
        Ok(Self { functions, raw, _report: report })
    }
}

impl Drop for Messenger {
    fn drop(&mut self) {
        // SAFETY: the instance is still alive.
        unsafe { self.functions.destroy_debug_utils_messenger(self.raw, None) }
    }
}

unsafe extern "system" fn forward(
    _: vk::DebugUtilsMessageSeverityFlagsEXT,
    _: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    report: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and the pointer that it was given.
    let (message, report) = unsafe { ((*data).message_as_c_str(), &*report.cast::<Report>()) };
    report(&message.unwrap_or_default().to_string_lossy());
    vk::FALSE
}
