//! Images and buffers that Vulkan and CUDA share, and what the two have in common.

mod buffer;
mod buffer_access;
mod copier;
mod image;
mod image_access;
mod import;
mod linear;
mod part;
mod readback;
mod transfer;
mod unshared;
mod video;
mod writers;

use std::{ops::Deref, sync::Arc};

pub use self::{
    buffer::Buffer, image::Image, image_access::ImageRegion, import::EngineMemory, readback::Readback,
    video::VideoFrame,
};
pub(super) use self::{copier::Copier, image::Allowed, writers::Writers};
use super::Context;
use crate::{
    backend::Handle,
    sync::{Binding, Resource, Resources, Target},
    types::ResourceId,
};

/// An [`Image`], a [`Buffer`] or a [`VideoFrame`]: what a [`Queue`](crate::Queue) acquires and releases.
pub trait Shared: Sealed + Send + Sync {
    /// The number by which a trace knows this resource.
    fn id(&self) -> ResourceId {
        self.resource().id
    }
}

/// Unnameable outside the crate, like its methods' results.
pub trait Sealed {
    #[doc(hidden)]
    fn resource(&self) -> &Arc<Resource>;

    #[doc(hidden)]
    fn resource_kind(&self) -> Kind<'_>;
}

/// What is behind a [`Shared`].
#[derive(Debug)]
pub enum Kind<'a> {
    Image(&'a Image),
    Buffer { bytes: u64 },
}

pub(crate) fn resources<'a>(shared: &'a [&dyn Shared]) -> impl Resources<'a> {
    shared.iter().map(|shared| shared.resource())
}

/// The user's hold on a resource. Dropping it retires the resource until its last use has finished.
pub(crate) struct Keeper {
    /// Before the context, which must outlive the last reference.
    resource: Arc<Resource>,
    pub context: Arc<Context>,
}

impl Keeper {
    /// `owner` keeps the Vulkan object and its memory alive.
    pub fn new(
        context: &Arc<Context>,
        target: Target,
        binding: Option<Binding>,
        mapping: Handle,
        owner: impl Send + Sync + 'static,
    ) -> Self {
        let resource = Resource::new(context, target, binding, mapping, owner);
        Self { resource: Arc::new(resource), context: context.clone() }
    }
}

impl Deref for Keeper {
    type Target = Arc<Resource>;

    fn deref(&self) -> &Arc<Resource> {
        &self.resource
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.context.graveyard.retire_resource(self.resource.clone());
    }
}
