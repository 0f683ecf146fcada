//! What presenting needs to know about a device.
#![allow(unsafe_code)]

use ash::{khr, vk};

use super::Device;
use crate::error::Result;

impl Device {
    /// Whether a shader may write an optimally tiled image of `format` without naming the format, as BGRA needs.
    ///
    /// The device's feature promises that only for the formats that SPIR-V can name, so the format itself is asked.
    pub fn stores_unformatted(&self, format: vk::Format) -> Result<bool> {
        let is_core = self.instance.owned && self.properties.api_version >= vk::API_VERSION_1_3;
        let can_ask = is_core || !self.instance.offered(self.physical, &[khr::format_feature_flags2::NAME])?.is_empty();
        if !can_ask || !self.writes_without_format() {
            return Ok(false);
        }
        let mut features = vk::FormatProperties3::default();
        let mut all = vk::FormatProperties2::default().push_next(&mut features);
        // SAFETY: the physical device is of this instance, and knows the chained structure.
        unsafe { self.instance.raw.get_physical_device_format_properties2(self.physical, format, &mut all) };
        let needed = vk::FormatFeatureFlags2::STORAGE_IMAGE | vk::FormatFeatureFlags2::STORAGE_WRITE_WITHOUT_FORMAT;
        Ok(features.optimal_tiling_features.contains(needed))
    }
}
