//! Hands many images to CUDA and back together.

use anyhow::{Result, ensure};
use vkcuda::{Gpu, Image, ImageDesc, QueueKind, Shared};

use crate::{
    design::{Case, Run, median},
    library::{self, Fill, wrong_pixels},
    report::Report,
};

const COUNTS: [usize; 3] = [1, 100, 1000];
const TRIPS: u32 = 200;

pub fn measure(gpu: &Gpu, report: &mut Report) -> Result<()> {
    let case = Case::rgba8([64, 64], 1);
    let (desc, fill) = (ImageDesc::new_2d(case.format, 64, 64), Fill::new(&library::compile(gpu)?, case)?);
    let images: Vec<Image> = (0..COUNTS[2]).map(|_| gpu.image(&desc)).collect::<Result<_, _>>()?;
    let (mut stream, mut frame) = (gpu.stream()?, 0);

    report.table("resources", &[("queue", 8), ("images", 6), ("trip_us", 8), ("cpu_us", 7)]);
    for (kind, name) in [(QueueKind::Compute, "compute"), (QueueKind::Transfer, "transfer")] {
        let (mut queue, mut costs) = (gpu.queue(kind)?, Vec::new());
        for count in COUNTS {
            let (images, last) = (&images[..count], &images[count - 1]);
            let shared: Vec<&dyn Shared> = images.iter().map(|image| image as _).collect();
            let mut hand_over = |queue: &mut vkcuda::Queue| {
                frame += 1;
                stream.scope(|cuda| {
                    images.iter().try_for_each(|image| cuda.image(image).map(drop))?;
                    fill.launch(cuda, last, frame)
                })?;
                Ok(queue.record(&shared, |_, _| Ok(()))?)
            };
            let trip = |_| Run::time(&mut queue, &mut hand_over, |queue| queue.wait());
            let trips: Vec<Run> = (0..TRIPS).map(trip).collect::<Result<_>>()?;
            ensure!(wrong_pixels(&last.read(0)?, 64, frame) == 0, "the last of {count} images is wrong");
            let cost = median(trips.iter().map(|run| run.finished));
            report.row(&[name.into(), count.into(), cost.into(), median(trips.iter().map(|run| run.enqueued)).into()]);
            costs.push(cost);
        }
        report.at_most(format!("100 images on the {name} queue: times the cost of one"), costs[1] / costs[0], 2.0);
        report.at_most(format!("1,000 images on the {name} queue: times the cost of 100"), costs[2] / costs[1], 10.0);
    }
    drop(images);
    Ok(gpu.wait_idle()?)
}
