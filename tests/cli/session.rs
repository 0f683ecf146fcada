//! A session in the window: its controls, its state, and the saves that go wrong.

use std::{io::Write, process::Stdio};

use anyhow::Result;
use image::{Rgba, RgbaImage};
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    isolation::{Server, eventually, isolated},
    playground::{await_numbers, await_title},
    program::{Folder, Start, demo, kernel},
    x11::Observer,
};

on_every_backend!(controls_and_keys_reach_the_kernel, state_outlasts_a_reload_until_r, a_trap_does_not_end_the_session);

const SIZE: [u32; 2] = [480, 240];

/// The window of a process that has taken over from that of `old`.
fn next_window(old: &Observer) -> Result<Observer> {
    eventually("the old window went", || (!old.exists()).then_some(()));
    Observer::find("vkcuda")
}

/// Waits until the bottom of the window has letters for which `has_colour` holds, or has none.
#[track_caller]
fn await_text(window: &Observer, is_shown: bool, has_colour: fn(&[u8]) -> bool) {
    eventually("the message changed", || {
        let lit = window.pixels(SIZE)?.chunks(4).skip(480 * 140).filter(|pixel| has_colour(pixel)).count();
        (if is_shown { lit > 100 } else { lit == 0 }).then_some(())
    });
}

fn is_red(pixel: &[u8]) -> bool {
    pixel[0] > 180 && (70..130).contains(&pixel[1])
}

fn is_yellow(pixel: &[u8]) -> bool {
    pixel[0] > 180 && (140..210).contains(&pixel[1]) && pixel[2] < 110
}

fn controls_and_keys_reach_the_kernel(backend: Backend) {
    isolated(Server::X11, || {
        let folder = Folder::new();
        let source = |top: u32, mark: u32| {
            let declarations = format!(
                "VKCUDA_SLIDER(int, level, 1, 0, {top}); VKCUDA_CHECKBOX(glow, false); VKCUDA_KEYBOARD(keys);
                VKCUDA_BUFFER(unsigned, seen, 2); VKCUDA_PASS(watch, vkcuda::grid(1).block(1));"
            );
            let watch = "__global__ void watch(vkcuda::Frame frame, Demo demo) {
                demo.seen[0] |= frame.buttons;
                demo.seen[1] += demo.keys.pressed('Q') + 10 * demo.keys.pressed(vkcuda::key::Up);
            }";
            let fields = "unsigned(demo.level), demo.glow, demo.seen[0], demo.seen[1], demo.keys.held('s')";
            demo(&declarations, watch, &format!("const unsigned fields[] = {{{fields}, {mark}}}; put(fields[x % 6]);"))
        };
        folder.write("k.cu", source(10, 1));
        let running = folder.run(backend, "k.cu --size 480x240").start();
        let window = Observer::find("vkcuda")?;
        await_numbers(&window, [1, 0, 0, 0, 0, 1]);
        eventually("the panel came", || {
            window.pixels(SIZE)?[4 * (480 * 45 + 468)..].first().filter(|&&it| it > 20).map(drop)
        });

        window.xdotool("mousemove 260 60 mousedown 1 mousemove 479 200")?;
        await_numbers(&window, [10]);
        window.xdotool("mouseup 1 mousemove 236 84 click 1 key q Up keydown s")?;
        await_numbers(&window, [10, 1, 0, 11, 1, 1]);
        window.xdotool("keyup s mousemove 20 200 click 3")?;
        await_numbers(&window, [10, 1, 2, 11, 0, 1]);

        // A value lasts for as long as its declaration, also through a restart.
        folder.write("k.cu", source(10, 2));
        await_numbers(&window, [10, 1, 2, 11, 0, 2]);
        folder.write("k.cu", source(20, 3));
        await_numbers(&window, [1, 1, 2, 11, 0, 3]);
        // The shortcut's own key does not reach the kernel.
        window.xdotool("keydown ctrl+s")?;
        await_title(&window, "saved k-001.png");
        await_numbers(&window, [1, 1, 2, 11, 0, 3]);
        std::fs::remove_file(folder.path("k-001.png"))?;
        window.xdotool("keyup ctrl+s key space ctrl+space")?;
        await_title(&window, "paused");
        window.xdotool("key ctrl+r")?;
        await_numbers(&window, [1, 1, 0, 0, 0, 3]);
        window.xdotool("keydown Escape")?;
        running.ends_with(0);
        assert_eq!(folder.names(), ["k.cu"]);
        Ok(())
    });
}

