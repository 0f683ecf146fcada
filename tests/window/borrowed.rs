//! Presenting from an engine's device, whose driver calls the test can see and spoil.

use std::{
    ffi::{CStr, c_char, c_void},
    mem::{forget, transmute},
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
};

use anyhow::Result;
use vkcuda::{
    Backend, BorrowedQueue, ErrorKind, Format, Gpu, ImageDesc, Presented, Presenter, Requirements, Route,
    ash::{self, ext, khr, vk},
};

use crate::{
    isolation::Server,
    messenger::Messenger,
    pattern::{Pattern, expected},
    validation::{both_ways, is_validated},
    x11::own_window,
};

const SIZE: [u32; 2] = [64, 48];

static REAL_LOOKUP: OnceLock<vk::PFN_vkGetDeviceProcAddr> = OnceLock::new();
static REAL_SWAPCHAIN: OnceLock<khr::swapchain::DeviceFn> = OnceLock::new();
/// How many of the next calls are to fail.
static STALE_ACQUIRES: AtomicU32 = AtomicU32::new(0);
static STALE_PRESENTS: AtomicU32 = AtomicU32::new(0);
static FAILED_PRESENTS: AtomicU32 = AtomicU32::new(0);

static MESSAGES: AtomicU32 = AtomicU32::new(0);
static IDLE_CALLS: AtomicU32 = AtomicU32::new(0);

fn take(count: &AtomicU32) -> bool {
    count.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_ok()
}

unsafe extern "system" fn acquire(
    device: vk::Device,
    swapchain: vk::SwapchainKHR,
    timeout: u64,
    semaphore: vk::Semaphore,
    fence: vk::Fence,
    index: *mut u32,
) -> vk::Result {
    if take(&STALE_ACQUIRES) {
        return vk::Result::ERROR_OUT_OF_DATE_KHR;
    }
    // SAFETY: the caller's own arguments.
    unsafe { (REAL_SWAPCHAIN.wait().acquire_next_image_khr)(device, swapchain, timeout, semaphore, fence, index) }
}

unsafe extern "system" fn present(queue: vk::Queue, info: *const vk::PresentInfoKHR<'_>) -> vk::Result {
    if take(&FAILED_PRESENTS) {
        return vk::Result::ERROR_OUT_OF_HOST_MEMORY;
    }
    // A present that is out of date still waits for its semaphore.
    // SAFETY: the caller's own arguments.
    let status = unsafe { (REAL_SWAPCHAIN.wait().queue_present_khr)(queue, info) };
    if take(&STALE_PRESENTS) { vk::Result::ERROR_OUT_OF_DATE_KHR } else { status }
}

extern "system" fn idle(_: *const c_void) -> vk::Result {
    IDLE_CALLS.fetch_add(1, Relaxed);
    vk::Result::SUCCESS
}

unsafe extern "system" fn look_up(device: vk::Device, name: *const c_char) -> vk::PFN_vkVoidFunction {
    // SAFETY: the name is a C string, and the caller casts each function back to the type that its name has.
    unsafe {
        let replacement = match CStr::from_ptr(name).to_bytes() {
            b"vkAcquireNextImageKHR" => acquire as *const (),
            b"vkQueuePresentKHR" => present as *const (),
            b"vkDeviceWaitIdle" | b"vkQueueWaitIdle" => idle as *const (),
            _ => return REAL_LOOKUP.wait()(device, name),
        };
        transmute::<*const (), vk::PFN_vkVoidFunction>(replacement)
    }
}

fn report(message: &str) {
    eprintln!("{message}");
    MESSAGES.fetch_add(1, Relaxed);
}

