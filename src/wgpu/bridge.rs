//! Makes all of a `Gpu`'s submits through wgpu, which keeps its queue's lock to itself.
//!
//! A second `VkQueue` would not do: lavapipe has none, and wgpu idles the whole device when it replaces a swapchain.
#![allow(unsafe_code)]

use std::{
    collections::{BTreeSet, HashMap},
    iter,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use ash::vk;
use wgpu::hal::{api::Vulkan, vulkan as hal};

use super::{not_vulkan, now, refusal, version, wgpu};
use crate::{
    error::{Error, ErrorKind, Result},
    os::lock,
    sync::{Handoff, QueueProxy, Resource},
    vulkan::Commands,
};

pub(super) struct Bridge {
    textures: Mutex<HashMap<vk::Image, Tracked>>,
    dropped: Dropped,
    pub queue: wgpu::Queue,
    pub device: wgpu::Device,
    raw: ash::Device,
    timeout: Duration,
    /// Whether a submit has failed, so that wgpu may have work of ours that no signal follows.
    has_failed: AtomicBool,
}

/// The tracked images whose [`SharedTexture`](super::SharedTexture) has gone.
type Dropped = Arc<Mutex<Vec<vk::Image>>>;

/// Tells the bridge, as it drops, that a texture may soon be forgotten.
#[derive(Debug)]
pub(super) struct Tracking(vk::Image, Dropped);

impl Drop for Tracking {
    fn drop(&mut self) {
        lock(&self.1).push(self.0);
    }
}

/// A texture whose layout wgpu changes as it likes.
pub(super) struct Tracked {
    pub texture: wgpu::Texture,
    pub raw: vk::Image,
    pub resource: Arc<Resource>,
    /// Each of our submits begins by having wgpu put the texture in this state, and ends in its layout. So wgpu's
    /// tracker is always right, even about a texture that is used out of turn.
    pub state: wgpu::TextureUses,
    pub layout: vk::ImageLayout,
    pub aspect: vk::ImageAspectFlags,
}

impl Tracked {
    fn is_destroyed(&self) -> bool {
        // SAFETY: nothing is done through this.
        unsafe { self.texture.as_hal::<Vulkan>() }.is_none()
    }
}

impl Bridge {
    pub fn new(device: wgpu::Device, queue: wgpu::Queue, raw: ash::Device, timeout: Duration) -> Self {
        Self {
            textures: Mutex::default(),
            dropped: Dropped::default(),
            queue,
            device,
            raw,
            timeout,
            has_failed: AtomicBool::new(false),
        }
    }

    pub fn track(&self, texture: Tracked) -> Tracking {
        let raw = texture.raw;
        lock(&self.textures).insert(raw, texture);
        Tracking(raw, self.dropped.clone())
    }

    /// A shared image's texture, and the state that it rests in.
    pub fn texture_of(&self, image: vk::Image) -> Option<(wgpu::Texture, wgpu::TextureUses)> {
        lock(&self.textures).get(&image).map(|tracked| (tracked.texture.clone(), tracked.state))
    }

    /// Runs `body`, and gives wgpu's errors as its result. They would otherwise go to a handler that panics.
    pub fn checked<T>(&self, what: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
        let internal = self.device.push_error_scope(wgpu::ErrorFilter::Internal);
        let memory = self.device.push_error_scope(wgpu::ErrorFilter::OutOfMemory);
        let validation = self.device.push_error_scope(wgpu::ErrorFilter::Validation);
        let result = body();
        let kinds = [ErrorKind::InvalidInput, ErrorKind::OutOfMemory, ErrorKind::Driver];
        let errors = [validation, memory, internal].map(|scope| now(scope.pop()).flatten());
        match iter::zip(kinds, errors).find_map(|(kind, error)| Some(refusal(kind, what, &error?))) {
            Some(error) => Err(error),
            None => result,
        }
    }

    /// Fails once the device is lost or destroyed, which wgpu reports to no error scope.
    pub fn health(&self) -> Result<()> {
        if version::is_alive(&self.device) { Ok(()) } else { Err(lost()) }
    }

    /// # Safety
    /// As for [`QueueProxy::submit`].
    pub unsafe fn submit_acquire(&self, handoff: &Handoff) -> Result<()> {
        let mut record = |raw| {
            // SAFETY: the caller's promise, and `submit` gives a command buffer that is recording.
            unsafe { handoff.record_acquire(&self.raw, raw) };
            Ok(())
        };
        // SAFETY: the caller's promise.
        unsafe { self.submit(handoff, &mut record) }
    }

    fn encoder(&self) -> wgpu::CommandEncoder {
        self.device.create_command_encoder(&wgpu::CommandEncoderDescriptor { label: Some("vkcuda hand-off") })
    }

    /// Two command buffers, because an encoder takes either wgpu's commands or raw ones. Also gives the images that
    /// wgpu has destroyed its textures of.
    fn encode(
        &self,
        handoff: &Handoff,
        record: &mut dyn FnMut(vk::CommandBuffer) -> Result<()>,
    ) -> Result<([wgpu::CommandBuffer; 2], Vec<vk::Image>)> {
        let (mut transitions, mut raw) = (self.encoder(), self.encoder());

        let textures = lock(&self.textures);
        let barriers = handoff.acquire.images.iter().chain(&handoff.release.images);
        let images: BTreeSet<_> = barriers.map(|barrier| barrier.image).collect();
        let named = images.iter().filter_map(|image| textures.get(image));
        let (destroyed, alive): (Vec<_>, Vec<_>) = named.partition(|tracked| tracked.is_destroyed());
        for tracked in &alive {
            // After a pass has discarded a texture, wgpu would clear it, and with it what a kernel has written since.
            // SAFETY: the image was zeroed when it was made, so it holds nobody else's data.
            unsafe { version::mark_written(&tracked.texture) };
        }
        transitions.transition_resources(
            iter::empty(),
            (alive.iter()).map(|it| wgpu::TextureTransition { texture: &it.texture, selector: None, state: it.state }),
        );
        // Nobody knows in which layout wgpu left these, and their contents are forfeit.
        with_raw(&mut raw, |raw| {
            for Tracked { raw: image, layout, aspect, .. } in &destroyed {
                // SAFETY: the encoder is recording, and the hand-off keeps the images that it names.
                unsafe {
                    Commands::new(&self.raw, raw).transition(*image, *aspect, [vk::ImageLayout::UNDEFINED, *layout])
                };
            }
            Ok(())
        })?;
        let destroyed = destroyed.iter().map(|tracked| tracked.raw).collect();
        drop(textures);

        with_raw(&mut raw, record)?;
        Ok(([transitions.finish(), raw.finish()], destroyed))
    }

    /// wgpu's submit runs the program's callbacks once it has submitted. A panic or an error in one must not leave half
    /// a hand-off. wgpu 30 does not say when a lost device has kept it from submitting.
    fn enqueue(&self, commands: impl IntoIterator<Item = wgpu::CommandBuffer>) -> Result<()> {
        let mut outcome = Ok(None);
        let reported = self.checked("a hand-off", || {
            outcome = catch_unwind(AssertUnwindSafe(|| version::submit(&self.queue, commands)));
            Ok(())
        });
        let is_submitted = match outcome {
            Ok(index) => index.is_some_and(|index| reported.is_ok() || !version::was_refused(&self.device, index)),
            Err(_) => {
                tracing::error!("a wgpu callback panicked during a hand-off");
                self.health().is_ok()
            }
        };
        if !is_submitted {
            return reported.and(Err(lost()));
        }
        if let Err(error) = reported {
            tracing::error!("a wgpu callback failed during a hand-off: {error}");
        }
        Ok(())
    }

    /// Submits the hand-off's signals, with a command buffer that does nothing: NVIDIA's driver has been reported to
    /// hang on a submit that has none and waits for a binary semaphore, as each of wgpu's does.
    fn signal(&self, queue: &hal::Queue, handoff: &Handoff, nothing: wgpu::CommandBuffer) -> Result<()> {
        handoff.signals().for_each(|(semaphore, value)| queue.add_signal_semaphore(semaphore, Some(value)));
        let submitted = self.enqueue([nothing]);
        // What is still staged, no submit has taken.
        let left = handoff.signals().filter(|&(semaphore, _)| queue.remove_signal_semaphore(semaphore)).count();
        submitted.and_then(|()| if left == 0 { Ok(()) } else { Err(lost()) })
    }

    /// Undoes the staging of waits for a submit that failed.
    fn withdraw(&self, queue: &hal::Queue, handoff: &Handoff) {
        // Another lane may have staged the same waits, so they are taken back only if no submit can follow.
        if self
            .health()
            .and_then(|()| self.enqueue([self.checked("a hand-off", || Ok(self.encoder().finish()))?]))
            .is_err()
        {
            for (semaphore, _) in handoff.waits() {
                queue.remove_wait_semaphore(semaphore);
            }
        }
    }

    fn await_queue(&self) -> Result<()> {
        version::wait(&self.device, self.timeout)
    }

    /// Lets go of the textures that no barrier will name again, or that wgpu no longer changes.
    fn forget(&self, destroyed: &[vk::Image]) {
        let mut textures = lock(&self.textures);
        let mut done: Vec<_> = destroyed.iter().filter_map(|image| textures.remove(image)).collect();
        lock(&self.dropped).retain(|image| {
            let Some(Tracked { resource, .. }) = textures.get(image) else { return false };
            let is_done = resource.is_abandoned() && resource.ownership().holder().is_none();
            if is_done {
                done.extend(textures.remove(image));
            }
            !is_done
        });
        drop(textures);
    }
}

// SAFETY: wgpu runs its submits in order on the device's one queue, and `submit` enqueues all of a hand-off or none.
unsafe impl QueueProxy for Bridge {
    unsafe fn submit(&self, handoff: &Handoff, record: &mut dyn FnMut(vk::CommandBuffer) -> Result<()>) -> Result<()> {
        let fail = |_: &Error| self.has_failed.store(true, Ordering::Relaxed);
        let encoded = self.checked("a hand-off", || {
            Ok((self.encode(handoff, record)?, handoff.signals().next().map(|_| self.encoder().finish())))
        });
        let ((commands, destroyed), nothing) =
            encoded.or_else(|error| self.health().inspect_err(fail).and(Err(error)))?;
        // SAFETY: only semaphores are staged through this, and those that no submit has taken are taken back.
        let queue = unsafe { self.queue.as_hal::<Vulkan>() }.ok_or_else(not_vulkan)?;

        // A staged semaphore goes with the next submit, which may be another thread's. wgpu runs its submits in order,
        // so that is harmless for a wait staged before our work and for a signal staged after it.
        for (semaphore, value) in handoff.waits() {
            queue.add_wait_semaphore(semaphore, Some(value), vk::PipelineStageFlags::ALL_COMMANDS);
        }
        self.enqueue(commands).inspect_err(fail).inspect_err(|_| self.withdraw(&queue, handoff))?;
        if let Some(Err(error)) = nothing.map(|nothing| self.signal(&queue, handoff, nothing).inspect_err(fail)) {
            self.withdraw(&queue, handoff);
            // After an error the caller frees what the commands use. While they may still run, they count as a turn
            // that never ends: waits for it time out, and nothing is freed.
            return self.await_queue().map_or(Ok(()), |()| Err(error));
        }
        self.forget(&destroyed);
        Ok(())
    }

    fn drain_unsignalled(&self) -> Result<()> {
        if self.has_failed.load(Ordering::Relaxed) { self.await_queue() } else { Ok(()) }
    }
}

pub(super) fn with_raw(
    encoder: &mut wgpu::CommandEncoder,
    record: impl FnOnce(vk::CommandBuffer) -> Result<()>,
) -> Result<()> {
    // SAFETY: the command buffer is neither ended nor destroyed.
    unsafe { encoder.as_hal_mut::<Vulkan, _, _>(|encoder| record(encoder.ok_or_else(lost)?.raw_handle())) }
}

fn lost() -> Error {
    Error::new(ErrorKind::VulkanLost, "wgpu's device is lost or destroyed")
        .with_remedy("drop everything made from it and open a new one")
}
