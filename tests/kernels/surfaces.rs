//! CUDA's own surface functions, in their default mode. The library's own tests show from the PTX that the hardware is
//! never left to trap, so these can only reach `__trap()`.

use vkcuda::{Backend, ErrorKind, Format, Grid, ImageDesc, Result, Shape};

use crate::{
    ONE_THREAD,
    common::{assert_fails, on_every_backend, open, ran_in_child},
};

fn every_access_inside_a_surface_is_allowed(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let module = gpu.compile(
        "template <int Shape, class T> __global__ void count(cudaSurfaceObject_t s) {
            const int x = threadIdx.x * sizeof(T), y = threadIdx.y, z = threadIdx.z;
            T value;
            if (Shape == 0) surf1Dread(&value, s, x), surf1Dwrite(T(value + 1), s, x);
            if (Shape == 1) surf2Dwrite(T(surf2Dread<T>(s, x, y) + 1), s, x, y);
            if (Shape == 2) surf3Dwrite(T(surf3Dread<T>(s, x, y, z) + 1), s, x, y, z);
            if (Shape == 3) surf1DLayeredwrite(T(surf1DLayeredread<T>(s, x, z) + 1), s, x, z);
            if (Shape == 4) surf2DLayeredwrite(T(surf2DLayeredread<T>(s, x, y, z) + 1), s, x, y, z);
            if (Shape == 5) surfCubemapwrite(T(surfCubemapread<T>(s, x, y, z) + 1), s, x, y, z);
            if (Shape == 6) surfCubemapLayeredwrite(T(surfCubemapLayeredread<T>(s, x, y, z) + 1), s, x, y, z);
        }
        #define BOTH(N) template __global__ void count<N, int>(cudaSurfaceObject_t); \\
                        template __global__ void count<N, char>(cudaSurfaceObject_t);
        BOTH(0) BOTH(1) BOTH(2) BOTH(3) BOTH(4) BOTH(5) BOTH(6)",
    )?;
    let shapes = [Shape::D1, Shape::D2, Shape::D3, Shape::D1Array, Shape::D2Array, Shape::Cube, Shape::CubeArray];
    let extents = [[3, 1, 1], [3, 5, 1], [3, 5, 2], [3, 1, 4], [3, 5, 2], [3, 3, 6], [3, 3, 12]];
    for (shape, extent @ [width, height, depth]) in shapes.into_iter().zip(extents) {
        // An access as wide as a texel, and one that is narrower.
        for (word, bytes, expected) in [("int", 4, [1, 0, 0, 0]), ("char", 1, [1; 4])] {
            let image = gpu.image(&ImageDesc::new(shape, Format::R32Uint, extent))?;
            let kernel = module.function(&format!("count<{}, {word}>", shape as u32))?;
            let grid = Grid::new([1; 3], [width * 4 / bytes, height, depth]);
            // SAFETY: the kernel takes a surface, and has a thread for each word in it.
            gpu.stream()?.scope(|cuda| unsafe { cuda.launch(&kernel, grid, (cuda.image(&image)?.surface(0)?,)) })?;
            assert!(image.read(0)?.chunks(4).all(|texel| texel == expected), "{shape:?}, {word}");
        }
    }
    Ok(())
}

fn slips(backend: Backend, statement: &str) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let gpu = open(backend);
    let kernel =
        gpu.compile(format!("__global__ void k(cudaSurfaceObject_t s, int n) {{ {statement}; }}"))?.function("k")?;
    let (image, mut stream) = (gpu.image(&ImageDesc::new_2d(Format::R32Uint, 5, 5))?, gpu.stream()?);
    // SAFETY: the kernel takes these arguments, and its access is checked.
    let launched =
        stream.scope(|cuda| unsafe { cuda.launch(&kernel, ONE_THREAD, (cuda.image(&image)?.surface(0)?, 5)) });
    // 719 is the status of __trap(), and the hardware's trap has another.
    assert_fails(
        launched.and_then(|()| stream.wait()),
        ErrorKind::ComputeLost,
        &[if backend == Backend::Cpu { "surface" } else { "719" }],
    );
    Ok(())
}

fn one_pixel_past_the_row_traps_in_software(backend: Backend) -> Result<()> {
    slips(backend, "surf2Dwrite(1, s, 4 * n, 0)")
}

fn one_byte_past_the_row_traps_in_software(backend: Backend) -> Result<()> {
    slips(backend, "surf2Dwrite(char(1), s, 4 * n, 0)")
}

fn a_read_below_the_image_traps_in_software(backend: Backend) -> Result<()> {
    slips(backend, "surf2Dwrite(surf2Dread<int>(s, 0, n), s, 0, 0)")
}

on_every_backend! {
    every_access_inside_a_surface_is_allowed,
    one_pixel_past_the_row_traps_in_software,
    one_byte_past_the_row_traps_in_software,
    a_read_below_the_image_traps_in_software,
}
