//! NVIDIA's libraries are missing, or do not go together.

use std::{fs, path::Path};

use vkcuda::{Backend, ErrorKind, Gpu};

use crate::{
    common::{assert_fails, open},
    drivers::{Drivers, FAKE_CUDA, set_variable, with_drivers},
    isolation::Server,
    scenes::compile,
};

const DRIVER: &str = "libcuda.so.1";

/// The error must be a reason to fall back, too.
#[track_caller]
fn assert_does_not_open(kind: ErrorKind, words: &[&str]) {
    assert_fails(Gpu::builder().backend(Backend::Cuda).open(), kind, words);
    let fallen_back = Gpu::builder().cpu_fallback(true).open().unwrap();
    assert_eq!((fallen_back.backend(), fallen_back.fallback_reason().unwrap().kind()), (Backend::Cpu, kind));
}

/// Whether the crate would find a real `library`, which no test can hide. Says so if it would.
fn is_installed(drivers: &Drivers, library: &str) -> bool {
    ["CUDA_HOME", "CUDA_PATH", "XDG_DATA_HOME"].iter().for_each(|name| set_variable(name, drivers.folder.path()));
    let in_toolkit = |root| ["lib", "lib64"].iter().any(|folder| Path::new(root).join(folder).join(library).exists());
    // SAFETY: NVIDIA's own library, if any.
    let is_installed = ["/usr/local/cuda", "/opt/cuda"].into_iter().any(in_toolkit)
        || unsafe { libloading::Library::new(library) }.is_ok();
    if is_installed {
        eprintln!("did not run: this machine has a real {library}");
    }
    is_installed
}

#[test]
fn no_driver() {
    with_drivers(Server::None, &FAKE_CUDA[1..], |drivers| {
        if !is_installed(drivers, DRIVER) {
            fs::write(drivers.folder.path().join(DRIVER), "")?;
            assert_does_not_open(ErrorKind::Missing, &[DRIVER, "too short", "install NVIDIA's driver"]);
        }
        Ok(())
    });
}

fn driver_does_not_start(status: i32, kind: ErrorKind, remedy: &str) {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        drivers.plan("cuInit", 1, status, false);
        assert_does_not_open(kind, &["cuInit", remedy]);
        Ok(())
    });
}

#[test]
fn no_device() {
    driver_does_not_start(100, ErrorKind::NoDevice, "CUDA_VISIBLE_DEVICES");
}

#[test]
fn the_toolkits_stub_in_place_of_the_driver() {
    driver_does_not_start(34, ErrorKind::Missing, "stubs");
}

#[test]
fn a_driver_that_was_updated_without_a_reboot() {
    driver_does_not_start(803, ErrorKind::Missing, "reboot");
}

#[test]
fn no_runtime_that_the_driver_can_run() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        if !is_installed(drivers, "libcudart.so.12") {
            set_variable("FAKE_DRIVER_VERSION", "12080");
            assert_fails(
                Gpu::new(),
                ErrorKind::Missing,
                &["libcudart.so.12", "CUDA 12.8", "13", "nvidia-cuda-runtime"],
            );
        }
        Ok(())
    });
}

#[test]
fn a_runtime_that_refuses_the_driver() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        set_variable("FAKE_RUNTIME_VERSION", "13020");
        drivers.plan("cudaImportExternalSemaphore", 1, 35, false);
        assert_fails(Gpu::new(), ErrorKind::Missing, &["older than the CUDA runtime", "13.0", "13.2"]);
        Ok(())
    });
}

#[test]
fn no_compiler_and_ptx_that_is_newer_than_the_driver() {
    with_drivers(Server::None, &[DRIVER, "libcudart.so.12"], |drivers| {
        set_variable("FAKE_DRIVER_VERSION", "12040");
        let has_compiler = is_installed(drivers, "libnvrtc.so.12");
        let gpu = open(Backend::Cuda);
        if !has_compiler {
            assert_fails(compile(&gpu), ErrorKind::Missing, &["libnvrtc.so.12", "nvidia-cuda-nvrtc"]);
        }
        drivers.plan("cuModuleLoadDataEx", 1, 222, false);
        assert_fails(gpu.load_ptx(".version 9.1\n"), ErrorKind::Compile, &["PTX version 9.1", "CUDA 12.4"]);
        gpu.load_ptx(".version 8.0\n")?;
        Ok(())
    });
}
