//! Opening a device, moving bytes, and compiling.

use std::{collections::HashSet, thread};

use vkcuda::{Backend, ErrorKind, Format, Gpu, ImageDesc, QueueKind, Result, Source, Survey};

use crate::{
    common::{Messages, assert_fails, open, open_with, ran_in_child, with_and_without_validation},
    kernels::{Kernels, SOURCE, assert_filled, words},
};

with_and_without_validation!(
    images_start_zeroed_and_keep_what_is_written,
    buffers_are_written_and_read_in_parts,
    a_device_can_be_chosen,
    the_graphics_queue_can_be_left_out,
    a_compile_error_names_the_file_and_line,
    function_ids_are_stable_and_distinct,
    objects_move_between_threads,
);

fn images_start_zeroed_and_keep_what_is_written(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    // Twice, so that the second images land on memory that the first have dirtied.
    for format in [Format::Rgba8Unorm, Format::Bgra8Unorm, Format::Rgba16Float, Format::Rgba32Float].repeat(2) {
        let image = gpu.image(&ImageDesc::new_2d(format, 131, 67))?;
        let zeros = vec![0; 131 * 67 * format.block_bytes() as usize];
        assert!(image.read(0)? == zeros, "{format}");
        let bytes: Vec<u8> = (0..zeros.len()).map(|at| (at % 251) as u8).collect();
        image.write(0, &bytes)?;
        assert!(image.read(0)? == bytes, "{format}");
    }
    Ok(())
}

fn buffers_are_written_and_read_in_parts(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    for buffer in [gpu.buffer::<[u8; 3]>(5, Default::default())?, gpu.cuda_buffer(5, Default::default())?] {
        buffer.write(3, &[[1, 2, 3], [4, 5, 6]])?;
        buffer.write(5, &[])?;
        assert_eq!(buffer.read(2..)?, [[0; 3], [1, 2, 3], [4, 5, 6]]);
        assert_eq!(buffer.read(..=0)?, [[0; 3]]);
        assert!(buffer.read(1..1)?.is_empty());
    }
    Ok(())
}

fn the_graphics_queue_can_be_left_out(backend: Backend) -> Result<()> {
    let gpu = open_with(backend, |builder| builder.graphics_queue(false));
    let (kernels, image) = (Kernels::compile(&gpu)?, gpu.image(&words(33, 9))?);
    gpu.stream()?.scope(|cuda| kernels.fill(cuda, &image, 7))?;
    gpu.queue(QueueKind::Compute)?.record(&[&image], |_, _| Ok(()))?;
    assert_filled(&image, 7);
    if backend == Backend::Cpu {
        // Lavapipe has only the one queue.
        return gpu.queue(QueueKind::Graphics).map(drop);
    }
    assert_fails(gpu.queue(QueueKind::Graphics), ErrorKind::Unsupported, &["GRAPHICS queue"]);
    assert_fails(gpu.image(&ImageDesc::new_2d(Format::D32Float, 8, 8)), ErrorKind::Unsupported, &["graphics queue"]);
    Ok(())
}

fn a_device_can_be_chosen(backend: Backend) -> Result<()> {
    let messages = Messages::default();
    let builder = || messages.builder(backend);
    let first = builder().device_index(0).open()?;
    assert_eq!(builder().device_uuid(first.uuid()).open()?.name(), first.name());
    assert_fails(builder().device_index(99).open(), ErrorKind::NoDevice, &["device 99", first.name()]);
    let survey = Survey::take();
    assert!(survey.is_usable(backend) && survey.to_string().contains(first.name()), "{survey}");
    Ok(())
}

