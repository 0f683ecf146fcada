//! Hand-offs folded into the engine's own submits.

use std::panic::{AssertUnwindSafe, catch_unwind};

use vkcuda::{
    Backend, Error, ErrorKind, Format, Handoff, ImageDesc, QueueKind, Result, Shared,
    ash::vk::{self, ImageLayout as Layout, ImageUsageFlags as Usage},
};

use crate::{
    common::{assert_fails, on_every_backend, ran_in_child},
    engine::{Engine, Recorder},
    stir::{Stir, noise, stirred, texel_count},
};

on_every_backend!(
    each_form_makes_only_the_submits_that_it_must,
    an_image_is_found_in_each_resting_layout,
    the_data_says_what_to_wait_for_and_transfer,
    a_submit_that_fails_changes_nothing,
);

const DESC: ImageDesc = ImageDesc::new_2d(Format::R32Uint, 37, 19);

#[derive(Clone, Copy, Debug)]
enum Form {
    Calls,
    AcquireWith,
    ReleaseWith,
    BothWith,
    TurnWith,
}

/// In each frame a kernel stirs an image and a buffer. The engine reads both, and replaces the image's texels.
fn each_form_makes_only_the_submits_that_it_must(backend: Backend) -> Result<()> {
    const FRAMES: u32 = 20;
    let engine = Engine::new(backend);
    let (gpu, count) = (engine.lend(), texel_count(&DESC, 0));
    let (stir, mut stream, mut queue) = (Stir::new(&gpu)?, gpu.stream()?, gpu.queue(QueueKind::Graphics)?);

    for (form, added) in
        [(Form::Calls, 2), (Form::AcquireWith, 1), (Form::ReleaseWith, 1), (Form::BothWith, 0), (Form::TurnWith, 0)]
    {
        let (image, buffer) = (gpu.image(&DESC)?, gpu.buffer::<u32>(count, Default::default())?);
        let shared: &[&dyn Shared] = &[&image, &buffer];
        let (mut texels, mut words, mut checks) = (vec![0; count], vec![0; count], Vec::new());
        engine.spy.take();
        for frame in 0..FRAMES {
            stream.scope(|cuda| stir.image(cuda, &image).and_then(|()| stir.buffer(cuda, &buffer)))?;
            let next = noise(count, frame);
            let [found_texels, found_words, staged] = [(); 3].map(|()| engine.staging(&next));
            let draw = |commands: Recorder| {
                commands.download(image.raw(), &DESC, 0, &found_texels);
                commands.copy(buffer.raw(), found_words.raw, count);
                commands.upload(&staged, image.raw(), &DESC, 0);
            };
            let submit = |handoff: &Handoff| engine.submit(0, handoff, draw);
            // SAFETY: the engine submits all of each hand-off, to this queue.
            let fence = unsafe {
                match form {
                    Form::Calls => {
                        queue.acquire(shared)?;
                        let fence = engine.run(draw);
                        queue.release(shared).map(|()| fence)
                    }
                    Form::AcquireWith => {
                        let fence = queue.acquire_with(shared, submit)?;
                        queue.release(shared).map(|()| fence)
                    }
                    Form::ReleaseWith => queue.acquire(shared).and_then(|()| queue.release_with(shared, submit)),
                    Form::BothWith => {
                        queue.acquire_with(shared, |handoff| engine.submit(0, handoff, |_| ()))?;
                        queue.release_with(shared, submit)
                    }
                    Form::TurnWith => queue.turn_with(shared, submit),
                }
            }?;
            words = stirred(&words);
            checks.extend([(found_texels, fence, stirred(&texels)), (found_words, fence, words.clone())]);
            texels = next;
        }
        assert_eq!(engine.spy.take().len() as u32, added * FRAMES, "vkcuda's own submits with {form:?}");
        assert!(checks.iter().all(|(found, fence, expected)| engine.read(found, *fence) == *expected), "{form:?}");
    }
    Ok(())
}

