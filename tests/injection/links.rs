//! The exporter's side of a link, which needs semaphores that only the stand-ins give lavapipe.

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
};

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

#[cfg(feature = "wgpu")]
#[test]
fn a_link_submits_through_wgpu() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        let (builder, patience) = (vkcuda::Gpu::builder(), Duration::from_secs(30));
        let adapter = vkcuda::wgpu::find_adapter(&wgpu::Instance::default(), &builder)?;
        let mut interop = vkcuda::wgpu::Interop::open(&adapter, &Default::default(), &builder)?;
        let buffer = interop.create_buffer::<u32>(1, wgpu::BufferUsages::COPY_DST)?;
        let (mut link, export) = interop.gpu().export(&[&*buffer])?;
        let mut importer = Importer::new(export)?;
        interop.queue().write_buffer(buffer.buffer(), 0, &7u32.to_ne_bytes());
        let read = interop.lend(&[&buffer], || {
            link.give(&[&buffer])?;
            importer.turn(&[0], patience, |_| Ok(()))?;
            link.take(&[&buffer], patience)?;
            buffer.read(..)
        })?;
        assert_eq!(read, [7]);
        Ok(link.wait()?)
    });
}
