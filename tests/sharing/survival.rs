//! What must hold after any fault of a kernel.

use std::time::Duration;

use vkcuda::{Backend, ErrorKind::ComputeLost, Image, QueueKind, Result, Scope};

use crate::{
    common::{Messages, assert_fails, ran_in_child},
    kernels::{Kernels, words},
};

pub fn survives(backend: Backend, fault: impl FnOnce(&Scope, &Kernels, &Image) -> Result<()>) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let messages = Messages::default();
    // A wait that the fault does not end in time is a `Timeout`, not `ComputeLost`.
    let gpu = messages.builder(backend).timeout(Duration::from_secs(2)).open()?;
    let (image, behind, kernels) = (gpu.image(&words(8, 8))?, gpu.image(&words(8, 8))?, Kernels::compile(&gpu)?);
    let (mut stream, mut second, mut queue) = (gpu.stream()?, gpu.stream()?, gpu.queue(QueueKind::Graphics)?);

    let may_be_lost =
        |turn: Result<()>| turn.or_else(|error| if error.kind() == ComputeLost { Ok(()) } else { Err(error) });
    may_be_lost(stream.scope(|cuda| fault(cuda, &kernels, &image)))?;
    queue.record(&[&image, &behind], |_, _| Ok(()))?;
    may_be_lost(second.scope(|cuda| kernels.fill(cuda, &behind, 1)))?;
    queue.record(&[&behind], |_, _| Ok(()))?;

    let words = if backend == Backend::Cuda { ["CUDA is lost for this process"] } else { ["outside"] };
    assert_fails(queue.wait(), ComputeLost, &words);
    assert_fails(stream.scope(|_| Ok(())), ComputeLost, &words);
    assert_fails(image.read(0), ComputeLost, &words);
    assert_fails(gpu.health(), ComputeLost, &words);

    // Vulkan goes on: closing waits for these too.
    for _ in 0..300 {
        queue.record(&[&image, &behind], |_, _| Ok(()))?;
    }
    drop((image, behind, kernels, stream, second, queue));
    gpu.close()
}
