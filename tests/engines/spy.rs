//! A device whose function table notes every call that needs the engine's permission.

use std::{
    cell::Cell,
    collections::BTreeMap,
    ffi::c_void,
    ptr,
    sync::{Arc, Mutex},
};

use vkcuda::ash::{
    self,
    vk::{self, Handle},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Call {
    SubmitInHook,
    SubmitOutsideHook,
    Idle,
    Destroy,
}

#[derive(Clone)]
pub struct Spy {
    real: ash::Device,
    calls: Arc<Mutex<Vec<Call>>>,
}

/// By the handle of a device, or of one of its queues.
static SPIES: Mutex<BTreeMap<u64, Spy>> = Mutex::new(BTreeMap::new());

thread_local! {
    pub static IS_IN_HOOK: Cell<bool> = const { Cell::new(false) };
}

impl Spy {
    /// Gives the spy, and the device to hand over. On that one, idling and destroying are noted and not done.
    pub fn new(instance: &ash::Instance, real: &ash::Device, queues: &[vk::Queue]) -> (Self, ash::Device) {
        let spy = Self { real: real.clone(), calls: Arc::default() };
        let handles = queues.iter().map(|queue| queue.as_raw()).chain([real.handle().as_raw()]);
        SPIES.lock().unwrap().extend(handles.map(|handle| (handle, spy.clone())));
        let load = |name: &std::ffi::CStr| match name.to_bytes() {
            b"vkQueueSubmit" => submit as *const c_void,
            b"vkQueueSubmit2" => submit2 as _,
            b"vkQueueWaitIdle" | b"vkDeviceWaitIdle" => idle as _,
            b"vkDestroyDevice" => destroy as _,
            // SAFETY: the device is of this instance.
            _ => unsafe { instance.get_device_proc_addr(real.handle(), name.as_ptr()) }.map_or(ptr::null(), |f| f as _),
        };
        // SAFETY: each function has the signature of its name.
        (spy, unsafe { ash::Device::load_with(load, real.handle()) })
    }

    /// The calls since the last time.
    pub fn take(&self) -> Vec<Call> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }
}

fn note(handle: u64, call: Call) -> ash::Device {
    let spy = SPIES.lock().unwrap()[&handle].clone();
    spy.calls.lock().unwrap().push(call);
    spy.real
}

fn note_submit(queue: vk::Queue) -> ash::Device {
    note(queue.as_raw(), if IS_IN_HOOK.get() { Call::SubmitInHook } else { Call::SubmitOutsideHook })
}

unsafe extern "system" fn submit(queue: vk::Queue, n: u32, all: *const vk::SubmitInfo, fence: vk::Fence) -> vk::Result {
    // SAFETY: the caller's own arguments.
    unsafe { (note_submit(queue).fp_v1_0().queue_submit)(queue, n, all, fence) }
}

unsafe extern "system" fn submit2(
    queue: vk::Queue,
    n: u32,
    all: *const vk::SubmitInfo2,
    fence: vk::Fence,
) -> vk::Result {
    // SAFETY: the caller's own arguments.
    unsafe { (note_submit(queue).fp_v1_3().queue_submit2)(queue, n, all, fence) }
}

extern "system" fn idle(handle: usize) -> vk::Result {
    note(handle as u64, Call::Idle);
    vk::Result::SUCCESS
}

extern "system" fn destroy(device: vk::Device, _: *const vk::AllocationCallbacks) {
    note(device.as_raw(), Call::Destroy);
}
