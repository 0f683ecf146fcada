//! The host reads and writes `__constant__` and `__device__` variables.

use vkcuda::{Backend, ErrorKind, Result};

use crate::{
    ONE_THREAD, answer,
    common::{assert_fails, on_every_backend, open},
};

pub const VARIABLES: &str = r#"
    __constant__ int taps[3];
    static __constant__ int gain = 1;
    namespace fx { __device__ int count; static __device__ int bias, twin; }
    namespace gx { __device__ int twin; }
    __device__ unsigned char large[300000];
    extern "C" __global__ void sum(int* out) {
        for (const long long start = clock64(); clock64() - start < 2000000;) {}
        *out = (taps[0] + taps[1] + taps[2]) * gain + fx::bias + fx::twin + large[299999];
        fx::count++;
    }"#;

fn writes_and_reads_are_in_the_streams_order(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (module, mut stream) = (gpu.compile(VARIABLES)?, gpu.stream()?);
    let (sum, taps, large) =
        (module.function("sum")?, module.variable::<i32>("taps")?, module.variable::<u8>("large")?);
    let outs = [(); 20].map(|()| gpu.buffer::<i32>(1, Default::default()).unwrap());
    stream.scope(|cuda| {
        cuda.write_variable(&module.variable("gain")?, &[2])?;
        cuda.write_variable(&module.variable("bias")?, &[1000])?;
        cuda.write_variable(&taps, &[1, 2, 3])?;
        (0..).zip(&outs).try_for_each(|(round, out)| {
            cuda.write_variable_at(&taps, 2, &[i32::from(round)])?;
            cuda.write_variable(&large, &vec![round; large.len()])?;
            // SAFETY: the kernel writes one int.
            unsafe { cuda.launch(&sum, ONE_THREAD, (cuda.buffer(out)?.pointer(),)) }
        })
    })?;
    assert_eq!(stream.read_variable(&module.variable::<i32>("fx::count")?)?, [20]);
    assert_eq!(stream.read_variable(&module.variable::<[i32; 3]>("taps")?)?, [[1, 2, 19]]);
    for (round, out) in (0..).zip(&outs) {
        assert_eq!(out.read(..)?, [1006 + 3 * round]);
    }
    Ok(())
}

fn a_wrong_name_size_or_gpu_changes_nothing(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (module, mut stream) = (gpu.compile(VARIABLES)?, gpu.stream()?);
    let taps = module.variable::<i32>("taps")?;
    assert_fails(module.variable::<i32>("tapz"), ErrorKind::InvalidInput, &["tapz", "taps", "fx::count"]);
    assert_fails(module.variable::<i32>("twin"), ErrorKind::InvalidInput, &["fx::twin", "gx::twin"]);
    assert_fails(module.variable::<f64>("taps"), ErrorKind::InvalidInput, &["12 bytes", "f64"]);
    assert_fails(module.variable::<()>("taps"), ErrorKind::InvalidInput, &["12 bytes"]);
    assert_fails(module.variable::<u8>("sum"), ErrorKind::InvalidInput, &["no variable"]);
    assert_fails(stream.scope(|cuda| cuda.write_variable(&taps, &[1, 2])), ErrorKind::InvalidInput, &["3 of i32", "2"]);
    for start in [2, usize::MAX] {
        assert_fails(
            stream.scope(|cuda| cuda.write_variable_at(&taps, start, &[1, 2])),
            ErrorKind::InvalidInput,
            &["3 elements"],
        );
    }
    assert_fails(open(backend).stream()?.read_variable(&taps), ErrorKind::InvalidInput, &["another Gpu"]);
    assert_eq!(answer(&gpu, &module.function("sum")?)?, 0);
    Ok(())
}

#[test]
fn the_cpu_does_not_write_to_memory_that_is_read_only() -> Result<()> {
    let gpu = open(Backend::Cpu);
    let module = gpu.compile("__constant__ const int fixed[2] = {4, 5}; __device__ const int* const first = fixed;")?;
    let (fixed, first, mut stream) =
        (module.variable::<i32>("fixed")?, module.variable::<u64>("first")?, gpu.stream()?);
    assert_fails(stream.scope(|cuda| cuda.write_variable(&fixed, &[0, 0])), ErrorKind::InvalidInput, &["const"]);
    assert_fails(stream.scope(|cuda| cuda.write_variable(&first, &[0])), ErrorKind::InvalidInput, &["const"]);
    assert_eq!(stream.read_variable(&fixed)?, [4, 5]);
    Ok(())
}

on_every_backend!(writes_and_reads_are_in_the_streams_order, a_wrong_name_size_or_gpu_changes_nothing);