fn state_outlasts_a_reload_until_r(backend: Backend) {
    isolated(Server::X11, || {
        let folder = Folder::new();
        let source = |length: u32, first: u32| {
            let declarations = format!(
                "VKCUDA_BUFFER(unsigned, kept, 1); VKCUDA_BUFFER(unsigned, changed, {length});
                VKCUDA_BUFFER(unsigned, pixels, vkcuda::window());
                VKCUDA_START(begin, vkcuda::grid(1).block(1));
                VKCUDA_PASS(count, vkcuda::grid(1).block(1));"
            );
            let kernels = format!(
                "__device__ unsigned global = 50;
                __global__ void begin(vkcuda::Frame, Demo demo) {{ demo.kept[0] = demo.changed[0] = demo.pixels[0] = {first}; }}
                __global__ void count(vkcuda::Frame, Demo demo) {{
                    static unsigned local = 7;
                    demo.kept[0]++, demo.changed[0]++, demo.pixels[0]++, global++, demo.pixels[1] = ++local;
                }}"
            );
            let fields = "demo.kept[0], demo.changed[0], demo.pixels[0], global, demo.pixels[1]";
            demo(&declarations, &kernels, &format!("const unsigned fields[] = {{{fields}}}; put(fields[x % 5]);"))
        };
        folder.write("k.cu", source(1, 100));
        let running = folder.run(backend, "k.cu --size 64x64").start();
        let window = Observer::find("vkcuda")?;
        eventually("it ran", || (window.pixels([1, 1])?[0] > 103).then_some(()));
        window.xdotool("key space r period")?;
        await_numbers(&window, [102, 102, 102, 52, 9]);

        folder.write("k.cu", source(2, 200));
        await_numbers(&window, [102, 200, 102, 50]);
        window.resize([80, 64])?;
        eventually("it was resized", || window.pixels([80, 64]));
        window.xdotool("key period")?;
        await_numbers(&window, [103, 201, 201, 51, 8]);
        window.xdotool("key r")?;
        await_numbers(&window, [201, 201, 201, 51, 8]);
        window.xdotool("keydown q")?;
        running.ends_with(0);
        Ok(())
    });
}

#[test]
fn a_click_during_a_slow_kernel_reaches_the_next() {
    isolated(Server::X11, || {
        let folder = Folder::new();
        let watch = "__global__ void watch(vkcuda::Frame frame, Demo demo) {
            demo.seen[0] |= frame.buttons;
            for (int nth = 0; nth < 900; nth++) __nanosleep(1000000);
        }";
        let declarations = "VKCUDA_BUFFER(unsigned, seen, 1); VKCUDA_PASS(watch, vkcuda::grid(1).block(1));";
        folder.write("k.cu", demo(declarations, watch, "put(10 + demo.seen[0]);"));
        let _running = folder.run(Backend::Cpu, "k.cu --size 480x240").start();
        let window = Observer::find("vkcuda")?;
        await_numbers(&window, [10]);
        window.xdotool("mousemove 20 20 sleep 0.2 click 3")?;
        await_numbers(&window, [12]);
        Ok(())
    });
}

#[test]
fn errors_and_warnings_show_in_the_window_from_the_first_compile() {
    isolated(Server::X11, || {
        let folder = Folder::with_kernel("put(oops);");
        let running = folder.run(Backend::Cpu, "k.cu --size 480x240").start();
        let window = Observer::find("vkcuda")?;
        await_title(&window, "compile error");
        await_text(&window, true, is_red);

        folder.write("k.cu", kernel("int spare; put(5);"));
        await_numbers(&window, [5]);
        await_text(&window, true, is_yellow);
        window.xdotool("key s")?;
        await_title(&window, "saved k-001.png");
        assert!(folder.picture("k-001.png").pixels().all(|pixel| pixel[0] == 5));
        window.xdotool("key h")?;
        await_text(&window, false, is_yellow);

        folder.write("k.cu", demo("VKCUDA_BUFFER(float4, huge, vkcuda::window(1, 9000));", "", "put(6);"));
        await_text(&window, true, is_red);
        await_numbers(&window, [5]);
        window.close()?;
        assert!(running.ends_with(0).stderr.contains("line 4, in the declaration of huge"));
        Ok(())
    });
}

