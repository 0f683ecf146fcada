//! The frame loop on Wayland, where only the window itself can ask for a change.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result};
use vkcuda::{
    Backend, Gpu, PresentOptions, Route,
    window::{Window, WindowBuilder},
};

use crate::{
    common::open,
    desktop::Demo,
    isolation::{SCREEN, Server, eventually, isolated},
    pattern::{Pattern, expected},
};

fn screenshot() -> Result<Vec<u8>> {
    let folder = tempfile::tempdir()?;
    let mut shooter = Command::new("weston-screenshooter");
    anyhow::ensure!(shooter.current_dir(folder.path()).env("XDG_PICTURES_DIR", folder.path()).status()?.success());
    Ok(image::open(folder.path().read_dir()?.next().context("no screenshot")??.path())?.into_rgba8().into_raw())
}

fn builder(gpu: &Gpu, route: Route) -> WindowBuilder {
    Window::builder("wayland").gpu(gpu).size([64, 64]).present_options(PresentOptions::new().with_route(route))
}

#[test]
fn every_route_fills_the_screen_with_exact_pixels() {
    isolated(Server::RenderingWayland, || {
        let gpu = open(Backend::Cpu);
        let pattern = Pattern::new(&gpu)?;
        for (seed, route) in (0..).zip([Route::Direct, Route::Copy, Route::Relay]) {
            let mut window = builder(&gpu, route).build()?;
            eventually("the whole screen showed the pattern", || {
                let frame = window.next_frame().unwrap().unwrap();
                pattern.draw(frame, seed).unwrap();
                frame.set_fullscreen(true);
                (frame.is_fullscreen() && screenshot().unwrap() == expected(SCREEN, seed)).then_some(())
            });
        }
        Ok(())
    });
}

/// The compositor drops a client whose buffer does not suit its scale or its full-screen size.
#[test]
fn frames_follow_the_scale_factor_through_a_storm_of_resizes() {
    isolated(Server::Wayland { scale: 2 }, || {
        let gpu = open(Backend::Cpu);
        let pattern = Pattern::new(&gpu)?;
        for (route, vsync, steps) in [(Route::Direct, true, 20), (Route::Copy, false, 200), (Route::Relay, false, 200)]
        {
            let mut window = builder(&gpu, route).vsync(vsync).build()?;
            eventually("the scale came", || (window.next_frame().unwrap()?.scale_factor() == 2.0).then_some(()));
            let mut wanted = [128, 128];
            for step in 0..steps {
                let frame = window.next_frame()?.context("the window closed")?;
                assert_eq!(frame.size(), wanted);
                pattern.draw(frame, step)?;
                wanted = [2 + 2 * step, 2 + step * 14 % 90];
                frame.request_size(wanted)?;
            }
            for fullscreen in [true, false, true] {
                eventually("full screen changed", || {
                    let frame = window.next_frame().unwrap()?;
                    frame.set_fullscreen(fullscreen);
                    (frame.is_fullscreen() == fullscreen && (frame.size() == SCREEN) == fullscreen).then_some(())
                });
            }
        }
        Ok(())
    });
}

#[test]
fn a_minimised_window_draws_nothing_and_can_be_closed() {
    isolated(Server::Wayland { scale: 1 }, || {
        let gpu = open(Backend::Cpu);
        for (route, vsync) in [(Route::Direct, true), (Route::Relay, true), (Route::Direct, false)] {
            let stop = Arc::new(AtomicBool::new(false));
            let demo = Demo::start(builder(&gpu, route).vsync(vsync).stop_flag(stop.clone()), Some(5));
            eventually("the window ran", || (demo.frames() > 5).then_some(()));
            demo.await_standstill();
            stop.store(true, Ordering::Release);
            demo.thread.join().unwrap()?;
        }
        Ok(())
    });
}

/// On X11 lavapipe hands out the same image every time, so only here would validation see a shared semaphore.
#[test]
fn no_present_semaphore_is_signalled_while_a_swapchain_may_use_it() {
    isolated(Server::Wayland { scale: 1 }, || {
        let gpu = open(Backend::Cpu);
        let pattern = Pattern::new(&gpu)?;
        for route in [Route::Direct, Route::Relay] {
            let mut drawn = 0;
            builder(&gpu, route).vsync(false).frames(300).build()?.run(|frame| {
                drawn += 1;
                pattern.draw(frame, drawn)
            })?;
            assert_eq!(drawn, 300);
        }
        Ok(())
    });
}