#[test]
fn the_cpu_is_used_only_when_asked_for() -> Result<()> {
    if !ran_in_child(60, &[("CUDA_VISIBLE_DEVICES", ""), ("HIP_VISIBLE_DEVICES", "-1")]) {
        let error = Gpu::new().unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::Missing | ErrorKind::NoDevice) && error.remedy().is_some(),
            "{error}"
        );
        let gpu = Gpu::builder().cpu_fallback(true).open()?;
        assert_eq!((gpu.backend(), gpu.fallback_reason().map(vkcuda::Error::kind)), (Backend::Cpu, Some(error.kind())));
        assert!(Gpu::builder().cpu_fallback(true).backend(Backend::Cuda).open().is_err());
    }
    Ok(())
}

fn a_compile_error_names_the_file_and_line(backend: Backend) {
    let gpu = open(backend);
    let broken = "\u{feff}#include <vkcuda.cuh>\r\n\r\nextern \"C\" __global__ void k() { no_such_name(); }\r\n";
    let error = gpu.compile(Source::new("my kernel.cu", broken)).unwrap_err();
    let has_place = ["my kernel.cu(3)", "my kernel.cu:3"].iter().any(|place| error.message().contains(place));
    assert!(error.kind() == ErrorKind::Compile && has_place && error.message().contains("no_such_name"), "{error}");
    assert_fails(gpu.compile("#include \"absent.h\""), ErrorKind::Compile, &["absent.h"]);
}

#[test]
#[ignore = "needs an NVIDIA GPU and nvcc"]
fn what_nvcc_builds_is_loaded() -> anyhow::Result<()> {
    let (gpu, folder) = (open(Backend::Cuda), tempfile::tempdir()?);
    let (source, built) = (folder.path().join("kernels.cu"), folder.path().join("built"));
    std::fs::write(folder.path().join("vkcuda.cuh"), vkcuda::DEVICE_HEADER)?;
    std::fs::write(&source, SOURCE)?;
    for (seed, form) in (1..).zip(["--cubin", "--fatbin", "--ptx"]) {
        let mut nvcc = std::process::Command::new("nvcc");
        assert!(
            nvcc.args([form, "-arch=native", "-I"])
                .arg(folder.path())
                .arg("-o")
                .args([&built, &source])
                .status()?
                .success()
        );
        let code = std::fs::read(&built)?;
        // SAFETY: nvcc made it.
        let load = |code| unsafe { gpu.load_binary(code) };
        assert_eq!(load(&code[..code.len() / 2]).unwrap_err().kind(), ErrorKind::Compile, "{form}");
        let kernels = Kernels(if form == "--ptx" { gpu.load_ptx(str::from_utf8(&code)?)? } else { load(&code)? });
        let image = gpu.image(&words(33, 17))?;
        gpu.stream()?.scope(|cuda| kernels.fill(cuda, &image, seed))?;
        assert_filled(&image, seed);
    }
    Ok(())
}

fn function_ids_are_stable_and_distinct(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (module, again) = (gpu.compile(SOURCE)?, gpu.compile(SOURCE)?);
    let fill = module.function("fill")?.id();
    assert_eq!(module.function("fill")?.id(), fill);
    assert_eq!(HashSet::from([fill, module.function("stamp")?.id(), again.function("fill")?.id()]).len(), 3);
    assert_eq!(module.function("fill")?.parameter_sizes(), [8, 4, 4, 4]);
    #[cfg(feature = "serde")]
    assert_eq!(serde_json::from_str::<vkcuda::FunctionId>(&fill.get().to_string()).unwrap(), fill);
    Ok(())
}

fn objects_move_between_threads(backend: Backend) -> Result<()> {
    fn elsewhere<R: Send>(work: impl FnOnce() -> R + Send) -> R {
        thread::scope(|threads| threads.spawn(work).join().unwrap())
    }
    let gpu = open(backend);
    let (image, mut stream, kernels) =
        elsewhere(|| Result::<_>::Ok((gpu.image(&words(33, 17))?, gpu.stream()?, Kernels::compile(&gpu)?)))?;
    elsewhere(|| stream.scope(|cuda| kernels.fill(cuda, &image, 5)))?;
    assert_filled(&image, 5);
    elsewhere(|| drop((image, stream, kernels)));
    gpu.wait_idle()
}
