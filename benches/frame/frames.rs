//! The main table: every design at every size, format and ring depth.

use anyhow::{Result, ensure};
use vkcuda::{Format, Gpu};

use crate::{
    baseline::Baseline,
    design::{Case, Design, HD, Kind, Run, SMALL, UHD_4K, UHD_8K, median, percentile},
    library::{self, Library},
    report::{Column, Report},
};

const RINGS: [u32; 4] = [1, 2, 3, 8];
const OFFLINE_RING: u32 = 32;
/// A run lasts at least this long and this many times round its ring, so that its start and end count little.
const RUN_MICROS: f64 = 15_000.0;
const LEAST_LAPS: u32 = 8;
/// The floor has one hand-off in a run, and a run in a queue one switch from the other process, which must vanish among
/// its frames.
const FLOOR_FRAMES: u32 = 2048;
const ROUNDS: usize = 3;
const ROUNDS_WITH_A_TARGET: usize = 5;
/// With one frame in flight the ring makes no difference, so only rings of one get enough for a 99th percentile.
const TRIPS_A_ROUND: u32 = 34;
const FEW_TRIPS_A_ROUND: u32 = 2;
/// A trip in a queue is a tenth as long, so these last as long as the others.
const TRIPS_A_ROUND_IN_A_QUEUE: u32 = 340;

const COLUMNS: &[Column] = &[
    ("size", 9),
    ("format", 7),
    ("design", 21),
    ("ring", 4),
    ("frame_us", 8),
    ("spread_us", 9),
    ("trip_us", 8),
    ("trip_p99_us", 11),
    ("cpu_us", 6),
];

/// Times are in microseconds.
struct Row {
    kind: Kind,
    case: Case,
    frame: f64,
    /// The slowest round's time per frame, less the fastest's.
    spread: f64,
    trip: f64,
    trip_p99: Option<f64>,
    /// The time to enqueue a frame on an idle GPU, where no call has cause to block.
    cpu: f64,
}

pub fn measure(gpu: &Gpu, baseline: &mut Baseline, quick: bool, report: &mut Report) -> Result<()> {
    let (module, mut rows) = (library::compile(gpu)?, Vec::new());
    report.table("frames", COLUMNS);
    for size in [SMALL, HD, UHD_4K, UHD_8K] {
        for format in [Format::Rgba8Unorm, Format::Rgba16Float] {
            for (ours, theirs, ring) in plan(size, format) {
                let case = Case { size, format, ring };
                let has_target = match theirs {
                    Kind::HandWrittenCopy => [SMALL, HD].contains(&size),
                    Kind::HandWritten => case == Case::rgba8(UHD_4K, 3),
                    Kind::HandWrittenInQueue => [HD, UHD_4K].contains(&size) && format == Format::Rgba8Unorm,
                    Kind::HandWrittenFourTimes => true,
                    Kind::Pinned => false,
                    _ => case == Case::rgba8(UHD_4K, ring),
                };
                if quick && !has_target {
                    continue;
                }
                baseline.open(theirs, case)?;
                let mut library = ours.map(|kind| Library::new(gpu, &module, kind, case)).transpose()?;
                let mut designs: Vec<(Kind, &mut dyn Design)> = Vec::new();
                designs.extend(ours.zip(library.as_mut().map(|library| library as &mut dyn Design)));
                designs.push((theirs, baseline));
                for row in take_turns(&mut designs, case, if has_target { ROUNDS_WITH_A_TARGET } else { ROUNDS })? {
                    let names =
                        [case.size_name().into(), case.format_name().into(), row.kind.name().into(), ring.into()];
                    let times = [Some(row.frame), Some(row.spread), Some(row.trip), row.trip_p99, Some(row.cpu)];
                    let times = times.map(Into::into);
                    report.row(&[&names[..], &times[..]].concat());
                    rows.push(row);
                }
                // Freeing the ring stalls the GPU, so it must not fall in the next design's time.
                drop(library);
                gpu.wait_idle()?;
            }
        }
    }
    judge(&rows, report);
    Ok(())
}

/// The crate's design if there is one, the baseline to run beside it, and their ring depth.
fn plan(size: [u32; 2], format: Format) -> Vec<(Option<Kind>, Kind, u32)> {
    let mut plan = RINGS.map(|ring| (Some(Kind::Vkcuda), Kind::HandWritten, ring)).to_vec();
    if (size, format) == (UHD_4K, Format::Rgba8Unorm) {
        plan.extend([(Some(Kind::Vkcuda), Kind::HandWritten, OFFLINE_RING)]);
        plan.extend([3, 8, OFFLINE_RING].map(|ring| (Some(Kind::VkcudaBatch), Kind::HandWrittenBatch, ring)));
    }
    plan.push((Some(Kind::VkcudaInQueue), Kind::HandWrittenInQueue, 1));
    if (size, format) == (HD, Format::Rgba8Unorm) {
        plan.push((Some(Kind::VkcudaFourTimes), Kind::HandWrittenFourTimes, 1));
    }
    // A copy cannot convert to the target's format.
    plan.extend((format == Format::Rgba8Unorm).then_some((Some(Kind::VkcudaCopy), Kind::HandWrittenCopy, 1)));
    // The largest frames take many milliseconds each, and a deeper ring gains them nothing.
    let is_largest = size == UHD_8K || (size, format) == (UHD_4K, Format::Rgba16Float);
    let pinned = RINGS.into_iter().filter(|&ring| !is_largest || ring <= 2);
    plan.extend(pinned.map(|ring| (None, Kind::Pinned, ring)));
    plan.extend([(None, Kind::Simple, 1), (None, Kind::Floor, 1)]);
    plan
}

