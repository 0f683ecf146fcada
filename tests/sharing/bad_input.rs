//! Bad input gets an error that names the cause and the limit, and harms nothing.

use std::fs::File;

use vkcuda::{
    Argument, Backend,
    ErrorKind::{self, InvalidInput, Unsupported},
    Format, Grid, ImageDesc, QueueKind, Result, Ring, Shape, Source,
    ash::vk,
};

use crate::{
    common::{assert_fails, open, with_and_without_validation},
    kernels::{Kernels, ONE_THREAD, assert_filled, words},
};

with_and_without_validation!(sizes, launches, objects_of_another_gpu, a_descriptor_that_is_no_gpu_memory, device_code);

fn sizes(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    assert_fails(gpu.image(&words(0, 4)), InvalidInput, &["at least 1"]);
    assert_fails(gpu.image(&words(1 << 20, 1)), InvalidInput, &["1048576", "limit"]);
    assert_fails(gpu.image(&ImageDesc::new(Shape::D3, Format::Rgba32Float, [u32::MAX; 3])), InvalidInput, &["limit"]);
    assert_fails(gpu.image(&words(4, 4).with_levels(u32::MAX)), InvalidInput, &["1 to 3 mip levels"]);
    assert_fails(gpu.pitched_layout(Format::Rgba32Float, u32::MAX, u32::MAX), InvalidInput, &["limit"]);
    for len in [0, usize::MAX / 4, usize::MAX] {
        assert_fails(gpu.buffer::<u32>(len, Default::default()), InvalidInput, &["limit"]);
        assert_fails(gpu.cuda_buffer::<u32>(len, Default::default()), InvalidInput, &["limit"]);
    }
    assert_fails(gpu.buffer::<()>(1, Default::default()), InvalidInput, &["0 bytes"]);
    assert_fails(gpu.buffer::<u8>(1, vk::BufferUsageFlags::VIDEO_DECODE_SRC_KHR), Unsupported, &["import_buffer"]);
    for len in [0, usize::MAX] {
        assert_fails(Ring::new(len, || gpu.image(&words(4, 4))), InvalidInput, &["1 to 64"]);
        assert_fails(gpu.record_trace(len), InvalidInput, &["1 to 16777216"]);
    }

    let (image, buffer) = (gpu.image(&words(4, 4))?, gpu.buffer::<u32>(4, Default::default())?);
    assert_fails(image.write(0, &[0; 63]), InvalidInput, &["64 bytes, not 63"]);
    let depth = gpu.image(&ImageDesc::new_2d(Format::D32Float, 1, 1))?;
    assert_fails(depth.write(0, &1.5_f32.to_ne_bytes()), InvalidInput, &["1.5", "0 to 1"]);
    assert_fails(image.read(1), InvalidInput, &["level 1"]);
    assert_fails(buffer.write(usize::MAX, &[1]), InvalidInput, &["4 elements"]);
    assert_fails(buffer.read(..=usize::MAX), InvalidInput, &["4 elements"]);
    Ok(())
}

fn launches(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (image, kernels) = (gpu.image(&words(8, 8))?, Kernels::compile(&gpu)?);
    for name in ["absent", "", "fill\0"] {
        assert_fails(kernels.0.function(name), InvalidInput, &[name.trim_end_matches('\0')]);
    }
    let fill = kernels.0.function("fill")?;
    gpu.stream()?.scope(|cuda| {
        let surface = cuda.image(&image)?.surface(0)?;
        // SAFETY: each launch is refused, or has the kernel's arguments.
        let launch = |grid, arguments: &[&dyn Argument]| unsafe { cuda.launch(&fill, grid, arguments) };
        assert_fails(launch(ONE_THREAD, &[&surface, &8, &8]), InvalidInput, &["fill", "4 arguments, not 3"]);
        assert_fails(
            launch(ONE_THREAD, &[&surface, &8, &8_usize, &1]),
            InvalidInput,
            &["argument 3", "4 bytes, not 8"],
        );
        for (grid, limit) in [
            (Grid::cover(0, 8), "limit of 1"),
            (Grid::new([1, 65536, 1], [1; 3]), "65535"),
            (Grid::new([1; 3], [1, 1, 65]), "64"),
            (Grid::new([1; 3], [64, 64, 1]), "1024"),
            (Grid::cover_with([u32::MAX; 3], [0; 3]), "limit"),
            (ONE_THREAD.with_shared_bytes(u32::MAX), "shared memory"),
        ] {
            assert_fails(launch(grid, &[&surface, &8, &8, &1]), InvalidInput, &[limit]);
        }
        launch(Grid::cover(8, 8), &[&surface, &8, &8, &9])
    })?;
    assert_filled(&image, 9);
    Ok(())
}

