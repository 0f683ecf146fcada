//! Every workaround for a driver or a layer that depends on the device, each with its cause.
#![allow(unsafe_code)]

use std::{
    os::fd::RawFd,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicBool, AtomicI32, Ordering},
    },
    time::Duration,
};

use ash::{prelude::VkResult, vk};

use super::{Instance, instance::VALIDATION_LAYER, lifecycle};
use crate::os::{Deadline, ExternalHandle, display_lacks_glx, lock};

const NVIDIA: u32 = 0x10de;

/// We do not see the exports of a borrowed device's engine, but they get the lowest free numbers.
const ABOVE_ENGINES_EXPORTS: RawFd = 768;

/// Those about the validation layer were seen with version 1.4.341, and those about NVIDIA with driver 580.
pub(crate) struct Quirks {
    /// The layer's synchronisation checks share unlocked state between submits, presents, semaphore and fence calls
    /// and destructors, and corrupt their heap when two run at once, although Vulkan allows that.
    serialises_calls: bool,
    /// The layer remembers an export by its descriptor's number, also once that is closed, and holds a later import
    /// that has the same number against it.
    renumbers_imports: bool,
    /// Above every number that an export has had.
    lowest_import: AtomicI32,
    /// The layer ignores exported semaphores, and would report races between queues that are in order. So a queue also
    /// signals a private timeline, and Vulkan waits for that one.
    pub needs_private_timelines: bool,
    /// A wait for a queue, behind one for a host signal, makes the layer look at command buffers after they are reused
    /// or freed. So where signals pass through the host, the host does that wait.
    pub hides_waits_for_queues: bool,
    /// The layer crashes when it is called during the exit, so a stream's thread stops there for good. Without the
    /// layer it runs on, because an engine may wait for it in an exit handler.
    pub halts_streams_at_exit: bool,
    /// Lavapipe has one queue, so barriers order its submits, and the layer need not be shown a wait for a queue.
    pub has_one_queue: bool,
    /// Lavapipe has no linear depth images, but lays its optimal ones out in rows all the same.
    pub has_optimal_depth_in_rows: bool,
    /// Lavapipe offers a 10-bit swapchain on an X screen of depth 30, but Mesa 22.3 then sends its frames as of depth
    /// 24, and the server drops them.
    pub loses_ten_bit_frames_on_x11: bool,
    /// NVIDIA's driver crashes in its first query about an X window, unless it found GLX at `DISPLAY` as it was loaded.
    pub crashes_on_x11: bool,
    /// CUDA's signal does not wake a thread in `vkWaitSemaphores`: NVIDIA's driver notices it only every 10 ms.
    pub polls_imported_timelines: bool,
    /// Unless the allocation is dedicated, CUDA sees the memory of NVIDIA's D16 and linear images compressed.
    pub garbles_undedicated_images: bool,
    /// At many sizes, such as 66x64, CUDA and Vulkan disagree about some bytes in the planes of a disjoint video image.
    /// Random bytes come through, so the cause may be the same: such an image cannot have a dedicated allocation.
    /// Neither the flag `ALIAS` nor the usage `STORAGE` helps.
    pub garbles_disjoint_planes: bool,
    has_foreign_submits: AtomicBool,
    /// Submits to two queues of a device at once can break the synchronisation inside NVIDIA's driver, as NVIDIA says in
    /// <https://github.com/ggml-org/llama.cpp/pull/28830>. They go one at a time on every driver, so that
    /// the tests without a GPU run the same code.
    submits: Mutex<()>,
}

