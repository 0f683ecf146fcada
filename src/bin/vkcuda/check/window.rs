//! Presents a few frames, where there is a display.

use std::{
    env,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use vkcuda::{Gpu, Grid, Module, PresentOptions, window::Window};

const FRAMES: u32 = 60;
const SIZES: [[u32; 2]; 2] = [[256, 192], [256, 256]];
/// A window that is hidden, as on a locked screen, gets no frames.
const TIMEOUT: Duration = Duration::from_secs(20);

#[allow(unsafe_code)]
pub fn check(gpu: &Gpu, module: &Module, options: PresentOptions) -> Result<String> {
    let is_set = |name| env::var_os(name).is_some_and(|value| !value.is_empty());
    if !["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"].into_iter().any(is_set) {
        return Ok("not tried, because there is no display".into());
    }
    let (gradient, is_late) = (module.function("gradient")?, Arc::<AtomicBool>::default());
    let builder = Window::builder("vkcuda check").gpu(gpu).size(SIZES[0]).frames(u64::from(FRAMES));
    let mut window = builder.present_options(options).stop_flag(is_late.clone()).build()?;
    thread::Builder::new().spawn(move || {
        thread::sleep(TIMEOUT);
        is_late.store(true, Ordering::Release);
    })?;

    let mut drawn = 0;
    while let Some(frame) = window.next_frame()? {
        let size @ [width, height] = frame.size();
        frame.compute(|cuda, target| {
            // SAFETY: the kernel takes these arguments and checks its bounds.
            unsafe { cuda.launch(&gradient, Grid::cover(width, height), (target.surface(0)?, size, drawn)) }
        })?;
        drawn += 1;
        // Reading back waits for the device, so most frames go without, as a program's do.
        if drawn % (FRAMES / 2) == 0 {
            let row = |y| (0..width).flat_map(move |x| [x, y, 4 * (drawn - 1), 255].map(|value| value as u8));
            let is_exact = frame.read_pixels()?.into_iter().eq((0..height).flat_map(row));
            ensure!(is_exact, "the present pass drew frame {drawn} wrongly");
            frame.request_size(SIZES[1])?;
        }
    }
    ensure!(drawn == FRAMES, "the window was closed or stayed hidden after {drawn} of {FRAMES} frames");

    let presenter = window.presenter().context("the window has no presenter")?;
    let format = presenter.swapchain_format().context("the window has no swapchain")?;
    let mut text = format!("{FRAMES} frames by the {} route, as {format}", presenter.route());
    text.extend(
        presenter.relay_reason().map(|why| format!(", through {} ({})", presenter.device_name(), why.message())),
    );
    Ok(text)
}