fn objects_of_another_gpu(backend: Backend) -> Result<()> {
    let (gpu, other) = (open(backend), open(backend));
    let (image, foreign_image) = (gpu.image(&words(8, 8))?, other.image(&words(8, 8))?);
    let (mut stream, foreign_kernels) = (gpu.stream()?, Kernels::compile(&other)?);
    assert_fails(gpu.queue(QueueKind::Compute)?.acquire(&[&image, &foreign_image]), InvalidInput, &["another Gpu"]);
    assert_fails(stream.scope(|cuda| cuda.image(&foreign_image).map(drop)), InvalidInput, &["another Gpu"]);
    assert_fails(stream.scope(|cuda| foreign_kernels.fill(cuda, &image, 1)), InvalidInput, &["fill", "another Gpu"]);
    assert!(image.read(0)? == foreign_image.read(0)?);
    Ok(())
}

fn a_descriptor_that_is_no_gpu_memory(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    for file in [File::open("/dev/null").unwrap(), tempfile::tempfile().unwrap()] {
        // SAFETY: the import is refused.
        let imported = unsafe { gpu.import_cuda_buffer::<u8>(file.into(), 2 << 20, 64, Default::default()) };
        match backend {
            Backend::Cuda => assert_fails(imported, InvalidInput, &["descriptor"]),
            _ => assert_fails(imported, Unsupported, &["CUDA's memory"]),
        }
    }
    assert_eq!(gpu.cuda_buffer::<u8>(1, Default::default())?.read(..)?, [0]);
    Ok(())
}

const PTX: &str = ".version 7.0\n.target sm_52\n.address_size 64
.visible .entry seven(.param .u64 target) {
    .reg .b64 %address;
    ld.param.u64 %address, [target];
    st.u32 [%address], 7;
    ret;
}\n";

fn device_code(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    assert_fails(gpu.compile(" ".repeat(17 << 20)), InvalidInput, &["16 MiB"]);
    assert_fails(gpu.compile(Source::from("").with_define("A B", 1)), InvalidInput, &["identifier"]);
    assert_fails(gpu.load_ptx(""), InvalidInput, &["0 bytes"]);
    assert_fails(gpu.load_ptx("\x7fELF"), InvalidInput, &["not PTX"]);
    if backend != Backend::Cuda {
        assert_fails(gpu.load_ptx(PTX), Unsupported, &["CUDA back end"]);
        return Ok(());
    }
    assert_fails(gpu.load_ptx(&PTX[..PTX.len() - 20]), ErrorKind::Compile, &["PTX"]);
    assert_fails(gpu.load_ptx(&PTX.replace("7.0", "99.0")), ErrorKind::Compile, &["99.0"]);

    let seven = gpu.load_ptx(&format!("\u{feff}{}", PTX.replace('\n', "\r\n")))?.function("seven")?;
    let buffer = gpu.buffer::<u32>(1, Default::default())?;
    // SAFETY: the kernel writes one word.
    gpu.stream()?.scope(|cuda| unsafe { cuda.launch(&seven, ONE_THREAD, (cuda.buffer(&buffer)?.pointer(),)) })?;
    assert_eq!(buffer.read(..)?, [7]);
    Ok(())
}
