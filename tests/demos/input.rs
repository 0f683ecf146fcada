//! The examples in a window, with real mouse and key events.

use std::process::Child;

use anyhow::Result;
use image::{GenericImageView, RgbaImage};
use rustix::process::{Pid, Signal, kill_process};
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    example::validated,
    isolation::{Server, eventually, isolated},
    x11::Observer,
};

on_every_backend!(
    a_drag_leaves_dye_in_the_fluid,
    the_fractal_pans_and_zooms,
    the_mouse_blurs_and_a_key_cycles_the_edges,
    a_drag_turns_the_volume,
);

#[test]
#[cfg(feature = "ui")]
fn hello_takes_a_caption() {
    assert!(include_str!("../../examples/hello_ui.rs").lines().count() <= 35);
    isolated(Server::X11, || {
        let program = crate::example::example("hello_ui").spawn()?;
        let mut running = Running { program, window: Observer::find("vkcuda plasma")? };
        eventually("the title had the caption", || {
            running.window.xdotool("mousemove 100 76 click 1 key h i").ok()?;
            std::thread::sleep(std::time::Duration::from_millis(300));
            running.window.title().contains("| hi").then_some(())
        });
        running.window.close()?;
        anyhow::ensure!(running.program.wait()?.success());
        Ok(())
    });
}

pub const SIZE: [u32; 2] = [160, 90];

pub struct Running {
    program: Child,
    pub window: Observer,
}

/// Runs `test` on an example, and then ends it with Escape. Validation must have been silent.
pub fn drive(name: &str, backend: Backend, test: impl FnOnce(&Running) -> Result<()>) {
    isolated(Server::X11, || {
        let mut running = Running { program: validated(name, backend, SIZE).spawn()?, window: Observer::find(name)? };
        running.await_title(" fps");
        test(&running)?;
        running.window.xdotool("keydown Escape")?;
        let status = running.program.wait()?;
        anyhow::ensure!(status.success(), "{name} ended with {status}");
        Ok(())
    });
}

impl Drop for Running {
    /// After a failure the example would draw on, and keep the test's output open, until its deadline.
    fn drop(&mut self) {
        if let Ok(None) = self.program.try_wait() {
            let _ = kill_process(Pid::from_child(&self.program), Signal::TERM);
        }
    }
}

impl Running {
    #[track_caller]
    fn await_title(&self, words: &str) {
        eventually(&format!("the title said {words:?}"), || self.window.title().contains(words).then_some(()));
    }

    #[track_caller]
    pub fn await_picture(&self, size: [u32; 2], what: &str, mut holds: impl FnMut(&RgbaImage) -> bool) -> RgbaImage {
        eventually(what, || RgbaImage::from_raw(size[0], size[1], self.window.pixels(size)?).filter(&mut holds))
    }

    /// Holds the button until `done` returns.
    fn drag(&self, [x, y]: [u32; 2], [to_x, to_y]: [u32; 2], done: impl FnOnce()) -> Result<()> {
        self.window.xdotool(&format!("mousemove {x} {y} mousedown 1 mousemove {to_x} {to_y}"))?;
        done();
        self.window.xdotool("mouseup 1")
    }
}

/// The brightest channel in a rectangle.
fn brightest(picture: &RgbaImage, [x, y, width, height]: [u32; 4]) -> u8 {
    picture.view(x, y, width, height).pixels().flat_map(|(.., pixel)| [pixel[0], pixel[1], pixel[2]]).max().unwrap()
}

