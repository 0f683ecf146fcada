//! The frame loop on X11, driven from outside.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::Result;
use vkcuda::{
    Backend, ErrorKind, Gpu, Grid, PresentOptions, Route,
    window::{Button, Key, Window, WindowBuilder},
};

use crate::{
    common::open,
    heap,
    isolation::{Server, eventually, isolated},
    pattern::{Pattern, expected},
    x11::Observer,
};

const SIZE: [u32; 2] = [120, 80];

/// A window that draws the pattern on a thread of its own.
pub struct Demo {
    frames: Arc<AtomicU64>,
    pub thread: JoinHandle<vkcuda::Result<()>>,
}

impl Demo {
    pub fn start(builder: WindowBuilder, minimize_at: Option<u64>) -> Self {
        let frames = Arc::new(AtomicU64::new(0));
        let counter = frames.clone();
        let thread = thread::spawn(move || {
            builder.run(|gpu| {
                let pattern = Pattern::new(gpu)?;
                Ok(move |frame: &mut vkcuda::window::Frame| {
                    counter.fetch_add(1, Ordering::Relaxed);
                    frame.set_status("a status\0with\nodd characters");
                    if minimize_at == Some(frame.index()) {
                        frame.minimize();
                    }
                    pattern.draw(frame, frame.size()[0])
                })
            })
        });
        Self { frames, thread }
    }

    pub fn frames(&self) -> u64 {
        self.frames.load(Ordering::Relaxed)
    }

    pub fn await_standstill(&self) {
        eventually("frames stopped, with memory flat", || {
            let before = (self.frames(), heap::live_bytes());
            thread::sleep(Duration::from_millis(400));
            (self.frames() == before.0 && heap::live_bytes() <= before.1).then_some(())
        });
        assert!(!self.thread.is_finished());
    }
}

fn builder(gpu: &Gpu, name: &str, route: Option<Route>) -> WindowBuilder {
    let options = route.map_or(PresentOptions::new(), |route| PresentOptions::new().with_route(route));
    Window::builder(name).gpu(gpu).size(SIZE).present_options(options)
}

fn life_of_a_window(backend: Backend, route: Option<Route>) -> Result<()> {
    let gpu = open(backend);
    let demo = Demo::start(builder(&gpu, "life", route), None);
    let screen = Observer::find("life")?;
    screen.await_pixels(SIZE, &expected(SIZE, SIZE[0]), "the first size");
    let title = eventually("the title had the rate", || Some(screen.title()).filter(|title| title.contains(" fps")));
    assert!(title.contains("| a status with odd characters"), "{title}");
    assert_eq!(title.contains("CPU back end"), backend == Backend::Cpu, "{title}");
    assert!(route.is_none_or(|route| title.contains("relayed through") == (route == Route::Relay)), "{title}");

    for step in 0..200 {
        screen.resize([1 + step, 1 + step * 7 % 90])?;
        thread::sleep(Duration::from_millis(u64::from(step % 5)));
    }
    let size = [97, 61];
    screen.resize(size)?;
    screen.await_pixels(size, &expected(size, size[0]), "the size after the storm");

    screen.hide()?;
    demo.await_standstill();
    screen.resize(SIZE)?;
    screen.restore()?;
    screen.await_pixels(SIZE, &expected(SIZE, SIZE[0]), "the restored window");

    screen.hide()?;
    demo.await_standstill();
    screen.close()?;
    demo.thread.join().unwrap()?;
    eventually("the window went", || (!screen.exists()).then_some(()));
    Ok(())
}

