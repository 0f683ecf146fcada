//! The route for an engine that does not lend its `VkQueue`.
#![allow(unsafe_code)]

use ash::vk;

use crate::{error::Result, sync::Handoff};

/// Makes all of a [`Gpu`](crate::Gpu)'s submits through an engine that keeps its `VkQueue` to itself. Give one to
/// [`Requirements::borrow_through`](crate::Requirements::borrow_through). The wgpu integration is built on it.
///
/// It is called on your own threads, from within your calls into this crate, and on several at once. It must not call
/// into this crate itself, but for the methods of [`Handoff`].
///
/// # Safety
/// All submits go to one queue, in the order of the calls that have returned, and each method does what it says.
pub unsafe trait QueueProxy: Send + Sync {
    /// Enqueues, in this order: the hand-off's [waits](Handoff::waits), a command buffer, and its
    /// [signals](Handoff::signals). They may take several submits, between which the engine's own work may come.
    ///
    /// Call `record` once, with a primary command buffer that has begun and is outside a render pass. It records the
    /// hand-off's barriers too, so those are only for telling which resources are meant. If it fails, give its error.
    ///
    /// `record` runs the user's code, which may panic, or lead to another `submit` on this thread. So hold no lock across
    /// it, and give each call a command pool of its own.
    ///
    /// After `Ok`, all of it has been submitted to Vulkan. After an error or a panic, none of it is pending.
    ///
    /// # Safety
    /// All that the hand-off and the commands name lives until the work has finished.
    unsafe fn submit(&self, handoff: &Handoff, record: &mut dyn FnMut(vk::CommandBuffer) -> Result<()>) -> Result<()>;

    /// Called as the `Gpu` closes, once every signal has come. A proxy that may have left a wait pending with no signal
    /// behind it waits for the queue here. After an error, the `Gpu`'s objects are leaked.
    fn drain_unsignalled(&self) -> Result<()> {
        Ok(())
    }
}
