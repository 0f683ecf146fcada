//! The Vulkan functions that the stand-in answers. Each has the contract that Vulkan gives its name.
#![allow(unsafe_op_in_unsafe_fn, reason = "these functions only follow the pointers that Vulkan's rules make valid")]

use std::{
    ffi::{CStr, c_char, c_void},
    mem::transmute,
    ptr, slice,
    sync::OnceLock,
};

use vkcuda::ash::{
    self,
    vk::{self, Handle},
};

use super::{chain::Chain, loader::REAL, stand_in};

const SUCCESS: vk::Result = vk::Result::SUCCESS;
/// The loader's own entry points, which serve every device.
static DEVICE_LOOKUP: OnceLock<vk::PFN_vkGetDeviceProcAddr> = OnceLock::new();

pub(super) unsafe extern "system" fn instance_function(
    instance: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    let real = REAL.wait()(instance, name)?;
    transmute::<*const (), vk::PFN_vkVoidFunction>(match CStr::from_ptr(name).to_bytes() {
        b"vkGetDeviceProcAddr" => {
            DEVICE_LOOKUP.get_or_init(|| transmute::<unsafe extern "system" fn(), vk::PFN_vkGetDeviceProcAddr>(real));
            device_function as _
        }
        b"vkCreateWaylandSurfaceKHR" => create_surface as _,
        b"vkDestroySurfaceKHR" => destroy_surface as _,
        b"vkGetPhysicalDeviceSurfaceSupportKHR" => support as _,
        b"vkGetPhysicalDeviceSurfaceCapabilitiesKHR" => capabilities as _,
        b"vkGetPhysicalDeviceSurfaceFormatsKHR" => formats as _,
        b"vkGetPhysicalDeviceSurfacePresentModesKHR" => modes as _,
        _ => real as _,
    })
}

unsafe extern "system" fn device_function(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    let real = DEVICE_LOOKUP.wait()(device, name)?;
    transmute::<*const (), vk::PFN_vkVoidFunction>(match CStr::from_ptr(name).to_bytes() {
        b"vkCreateSwapchainKHR" => create_swapchain as _,
        b"vkDestroySwapchainKHR" => destroy_swapchain as _,
        b"vkGetSwapchainImagesKHR" => images as _,
        b"vkAcquireNextImageKHR" => acquire as _,
        b"vkQueuePresentKHR" => present as _,
        b"vkWaitForFences" => wait_for_fences as _,
        b"vkResetFences" => reset_fences as _,
        b"vkDestroyFence" => destroy_fence as _,
        _ => real as _,
    })
}

unsafe fn list<T: Copy>(items: &[T], count: &mut u32, out: *mut T) -> vk::Result {
    if !out.is_null() {
        assert!(*count as usize >= items.len());
        out.copy_from(items.as_ptr(), items.len());
    }
    *count = items.len() as u32;
    SUCCESS
}

fn take_one(count: &mut u32) -> bool {
    count.checked_sub(1).map(|rest| *count = rest).is_some()
}

unsafe extern "system" fn create_surface(
    instance: vk::Instance,
    _: *const c_void,
    _: *const c_void,
    surface: &mut vk::SurfaceKHR,
) -> vk::Result {
    stand_in().instance = Some(ash::Instance::load(&ash::StaticFn { get_instance_proc_addr: *REAL.wait() }, instance));
    *surface = vk::SurfaceKHR::from_raw(1);
    SUCCESS
}

extern "system" fn destroy_surface(_: vk::Instance, _: vk::SurfaceKHR, _: *const c_void) {}

unsafe extern "system" fn support(
    physical: vk::PhysicalDevice,
    family: u32,
    _: vk::SurfaceKHR,
    supported: &mut vk::Bool32,
) -> vk::Result {
    let mut state = stand_in();
    let families = state.instance.as_ref().unwrap().get_physical_device_queue_family_properties(physical);
    let flags = families[family as usize].queue_flags;
    *supported = (!(state.compute_only && flags.contains(vk::QueueFlags::GRAPHICS))).into();
    if *supported == vk::TRUE {
        (state.physical, state.family) = (physical, (family, flags));
    }
    SUCCESS
}

extern "system" fn capabilities(
    _: vk::PhysicalDevice,
    _: vk::SurfaceKHR,
    offer: &mut vk::SurfaceCapabilitiesKHR,
) -> vk::Result {
    let [width, height] = stand_in().size;
    let extent = vk::Extent2D { width, height };
    *offer = vk::SurfaceCapabilitiesKHR {
        min_image_count: 2,
        max_image_count: 8,
        current_extent: extent,
        min_image_extent: extent,
        max_image_extent: extent,
        max_image_array_layers: 1,
        supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
        current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
        supported_composite_alpha: vk::CompositeAlphaFlagsKHR::OPAQUE,
        supported_usage_flags: vk::ImageUsageFlags::STORAGE | vk::ImageUsageFlags::TRANSFER_DST,
    };
    SUCCESS
}

unsafe extern "system" fn formats(
    _: vk::PhysicalDevice,
    _: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::SurfaceFormatKHR,
) -> vk::Result {
    let offer = |format: &vkcuda::Format| vk::SurfaceFormatKHR::default().format(format.to_vk());
    list(&Vec::from_iter(stand_in().formats.iter().map(offer)), count, out)
}

