//! The mouse and the keyboard, with real events from the X server.

use std::process::Command;

use vkcuda::{
    Backend,
    window::{Button, Key},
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
