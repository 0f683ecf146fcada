//! So many streams that idle ones give up their lanes.

use std::{collections::HashSet, thread};

use vkcuda::{Backend, Gpu, Result, Stream};

use crate::{
    common::{open, with_and_without_validation},
    kernels::{Kernels, ONE_THREAD},
};

with_and_without_validation!(
    a_busy_stream_keeps_its_order,
    streams_on_many_threads_keep_their_orders,
    each_stream_keeps_a_track_of_its_own
);

const MANY: usize = 300;

/// No resource orders these launches, so only their stream does.
const COUNTERS: &str = r#"
__device__ unsigned counters[1024];

extern "C" __global__ void count(unsigned which, unsigned microseconds) {
    const unsigned before = *(volatile unsigned*)&counters[which];
    for (unsigned slept = 0; slept < microseconds; slept += 500) __nanosleep(500000);
    *(volatile unsigned*)&counters[which] = before + 1;
}"#;

struct Counters(vkcuda::Module);

impl Counters {
    fn count(&self, stream: &mut Stream, which: usize, microseconds: u32) -> Result<()> {
        assert!(which < 1024);
        let kernel = self.0.function("count")?;
        // SAFETY: the kernel takes these arguments, and has such a counter.
        stream.scope(|cuda| unsafe { cuda.launch(&kernel, ONE_THREAD, (which as u32, microseconds)) })
    }

    fn read(&self, stream: &mut Stream) -> Result<Vec<u32>> {
        stream.read_variable(&self.0.variable("counters")?)
    }
}

fn streams(gpu: &Gpu, count: usize) -> Result<Vec<Stream>> {
    (0..count).map(|_| gpu.stream()).collect()
}

fn a_busy_stream_keeps_its_order(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (counters, mut busy) = (Counters(gpu.compile(COUNTERS)?), gpu.stream()?);
    let _earlier = streams(&gpu, MANY)?;
    counters.count(&mut busy, 0, 500_000)?;
    let _later = streams(&gpu, MANY)?;
    counters.count(&mut busy, 0, 0)?;
    assert_eq!(counters.read(&mut busy)?[0], 2);
    Ok(())
}

fn streams_on_many_threads_keep_their_orders(backend: Backend) -> Result<()> {
    const EACH: usize = MANY / 4;
    const ROUNDS: u32 = 6;
    let gpu = open(backend);
    let (counters, kernels) = (Counters(gpu.compile(COUNTERS)?), Kernels::compile(&gpu)?);
    let work = |first: usize| {
        let (mut own, words) = (streams(&gpu, EACH)?, gpu.buffer(EACH + 1, Default::default())?);
        for round in 0..ROUNDS {
            for (at, stream) in own.iter_mut().enumerate() {
                counters.count(stream, first + at, 500 * (round % 2))?;
                stream.scope(|cuda| kernels.stamp(cuda, &words, at as u32 + 1, round * 1000 + at as u32, 0))?;
            }
            own.iter().step_by(7).try_for_each(Stream::wait)?;
        }
        own.iter().try_for_each(Stream::wait)?;
        let last = (ROUNDS - 1) * 1000;
        assert_eq!(words.read(2..)?, Vec::from_iter(last..last + EACH as u32 - 1));
        Ok(())
    };
    thread::scope(|threads| {
        let running = [0, 1, 2, 3].map(|index| threads.spawn(move || work(index * EACH)));
        running.into_iter().try_for_each(|it| -> Result<()> { it.join().unwrap() })
    })?;
    assert_eq!(counters.read(&mut gpu.stream()?)?[..MANY], [ROUNDS; MANY]);
    Ok(())
}

fn each_stream_keeps_a_track_of_its_own(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (counters, mut all) = (Counters(gpu.compile(COUNTERS)?), streams(&gpu, MANY)?);
    // Some lanes go back to the device, and on to new streams.
    all.truncate(MANY / 2);
    all.extend(streams(&gpu, MANY / 2)?);
    let recorder = gpu.record_trace(8 * MANY)?;
    for _ in 0..2 {
        all.iter_mut().try_for_each(|stream| counters.count(stream, 0, 0).and_then(|()| stream.wait()))?;
    }
    let trace = recorder.finish()?;
    let launches = trace.events().iter().filter(|event| event.function().is_some());
    let tracks: Vec<_> = launches.map(|event| event.track()).collect();
    assert_eq!(tracks[..MANY], tracks[MANY..]);
    assert_eq!(HashSet::<u32>::from_iter(tracks).len(), MANY);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_raw_stream_stays_with_its_stream() -> Result<()> {
    let gpu = open(Backend::Cuda);
    let raw_of = |stream: &mut Stream| stream.scope(|cuda| cuda.raw_stream());
    let mut first = gpu.stream()?;
    let raw = raw_of(&mut first)?;
    first.wait()?;
    for other in &mut streams(&gpu, MANY)? {
        assert_ne!(raw_of(other)?, raw);
    }
    assert_eq!(raw_of(&mut first)?, raw);
    Ok(())
}
