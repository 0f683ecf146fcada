//! Desktops that are not as they should be, and the choice of a route.

use std::{env, os::unix::net::UnixListener};

use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    isolation::{Server, isolated},
    program::{Folder, Start},
};

on_every_backend!(check_presents_where_there_is_a_display);

fn check_presents_where_there_is_a_display(backend: Backend) {
    isolated(Server::X11, || {
        let (folder, line) = (Folder::new(), format!("check --backend {backend} --seed 1 --cases 1 --validate"));
        let printed = folder.command(&line).ends_with(0).stdout;
        println!("{printed}");
        assert!(printed.contains("presenting:  60 frames by the ") && printed.contains(" 0 messages"), "{printed}");
        Ok(())
    });
}

#[test]
fn an_option_or_a_variable_forces_a_route() {
    isolated(Server::X11, || {
        let folder = Folder::with_kernel("put(1);");
        let mut check = folder.command("check --backend cpu --seed 1 --cases 1 --route copy");
        assert!(check.env("VKCUDA_ROUTE", "relay").ends_with(0).stdout.contains("by the copy route"));

        let run = |options: &str| folder.run(Backend::Cpu, &format!("k.cu --size 8x8 --frames 2 {options}"));
        assert!(run("--route relay").ends_with(0).stderr.contains("relayed"));
        assert!(run("").env("VKCUDA_ROUTE", "Relay").ends_with(0).stderr.contains("relayed"));
        run("").env("VKCUDA_ROUTE", "fast").fails(1, &["VKCUDA_ROUTE", "\"fast\"", "direct, copy or relay"]);
        Ok(())
    });
}

#[test]
fn a_compositor_that_has_gone_leaves_x11() {
    isolated(Server::X11, || {
        let folder = Folder::with_kernel("put(1);");
        drop(UnixListener::bind(folder.path("dead"))?);
        for name in [folder.path("dead"), "absent".into()] {
            folder.run(Backend::Cpu, "k.cu --size 8x8 --frames 2").env("WAYLAND_DISPLAY", name).ends_with(0);
        }
        Ok(())
    });
}

#[test]
fn a_missing_keyboard_library_is_named() {
    isolated(Server::X11, || {
        let folder = Folder::with_kernel("put(1);");
        // The dynamic linker stops at an empty file, as if the package were not installed.
        folder.write("lib/libxkbcommon-x11.so.0", "");
        folder.write("lib/libxkbcommon-x11.so", "");
        let others = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let path = env::join_paths([folder.path("lib")].into_iter().chain(env::split_paths(&others)))?;
        let said = folder.run(Backend::Cpu, "k.cu --frames 1").env("LD_LIBRARY_PATH", path).ends_with(1).stderr;
        assert!(said.starts_with("error: ") && said.contains("libxkbcommon-x11-0"), "{said}");
        Ok(())
    });
}
