//! A window whose kernels run in a queue.

use std::collections::HashSet;

use vkcuda::{Backend, CudaImage, Error, Format, Grid, Result, Sampler, Scope, trace::EventKind, window::Window};

use crate::{common::with_and_without_validation, rig::Rig};

with_and_without_validation!(a_frame_has_one_submit_and_feedback_works);

const SOURCE: &str = r#"
#include <vkcuda.cuh>
extern "C" __global__ void add(cudaSurfaceObject_t target, vkcuda::Format format, cudaTextureObject_t previous, float more) {
    const float red = previous ? tex2D<float4>(previous, 0.5f, 0.5f).x : 0;
    vkcuda::store2D(target, format, threadIdx.x, 0, float4{red + more, 0, 0, 1});
}"#;

fn a_frame_has_one_submit_and_feedback_works(backend: Backend) -> Result<()> {
    let Rig { kernels, gpu, .. } = &Rig::new(backend)?;
    let (add, word) = (gpu.compile(SOURCE)?.function("add")?, gpu.buffer(1, Default::default())?);
    let builder = Window::builder("").gpu(gpu).size([4, 1]).format(Format::Rgba8Srgb).offscreen(true).frames(12);
    let (mut window, grid) = (builder.in_queue(true).build()?, Grid::new([1; 3], [4, 1, 1]));
    let (mut recorder, mut targets) = (None, HashSet::new());
    window.run(|frame| {
        let format = frame.format();
        match frame.index() {
            0..4 => frame.compute(|cuda, target| {
                targets.insert(target.surface(0)?.raw());
                // SAFETY: the kernel takes these arguments, and has a thread for each pixel.
                unsafe { cuda.launch(&add, grid, (target.surface(0)?, format, 0_u64, 0.1_f32)) }
            })?,
            _ => frame.compute_with_previous(|cuda, target, previous| {
                kernels.step(cuda, &word, 1)?;
                let arguments = (target.surface(0)?, format, previous.texture(&Sampler::POINT)?, 0.05_f32);
                // SAFETY: as above.
                unsafe { cuda.launch(&add, grid, arguments) }
            })?,
        }
        match frame.index() {
            // The frame's work has not been submitted yet.
            5 => assert_eq!(word.read(..)?, [4]),
            6 => {
                // SAFETY: as above.
                let spoil = |cuda: &Scope, target: &CudaImage| unsafe {
                    cuda.launch(&add, grid, (target.surface(0)?, format, 0_u64, 1.0_f32))
                        .and(Err::<(), _>(Error::other("")))
                };
                assert!(frame.compute(spoil).is_err());
            }
            7 => recorder = Some(gpu.record_trace(1000)?),
            _ => {}
        }
        Ok(())
    })?;
    let trace = recorder.unwrap().finish()?;
    assert_eq!(trace.events().iter().filter(|event| event.kind() == EventKind::Submit).count(), 5);
    assert_eq!(targets.len(), if backend == Backend::Cuda { 1 } else { 3 });
    // 0.5 in linear light, after nine roundings.
    assert!(window.read_pixels()?.chunks(4).all(|pixel| pixel[0].abs_diff(188) <= 2 && pixel[1..] == [0, 0, 255]));
    Ok(())
}
