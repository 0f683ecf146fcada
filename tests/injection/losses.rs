//! CUDA or the Vulkan device is lost at some call, and everything still drops.

use vkcuda::Backend;

use crate::{
    common::open,
    drivers::{FAKE_CUDA, with_drivers},
    isolation::Server,
    scenes::Stage,
    sweep::{Failure, Sweep},
};

#[test]
fn a_loss_at_any_moment_is_reported_and_everything_drops() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        Sweep { drivers, gpu: None, api: "", failures: &[Failure::Loss], survivable: &[] }.play(
            "losing a device",
            |run| {
                let gpu = open(Backend::Cuda);
                let stage = run.step(|| Stage::new(&gpu))?;
                stage.hand_over(run)?;
                run.step(|| gpu.wait_idle())
            },
        )
    });
}
