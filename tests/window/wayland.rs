//! The frame loop on Wayland, where only the window itself can ask for a change.

use std::{
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use vkcuda::{
    Backend, Format, Gpu, Image, PresentOptions, Presented, Presenter, Route,
    window::{Window, WindowBuilder},
};
use winit::{
    application::ApplicationHandler,
    event::WindowEvent,
    event_loop::{ActiveEventLoop, EventLoop},
    platform::{pump_events::EventLoopExtPumpEvents, wayland::EventLoopBuilderExtWayland},
    window::WindowId,
};

use crate::{
    desktop::Demo,
    isolation::{SCREEN, Server, eventually},
    pattern::{Pattern, expected, upload},
    validation::{both_ways, open},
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
    both_ways(Server::RenderingWayland, || {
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
    both_ways(Server::Wayland { scale: 2 }, || {
        let gpu = open(Backend::Cpu);
        let pattern = Pattern::new(&gpu)?;
        for (route, vsync, steps) in [(Route::Direct, true, 20), (Route::Copy, false, 200), (Route::Relay, false, 200)]
        {
            let mut window = builder(&gpu, route).vsync(vsync).build()?;
            eventually("the scale came", || (window.next_frame().unwrap()?.scale_factor() == 2.0).then_some(()));
            // The size is in pixels, whatever the scale.
            let mut wanted = [64, 64];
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
    both_ways(Server::Wayland { scale: 1 }, || {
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
    both_ways(Server::Wayland { scale: 1 }, || {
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

#[test]
fn a_minimised_window_holds_up_no_other_of_its_thread() {
    both_ways(Server::Wayland { scale: 1 }, || {
        let gpu = open(Backend::Cpu);
        let (mut hidden, mut shown) = (builder(&gpu, Route::Direct).build()?, builder(&gpu, Route::Direct).build()?);
        let mut unseen = 0;
        eventually("the other window drew 20 frames alone", || {
            let frame = hidden.next_frame().unwrap()?;
            if frame.index() == 5 {
                frame.minimize();
            }
            unseen = if frame.is_visible() { 0 } else { unseen + 1 };
            (shown.next_frame().unwrap()?.is_visible() && unseen >= 20).then_some(())
        });
        Ok(())
    });
}

/// The loop of the manual, in which every third frame is skipped.
struct OwnLoop {
    presenter: Presenter,
    window: Arc<winit::window::Window>,
    image: Image,
    redraws: u32,
}

impl ApplicationHandler for OwnLoop {
    fn resumed(&mut self, _: &ActiveEventLoop) {}

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        if event == WindowEvent::RedrawRequested {
            let is_empty = self.redraws.is_multiple_of(3);
            self.presenter.resize(if is_empty { [0, 0] } else { self.window.inner_size().into() }).unwrap();
            let outcome = self.presenter.present(&self.image).unwrap();
            assert!(!is_empty || outcome == Presented::Skipped);
            self.window.request_redraw();
            self.redraws += 1;
        }
    }
}

#[test]
fn a_loop_of_redraw_requests_goes_on_after_a_skipped_frame() {
    both_ways(Server::Wayland { scale: 1 }, || {
        let (gpu, mut events) = (open(Backend::Cpu), EventLoop::builder().with_any_thread(true).build()?);
        for route in [Route::Direct, Route::Relay] {
            let size = winit::dpi::PhysicalSize::new(64, 64);
            #[allow(deprecated, reason = "the loop is pumped")]
            let window =
                Arc::new(events.create_window(winit::window::Window::default_attributes().with_inner_size(size))?);
            let options = PresentOptions::new().with_route(route);
            let mut presenter = Presenter::with_options(&gpu, window.clone(), size.into(), &options)?;
            let (notified, notices) = (window.clone(), Arc::new(AtomicU32::new(0)));
            let count = notices.clone();
            presenter.set_pre_present_notify(move || {
                count.fetch_add(1, Ordering::Relaxed);
                notified.pre_present_notify();
            });
            window.request_redraw();
            let image = upload(&gpu, Format::Rgba8Unorm, [1, 1], &[255; 4])?;
            let mut own = OwnLoop { presenter, window, image, redraws: 0 };
            eventually("ten frames were shown", || {
                events.pump_app_events(Some(Duration::from_millis(10)), &mut own);
                (notices.load(Ordering::Relaxed) >= 10).then_some(())
            });
        }
        Ok(())
    });
}
