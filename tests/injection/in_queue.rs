//! What a scope in a queue records, on a stand-in that has NVIDIA's extensions and runs no kernel.

use vkcuda::{
    Backend, ErrorKind, Format, Gpu, ImageDesc, Presenter, QueueKind,
    ash::vk::{self, ImageLayout, ImageUsageFlags},
};

use crate::{
    common::{assert_fails, open_for_queue, open_with},
    drivers::{Drivers, FAKE_CUDA, set_variable, with_drivers},
    isolation::Server,
    scenes::{compile, launch},
};

const DESC: ImageDesc = ImageDesc::new_2d(Format::Rgba8Unorm, 8, 4);

/// What `body` records and submits, with `LAUNCH` in place of a launch of the arguments that it gives.
fn logged(
    drivers: &Drivers,
    gpu: &Gpu,
    body: impl FnOnce() -> vkcuda::Result<[u64; 3]>,
) -> anyhow::Result<Vec<String>> {
    gpu.wait_idle()?;
    drivers.commands();
    let ([pointer, surface, texture], on_streams) = (body()?, drivers.kernels_run());
    assert_eq!((surface >> 12, texture >> 12, on_streams), (5, 0x10_0007, 0), "the handles are not Vulkan's");
    let launch = format!("launch count 1x1x1 4x1x1 0 {pointer:x} {surface:x} {texture:x}");
    Ok(drivers.commands().into_iter().map(|line| line.replace(&launch, "LAUNCH")).collect())
}

#[test]
fn a_scope_is_one_submit_with_a_barrier_before_each_step() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_for_queue(Backend::Cuda);
        let (kernel, mut queue) = (compile(&gpu)?, gpu.queue(QueueKind::Compute)?);
        let (buffer, image) = (gpu.buffer::<u32>(4, Default::default())?, gpu.image(&DESC)?);
        let commands = logged(drivers, &gpu, || {
            queue.scope(|cuda| {
                let arguments = launch(cuda, &kernel, &buffer, &image)?;
                let words = cuda.buffer(&buffer)?;
                cuda.copy(words.region(..1)?, words.region(3..)?)?;
                assert!(cuda.raw_stream().is_err());
                launch(cuda, &kernel, &buffer, &image).map(|_| arguments)
            })
        })?;
        let expected = [
            ["acquire buffer", "acquire image 1 1"].as_slice(),
            &["order nothing shader", "LAUNCH", "order shader copy", "copy 4", "order copy shader", "LAUNCH"],
            &["release buffer", "release image 1 1", "submit 0"],
        ];
        assert_eq!(commands, expected.concat());

        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer.raw());
        // SAFETY: a shared buffer has an address on such a device.
        let address = unsafe { gpu.device().get_buffer_device_address(&info) };
        assert_eq!(queue.scope(|cuda| Ok(cuda.buffer(&buffer)?.pointer().raw()))?, address);
        assert_eq!(drivers.commands(), [""; 0], "a scope without work submits nothing");
        Ok(())
    });
}

#[test]
fn a_lone_resources_acquire_is_the_first_steps_barrier() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_for_queue(Backend::Cuda);
        let (buffer, mut queue) = (gpu.buffer::<u32>(4, Default::default())?, gpu.queue(QueueKind::Compute)?);
        buffer.write(0, &[7])?;
        gpu.wait_idle()?;
        drivers.commands();
        queue.scope(|cuda| {
            let words = cuda.buffer(&buffer)?;
            (0..2).try_for_each(|at| cuda.copy(words.region(at..=at)?, words.region(at + 1..=at + 1)?))
        })?;
        let expected = ["acquire for copy buffer", "copy 4", "order copy copy", "copy 4", "release buffer", "submit 0"];
        assert_eq!(drivers.commands(), expected);
        assert_eq!(buffer.read(..)?, [7, 7, 7, 0]);
        Ok(())
    });
}

#[test]
fn a_deferred_scope_shares_the_present_passs_submit() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_for_queue(Backend::Cuda);
        let (kernel, mut queue) = (compile(&gpu)?, gpu.queue(QueueKind::Compute)?);
        let (buffer, image) = (gpu.buffer::<u32>(4, Default::default())?, gpu.image(&DESC)?);
        let mut presenter = Presenter::offscreen(&gpu, DESC.size())?;
        let mut frame = || {
            let arguments = queue.deferred_scope(|cuda| launch(cuda, &kernel, &buffer, &image))?;
            presenter.present(&image).and_then(|_| queue.flush()).map(|()| arguments)
        };
        frame()?;
        let expected = [
            ["acquire buffer", "acquire image 1 1", "order nothing shader", "LAUNCH"].as_slice(),
            &["order shader shader", "dispatch", "release buffer", "release image 1 1", "submit 0"],
        ];
        assert_eq!(logged(drivers, &gpu, frame)?, expected.concat());
        Ok(())
    });
}

#[test]
fn an_encoder_adds_no_submit_and_leaves_layouts_as_they_were() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open_for_queue(Backend::Cuda);
        let (kernel, mut queue, mut encoder) = (compile(&gpu)?, gpu.queue(QueueKind::Graphics)?, gpu.encoder()?);
        let desc = DESC
            .with_usage(ImageUsageFlags::COLOR_ATTACHMENT)
            .with_resting_layout(ImageLayout::COLOR_ATTACHMENT_OPTIMAL);
        let (buffer, image) = (gpu.buffer::<u32>(4, Default::default())?, gpu.image(&desc)?);
        queue.acquire(&[&buffer, &image])?;
        let commands = logged(drivers, &gpu, || {
            let mut arguments = [0; 3];
            // SAFETY: the queue holds both, and everything lives until the device is idle.
            queue.record(&[], |_, commands| unsafe {
                let refused =
                    encoder.scope(commands, |cuda| launch(cuda, &kernel, &buffer, &image).and(cuda.raw_stream()));
                assert_fails(refused, ErrorKind::Unsupported, &["raw_stream"]);
                encoder.scope(commands, |cuda| launch(cuda, &kernel, &buffer, &image)).map(|given| arguments = given)
            })?;
            Ok(arguments)
        })?;
        let scope = ["transition image 2 1", "order any shader", "LAUNCH", "transition image 1 2", "order shader any"];
        assert_eq!(commands, [&["order nothing any"][..], &scope, &["submit 0"]].concat());
        Ok(gpu.wait_idle()?)
    });
}

#[test]
fn a_device_that_cannot_launch_says_why_and_uses_a_stream() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        for (variable, reason) in
            [("FAKE_NO_LAUNCHES", "lacks VK_NVX_binary_import"), ("FAKE_PASCAL", "not known for sm_60")]
        {
            set_variable(variable, "1");
            let (gpu, before) =
                (open_with(Backend::Cuda, |builder| builder.allow_in_queue(true)), drivers.kernels_run());
            assert_fails(gpu.supports_in_queue(), ErrorKind::Unsupported, &[reason]);
            let kernel = gpu.load_ptx(".version 9.0\n")?.function("count")?;
            let (buffer, image) = (gpu.buffer::<u32>(4, Default::default())?, gpu.image(&DESC)?);
            gpu.queue(QueueKind::Compute)?.scope(|cuda| launch(cuda, &kernel, &buffer, &image))?;
            assert_eq!(drivers.kernels_run(), before + 1);
            assert!(!drivers.commands().iter().any(|line| line.starts_with("launch")));
        }
        Ok(())
    });
}
