//! CUDA, the Vulkan device or another process is lost, and the program can still go on or end.

use std::{
    fs::File,
    io::{Read, Write},
    time::Duration,
};

use vkcuda::{Backend, ErrorKind, remote::Importer};

use crate::{
    common::{assert_fails, open},
    drivers::{FAKE_CUDA, with_drivers},
    isolation::Server,
    scenes::Stage,
    sweep::{Failure, Sweep},
};

#[test]
fn a_loss_at_any_moment_is_reported_and_everything_drops() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        Sweep { drivers, gpu: None, api: "", failures: &[Failure::Loss], survivable: &[] }.play(
            "losing a device",
            |run| {
                let gpu = open(Backend::Cuda);
                let stage = run.step(|| Stage::new(&gpu))?;
                stage.hand_over(run)?;
                run.step(|| gpu.wait_idle())
            },
        )
    });
}

/// The test plays an importer that announces a signal and dies without giving it.
#[test]
fn a_dead_importer_holds_up_neither_a_queue_nor_another_importer() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        let (gpu, patience) = (open(Backend::Cuda), Duration::from_secs(30));
        let buffer = gpu.buffer::<u32>(1, Default::default())?;
        buffer.write(0, &[7])?;
        let ((mut doomed, export), (mut next, next_export)) = (gpu.export(&[&buffer])?, gpu.export(&[&buffer])?);
        let (mut turns, mut importer) = (File::from(export.into_parts().1.remove(0)), Importer::new(next_export)?);

        doomed.give(&[&buffer])?;
        // Both timelines start alike, so the answer to the first turn is the same bytes.
        let mut message = [0; 16];
        turns.read_exact(&mut message)?;
        turns.write_all(&message)?;
        doomed.take(&[&buffer], patience)?;
        next.give(&[&buffer])?;
        // Were this turn announced now, the importer's stream would depend on the exporter staying alive.
        assert_fails(importer.turn(&[0], Duration::from_millis(200), |_| Ok(())), ErrorKind::Timeout, &[]);

        drop(turns);
        importer.turn(&[0], patience, |_| Ok(()))?;
        next.take(&[&buffer], patience)?;
        assert_eq!(buffer.read(..)?, [7]);
        assert_fails(doomed.wait(), ErrorKind::PeerLost, &["died"]);
        Ok(next.wait()?)
    });
}