/// Alternates the designs, with the same number of frames, so that drift in the GPU's clocks meets all alike.
fn take_turns(designs: &mut [(Kind, &mut dyn Design)], case: Case, rounds: usize) -> Result<Vec<Row>> {
    let mut estimate = 0.0;
    for (_, design) in designs.iter_mut() {
        design.run(case.ring)?;
        estimate = design.run(2 * case.ring)?.finished / f64::from(2 * case.ring);
    }
    let least = match designs[0].0 {
        Kind::Floor | Kind::VkcudaInQueue | Kind::VkcudaFourTimes => FLOOR_FRAMES,
        _ => LEAST_LAPS * case.ring,
    };
    let trip_count = match (designs[0].0, case.ring) {
        (Kind::VkcudaInQueue | Kind::VkcudaFourTimes, _) => TRIPS_A_ROUND_IN_A_QUEUE,
        (_, 1) => TRIPS_A_ROUND,
        _ => FEW_TRIPS_A_ROUND,
    };
    let frames = ((RUN_MICROS / estimate) as u32).max(least).next_multiple_of(case.ring);

    let mut samples: Vec<(Vec<f64>, Vec<Run>)> = vec![Default::default(); designs.len()];
    for _ in 0..rounds {
        for ((_, design), (per_frame, trips)) in designs.iter_mut().zip(&mut samples) {
            // The first trip brings the design's contexts back onto the GPU.
            trips.extend(&design.trips(trip_count + 1)?[1..]);
            per_frame.push(design.run(frames)?.finished / f64::from(frames));
        }
    }

    let mut rows = Vec::new();
    for ((kind, design), (per_frame, trips)) in designs.iter_mut().zip(samples) {
        let wrong = design.wrong_pixels()?;
        ensure!(wrong == 0, "{} got {wrong} pixels wrong at {case:?}", kind.name());
        let (per_frame, finished) = (per_frame.into_iter(), trips.iter().map(|run| run.finished));
        rows.push(Row {
            kind: *kind,
            case,
            frame: median(per_frame.clone()),
            spread: per_frame.clone().fold(f64::MIN, f64::max) - per_frame.fold(f64::MAX, f64::min),
            trip: median(finished.clone()),
            trip_p99: (trips.len() >= 100).then(|| percentile(finished, 99)),
            cpu: median(trips.iter().map(|run| run.enqueued)),
        });
    }
    Ok(rows)
}

fn judge(rows: &[Row], report: &mut Report) {
    let row = |kind, size, ring| {
        let is_it = |row: &&Row| row.kind == kind && row.case == Case::rgba8(size, ring);
        rows.iter().find(is_it).expect("every row that has a target is measured")
    };
    let at_4k = |kind, ring| row(kind, UHD_4K, ring).frame;
    let (ours, floor) = (at_4k(Kind::Vkcuda, 3), at_4k(Kind::Floor, 1));
    report.at_most("4K RGBA8, ring of 3: us a frame", ours, 220.0);
    report.at_most("4K RGBA8, ring of 3: times hand-written", ours / at_4k(Kind::HandWritten, 3), 1.03);
    report.at_least("4K RGBA8, ring of 3: times as fast as the simple design", at_4k(Kind::Simple, 1) / ours, 4.5);
    report.at_most("4K RGBA8, ring of 3: times the floor (long-range goal)", ours / floor, 1.25);
    let (in_queue, hd) = (at_4k(Kind::VkcudaInQueue, 1), row(Kind::VkcudaInQueue, HD, 1));
    report.at_most("4K RGBA8, in the queue: times the floor", in_queue / floor, 1.25);
    report.at_most("4K RGBA8, in the queue: times hand-written", in_queue / at_4k(Kind::HandWrittenInQueue, 1), 1.05);
    report.at_most("1080p, in the queue: us a frame", hd.frame, 18.0);
    report.at_most("1080p, in the queue: us for a lone frame, until the CPU knows", hd.trip, 30.0);
    report.at_most("1080p, in the queue: us for four alternations", row(Kind::VkcudaFourTimes, HD, 1).frame, 55.0);
    let offline = at_4k(Kind::VkcudaBatch, OFFLINE_RING) / floor;
    report.at_most(format!("4K RGBA8, ring of {OFFLINE_RING} in batches: times the floor"), offline, 1.5);
    for (size, limit) in [(HD, 130.0), (SMALL, 35.0)] {
        let Row { case, frame, .. } = row(Kind::VkcudaCopy, size, 1);
        report.at_most(
            format!("{}, one image, Vulkan only copies: us there and back", case.size_name()),
            *frame,
            limit,
        );
    }
}
