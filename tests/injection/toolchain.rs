//! NVIDIA's libraries are missing, or do not go together.

use std::{fs, path::Path};

use vkcuda::{Backend, DriverCode, ErrorKind, Gpu, Grid, Survey};

use crate::{
    common::{assert_fails, open},
    drivers::{Drivers, FAKE_CUDA, set_variable, with_drivers, with_drivers_that_lack},
    isolation::{Server, isolated_with},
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

#[test]
fn forward_compatibility_on_a_desktop_card() {
    driver_does_not_start(804, ErrorKind::Missing, "cuda-compat");
}

#[test]
fn a_stuck_kernel_module() {
    driver_does_not_start(999, ErrorKind::Driver, "nvidia_uvm");
}

#[test]
fn a_gpu_that_cannot_import_timelines() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        set_variable("FAKE_NO_TIMELINES", "1");
        assert_fails(Gpu::new(), ErrorKind::Unsupported, &["timeline semaphores"]);
        Ok(())
    });
}

#[test]
fn driver_535_runs_kernels_and_checks_their_arguments() {
    let newer = ["cuModuleGetFunctionCount", "cuModuleEnumerateFunctions", "cuFuncGetName", "cuFuncGetParamInfo"];
    with_drivers_that_lack(&newer, Server::None, &[DRIVER, "libcudart.so.12"], |_| {
        set_variable("FAKE_DRIVER_VERSION", "12020");
        let gpu = open(Backend::Cuda);
        let kernel = gpu.load_ptx(".version 8.0\n.entry _Z5countj(.param .u32 n) { ret; }")?.function("count")?;
        gpu.stream()?.scope(|cuda| {
            // SAFETY: the fake runs nothing.
            unsafe {
                assert_fails(cuda.launch(&kernel, Grid::cover_1d(1), (1_u64,)), ErrorKind::InvalidInput, &["4 bytes"]);
                cuda.launch(&kernel, Grid::cover_1d(1), (1_u32,))
            }
        })?;
        Ok(())
    });
}

#[test]
fn a_pascal_card_gets_cuda_12_wherever_that_lies() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        set_variable("FAKE_PASCAL", "1");
        let later = tempfile::tempdir()?;
        std::os::unix::fs::symlink(drivers.folder.path().join(DRIVER), later.path().join("libcudart.so.12"))?;
        set_variable("VKCUDA_LIBRARY_PATH", std::env::join_paths([drivers.folder.path(), later.path()])?);
        let has_compiler = is_installed(drivers, "libnvrtc.so.12");
        let survey = Survey::take();
        let text = survey.to_string();
        assert!(text.contains("libcudart.so.12") && !text.contains(".so.13"), "{text}");
        assert!(has_compiler || !survey.is_usable(Backend::Cuda) && text.contains("sm_60, so it needs 12"), "{text}");
        Ok(())
    });
}

fn vulkan_lacks_the_gpu(prepare: impl FnOnce(), words: &[&str]) {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        set_variable("FAKE_OTHER_UUID", "1");
        prepare();
        assert_does_not_open(ErrorKind::NoDevice, words);
        Ok(())
    });
}

#[test]
fn wsl_has_no_vulkan_driver() {
    vulkan_lacks_the_gpu(|| set_variable("WSL_DISTRO_NAME", "Ubuntu"), &["no Vulkan driver for WSL 2"]);
}

#[test]
fn a_container_without_libegl() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("libEGL.so.1"), "").unwrap();
    let path = format!("{}:{}", folder.path().display(), std::env::var("LD_LIBRARY_PATH").unwrap_or_default());
    isolated_with(Server::None, &[&[("LD_LIBRARY_PATH", &path)]], || {
        vulkan_lacks_the_gpu(|| (), &["libEGL.so.1", "libegl1"]);
        Ok(())
    });
}

#[test]
fn the_displays_watchdog_is_not_taken_for_a_fault() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open(Backend::Cuda);
        drivers.plan("cuStreamQuery", 1, 702, true);
        assert_fails(gpu.health(), ErrorKind::ComputeLost, &["display's watchdog", "shorter launches"]);
        assert_eq!(gpu.health().unwrap_err().driver_code(), Some(DriverCode::Cuda(702)));
        Ok(())
    });
}

#[test]
fn a_scope_does_not_end_while_its_stream_is_captured() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        let gpu = open(Backend::Cuda);
        let (buffer, mut stream) = (gpu.buffer::<u8>(1, Default::default())?, gpu.stream()?);
        let outcome = stream.scope(|cuda| {
            cuda.buffer(&buffer).and_then(|_| cuda.raw_stream())?;
            set_variable("FAKE_CAPTURE", "1");
            Ok(())
        });
        assert_fails(outcome, ErrorKind::InvalidInput, &["captured"]);
        assert_fails(buffer.read(..), ErrorKind::OutOfTurn, &["stream holds it"]);
        set_variable("FAKE_CAPTURE", "");
        stream.scope(|_| Ok(()))?;
        assert_eq!(buffer.read(..)?, [0]);
        Ok(())
    });
}
