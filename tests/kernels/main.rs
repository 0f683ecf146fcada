//! CUDA code as people write it, on every back end.

mod agreement;
#[path = "../common/mod.rs"]
mod common;
mod compiling;
mod launching;
mod loading;
mod names;
mod probes;
mod surfaces;
mod table;
mod variables;

use vkcuda::{Argument, Function, Gpu, Grid, Result, bytemuck::Pod};

const ONE_THREAD: Grid = Grid::new([1; 3], [1; 3]);

/// Launches a kernel whose first parameter points to `len` zeroed values, and gives them.
fn run<T: Pod>(gpu: &Gpu, kernel: &Function, grid: Grid, len: usize, others: &[&dyn Argument]) -> Result<Vec<T>> {
    let out = gpu.buffer::<T>(len, Default::default())?;
    gpu.stream()?.scope(|cuda| {
        let pointer = cuda.buffer(&out)?.pointer();
        // SAFETY: each test's kernel takes these arguments, and stays within the buffer.
        unsafe { cuda.launch(kernel, grid, &[&[&pointer as &dyn Argument], others].concat()[..]) }
    })?;
    out.read(..)
}

/// What one thread of a kernel that takes only an `int*` writes.
fn answer(gpu: &Gpu, kernel: &Function) -> Result<i32> {
    Ok(run(gpu, kernel, ONE_THREAD, 1, &[])?[0])
}
