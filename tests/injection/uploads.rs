//! Vulkan's copy of a module outlives the submit that uploads it. The stand-in objects to one that does not.

use vkcuda::{Backend, ErrorKind, Function, Gpu, QueueKind, Result, ash::vk};

use crate::{
    common::{assert_fails, open_for_queue},
    drivers::{Drivers, FAKE_CUDA, with_drivers},
    isolation::{Server, eventually},
    scenes::compile,
};

const MODULE: &str = "VkCuModuleNVX";

fn load(gpu: &Gpu) -> Result<Function> {
    let kernel = compile(gpu)?;
    kernel.supports_in_queue().map(|()| kernel)
}

/// With a module that has been loaded and dropped.
fn open_and_load() -> Result<Gpu> {
    let gpu = Gpu::builder().backend(Backend::Cuda).allow_in_queue(true).open()?;
    load(&gpu).map(|_| gpu)
}

fn live(drivers: &Drivers, kind: &str) -> i32 {
    drivers.live().get(kind).copied().unwrap_or(0)
}

#[test]
fn closing_frees_a_module_that_never_ran() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_and_load()?;
        gpu.close()?;
        assert_eq!(live(drivers, "VkDevice"), 0);
        Ok(())
    });
}

#[test]
fn closing_frees_it_after_cuda_is_lost() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_and_load()?;
        drivers.plan("cuStreamQuery", 1, 700, true);
        assert_fails(gpu.health(), ErrorKind::ComputeLost, &[]);
        gpu.close()?;
        assert_eq!(live(drivers, "VkDevice"), 0);
        Ok(())
    });
}

#[test]
fn closing_inside_with_raw_frees_it_on_return() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let (gpu, other) = (open_and_load()?, Gpu::new()?);
        other.queue(QueueKind::Compute)?.with_raw(|_| compile(&gpu).map(drop).map(|()| drop(gpu)))??;
        assert_eq!(live(drivers, "VkDevice"), 1);
        Ok(())
    });
}

#[test]
fn a_module_that_cannot_be_uploaded_is_never_destroyed() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_and_load()?;
        drivers.plan("vkQueueSubmit", 1, vk::Result::ERROR_DEVICE_LOST.as_raw(), true);
        assert_fails(gpu.close(), ErrorKind::VulkanLost, &["vkQueueSubmit"]);
        assert_eq!((live(drivers, MODULE), live(drivers, "VkSemaphore")), (1, 0));
        Ok(())
    });
}

#[test]
fn reloading_without_a_submit_keeps_only_the_last_module() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_for_queue(Backend::Cuda);
        (0..20).try_for_each(|_| load(&gpu).map(drop))?;
        eventually("the earlier modules were freed", || (live(drivers, MODULE) == 1).then_some(()));
        Ok(())
    });
}

#[test]
fn a_submit_uploads_a_module_unless_it_fails() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_for_queue(Backend::Cuda);
        let mut queue = gpu.queue(QueueKind::Transfer)?;
        drop(load(&gpu)?);
        drivers.plan("vkQueueSubmit", 1, vk::Result::ERROR_OUT_OF_HOST_MEMORY.as_raw(), false);
        assert!(queue.record(&[], |_, _| Ok(())).is_err());
        gpu.wait_idle()?;
        assert_eq!(live(drivers, MODULE), 1);
        queue.record(&[], |_, _| Ok(()))?;
        gpu.wait_idle()?;
        assert_eq!(live(drivers, MODULE), 0);
        Ok(())
    });
}