/// Saves a kernel that does `harm`, and then a good one.
fn outlasts(backend: Backend, options: &str, harm: &str, cause: &str) -> Result<()> {
    let folder = Folder::new();
    let source = |harm: &str, mark: u32| {
        let fields = format!("{mark}, unsigned(demo.level), frame.input_width, frame.width");
        demo(
            "VKCUDA_SLIDER(int, level, 1, 0, 10);",
            "",
            &format!("{harm}; const unsigned all[] = {{{fields}}}; put(all[x % 4]);"),
        )
    };
    folder.write("k.cu", source("", 1));
    // A pipe can be read only once.
    let (reader, mut writer) = std::io::pipe()?;
    writer.write_all(include_bytes!("pictures/palette.png"))?;
    drop(writer);
    let running =
        folder.run(backend, &format!("k.cu --size 400x220 -i - {options}")).stdin(Stdio::from(reader)).start();
    let window = Observer::find("vkcuda")?;
    await_title(&window, " fps");
    window.resize(SIZE)?;
    await_numbers(&window, [1, 1, 4, 480]);
    eventually("the slider moved", || {
        window.xdotool("mousemove 327 60 click 1").ok()?;
        (window.pixels([2, 1])?[4] == 10).then_some(())
    });

    folder.write("k.cu", source(harm, 2));
    let window = next_window(&window)?;
    await_title(&window, "stopped by an error");
    await_text(&window, true, is_red);
    assert!(running.printed().stderr.contains(cause));
    folder.write("k.cu", source("", 3));
    await_numbers(&window, [3, 10, 4, 480]);
    await_text(&window, false, is_red);
    window.xdotool("keydown q")?;
    running.ends_with(0);
    Ok(())
}

fn a_trap_does_not_end_the_session(backend: Backend) {
    isolated(Server::X11, || outlasts(backend, "", "__trap()", "error: "));
}

// The faults below would harm a GPU, and so are for the CPU back end only.

const ENDLESS: &str = "while (frame.width) __nanosleep(1000000)";

#[test]
fn a_bad_address_does_not_end_the_session() {
    isolated(Server::X11, || outlasts(Backend::Cpu, "", "*(volatile int*)(size_t)frame.width = 1", "SIGSEGV"));
}

#[test]
fn a_trap_in_a_queue_does_not_end_the_session() {
    isolated(Server::X11, || outlasts(Backend::Cpu, "--in-queue", "__trap()", "trapped"));
}

#[test]
fn an_endless_kernel_is_given_up_at_the_timeout() {
    isolated(Server::X11, || outlasts(Backend::Cpu, "--timeout 5", ENDLESS, "has not ended"));
}

#[test]
fn an_endless_kernel_in_a_queue_is_given_up_at_the_timeout() {
    isolated(Server::X11, || outlasts(Backend::Cpu, "--in-queue --timeout 5", ENDLESS, "no progress"));
}

#[test]
fn the_window_answers_during_an_endless_kernel_and_runs_the_next_save() {
    isolated(Server::X11, || {
        let folder = Folder::with_kernel(&format!("if (frame.index == 2) {ENDLESS}; put(frame.index + 10);"));
        let running = folder.run(Backend::Cpu, "k.cu --size 480x240 --timeout 1000").start();
        let window = Observer::find("vkcuda")?;
        await_title(&window, "a kernel does not end");
        await_text(&window, true, is_red);
        await_numbers(&window, [11]);
        window.xdotool("key space")?;
        await_title(&window, "paused");

        folder.write("k.cu", kernel(&format!("if (frame.index == 2) {ENDLESS}; put(frame.index + 20);")));
        let window = next_window(&window)?;
        await_numbers(&window, [21]);
        window.close()?;
        running.ends_with(0);
        Ok(())
    });
}

#[test]
fn a_picture_is_read_again_when_it_is_saved() {
    isolated(Server::X11, || {
        let folder = Folder::with_kernel("put(tex2D<float4>(frame.input, u, v).x * 255 + 0.5f);");
        let save = |red| RgbaImage::from_pixel(red, 2, Rgba([red as u8, 0, 0, 255])).save(folder.path("in.png"));
        save(3)?;
        let _running = folder.run(Backend::Cpu, "k.cu --size 480x240 -i in.png").start();
        let window = Observer::find("vkcuda")?;
        await_numbers(&window, [3]);
        window.xdotool("key space")?;
        folder.write("in.png", "half of a picture");
        await_text(&window, true, is_red);
        await_numbers(&window, [3]);
        save(9)?;
        await_numbers(&window, [9]);
        await_text(&window, false, is_red);
        Ok(())
    });
}
