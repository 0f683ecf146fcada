//! PyTorch, in another process, draws in tensors that alias shared buffers, and Vulkan shows them.
//!
//! `cargo run --release --features serde --example torch_viewer` needs an NVIDIA GPU and a Python with PyTorch.

#[path = "../common/mod.rs"]
mod common;

use std::{
    fs,
    os::{fd::OwnedFd, unix::net::UnixStream},
    path::{Path, PathBuf},
    process::{Child, Command},
    time::Duration,
};

use anyhow::Context;
use clap::Parser;
use vkcuda::{
    Buffer, Format, Gpu, Image, ImageDesc, Queue, QueueKind, Ring, Shared,
    ash::vk,
    window::{Frame, Window},
};

/// Long enough for PyTorch to start.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Shows what PyTorch draws in another process. Escape quits, and F fills the screen.
#[derive(Parser)]
struct Arguments {
    /// The Python that has PyTorch
    #[arg(long, value_name = "PROGRAM", default_value = "python3")]
    python: PathBuf,
    /// Your own copy of producer.py
    #[arg(long, value_name = "FILE.py")]
    producer: Option<PathBuf>,
    #[command(flatten)]
    common: common::Options,
}

fn main() -> anyhow::Result<()> {
    let options = Arguments::parse();
    let gpu = options.common.gpu_builder().cpu_fallback(false).open()?;
    let (socket, other_end) = UnixStream::pair()?;
    let scripts = tempfile::tempdir()?;
    let mut producer = start_producer(&options, scripts.path(), other_end)?;

    let frames = options.common.frame_limit();
    let shown = options.common.show(Window::builder("torch_viewer"), &gpu, |gpu, size| view(gpu, size, socket, frames));
    // The link is closed by now, which ends the producer.
    let status = producer.wait()?;
    shown.with_context(|| format!("the producer ended with {status}"))?;
    gpu.close()?;
    common::check_validation()
}

fn view(
    gpu: &Gpu,
    [width, height]: [u32; 2],
    socket: UnixStream,
    frames: Option<u64>,
) -> vkcuda::Result<impl FnMut(&mut Frame) -> vkcuda::Result<()> + use<>> {
    let mut buffers = Ring::new(3, || gpu.buffer::<[u8; 4]>((width * height) as usize, Default::default()))?;
    let mut images = Ring::new(3, || gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, width, height)))?;
    let mut queue = gpu.queue(QueueKind::Transfer)?;

    let exported: Vec<_> = buffers.items().iter().map(|buffer| buffer as &dyn Shared).collect();
    let (mut link, export) = gpu.export(&exported)?;
    export.with_note(format!("{width} {height}")).send(&socket, TIMEOUT)?;
    buffers.items().iter().try_for_each(|buffer| link.give(&[buffer]))?;

    Ok(move |frame: &mut Frame| {
        let (buffer, image) = (buffers.advance(), images.advance());
        link.take(&[buffer], TIMEOUT)?;
        copy(&mut queue, buffer, image)?;
        if frames == Some(frame.index() + 1) {
            // Never save a picture that a dying producer left half drawn.
            link.wait()?;
        } else {
            link.give(&[buffer])?;
        }
        frame.show(image)
    })
}

fn copy(queue: &mut Queue, buffer: &Buffer<[u8; 4]>, image: &Image) -> vkcuda::Result<()> {
    let [width, height] = image.size();
    let layers = vk::ImageSubresourceLayers::default().aspect_mask(vk::ImageAspectFlags::COLOR).layer_count(1);
    let whole =
        vk::BufferImageCopy::default().image_subresource(layers).image_extent(vk::Extent2D { width, height }.into());
    queue.record(&[buffer, image], |device, commands| {
        // SAFETY: this turn holds both, and the buffer has one texel for each of the image's.
        unsafe {
            device.cmd_copy_buffer_to_image(commands, buffer.raw(), image.raw(), vk::ImageLayout::GENERAL, &[whole])
        };
        Ok(())
    })
}

/// Runs the producer with `socket` as its standard input. The scripts are embedded, so this runs from any folder.
fn start_producer(options: &Arguments, folder: &Path, socket: UnixStream) -> anyhow::Result<Child> {
    let built_in = folder.join("producer.py");
    fs::write(&built_in, include_str!("producer.py"))?;
    // This one module of the Python package is enough. An installed package is taken in its place.
    fs::create_dir(folder.join("vkcuda"))?;
    fs::write(folder.join("vkcuda/importer.py"), include_str!("../../python/vkcuda/importer.py"))?;
    let mut command = Command::new(&options.python);
    command.arg("--").arg(options.producer.as_ref().unwrap_or(&built_in)).stdin(OwnedFd::from(socket));
    let inherited = std::env::var_os("PYTHONPATH");
    let path = std::env::join_paths(inherited.iter().flat_map(std::env::split_paths).chain([folder.into()]))?;
    command.env("PYTHONPATH", path).spawn().with_context(|| format!("cannot run {}", options.python.display()))
}