fn a_drag_leaves_dye_in_the_fluid(backend: Backend) {
    drive("fluid", backend, |fluid| {
        let everywhere = [0, 0, SIZE[0], SIZE[1]];
        fluid.await_picture(SIZE, "the brushes left dye", |picture| brightest(picture, everywhere) > 100);
        fluid.window.xdotool("key space c")?;
        fluid.await_title("brushes off");
        fluid.await_picture(SIZE, "the water was clear", |picture| brightest(picture, everywhere) < 30);

        fluid.drag([20, 20], [30, 20], || {
            let stirred = fluid.await_picture(SIZE, "dye appeared", |picture| brightest(picture, [26, 16, 8, 8]) > 100);
            assert!(brightest(&stirred, [110, 60, 50, 30]) < 30, "dye appeared far from the mouse");
        })?;

        fluid.window.resize([201, 77])?;
        fluid.window.xdotool("key space")?;
        fluid
            .await_picture([201, 77], "dye reached the new part", |picture| brightest(picture, [165, 0, 36, 77]) > 100);
        Ok(())
    });
}

fn the_fractal_pans_and_zooms(backend: Backend) {
    drive("fractal", backend, |fractal| {
        // Zooming out as far as it goes ends the tour, wherever that has got to.
        fractal.window.xdotool("mousemove 80 45 click --repeat 200 --delay 1 5")?;
        fractal.await_title("zoom 0.3, 64 samples");
        let centre = || -> f64 {
            let title = fractal.window.title();
            title.split(" | ").nth(2).unwrap()[..8].parse().unwrap()
        };
        // The view is 8 high, so 45 pixels are 4.
        let before = centre();
        // The moves before and after are no part of the drag, even within the same frame.
        fractal.window.xdotool("mousemove 40 45 mousedown 1 mousemove 85 45 mouseup 1 mousemove 10 10")?;
        eventually("the view followed the drag", || ((centre() - before + 4.0).abs() < 1e-4).then_some(()));
        fractal.await_picture(SIZE, "the set moved right", |picture| {
            brightest(picture, [110, 30, 30, 30]) > 60 && brightest(picture, [60, 30, 30, 30]) < 60
        });

        fractal.window.xdotool("key r")?;
        fractal.await_title("-0.700000+0.000000i, zoom 1.0");
        Ok(())
    });
}

fn the_mouse_blurs_and_a_key_cycles_the_edges(backend: Backend) {
    // The greatest step between neighbours, in a band that is far from the row in focus.
    let contrast = |picture: &RgbaImage| {
        let step = |x, y| picture[(x, y)][0].abs_diff(picture[(x + 1, y)][0]);
        (55..70).flat_map(|y| (0..SIZE[0] - 1).map(move |x| step(x, y))).max().unwrap()
    };
    // The far corners lie beyond the tile.
    let corners = |picture: &RgbaImage| brightest(picture, [0, 0, 8, 4]).max(brightest(picture, [152, 0, 8, 4]));
    drive("mip_blur", backend, |blur| {
        blur.window.xdotool("mousemove 159 1")?;
        blur.await_title("level 7.0");
        blur.await_picture(SIZE, "it was blurred", |picture| contrast(picture) < 5 && corners(picture) > 60);
        blur.window.xdotool("mousemove 0 1")?;
        blur.await_title("level 0.0");
        blur.await_picture(SIZE, "it was sharp", |picture| contrast(picture) > 100);

        for (title, is_black) in
            [("Zero, address Border", true), ("Clamp, address Clamp", false), ("Trap, address Wrap", false)]
        {
            blur.window.xdotool("key b")?;
            blur.await_title(title);
            blur.await_picture(SIZE, title, |picture| (corners(picture) == 0) == is_black);
        }
        Ok(())
    });
}

fn a_drag_turns_the_volume(backend: Backend) {
    // From above, the ring reaches the top of the window.
    let top = |picture: &RgbaImage| picture.view(60, 0, 40, 8).pixels().filter(|(.., pixel)| pixel[2] > 100).count();
    drive("volume", backend, |volume| {
        volume.await_picture(SIZE, "the star shone", |picture| {
            brightest(picture, [78, 43, 4, 4]) > 240 && top(picture) < 20
        });
        volume.drag([80, 10], [80, 60], || drop(volume.await_picture(SIZE, "it turned", |picture| top(picture) > 100)))
    });
}