fn an_image_is_found_in_each_resting_layout(backend: Backend) -> Result<()> {
    let engine = Engine::new(backend);
    let gpu = engine.lend();
    let (stir, mut stream, mut queue) = (Stir::new(&gpu)?, gpu.stream()?, gpu.queue(QueueKind::Graphics)?);
    for (layout, format, usage) in [
        (Layout::GENERAL, Format::Rgba8Unorm, Usage::STORAGE),
        (Layout::TRANSFER_SRC_OPTIMAL, Format::Rgba8Unorm, Usage::empty()),
        (Layout::TRANSFER_DST_OPTIMAL, Format::Rgba8Unorm, Usage::empty()),
        (Layout::SHADER_READ_ONLY_OPTIMAL, Format::Rgba8Unorm, Usage::SAMPLED),
        (Layout::COLOR_ATTACHMENT_OPTIMAL, Format::Rgba8Unorm, Usage::COLOR_ATTACHMENT),
        (Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL, Format::D32Float, Usage::DEPTH_STENCIL_ATTACHMENT),
        (Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL, Format::D32Float, Usage::DEPTH_STENCIL_ATTACHMENT),
    ] {
        let desc = ImageDesc::new_2d(format, 129, 127).with_usage(usage).with_resting_layout(layout);
        let (image, words) = (gpu.image(&desc)?, noise(texel_count(&desc, 0), 2));
        let (staged, found) = (engine.staging(&words), engine.staging(&words));

        queue.acquire(&[&image])?;
        engine.run(|commands| commands.upload(&staged, image.raw(), &desc, 0));
        queue.release(&[&image])?;
        stream.scope(|cuda| stir.image(cuda, &image))?;
        let read = |commands: Recorder| commands.download(image.raw(), &desc, 0, &found);
        // SAFETY: the engine submits all of the hand-off, to this queue.
        let fence = unsafe { queue.turn_with(&[&image], |handoff| engine.submit(0, handoff, read)) }?;
        assert!(engine.read(&found, fence) == stirred(&words), "{layout:?}");
    }
    for (layout, words) in [(Layout::UNDEFINED, "cannot rest"), (Layout::COLOR_ATTACHMENT_OPTIMAL, "needs the usage")] {
        assert_fails(gpu.image(&DESC.with_resting_layout(layout)), ErrorKind::InvalidInput, &[words]);
    }
    Ok(())
}

fn the_data_says_what_to_wait_for_and_transfer(backend: Backend) -> Result<()> {
    // The layer doubles a queue's signal.
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let engine = Engine::with_validation(backend, false);
    let (gpu, resting) = (engine.lend(), Layout::SHADER_READ_ONLY_OPTIMAL);
    let (mut stream, mut queue) = (gpu.stream()?, gpu.queue(QueueKind::Graphics)?);
    let image = gpu.image(&DESC.with_resting_layout(resting))?;
    let buffer = gpu.buffer::<u32>(texel_count(&DESC, 0), Default::default())?;
    let (external, family) = (vk::QUEUE_FAMILY_EXTERNAL, queue.family());
    queue.record(&[&image, &buffer], |_, _| Ok(()))?;
    stream.scope(|cuda| cuda.copy(cuda.buffer(&buffer)?.region(..)?, cuda.image(&image)?.region(0)?))?;

    let inspect = |handoff: &Handoff| {
        assert_eq!((handoff.waits().len(), handoff.signals().count()), (1, 1));
        for (barriers, families, layouts) in [
            (handoff.acquire_barriers(), [external, family], [Layout::GENERAL, resting]),
            (handoff.release_barriers(), [family, external], [resting, Layout::GENERAL]),
        ] {
            let ([of_buffer], [of_image]) = barriers else { panic!("{barriers:?}") };
            assert_eq!((of_buffer.buffer, of_image.image), (buffer.raw(), image.raw()));
            assert_eq!([of_buffer.src_queue_family_index, of_buffer.dst_queue_family_index], families);
            assert_eq!([of_image.src_queue_family_index, of_image.dst_queue_family_index], families);
            assert_eq!([of_image.old_layout, of_image.new_layout], layouts);
        }
        engine.submit(0, handoff, |_| ())
    };
    // SAFETY: the engine submits all of the hand-off, to this queue.
    unsafe { queue.turn_with(&[&image, &buffer], inspect) }?;
    queue.wait()
}

fn a_submit_that_fails_changes_nothing(backend: Backend) -> Result<()> {
    let engine = Engine::new(backend);
    let gpu = engine.lend();
    let (mut queue, buffer) = (gpu.queue(QueueKind::Graphics)?, gpu.buffer::<u32>(9, Default::default())?);
    let (shared, staged): (&[&dyn Shared], _) = (&[&buffer], engine.staging(&noise(9, 3)));
    let fail = |_: &Handoff| Err::<(), _>(Error::from(vk::Result::ERROR_OUT_OF_HOST_MEMORY));
    // SAFETY: each closure submits all of its hand-off and succeeds, or none of it.
    unsafe {
        // These forms never call the hook, so the engine may hold its lock.
        let locked = engine.queues[0].raw.lock().unwrap();
        assert_fails(queue.turn_with(shared, fail), ErrorKind::OutOfMemory, &[]);
        assert_fails(queue.acquire_with(shared, fail), ErrorKind::OutOfMemory, &[]);
        assert_fails(queue.release_with(shared, |_| -> Result<()> { unreachable!() }), ErrorKind::OutOfTurn, &[]);
        drop(locked);
        catch_unwind(AssertUnwindSafe(|| queue.turn_with(shared, |_| -> Result<()> { panic!("in a submit") })))
            .unwrap_err();

        queue.acquire_with(shared, |handoff| engine.submit(0, handoff, |it| it.copy(staged.raw, buffer.raw(), 9)))?;
        assert_fails(queue.release_with(shared, fail), ErrorKind::OutOfMemory, &[]);
        assert_fails(buffer.read(..), ErrorKind::OutOfTurn, &["queue holds it"]);
        queue.release_with(shared, |handoff| engine.submit(0, handoff, |_| ()))?;
    }
    assert_eq!(buffer.read(..)?, noise(9, 3));
    Ok(())
}
