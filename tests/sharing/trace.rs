//! The trace has every launch and hand-off, on one clock.

use std::time::Duration;

use vkcuda::{
    Backend, ErrorKind, Gpu, Grid, Image, QueueKind, Result, Shared,
    trace::{Event, EventKind, Trace},
};

use crate::{
    common::{assert_fails, open, with_and_without_validation},
    kernels::{Kernels, words},
};

with_and_without_validation!(events_are_complete_and_in_causal_order, a_trace_keeps_only_its_latest_events);

fn trace_frames(gpu: &Gpu, kernels: &Kernels, image: &Image, frames: u32, capacity: usize) -> Result<Trace> {
    let (mut stream, pause) = (gpu.stream()?, gpu.buffer(2, Default::default())?);
    let mut queues = [gpu.queue(QueueKind::Compute)?, gpu.queue(QueueKind::Transfer)?];
    // So that the first frame, like the others, has one wait.
    queues[1].record(&[image, &pause], |_, _| Ok(()))?;
    let recorder = gpu.record_trace(capacity)?;
    assert_fails(gpu.record_trace(1), ErrorKind::InvalidInput, &["already"]);
    for frame in 0..frames {
        stream.scope(|cuda| {
            kernels.fill(cuda, image, frame)?;
            kernels.stamp(cuda, &pause, 1, 1, 2000)
        })?;
        queues[frame as usize % 2].record(&[image], |_, _| Ok(()))?;
    }
    recorder.finish()
}

fn named<'a>(trace: &'a Trace, name: &str) -> Vec<&'a Event> {
    trace.events().iter().filter(|event| event.name() == name).collect()
}

fn events_are_complete_and_in_causal_order(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (kernels, image) = (Kernels::compile(&gpu)?, gpu.image(&words(64, 32))?);
    let trace = trace_frames(&gpu, &kernels, &image, 20, 1000)?;
    assert_eq!(trace.dropped(), 0);
    let [fills, pauses, passes, waits, signals] =
        ["fill", "stamp", "record", "wait", "signal"].map(|name| named(&trace, name));
    assert_eq!([&fills, &pauses, &passes, &waits, &signals].map(Vec::len), [20; 5]);
    let fill = fills[0];
    assert_eq!((fill.kind(), fill.grid()), (EventKind::Launch, Some(Grid::cover(64, 32))));
    assert_eq!((fill.function(), fill.resources()), (Some(kernels.0.function("fill")?.id()), &[image.id()][..]));

    // The two APIs' clocks are tied to the host's this closely, or better.
    let slack = Duration::from_micros(200);
    for frame in 0..19 {
        assert!(
            pauses[frame].start() + Duration::from_millis(1) < passes[frame].start() + slack,
            "{:?}",
            trace.events()
        );
        assert!(
            passes[frame].start() + passes[frame].duration() < fills[frame + 1].start() + slack,
            "{:?}",
            trace.events()
        );
    }
    assert!(["CUDA stamp", "Vulkan record"].iter().all(|row| trace.to_string().contains(row)), "{trace}");

    #[cfg(feature = "serde")]
    {
        let mut text = Vec::new();
        trace.write_chrome_json(&mut text)?;
        let file: serde_json::Value = serde_json::from_slice(&text).unwrap();
        let launches: Vec<_> =
            file["traceEvents"].as_array().unwrap().iter().filter(|event| event["name"] == "fill").collect();
        assert_eq!((&file["version"], launches.len(), &launches[0]["ph"]), (&1.into(), 20, &"X".into()));
        assert_eq!(launches[0]["args"]["function"], fill.function().unwrap().get());
        assert_eq!(launches[0]["ts"], fill.start().as_nanos() as f64 / 1e3);
    }
    Ok(())
}

fn a_trace_keeps_only_its_latest_events(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (kernels, image) = (Kernels::compile(&gpu)?, gpu.image(&words(8, 8))?);
    drop(gpu.record_trace(1)?);
    let trace = trace_frames(&gpu, &kernels, &image, 10, 7)?;
    assert_eq!((trace.events().len(), trace.dropped()), (7, 43));
    assert_eq!(trace.events()[6].name(), "record");
    Ok(())
}