#[test]
fn a_window_survives_resizes_hiding_and_closing_while_hidden() {
    isolated(Server::X11, || {
        [Route::Direct, Route::Relay].into_iter().try_for_each(|route| life_of_a_window(Backend::Cpu, Some(route)))
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_cuda_window_survives_resizes_hiding_and_closing_while_hidden() {
    isolated(Server::X11, || life_of_a_window(Backend::Cuda, None));
}

#[test]
fn a_destroyed_window_ends_the_loop_without_an_error() {
    isolated(Server::X11, || {
        let gpu = open(Backend::Cpu);
        for (route, hidden) in [(Route::Direct, true), (Route::Direct, false), (Route::Relay, false)] {
            let demo = Demo::start(builder(&gpu, "doomed", Some(route)), None);
            let screen = Observer::find("doomed")?;
            screen.await_pixels(SIZE, &expected(SIZE, SIZE[0]), route);
            if hidden {
                screen.hide()?;
                demo.await_standstill();
            }
            screen.destroy()?;
            demo.thread.join().unwrap()?;
        }
        Ok(())
    });
}

#[test]
fn two_windows_run_side_by_side() {
    isolated(Server::X11, || {
        let gpu = open(Backend::Cpu);
        let mut windows = ["one", "two"].map(|name| builder(&gpu, name, None).frames(5).build().unwrap());
        for index in 0..6 {
            for window in &mut windows {
                assert_eq!(window.next_frame()?.map(|frame| frame.index()), (index < 5).then_some(index));
            }
        }
        Ok(())
    });
}

#[test]
fn real_mouse_and_key_events_reach_the_frame() {
    isolated(Server::X11, || {
        let gpu = open(Backend::Cpu);
        let mut window = builder(&gpu, "input", None).build()?;
        window.next_frame()?;
        let screen = Observer::find("input")?;
        // Each script ends with Enter, so that all its events have come once that has.
        let mut play = |script: &str| {
            screen.xdotool(&format!("{script} key Return"))?;
            let (mut keys, mut clicked, mut wheel, mut motion) = (Vec::new(), false, 0.0, [0.0; 2]);
            let (mouse, holds_left) = eventually("Enter was pressed", || {
                let frame = window.next_frame().unwrap().unwrap();
                let mouse = frame.mouse();
                keys.extend_from_slice(frame.presses());
                assert_eq!(frame.pressed(Key::Char('S')), frame.presses().contains(&Key::Char('s')));
                assert_eq!(frame.held(Key::Char(' ')), frame.held(Key::Space));
                clicked |= mouse.pressed(Button::Right) && mouse.held(Button::Right);
                (wheel, motion) = (wheel + mouse.wheel(), [0, 1].map(|axis| motion[axis] + mouse.motion()[axis]));
                frame.pressed(Key::Enter).then(|| (mouse, frame.held(Key::Left)))
            });
            anyhow::Ok((mouse, keys, clicked, wheel, motion, holds_left))
        };

        let (mouse, keys, clicked, ..) = play("mousemove 30 20 click 3 key shift+s space F11")?;
        assert_eq!((mouse.position(), clicked), ([30.0, 20.0], true));
        assert_eq!(keys, [Key::Shift, Key::Char('s'), Key::Space, Key::Function(11), Key::Enter]);
        let (mouse, _, _, wheel, motion, holds_left) = play("mousedown 1 mousemove 50 15 click 4 keydown Left")?;
        assert_eq!((mouse.buttons(), motion, holds_left), (1, [20.0, -5.0], true));
        assert!(wheel > 0.0 && mouse.wheel_total() == wheel, "{mouse:?}");
        play("mouseup 1 keyup Left")?;
        let (mouse, .., holds_left) = play("mousemove 1 1")?;
        assert_eq!((mouse.buttons(), holds_left), (0, false));
        Ok(())
    });
}

fn kernel_fault(backend: Backend, route: Option<Route>) -> Result<()> {
    let gpu = open(backend);
    let trap = gpu.compile(r#"extern "C" __global__ void trap(int now) { if (now) __trap(); }"#)?.function("trap")?;
    let outcome = builder(&gpu, "fault", route).build()?.run(|frame| {
        let now = i32::from(frame.index() == 5);
        // SAFETY: the kernel takes one integer and touches no memory.
        frame.compute(|cuda, _| unsafe { cuda.launch(&trap, Grid::cover(1, 1), (now,)) })
    });
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::ComputeLost);
    Ok(())
}

#[test]
fn a_kernel_fault_ends_the_loop_with_its_error() {
    isolated(Server::X11, || {
        [Route::Direct, Route::Relay].into_iter().try_for_each(|route| kernel_fault(Backend::Cpu, Some(route)))
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_cuda_kernel_fault_ends_the_loop_with_its_error() {
    isolated(Server::X11, || kernel_fault(Backend::Cuda, None));
}
