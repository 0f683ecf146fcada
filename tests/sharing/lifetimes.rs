//! Objects may be dropped at any moment, and in any order.

use std::any::Any;

use vkcuda::{Backend, ErrorKind, QueueKind, Result, Sampler};

use crate::{
    common::{Messages, assert_fails, open, with_and_without_validation},
    kernels::{Kernels, assert_filled, words},
};

with_and_without_validation!(
    dropped_during_a_slow_kernel,
    dropped_in_every_order,
    an_image_is_replaced_mid_run,
    closing_waits_for_every_object,
    a_resource_can_have_any_number_of_samplers,
);

fn dropped_during_a_slow_kernel(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (buffer, kernels) = (gpu.buffer(1 << 16, Default::default())?, Kernels::compile(&gpu)?);
    let mut stream = gpu.stream()?;
    stream.scope(|cuda| kernels.stamp(cuda, &buffer, 1, 7, 200_000))?;
    drop((buffer, kernels, stream));

    // Were the memory freed at once, this would take its place and get the kernel's last write.
    let next = gpu.buffer::<u32>(1 << 16, Default::default())?;
    gpu.wait_idle()?;
    assert_eq!(next.read(..2)?, [0, 0]);
    Ok(())
}

fn dropped_in_every_order(backend: Backend) -> Result<()> {
    let messages = Messages::default();
    // The device goes last whatever the order, so only its handle's place in the order needs a device each.
    for place_of_gpu in 0..5 {
        let gpu = messages.builder(backend).open()?;
        let (kernels, witness) = (Kernels::compile(&gpu)?, gpu.image(&words(9, 5))?);
        let mut last_objects = None;
        for order in 0..24 {
            let (image, buffer) = (gpu.image(&words(33, 17))?, gpu.buffer(2, Default::default())?);
            let (mut stream, mut queue) = (gpu.stream()?, gpu.queue(QueueKind::Compute)?);
            stream.scope(|cuda| {
                kernels.stamp(cuda, &buffer, 1, 1, 1000)?;
                kernels.fill(cuda, &image, 0)?;
                kernels.fill(cuda, &witness, order)
            })?;
            queue.acquire(&[&image, &witness])?;
            let mut objects: Vec<Box<dyn Any>> =
                vec![Box::new(image), Box::new(buffer), Box::new(stream), Box::new(queue)];
            if order == 23 {
                last_objects = Some(objects);
                break;
            }
            for index in [order % 4, order / 4 % 3, order / 12, 0] {
                objects.remove(index as usize);
            }
            assert_filled(&witness, order);
        }
        drop((kernels, witness));
        last_objects.unwrap().insert(place_of_gpu, Box::new(gpu));
    }
    Ok(())
}

fn an_image_is_replaced_mid_run(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (kernels, mut stream, mut queue) = (Kernels::compile(&gpu)?, gpu.stream()?, gpu.queue(QueueKind::Compute)?);
    for generation in 1..=20 {
        let image = gpu.image(&words(3 * generation, 7))?;
        for frame in 0..10 {
            stream.scope(|cuda| kernels.fill(cuda, &image, generation * 10 + frame))?;
            queue.record(&[&image], |_, _| Ok(()))?;
        }
        assert_filled(&image, generation * 10 + 9);
    }
    Ok(())
}

fn closing_waits_for_every_object(backend: Backend) -> Result<()> {
    let messages = Messages::default();
    let gpu = messages.builder(backend).open()?;
    let image = gpu.image(&words(4, 4))?;
    assert_fails(gpu.clone().close(), ErrorKind::InvalidInput, &["2 objects"]);
    drop(image);
    gpu.close()
}

fn a_resource_can_have_any_number_of_samplers(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (image, kernels, mut stream) = (gpu.image(&words(8, 8))?, Kernels::compile(&gpu)?, gpu.stream()?);
    stream.scope(|cuda| {
        let (taken, fill) = (cuda.image(&image)?, kernels.0.function("fill")?);
        let surface = taken.surface(0)?;
        for border in 0..600 {
            taken.texture(&Sampler::POINT.with_border([border as f32; 4]))?;
        }
        // SAFETY: the kernel takes these arguments and checks its bounds.
        unsafe { cuda.launch(&fill, vkcuda::Grid::cover(8, 8), (surface, 8, 8, 3)) }
    })?;
    assert_filled(&image, 3);
    Ok(())
}
