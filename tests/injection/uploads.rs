//! Vulkan's copy of a module outlives the submit that uploads it. The stand-in objects to one that does not.

use vkcuda::{Backend, Function, Gpu, QueueKind, Result, ash::vk};

use crate::{
    common::open_for_queue,
    drivers::{Drivers, FAKE_CUDA, with_drivers},
    isolation::{Server, eventually},
    scenes::compile,
};

fn load(gpu: &Gpu) -> Result<Function> {
    let kernel = compile(gpu)?;
    kernel.supports_in_queue().map(|()| kernel)
}

fn modules(drivers: &Drivers) -> i32 {
    drivers.live().get("VkCuModuleNVX").copied().unwrap_or(0)
}

#[test]
fn waiting_frees_a_module_that_never_ran() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_for_queue(Backend::Cuda);
        let queue = gpu.queue(QueueKind::Compute)?;
        drop(load(&gpu)?);
        queue.with_raw(|_| gpu.wait_idle())??;
        assert_eq!(modules(drivers), 1, "nothing can be submitted inside with_raw");
        gpu.wait_idle()?;
        assert_eq!(modules(drivers), 0);
        Ok(())
    });
}

#[test]
fn closing_frees_a_module_that_never_ran() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = Gpu::builder().backend(Backend::Cuda).allow_in_queue(true).open()?;
        drop(load(&gpu)?);
        gpu.close()?;
        assert_eq!(modules(drivers), 0);
        Ok(())
    });
}

#[test]
fn reloading_without_a_submit_keeps_only_the_last_module() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_for_queue(Backend::Cuda);
        (0..20).try_for_each(|_| load(&gpu).map(drop))?;
        eventually("the earlier modules were freed", || (modules(drivers) == 1).then_some(()));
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
        queue.with_raw(|_| gpu.wait_idle())??;
        assert_eq!(modules(drivers), 1);
        queue.record(&[], |_, _| Ok(()))?;
        drivers.commands();
        gpu.wait_idle()?;
        assert_eq!((modules(drivers), drivers.commands()), (0, vec![]));
        Ok(())
    });
}
