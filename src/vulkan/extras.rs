//! The extensions and features that the user adds to a device.

use std::{
    any::{Any, type_name},
    ffi::CStr,
    sync::Arc,
};

use ash::vk;

#[derive(Clone, Default)]
pub(crate) struct Extras {
    pub extensions: Vec<&'static CStr>,
    /// At most one of each type.
    features: Vec<Arc<dyn Features>>,
}

trait Features: Any + Send + Sync {
    /// A copy, which a chain may change.
    fn link(&self) -> Box<dyn vk::ExtendsDeviceCreateInfo>;

    fn name(&self) -> &'static str;
}

impl<T: vk::ExtendsDeviceCreateInfo + Copy + Send + Sync + 'static> Features for T {
    fn link(&self) -> Box<dyn vk::ExtendsDeviceCreateInfo> {
        Box::new(*self)
    }

    fn name(&self) -> &'static str {
        let path = type_name::<T>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or(path)
    }
}

impl Extras {
    pub fn set_features<T: vk::ExtendsDeviceCreateInfo + Copy + Send + Sync + 'static>(&mut self, features: T) {
        self.take::<T>();
        self.features.push(Arc::new(features));
    }

    /// Removes the structure of this type, for the crate to add its own features to.
    pub(super) fn take<T: Copy + 'static>(&mut self) -> Option<T> {
        let as_wanted = |features: &Arc<dyn Features>| (&**features as &dyn Any).downcast_ref::<T>().copied();
        let index = self.features.iter().position(|features| as_wanted(features).is_some())?;
        as_wanted(&self.features.remove(index))
    }

    pub(super) fn links(&self) -> Vec<Box<dyn vk::ExtendsDeviceCreateInfo>> {
        self.features.iter().map(|features| (**features).link()).collect()
    }

    pub fn feature_names(&self) -> Vec<&'static str> {
        self.features.iter().map(|features| (**features).name()).collect()
    }
}
