//! Many small launches, one by one and as a graph.

use std::ptr;

use anyhow::{Result, ensure};
use cudarc::driver::{LaunchConfig, PushKernelArg, sys};
use vkcuda::{Error, Gpu, Grid, Scope};

use crate::{median, plain::Plain, row, time};

const COUNT: &str = r#"extern "C" __global__ void count(unsigned* total) { ++*total; }"#;
const RUNS: usize = 21;

pub fn launches(gpu: &Gpu, plain: &Plain, launches: u32) -> Result<()> {
    let (total, mut stream) = (gpu.buffer::<u32>(1, Default::default())?, gpu.stream()?);
    let count = gpu.compile(COUNT)?.function("count")?;
    let launch_all = |cuda: &Scope| {
        let pointer = cuda.buffer(&total)?.pointer();
        // SAFETY: the kernel takes a pointer to one word.
        (0..launches).try_for_each(|_| unsafe { cuda.launch(&count, Grid::new([1; 3], [1; 3]), (pointer,)) })
    };
    let (mut plain_total, plain_count) = (plain.stream.alloc_zeros::<u32>(1)?, plain.compile(COUNT, "count")?);
    let mut launch_all_plain = || {
        let config = LaunchConfig { grid_dim: (1, 1, 1), block_dim: (1, 1, 1), shared_mem_bytes: 0 };
        for _ in 0..launches {
            // SAFETY: as above.
            unsafe { plain.stream.launch_builder(&plain_count).arg(&mut plain_total).launch(config) }?;
        }
        Ok(())
    };
    let ours = median(RUNS, || time(|| Ok(stream.scope(launch_all).and_then(|()| stream.wait())?)))?;
    let theirs = median(RUNS, || time(|| launch_all_plain().and_then(|()| plain.wait())))?;
    row(&format!("{launches} small launches, one by one"), ours, theirs, None);

    let graph = stream.scope(|cuda| {
        cuda.buffer(&total)?;
        Graph::capture(cuda.raw_stream()?.cast(), || Ok(launch_all(cuda)?)).map_err(Error::other)
    })?;
    let replay =
        |cuda: &Scope| cuda.buffer(&total).and_then(|_| graph.launch(cuda.raw_stream()?.cast()).map_err(Error::other));
    let ours = median(RUNS, || time(|| Ok(stream.scope(replay).and_then(|()| stream.wait())?)))?;
    let plain_graph = Graph::capture(plain.stream.cu_stream(), launch_all_plain)?;
    let theirs = median(RUNS, || time(|| plain_graph.launch(plain.stream.cu_stream()).and_then(|()| plain.wait())))?;
    row(&format!("{launches} small launches, as a graph"), ours, theirs, None);

    let expected = [2 * (RUNS as u32 + 2) * launches];
    ensure!(total.read(..)? == expected && plain.stream.clone_dtoh(&plain_total)? == expected, "launches were lost");
    Ok(())
}

struct Graph(sys::CUgraphExec);

impl Graph {
    fn capture(stream: sys::CUstream, work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (mut graph, mut runnable) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the stream is alive, and each call writes one handle at most.
        unsafe {
            sys::cuStreamBeginCapture_v2(stream, sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)
                .result()?;
            let outcome = work();
            sys::cuStreamEndCapture(stream, &mut graph).result()?;
            outcome?;
            sys::cuGraphInstantiateWithFlags(&mut runnable, graph, 0).result()?;
            sys::cuGraphDestroy(graph).result()?;
        }
        Ok(Self(runnable))
    }

    fn launch(&self, stream: sys::CUstream) -> Result<()> {
        // SAFETY: the stream is alive, and so is all that was captured.
        Ok(unsafe { sys::cuGraphLaunch(self.0, stream) }.result()?)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the graph is ours.
        unsafe { sys::cuGraphExecDestroy(self.0) };
    }
}
