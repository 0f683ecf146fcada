//! A program's own CUDA graph, replayed in scopes.

use std::ptr;

use anyhow::Result;
use cudarc::driver::sys;
use vkcuda::{Backend, ErrorKind, Format, ImageDesc};

use crate::{
    common::{assert_fails, open},
    stir::{Stir, noise, read_words, stirred, texel_count},
};

const DESC: ImageDesc = ImageDesc::new_2d(Format::R32Uint, 37, 19);

/// More than a scope launches between two signals of its own, which must stay out of the graph.
const LAUNCHES: usize = 100;

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_captured_graph_is_replayed_between_vulkans_turns() -> Result<()> {
    let gpu = open(Backend::Cuda);
    let (stir, image, mut stream) = (Stir::new(&gpu)?, gpu.image(&DESC)?, gpu.stream()?);
    let gain = gpu.compile("__device__ int gain;")?.variable::<i32>("gain")?;
    // SAFETY: the context is alive.
    unsafe { sys::cuCtxSetCurrent(gpu.raw_cuda_context().unwrap().cast()) }.result()?;
    let (mut graph, mut runnable) = (ptr::null_mut(), ptr::null_mut());
    stream.scope(|cuda| {
        cuda.image(&image)?;
        let (raw, mode) = (cuda.raw_stream()?.cast(), sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
        // SAFETY: the stream is alive, and the capture ends within the scope.
        unsafe { sys::cuStreamBeginCapture_v2(raw, mode) }.result().unwrap();
        assert_fails(cuda.write_variable(&gain, &[1]), ErrorKind::InvalidInput, &["captured"]);
        let launched = (0..LAUNCHES).try_for_each(|_| stir.image(cuda, &image));
        // SAFETY: as above, and each call writes one handle.
        unsafe {
            sys::cuStreamEndCapture(raw, &mut graph).result().unwrap();
            sys::cuGraphInstantiateWithFlags(&mut runnable, graph, 0).result().unwrap();
        }
        launched
    })?;
    assert!(image.read(0)?.iter().all(|&byte| byte == 0), "capturing runs nothing");

    for frame in 0..5 {
        let texels = noise(texel_count(&DESC, 0), frame);
        image.write(0, bytemuck::cast_slice(&texels))?;
        stream.scope(|cuda| {
            cuda.image(&image)?;
            // SAFETY: the scope holds all that the graph touches, and its kernel's module is alive.
            unsafe { sys::cuGraphLaunch(runnable, cuda.raw_stream()?.cast()) }.result().unwrap();
            Ok(())
        })?;
        assert_eq!(read_words(&image, 0)?, (0..LAUNCHES).fold(texels, |texels, _| stirred(&texels)));
    }
    // SAFETY: both are alive, and their work has finished.
    unsafe { sys::cuGraphExecDestroy(runnable).result().and(sys::cuGraphDestroy(graph).result()) }?;
    Ok(())
}
