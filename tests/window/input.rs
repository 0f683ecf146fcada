//! The mouse and the keyboard, with real events from the X server.

use std::process::Command;

use vkcuda::{
    Backend,
    window::{
        Button, Key, KeyCode, ModifiersState, NamedKey,
        winit::event::{MouseButton, WindowEvent},
    },
};

use crate::{
    desktop::builder,
    isolation::{Server, eventually},
    validation::{both_ways, open},
    x11::Observer,
};

#[test]
fn real_mouse_and_key_events_reach_the_frame() {
    both_ways(Server::X11, || {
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
        let (mouse, _, _, wheel, motion, holds_left) =
            play("mousedown 1 mousemove 50 15 click 4 click 4 click 5 click 4 click 4 keydown Left")?;
        assert_eq!((mouse.buttons(), motion, holds_left), (1, [20.0, -5.0], true));
        assert_eq!((wheel, mouse.wheel_total()), (3.0, 3.0));
        play("mouseup 1 keyup Left")?;
        let (mouse, .., holds_left) = play("mousemove 1 1")?;
        assert_eq!((mouse.buttons(), holds_left), (0, false));
        Ok(())
    });
}

#[test]
fn a_press_keeps_its_modifiers_through_a_slow_frame() {
    both_ways(Server::X11, || {
        let gpu = open(Backend::Cpu);
        let mut window = builder(&gpu, "modifiers", None).build()?;
        window.next_frame()?;
        Observer::find("modifiers")?.xdotool("key ctrl+a b shift+c ctrl+d Return")?;
        let mut letters = Vec::new();
        eventually("Enter was pressed", || {
            let frame = window.next_frame().unwrap()?;
            letters.extend(frame.presses_with_modifiers().filter(|(key, _)| matches!(key, Key::Char(_))));
            frame.pressed(Key::Enter).then_some(())
        });
        let [control, none, shift] = [ModifiersState::CONTROL, ModifiersState::empty(), ModifiersState::SHIFT];
        let expected = [('a', control), ('b', none), ('c', shift), ('d', control)];
        assert_eq!(letters, expected.map(|(letter, modifiers)| (Key::Char(letter), modifiers)));
        Ok(())
    });
}

#[test]
fn letter_keys_have_their_latin_names_in_other_scripts() {
    both_ways(Server::X11, || {
        let gpu = open(Backend::Cpu);
        let mut window = builder(&gpu, "keys", None).build()?;
        window.next_frame()?;
        let screen = Observer::find("keys")?;
        // The server's first event from xdotool's keyboard would replace the layout.
        screen.xdotool("key Shift_L")?;
        // X numbers the keys that a US keyboard calls S, full stop, Q and semicolon in this way.
        for (layout, code, reported, in_layout) in [
            ("ru", 39, 's', 'ы'),
            ("ru", 60, '.', 'ю'),
            ("gr", 39, 's', 'σ'),
            ("fr", 24, 'a', 'a'),
            ("de", 47, 'ö', 'ö'),
        ] {
            assert!(Command::new("setxkbmap").arg(layout).status()?.success());
            window.next_frame()?;
            screen.xdotool(&format!("key {code}"))?;
            eventually("the key came", || {
                let frame = window.next_frame().unwrap()?;
                let key = frame.presses().iter().find(|key| matches!(key, Key::Char(_)))?;
                assert_eq!(*key, Key::Char(reported), "{layout}");
                assert!([reported, in_layout].map(Key::Char).iter().all(|&key| frame.pressed(key) && frame.held(key)));
                Some(())
            });
        }
        Ok(())
    });
}

#[test]
fn text_positions_and_raw_events_reach_the_frame() {
    both_ways(Server::X11, || {
        let gpu = open(Backend::Cpu);
        let mut window = builder(&gpu, "text", None).build()?;
        window.next_frame()?;
        let screen = Observer::find("text")?;
        screen.xdotool("key Shift_L")?;
        assert!(Command::new("setxkbmap").arg("fr").status()?.success());
        window.next_frame()?;
        // The keys that a US keyboard calls W, Q, 2 and C, and then Delete.
        screen.xdotool(
            "key 25 keydown 50 key 24 keyup 50 key 11 keydown 37 key 54 keyup 37 mousemove 9 9 click 8 key 119",
        )?;
        let (mut text, mut saw_position, mut saw_button) = (String::new(), false, false);
        eventually("Delete was pressed", || {
            let frame = window.next_frame().unwrap()?;
            text += frame.text();
            assert_eq!(frame.pressed(Key::At(KeyCode::KeyW)), frame.pressed(Key::Char('z')));
            saw_position |= frame.held(Key::At(KeyCode::KeyW));
            let is_back = |event: &_| matches!(event, WindowEvent::MouseInput { button: MouseButton::Back, .. });
            saw_button |= frame.events().iter().any(is_back);
            frame.presses().contains(&Key::Named(NamedKey::Delete)).then_some(())
        });
        assert_eq!((&*text, saw_position, saw_button), ("zAé", true, true));
        Ok(())
    });
}

#[test]
fn a_grabbed_cursor_moves_without_end() {
    both_ways(Server::X11, || {
        let gpu = open(Backend::Cpu);
        let mut window = builder(&gpu, "grab", None).build()?;
        window.next_frame()?;
        let screen = Observer::find("grab")?;
        screen.xdotool("mousemove 60 40")?;
        for grab in [true, false] {
            eventually("the grab changed", || {
                let frame = window.next_frame().unwrap()?;
                frame.grab_cursor(grab);
                (frame.is_cursor_grabbed() == grab).then_some(())
            });
            screen.xdotool(&format!("{}key Return", "mousemove_relative 100 3 ".repeat(10)))?;
            let mut motion = [0.0; 2];
            eventually("Enter was pressed", || {
                let frame = window.next_frame().unwrap()?;
                motion = [0, 1].map(|axis| motion[axis] + frame.mouse().motion()[axis]);
                frame.pressed(Key::Enter).then_some(())
            });
            assert_eq!(screen.cursor()?[0] < 120, grab);
            assert!(if grab { motion == [1000.0, 30.0] } else { motion[0] < 120.0 }, "{motion:?}");
        }
        Ok(())
    });
}

#[test]
fn a_dropped_file_is_reported_for_one_frame() {
    both_ways(Server::X11, || {
        let (gpu, folder) = (open(Backend::Cpu), tempfile::tempdir()?);
        let path = folder.path().canonicalize()?.join("my photo.png");
        std::fs::write(&path, "")?;
        let mut window = builder(&gpu, "drop", None).build()?;
        window.next_frame()?;
        let uri = format!("file://{}\r\n", path.display()).replace(' ', "%20");
        let dropping = std::thread::spawn(move || Observer::find("drop")?.drop_files(&uri));
        let files = eventually("the file came", || {
            Some(window.next_frame().unwrap()?.dropped_files().to_vec()).filter(|files| !files.is_empty())
        });
        assert_eq!(files, [path]);
        assert!(window.next_frame()?.unwrap().dropped_files().is_empty());
        dropping.join().unwrap()
    });
}
