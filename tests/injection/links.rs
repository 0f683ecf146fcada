//! The exporter's side of a link, which needs semaphores that only the stand-ins give lavapipe.

use std::{
    fs::File,
    io::{Read, Write},
    net::Shutdown,
    os::unix::net::UnixStream,
    time::Duration,
};

use vkcuda::{Backend, ErrorKind, QueueKind, remote::Export};

use crate::{
    common::{assert_fails, open},
    drivers::{FAKE_CUDA, with_drivers},
    isolation::Server,
};

/// The test plays an importer that announces a signal and dies without giving it.
#[test]
fn a_dead_importer_holds_up_neither_a_queue_nor_another_importer() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        let (gpu, timeout) = (open(Backend::Cuda), Duration::from_secs(30));
        let buffer = gpu.buffer::<u32>(1, Default::default())?;
        buffer.write(0, &[7])?;
        let ((mut doomed, export), (mut next, next_export)) = (gpu.export(&[&buffer])?, gpu.export(&[&buffer])?);
        let (mut turns, mut importer) =
            (File::from(export.into_parts().1.remove(0)), crate::common::importer(next_export)?);

        doomed.give(&[&buffer])?;
        // Both timelines start alike, so the answer to the first turn is the same bytes.
        let mut message = [0; 16];
        turns.read_exact(&mut message)?;
        turns.write_all(&message)?;
        doomed.take(&[&buffer], timeout)?;
        next.give(&[&buffer])?;
        // Were this turn announced now, the importer's stream would depend on the exporter staying alive.
        assert_fails(importer.turn(&[0], Duration::from_millis(200), |_| Ok(())), ErrorKind::Timeout, &[]);

        drop(turns);
        importer.turn(&[0], timeout, |_| Ok(()))?;
        next.take(&[&buffer], timeout)?;
        assert_fails(buffer.read(..), ErrorKind::PeerLost, &["died"]);
        assert_fails(doomed.wait(), ErrorKind::PeerLost, &["died"]);
        drop(doomed);
        assert_eq!(buffer.read(..)?, [7]);
        Ok(next.wait()?)
    });
}

/// The test answers the second turn in place of the importer, whose signal for it therefore never comes.
#[test]
fn only_what_a_dead_importer_left_unfinished_cannot_be_read() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        let (gpu, timeout) = (open(Backend::Cuda), Duration::from_secs(30));
        for drops_link_first in [false, true] {
            let (done, undone) = (gpu.buffer::<u32>(1, Default::default())?, gpu.buffer::<u32>(1, Default::default())?);
            let (mut link, export) = gpu.export(&[&done, &undone])?;
            let (description, descriptors) = export.into_parts();
            let mut turns = UnixStream::from(descriptors[0].try_clone()?);
            let mut importer = crate::common::importer(Export::from_parts(description, descriptors)?)?;
            link.give(&[&done, &undone])?;
            importer.turn(&[0], timeout, |_| Ok(()))?;
            turns.write_all([2_u64, 0b10].map(u64::to_le_bytes).as_flattened())?;
            link.take(&[&done, &undone], timeout)?;
            turns.shutdown(Shutdown::Both)?;

            let link = Some(link).filter(|_| !drops_link_first);
            assert_fails(undone.read(..), ErrorKind::PeerLost, &["died", "drop the link"]);
            assert_eq!(done.read(..)?, [0]);
            assert_eq!(undone.read(..).is_ok(), drops_link_first);
            drop(link);
            assert_eq!(undone.read(..)?, [0]);
        }
        Ok(())
    });
}

#[test]
fn a_link_that_is_dropped_inside_with_raw_frees_what_it_has_lent() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        let gpu = open(Backend::Cuda);
        let buffer = gpu.buffer::<u32>(1, Default::default())?;
        let (mut link, _export) = gpu.export(&[&buffer])?;
        link.give(&[&buffer])?;
        gpu.queue(QueueKind::Transfer)?.with_raw(|_| drop(link))?;
        assert_eq!(buffer.read(..)?, [0]);
        Ok(())
    });
}

#[cfg(feature = "wgpu")]
#[test]
fn a_link_submits_through_wgpu() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        let (builder, timeout) = (vkcuda::Gpu::builder(), Duration::from_secs(30));
        let adapter = vkcuda::wgpu::find_adapter(&wgpu::Instance::default(), &builder)?;
        let mut interop = vkcuda::wgpu::Interop::open(&adapter, &Default::default(), &builder)?;
        let buffer = interop.create_buffer::<u32>(1, wgpu::BufferUsages::COPY_DST)?;
        let (mut link, export) = interop.gpu().export(&[&*buffer])?;
        let mut importer = crate::common::importer(export)?;
        interop.queue().write_buffer(buffer.buffer(), 0, &7u32.to_ne_bytes());
        let read = interop.lend(&[&buffer], || {
            link.give(&[&buffer])?;
            importer.turn(&[0], timeout, |_| Ok(()))?;
            link.take(&[&buffer], timeout)?;
            buffer.read(..)
        })?;
        assert_eq!(read, [7]);
        Ok(link.wait()?)
    });
}
