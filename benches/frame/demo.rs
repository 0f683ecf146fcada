//! The demo's frame rate on the two slow routes: the CPU back end, and the relay.

use std::{collections::HashSet, fs, io, mem, thread, time::Instant};

use anyhow::{Result, ensure};
use vkcuda::{Backend, CudaImage, Format, Function, Gpu, Grid, ImageDesc, Presenter, Ring, Scope, Source};

use crate::report::{Column, Report};

const FRAMES: u32 = 60;
/// The first frames compile pipelines and open the window.
const WARM_FRAMES: u32 = 5;
const COLUMNS: &[Column] = &[("size", 9), ("cores", 5), ("frames_per_s", 12)];

fn compile(gpu: &Gpu) -> Result<Function> {
    let source = Source::new("demo.cu", include_str!("../../shaders/examples/demo.cu")).with_fast_math(true);
    Ok(gpu.compile(source)?.function("render")?)
}

fn draw(cuda: &Scope, target: &CudaImage<'_>, render: &Function, frame: u32) -> vkcuda::Result<()> {
    let (surface, [width, height]) = (target.surface(0)?, target.size());
    // A `vkcuda::Frame` with no mouse and no textures.
    let mut words = [0u32; 32];
    let [time, delta] = [frame as f32 / 60.0, 1.0 / 60.0].map(f32::to_bits);
    words[..6].copy_from_slice(&[width, height, frame, time, delta, target.desc().format() as u32]);
    // SAFETY: the kernel takes these two arguments, checks its bounds, and reads no texture.
    unsafe { cuda.launch(render, Grid::cover(width, height), (surface, words)) }
}

/// Adds a table with the rate of `FRAMES` frames since `start`, and gives that rate.
fn note_rate(report: &mut Report, name: &'static str, [width, height]: [u32; 2], start: Instant) -> Result<f64> {
    let rate = f64::from(FRAMES) / start.elapsed().as_secs_f64();
    report.table(name, COLUMNS);
    report.row(&[format!("{width}x{height}").into(), thread::available_parallelism()?.get().into(), rate.into()]);
    Ok(rate)
}

/// Confines this thread, and the threads that it starts from now on, to one hardware thread on each of two cores.
fn keep_to_two_cores() -> Result<()> {
    let (size, mut seen) = (size_of::<libc::cpu_set_t>(), HashSet::new());
    let is_new_core = |cpu: &usize| {
        let siblings = fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"));
        siblings.map_or(true, |siblings| seen.insert(siblings))
    };
    // SAFETY: zeros are an empty set, which has `size` bytes and room for `CPU_SETSIZE` cores.
    unsafe {
        let [mut allowed, mut two]: [libc::cpu_set_t; 2] = mem::zeroed();
        ensure!(libc::sched_getaffinity(0, size, &mut allowed) == 0, io::Error::last_os_error());
        let cpus = (0..libc::CPU_SETSIZE as usize).filter(|&cpu| libc::CPU_ISSET(cpu, &allowed));
        cpus.filter(is_new_core).take(2).for_each(|cpu| libc::CPU_SET(cpu, &mut two));
        ensure!(libc::sched_setaffinity(0, size, &two) == 0, io::Error::last_os_error());
    }
    Ok(())
}

pub fn measure_cpu(report: &mut Report) -> Result<()> {
    keep_to_two_cores()?;
    let (gpu, size) = (Gpu::builder().backend(Backend::Cpu).open()?, [640, 360]);
    let (render, mut stream, mut presenter) = (compile(&gpu)?, gpu.stream()?, Presenter::offscreen(&gpu, size)?);
    let mut ring = Ring::new(3, || gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, size[0], size[1])))?;
    let mut run = |frames| {
        for frame in 0..frames {
            let image = ring.advance();
            stream.scope(|cuda| draw(cuda, &cuda.image(image)?, &render, frame))?;
            presenter.present(image)?;
        }
        presenter.finish()
    };
    run(WARM_FRAMES)?;
    let start = Instant::now();
    run(FRAMES)?;
    let rate = note_rate(report, "cpu", size, start)?;
    ensure!(presenter.read_pixels()? == ring.current().read(0)?, "the last frame was presented wrongly");
    report.at_least("The demo at 640x360 on the CPU back end, two cores: frames a second", rate, 30.0);
    Ok(())
}

#[cfg(feature = "window")]
pub fn measure_relay(gpu: &Gpu, report: &mut Report) -> Result<()> {
    use vkcuda::{PresentOptions, Route, window::Window};

    let (render, options) = (compile(gpu)?, PresentOptions::new().with_route(Route::Relay).with_vsync(false));
    let builder = Window::builder("vkcuda benchmark").gpu(gpu).size(crate::design::HD).present_options(options);
    let mut window = builder.frames(u64::from(WARM_FRAMES + FRAMES)).build()?;
    let (mut start, mut drawn) = (Instant::now(), 0);
    window.run(|frame| {
        if drawn == WARM_FRAMES {
            start = Instant::now();
        }
        drawn += 1;
        frame.compute(|cuda, target| draw(cuda, target, &render, drawn))
    })?;
    ensure!(drawn == WARM_FRAMES + FRAMES, "the window was closed early");
    let rate = note_rate(report, "relay", window.size(), start)?;
    report.at_least("The demo at 1080p through the relay: frames a second", rate, 60.0);
    Ok(())
}