impl Quirks {
    /// Notices the layer, whoever enabled it. The user submits to a device that `is_borrowed`.
    ///
    /// # Safety
    /// `physical` is of `instance`.
    pub(super) unsafe fn detect(instance: &Instance, physical: vk::PhysicalDevice, is_borrowed: bool) -> Self {
        // The driver looks once, and is loaded just before its first device is made.
        static LACKED_GLX: LazyLock<bool> = LazyLock::new(display_lacks_glx);
        // SAFETY: the caller's promise. A device's layers are, by definition, its instance's.
        let layers = unsafe { instance.raw.enumerate_device_layer_properties(physical) }.unwrap_or_default();
        let is_validated = layers.iter().any(|layer| layer.layer_name_as_c_str() == Ok(VALIDATION_LAYER));
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut all = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
        // SAFETY: as above, and every device that is listed has Vulkan 1.2.
        unsafe { instance.raw.get_physical_device_properties2(physical, &mut all) };
        let is_nvidia = all.properties.vendor_id == NVIDIA;
        let is_lavapipe = driver.driver_id == vk::DriverId::MESA_LLVMPIPE;
        Self {
            serialises_calls: is_validated,
            renumbers_imports: is_validated,
            lowest_import: ABOVE_ENGINES_EXPORTS.into(),
            needs_private_timelines: is_validated,
            hides_waits_for_queues: is_validated,
            halts_streams_at_exit: is_validated,
            has_one_queue: is_lavapipe,
            has_optimal_depth_in_rows: is_lavapipe,
            loses_ten_bit_frames_on_x11: is_lavapipe,
            crashes_on_x11: is_nvidia && *LACKED_GLX,
            polls_imported_timelines: is_nvidia,
            garbles_undedicated_images: is_nvidia,
            garbles_disjoint_planes: is_nvidia,
            has_foreign_submits: is_borrowed.into(),
            submits: Mutex::default(),
        }
    }

    /// Makes a call that must not meet another in the layer. It must not wait for another thread of this crate.
    pub fn serialised<R>(&self, call: impl FnOnce() -> R) -> R {
        // One lock serves all validated devices, because several may stand for one `VkDevice` or `VkInstance`.
        static ALONE: Mutex<()> = Mutex::new(());
        lifecycle::note_call();
        let _alone = self.serialises_calls.then(|| lock(&ALONE));
        call()
    }

    /// Makes such a call that submits, to any of the device's queues. It is not for a present, which may block until
    /// the display refreshes.
    pub(super) fn submitting<R>(&self, call: impl FnOnce() -> R) -> R {
        let _alone = lock(&self.submits);
        self.serialised(call)
    }

    /// Makes such a call that blocks for as many nanoseconds as it is given, until it is done or `timeout` has passed.
    /// Under the layer it is given none, so that other threads get their calls in.
    pub fn blocking<T>(&self, timeout: Duration, call: impl Fn(u64) -> VkResult<T>) -> VkResult<Option<T>> {
        let mut result = None;
        Deadline::after(timeout).wait(|slice| {
            match self.serialised(|| call(if self.serialises_calls { 0 } else { slice.as_nanos() as u64 })) {
                Err(vk::Result::TIMEOUT | vk::Result::NOT_READY) => {}
                outcome => result = Some(outcome?),
            }
            VkResult::Ok(result.is_some())
        })?;
        Ok(result)
    }

    /// Whether a host wait for a semaphore has to ask for its value, which is what the layer learns from.
    pub(super) fn polls_semaphores(&self) -> bool {
        self.serialises_calls
    }

    /// Call it while the descriptor is still open.
    pub(super) fn note_export(&self, fd: RawFd) {
        self.lowest_import.fetch_max(fd.saturating_add(1), Ordering::SeqCst);
    }

    /// Under the layer, an import gets a number that no export has had.
    pub(super) fn for_import(&self, mut handle: ExternalHandle) -> ExternalHandle {
        let mut tried = None;
        // Another thread may export and close a descriptor meanwhile.
        while self.renumbers_imports
            && let lowest = self.lowest_import.load(Ordering::SeqCst)
            && tried.replace(lowest) != Some(lowest)
        {
            handle = handle.renumbered(lowest);
        }
        handle
    }

    /// Notes that the user submits to this device too.
    pub fn expect_foreign_submits(&self) {
        self.has_foreign_submits.store(true, Ordering::Relaxed);
    }

    /// Whether our threads must stay out of Vulkan while the user's may be in it, because the user's own calls are not
    /// serialised with ours.
    pub fn avoids_background_calls(&self) -> bool {
        self.serialises_calls && self.has_foreign_submits.load(Ordering::Relaxed)
    }
}
