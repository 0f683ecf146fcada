//! The window, with real keys and real saves.

use std::{fs, os::unix::fs::symlink};

use rustix::process::Signal;
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    isolation::{SCREEN, Server, eventually, isolated},
    program::{Folder, Start, kernel, words},
    x11::Observer,
};

on_every_backend!(keys_and_mouse_reach_the_kernel, every_way_of_saving_reloads, a_trap_ends_a_run_of_some_frames);

#[track_caller]
pub fn await_title(window: &Observer, words: &str) -> String {
    eventually(&format!("the title said {words:?}"), || Some(window.title()).filter(|title| title.contains(words)))
}

/// Waits until the first pixels on the screen hold these numbers of 24 bits.
#[track_caller]
pub fn await_numbers<const N: usize>(window: &Observer, numbers: [u32; N]) {
    window.await_pixels([N as u32, 1], &numbers.map(|number| (number | 0xff << 24).to_le_bytes()).concat(), numbers);
}

fn keys_and_mouse_reach_the_kernel(backend: Backend) {
    isolated(Server::X11, || {
        let folder = Folder::with_kernel(
            "const unsigned count = tex2D<float4>(frame.previous, 0.001f, v).x * 255 + 1.5f;
            const unsigned fields[] = {count & 255, frame.index, unsigned(frame.time * 60 + 0.5f), frame.width,
                unsigned(frame.mouse_x), unsigned(frame.mouse_y), frame.buttons, frame.wheel > 0};
            put(fields[x % 8]);",
        );
        folder.write("k-001.png", "taken");
        let running = folder.run(backend, "k.cu --size 128x64 --trace t.json").start();
        let window = Observer::find("vkcuda: k.cu")?;
        await_title(&window, " fps");

        window.xdotool("key space")?;
        await_title(&window, "paused");
        window.xdotool("key r")?;
        await_numbers(&window, [1, 0, 0, 128]);
        // Frames go by while it is paused, and the feedback does not count them.
        await_title(&window, "paused at frame 0");
        window.xdotool("mousemove 30 20 click 4 mousedown 3 key period")?;
        await_numbers(&window, [2, 1, 1, 128, 30, 20, 2, 1]);

        window.xdotool("mouseup 3 key s")?;
        await_title(&window, "saved k-002.png");
        assert_eq!(words(&folder.picture("k-002.png"))[..4], [2, 1, 1, 128]);
        assert_eq!(folder.read("k-001.png"), b"taken");

        // Feedback outlasts a resize.
        window.resize([SCREEN[0] / 2, 80])?;
        window.xdotool("key Right")?;
        await_numbers(&window, [3, 2, 2, SCREEN[0] / 2]);

        window.xdotool("key space")?;
        eventually("it went on", || (window.pixels([2, 1])?[4] > 2).then_some(()));
        window.xdotool("key q")?;
        assert!(running.ends_with(0).stdout.contains("render"));
        assert_eq!(folder.names(), ["k-001.png", "k-002.png", "k.cu", "t.json"]);
        Ok(())
    });
}

fn every_way_of_saving_reloads(backend: Backend) {
    isolated(Server::X11, || {
        let folder = Folder::new();
        let source = |number: &str| format!("#include \"word.cuh\"\n{}", kernel(&format!("put(WORD + {number});")));
        let save_by_renaming = |name: &str, text: &str| {
            folder.write("swap", text);
            fs::rename(folder.path("swap"), folder.path(name))
        };
        folder.write("real/a.cu", source("1"));
        folder.write("real/word.cuh", "#define WORD 100");
        symlink("real/a.cu", folder.path("k.cu"))?;
        let running = folder.run(backend, "k.cu --size 64x64").start();
        let window = Observer::find("vkcuda")?;
        await_numbers(&window, [101]);

        folder.write("k.cu", source("2"));
        await_numbers(&window, [102]);
        // A paused picture is drawn again.
        window.xdotool("key space")?;
        let paused = await_title(&window, "paused");
        save_by_renaming("real/word.cuh", "#define WORD 200")?;
        await_numbers(&window, [202]);
        await_title(&window, paused.split(" | ").find(|part| part.starts_with("paused")).unwrap());

        // The error is a header that does not exist yet.
        save_by_renaming("real/a.cu", &format!("#include \"new/more.h\"\n{}", source("MORE")))?;
        await_title(&window, "compile error");
        assert!(running.printed().stderr.contains("new/more.h"));
        window.xdotool("key space")?;
        eventually("it went on", || (!window.title().contains("paused")).then_some(()));
        await_numbers(&window, [202]);
        folder.write("real/new/more.h", "#define MORE 3");
        await_numbers(&window, [203]);
        eventually("the title was clear", || (!window.title().contains("error")).then_some(()));

        running.signal(Signal::INT);
        running.ends_with(130);
        Ok(())
    });
}

fn a_trap_ends_a_run_of_some_frames(backend: Backend) {
    isolated(Server::X11, || {
        let folder = Folder::with_kernel("if (frame.index == 3) __trap(); put(1);");
        folder.run(backend, "k.cu --size 64x64 --frames 3").ends_with(0);
        folder.run(backend, "k.cu --size 64x64 --frames 99").fails(1, &["error: "]);
        Ok(())
    });
}
