//! What one resource or stream costs to create, use and drop, among 1,000 and among 10,000.

use std::{fs, time::Instant};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use vkcuda::{Format, Gpu, ImageDesc, QueueKind, Shared, Stream};

use crate::{design::median, progress::watched, report::Report};

/// Each count, and how many runs of it give the median.
const COUNTS: [(usize, usize); 2] = [(1000, 5), (10_000, 3)];

#[derive(Clone, Copy, ValueEnum)]
pub enum Objects {
    Buffers,
    Images,
    /// Each use is waited for.
    Streams,
    /// No use is waited for, so many can be at work at once.
    BusyStreams,
}

struct Costs {
    /// Microseconds for one object: to create it, to use it, and to drop it.
    steps: [f64; 3],
    /// How many file descriptors the process has open while all are alive.
    descriptors: usize,
}

/// It uses the CPU back end where there is no GPU.
pub fn measure(kinds: &[Objects], report: &mut Report) -> Result<()> {
    // Some drivers keep a descriptor for each object.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let builder = Gpu::builder().cpu_fallback(true).graphics_queue(false);
    let backend = builder.open()?.backend().to_string();

    let columns = &[
        ("backend", 7),
        ("objects", 12),
        ("count", 6),
        ("create_us", 9),
        ("use_us", 7),
        ("drop_us", 8),
        ("close_ms", 8),
        ("descriptors", 11),
    ];
    report.table("scaling", columns);
    for &kind in kinds {
        let (name, mut costs) =
            (&kind.to_possible_value().expect("none is skipped").get_name().replace('-', " "), Vec::new());
        for (count, runs) in COUNTS {
            // A device of its own for each run, so that none finds what the last one has left.
            let runs = (0..runs).map(|_| Run { gpu: builder.open()?, name, count }.measure(kind));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            let steps = [0, 1, 2].map(|step| median(runs.iter().map(|(costs, _)| costs.steps[step])));
            let close = median(runs.iter().map(|&(_, close)| close));
            let mut row = vec![backend.clone().into(), name.clone().into(), count.into()];
            row.extend(steps.into_iter().chain([close]).map(Into::into));
            row.push(runs.iter().map(|(costs, _)| costs.descriptors).max().into());
            report.row(&row);
            costs.push(steps);
        }
        for (step, verb) in ["Creating", "Using", "Dropping"].into_iter().enumerate() {
            let what = format!("{verb} one of 10,000 {name}, {backend} back end: times the cost among 1,000");
            report.at_most(what, costs[1][step] / costs[0][step], 1.5);
        }
    }
    Ok(())
}

struct Run<'a> {
    gpu: Gpu,
    name: &'a str,
    count: usize,
}

impl Run<'_> {
    /// Also gives the milliseconds that closing the device takes, which is when timelines are freed.
    fn measure(self, kind: Objects) -> Result<(Costs, f64)> {
        let costs = match kind {
            Objects::Buffers => self.resources(|| self.gpu.buffer::<u32>(256, Default::default())),
            Objects::Images => self.resources(|| self.gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, 16, 16))),
            Objects::Streams => self.streams(Stream::wait),
            Objects::BusyStreams => self.streams(|_| Ok(())),
        };
        // Closing may take long, and the cause of a failure should not wait for it.
        let costs = costs.inspect_err(|error| eprintln!("{} {} failed: {error:#}", self.count, self.name));
        let close = watched(&format!("closing the device of {} {}", self.count, self.name), 1, |_| {
            let start = Instant::now();
            self.gpu.close().map(|()| start.elapsed().as_secs_f64() * 1e3)
        });
        Ok((costs?, close?))
    }

    /// A use releases one resource and acquires it again, while the queue holds all the others.
    fn resources<R: Shared>(&self, create: impl Fn() -> vkcuda::Result<R>) -> Result<Costs> {
        let (all, creating) = self.each("creating", 0..self.count, |_| create())?;
        let mut queue = self.gpu.queue(QueueKind::Compute)?;
        all.iter().try_for_each(|resource| queue.acquire(&[resource]))?;
        let (_, using) = self.each("using", &all, |resource| {
            queue.release(&[resource])?;
            queue.acquire(&[resource])
        })?;
        // The queue goes with the last resource, and frees them all.
        let queues = (1..self.count).map(|_| None).chain([Some(queue)]);
        self.finish(creating, using, all.into_iter().zip(queues))
    }

    /// A use is a scope that copies a word one place along a buffer, and so waits for the stream before it.
    fn streams(&self, after_use: fn(&Stream) -> vkcuda::Result<()>) -> Result<Costs> {
        let words = self.gpu.buffer::<u32>(self.count + 1, Default::default())?;
        words.write(0, &[7])?;
        let (mut all, creating) = self.each("creating", 0..self.count, |_| self.gpu.stream())?;
        let (_, using) = self.each("using", all.iter_mut().enumerate(), |(at, stream)| {
            stream.scope(|cuda| {
                let words = cuda.buffer(&words)?;
                cuda.copy(words.region(at..=at)?, words.region(at + 1..=at + 1)?)
            })?;
            after_use(stream)
        })?;
        ensure!(words.read(self.count..)? == [7], "the word did not pass through all the streams");
        self.finish(creating, using, all)
    }

    /// Counts the descriptors, and then drops the objects.
    fn finish(&self, creating: f64, using: f64, objects: impl IntoIterator) -> Result<Costs> {
        let descriptors = fs::read_dir("/proc/self/fd")?.count();
        let (_, dropping) = self.each("dropping", objects, |object| {
            drop(object);
            Ok(())
        })?;
        Ok(Costs { steps: [creating, using, dropping], descriptors })
    }

    /// Does `work` on each item. Gives the microseconds for one, until the device is idle and has freed what it can.
    fn each<I: IntoIterator, T>(
        &self,
        step: &str,
        items: I,
        mut work: impl FnMut(I::Item) -> vkcuda::Result<T>,
    ) -> Result<(Vec<T>, f64)> {
        watched(&format!("{step} {}", self.name), self.count, |progress| {
            self.gpu.wait_idle()?;
            let start = Instant::now();
            let results = items.into_iter().map(|item| work(item).inspect(|_| progress.advance()));
            let results = results.collect::<vkcuda::Result<_>>()?;
            self.gpu.wait_idle()?;
            Ok((results, start.elapsed().as_secs_f64() * 1e6 / self.count as f64))
        })
    }
}