unsafe extern "system" fn modes(
    _: vk::PhysicalDevice,
    _: vk::SurfaceKHR,
    count: &mut u32,
    out: *mut vk::PresentModeKHR,
) -> vk::Result {
    list(&[vk::PresentModeKHR::FIFO], count, out)
}

unsafe extern "system" fn create_swapchain(
    device: vk::Device,
    info: &vk::SwapchainCreateInfoKHR<'_>,
    _: *const c_void,
    handle: &mut vk::SwapchainKHR,
) -> vk::Result {
    let mut state = stand_in();
    assert!(state.chains.keys().all(|&live| live == info.old_swapchain), "the window has a swapchain already");
    let is_refused = state.refuses_storage && info.image_usage.contains(vk::ImageUsageFlags::STORAGE);
    if is_refused || take_one(&mut state.failing_creations) {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    let chain = Chain::new(state.instance.as_ref().unwrap(), state.physical, device, state.family.0, info).unwrap();
    state.swapchains_created += 1;
    *handle = vk::SwapchainKHR::from_raw(state.swapchains_created.into());
    state.chains.insert(*handle, chain);
    SUCCESS
}

unsafe extern "system" fn destroy_swapchain(_: vk::Device, handle: vk::SwapchainKHR, _: *const c_void) {
    let mut state = stand_in();
    let frames = state.chains.remove(&handle).unwrap().destroy();
    state.frames.extend(frames);
}

unsafe extern "system" fn images(
    _: vk::Device,
    handle: vk::SwapchainKHR,
    count: &mut u32,
    out: *mut vk::Image,
) -> vk::Result {
    list(&stand_in().chains[&handle].images(), count, out)
}

unsafe extern "system" fn acquire(
    _: vk::Device,
    handle: vk::SwapchainKHR,
    timeout: u64,
    semaphore: vk::Semaphore,
    fence: vk::Fence,
    index: &mut u32,
) -> vk::Result {
    assert!(semaphore.is_null(), "the stand-in signals only fences");
    let state = &mut *stand_in();
    let chain = state.chains.get_mut(&handle).unwrap();
    if chain.size != state.size {
        return vk::Result::ERROR_OUT_OF_DATE_KHR;
    }
    let Some((free, last_frame)) = chain.acquire(timeout) else {
        return if timeout == 0 { vk::Result::NOT_READY } else { vk::Result::TIMEOUT };
    };
    *index = free;
    state.frames.extend(last_frame);
    // A submit would signal it only behind the queue's other work, and so make the host wait for that.
    state.signalled.insert(fence);
    if state.is_suboptimal { vk::Result::SUBOPTIMAL_KHR } else { SUCCESS }
}

unsafe extern "system" fn present(queue: vk::Queue, info: &vk::PresentInfoKHR<'_>) -> vk::Result {
    let state = &mut *stand_in();
    if take_one(&mut state.failing_presents) {
        return vk::Result::ERROR_UNKNOWN;
    }
    assert_eq!((info.swapchain_count, info.wait_semaphore_count), (1, 1));
    state.presents += 1;
    let chain = state.chains.get_mut(&*info.p_swapchains).unwrap();
    chain.present(queue, *info.p_image_indices, *info.p_wait_semaphores, state.presents).unwrap();
    if state.is_suboptimal { vk::Result::SUBOPTIMAL_KHR } else { SUCCESS }
}

unsafe extern "system" fn wait_for_fences(
    device: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    timeout: u64,
) -> vk::Result {
    let mut state = stand_in();
    if count == 1 && state.signalled.contains(&*fences) {
        if state.withholds_images {
            return vk::Result::TIMEOUT;
        }
        state.signalled.remove(&*fences);
        return SUCCESS;
    }
    drop(state);
    let real = DEVICE_LOOKUP.wait()(device, c"vkWaitForFences".as_ptr()).unwrap();
    transmute::<unsafe extern "system" fn(), vk::PFN_vkWaitForFences>(real)(device, count, fences, all, timeout)
}

unsafe extern "system" fn reset_fences(device: vk::Device, count: u32, fences: *const vk::Fence) -> vk::Result {
    let is_pending = slice::from_raw_parts(fences, count as usize).iter().any(|it| stand_in().signalled.contains(it));
    assert!(!is_pending, "an acquire's fence was reset, and never waited for");
    let real = DEVICE_LOOKUP.wait()(device, c"vkResetFences".as_ptr()).unwrap();
    transmute::<unsafe extern "system" fn(), vk::PFN_vkResetFences>(real)(device, count, fences)
}

unsafe extern "system" fn destroy_fence(device: vk::Device, fence: vk::Fence, _: *const c_void) {
    assert!(!stand_in().signalled.contains(&fence), "an acquire's fence was destroyed, and never waited for");
    let real = DEVICE_LOOKUP.wait()(device, c"vkDestroyFence".as_ptr()).unwrap();
    transmute::<unsafe extern "system" fn(), vk::PFN_vkDestroyFence>(real)(device, fence, ptr::null());
}