/// A `Gpu` on an instance and a device that last as long as the process.
fn borrow(presenting: bool) -> Result<Gpu> {
    let layers = [c"VK_LAYER_KHRONOS_validation".as_ptr()];
    let mut extensions = vec![ext::debug_utils::NAME.as_ptr()];
    if presenting {
        extensions.extend([khr::surface::NAME.as_ptr(), khr::xlib_surface::NAME.as_ptr()]);
    }
    let application = vk::ApplicationInfo::default().api_version(Requirements::API_VERSION);
    let checks = [vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION];
    let mut validation = vk::ValidationFeaturesEXT::default().enabled_validation_features(&checks);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application);
    if is_validated() {
        extensions.push(ext::validation_features::NAME.as_ptr());
        info = info.push_next(&mut validation).enabled_layer_names(&layers);
    }
    let info = info.enabled_extension_names(&extensions);

    // SAFETY: the device gets what the requirements ask for, its queue is locked, and nothing is ever destroyed.
    unsafe {
        let entry = Box::leak(Box::new(ash::Entry::load()?));
        let real = entry.create_instance(&info, None)?;
        forget(Messenger::new(entry, &real, report)?);
        REAL_LOOKUP.get_or_init(|| real.fp_v1_0().get_device_proc_addr);
        let functions = ash::InstanceFnV1_0 { get_device_proc_addr: look_up, ..real.fp_v1_0().clone() };
        let instance =
            ash::Instance::from_parts_1_3(real.handle(), functions, real.fp_v1_1().clone(), real.fp_v1_3().clone());

        let requirements = Gpu::builder().backend(Backend::Cpu).requirements(entry, &instance)?;
        let requirements = if presenting { requirements.with_presenting()? } else { requirements };
        let mut features = vk::PhysicalDeviceVulkan12Features::default();
        requirements.enable_features(&mut features);
        let names: Vec<_> = requirements.extensions().iter().map(|name| name.as_ptr()).collect();
        let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues).enabled_extension_names(&names);
        let device = instance.create_device(requirements.physical_device(), &info.push_next(&mut features), None)?;
        REAL_SWAPCHAIN.get_or_init(|| khr::swapchain::Device::new(&real, &device).fp().clone());
        let queue = Mutex::new(device.get_device_queue(0, 0));
        Ok(requirements.borrow(&device, BorrowedQueue::new(0, move |body| body(*queue.lock().unwrap())))?)
    }
}

#[test]
fn the_frame_after_an_out_of_date_or_failed_one_is_right() {
    both_ways(Server::X11, || {
        let (gpu, (window, screen)) = (borrow(true)?, own_window(SIZE)?);
        let (pattern, mut stream) = (Pattern::new(&gpu)?, gpu.stream()?);
        let image = gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, SIZE[0], SIZE[1]))?;
        let mut presenter = Presenter::new(&gpu, window, SIZE)?;
        assert_eq!(presenter.route(), Route::Copy);
        let cases = [
            (&STALE_ACQUIRES, 1, Ok(Presented::Queued)),
            (&STALE_ACQUIRES, 100, Ok(Presented::Skipped)),
            (&STALE_PRESENTS, 1, Ok(Presented::Queued)),
            (&STALE_PRESENTS, 100, Ok(Presented::Skipped)),
            (&FAILED_PRESENTS, 1, Err(ErrorKind::OutOfMemory)),
        ];
        for (seed, (fault, count, outcome)) in (1..).zip(cases) {
            stream.scope(|cuda| pattern.launch(cuda, &cuda.image(&image)?, 0))?;
            fault.store(count, Relaxed);
            assert_eq!(presenter.present(&image).map_err(|error| error.kind()), outcome);
            assert!(fault.swap(0, Relaxed) < count, "the fault was not met");

            stream.scope(|cuda| pattern.launch(cuda, &cuda.image(&image)?, seed))?;
            assert_eq!(presenter.present(&image)?, Presented::Queued);
            screen.await_pixels(SIZE, &expected(SIZE, seed), seed);
        }
        drop((presenter, image, stream, pattern));
        gpu.close()?;
        assert_eq!(IDLE_CALLS.load(Relaxed), 0, "the engine's device or queue was idled");
        assert_eq!(MESSAGES.load(Relaxed), 0, "the validation layer spoke");
        Ok(())
    });
}

#[test]
fn a_device_without_a_swapchain_relays_and_says_why() {
    both_ways(Server::X11, || {
        let (gpu, (window, screen)) = (borrow(false)?, own_window(SIZE)?);
        let mut presenter = Presenter::new(&gpu, window, SIZE)?;
        assert_eq!(presenter.route(), Route::Relay);
        assert!(presenter.relay_reason().is_some_and(|reason| reason.message().contains("VK_KHR_swapchain")));
        presenter.present(&crate::pattern::upload(&gpu, Format::Rgba8Unorm, SIZE, &expected(SIZE, 3))?)?;
        screen.await_pixels(SIZE, &expected(SIZE, 3), "the relayed frame");
        assert_eq!(MESSAGES.load(Relaxed), 0, "the validation layer spoke");
        Ok(())
    });
}
