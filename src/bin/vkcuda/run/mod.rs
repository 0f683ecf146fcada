//! `vkcuda run`: draws a kernel's frames in a window or to files.

mod canvas;
mod compiler;
mod destination;
mod input;
mod kernel;
mod offline;
mod options;
mod output;
mod playground;
mod reload;
mod sources;

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use anyhow::{Result, ensure};
use vkcuda::{Gpu, trace::Recorder, window::Window};

pub use self::options::Options;
use self::{canvas::Canvas, destination::Destination, input::Picture, kernel::Kernel, sources::Sources};
use crate::{console, interrupt};

/// The same on every back end, so that a command saves the same picture everywhere.
const OUTPUT_SIZE: [u32; 2] = [1280, 720];
/// The latest events that a trace keeps.
const TRACE_EVENTS: usize = 1 << 18;

pub fn run(options: &Options) -> Result<()> {
    let complaints = Arc::<AtomicUsize>::default();
    // The device closes in there, so leaks count.
    draw(options, interrupt::catch()?, complaints.clone())?;
    let complaints = complaints.load(Ordering::Relaxed);
    ensure!(complaints == 0, "Vulkan's validation layer gave {complaints} messages");
    Ok(())
}

fn draw(options: &Options, stop: Arc<AtomicBool>, complaints: Arc<AtomicUsize>) -> Result<()> {
    let sources = options.source.as_deref().map(|path| Sources::find(path, &options.compiler));
    let frames = options.frames.or(options.output.is_some().then_some(1));
    let trace_file = check_destinations(options, sources.as_ref(), frames.unwrap_or(0))?;
    let source = kernel::read_source(options.source.as_deref(), &options.compiler)?;
    let picture = options.input.as_deref().map(Picture::read).transpose()?;

    let gpu = open_gpu(options, complaints)?;
    let kernel = Kernel::compile(&gpu, source, options.in_queue)?;
    let output_size = options.output.is_some().then(|| picture.as_ref().map_or(OUTPUT_SIZE, Picture::size));
    let in_queue = options.in_queue.then(|| gpu.supports_in_queue());
    if let Some(Err(reason)) = &in_queue {
        console::note(format_args!("note: the kernel runs on a stream, because {}", reason.message()));
    }
    let input = picture.unwrap_or_default().upload(&gpu)?;
    let canvas = Canvas::new(options.format.into(), input, matches!(in_queue, Some(Ok(()))));
    let name = options.source.as_deref().and_then(Path::file_name).map_or("demo".into(), |name| name.to_string_lossy());
    let mut window = (Window::builder(format!("vkcuda: {name}")).gpu(&gpu).stop_flag(stop))
        .in_queue(options.in_queue)
        .offscreen(options.output.is_some())
        .frames(frames.map(u64::from))
        .present_options(options.present_options());
    if let Some(size) = options.size.or(output_size) {
        window = window.size(size);
    }
    let mut window = window.build()?;

    let trace = trace_file.map(|file| anyhow::Ok((file, gpu.record_trace(TRACE_EVENTS)?))).transpose()?;
    let finish_trace = || trace.map_or(Ok(()), |(file, recorder)| save_trace(recorder, &file));
    match &options.output {
        Some(output) => offline::render(&mut window, canvas, &kernel, output, frames.unwrap_or(1), finish_trace),
        None => playground::play(&mut window, canvas, kernel, sources, options.in_queue).and_then(|()| finish_trace()),
    }
}

/// Refuses, before any long work, what could not or must not be written. Gives where the trace goes.
fn check_destinations(options: &Options, sources: Option<&Sources>, frames: u32) -> Result<Option<Destination>> {
    let sources = sources.into_iter().flat_map(Sources::paths).map(|path| (path, "the kernel's source"));
    let mut in_use: Vec<_> = sources.chain(options.input.as_deref().map(|path| (path, "the input picture"))).collect();
    let trace = options.trace.as_deref().map(|path| Destination::checked(path, &in_use)).transpose()?;
    in_use.extend(options.trace.as_deref().map(|path| (path, "the trace")));
    options.output.iter().try_for_each(|output| output.check(frames, &in_use))?;
    Ok(trace)
}

fn open_gpu(options: &Options, complaints: Arc<AtomicUsize>) -> Result<Gpu> {
    let mut builder = options.device.builder();
    if options.validate {
        builder = builder.validation(move |message| {
            complaints.fetch_add(1, Ordering::Relaxed);
            console::note(message);
        });
    }
    let gpu = builder.open()?;
    if let Some(reason) = gpu.fallback_reason() {
        console::note(format_args!(
            "note: using the CPU back end, because there is no usable GPU (`vkcuda info` says more): {}",
            reason.message()
        ));
    }
    Ok(gpu)
}

fn save_trace(recorder: Recorder, file: &Destination) -> Result<()> {
    let trace = recorder.finish()?;
    file.write(|writer| Ok(trace.write_chrome_json(writer)?))?;
    if file.is_standard_output() {
        console::note(trace);
        return Ok(());
    }
    console::print(trace)
}
