//! Each descriptor is closed once, by whoever owns it.

use std::{fs::File, os::fd::OwnedFd};

use vkcuda::{
    Backend, ErrorKind, Format, Gpu, ImageDesc,
    remote::{Description, Export},
};

use crate::{
    common::{assert_fails, open},
    drivers::{FAKE_CUDA, set_variable, with_drivers},
    isolation::Server,
};

fn null() -> OwnedFd {
    File::open("/dev/null").unwrap().into()
}

#[test]
fn files_that_are_opened_around_imports_stay_open() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let (gpu, desc) = (open(Backend::Cuda), ImageDesc::new_2d(Format::R8Unorm, 4, 4));
        let before = drivers.live();
        for status in [0, 2, 999].repeat(70) {
            drivers.plan("cudaImportExternalMemory", 1, status, false);
            let image = gpu.image(&desc);
            assert_eq!(image.is_ok(), status == 0);
            let files: Vec<File> = (0..64).map(|_| null().into()).collect();
            drop(image);
            gpu.wait_idle()?;
            assert!(files.iter().all(|file| file.metadata().is_ok()));
        }
        assert_eq!(drivers.live(), before);
        Ok(())
    });
}

#[test]
fn a_descriptor_that_is_refused_is_closed() {
    with_drivers(Server::None, FAKE_CUDA, |drivers| {
        let gpu = open(Backend::Cuda);
        let buffer = gpu.buffer::<u8>(4, Default::default())?;
        drop(gpu.export(&[&buffer])?);
        let before = drivers.live();

        // SAFETY: the import is refused.
        let imported = unsafe { gpu.import_cuda_buffer::<u8>(null(), 4096, 4, Default::default()) };
        assert!(imported.is_err());
        for (wrong, cause) in [(1, "no timeline"), (2, "no timeline"), (3, "no GPU memory")] {
            let (link, export) = gpu.export(&[&buffer])?;
            let (description, mut descriptors) = export.into_parts();
            descriptors[wrong] = null();
            assert_fails(
                crate::common::importer(Export::from_parts(description, descriptors)?),
                ErrorKind::InvalidInput,
                &[cause],
            );
            assert_fails(link.health(), ErrorKind::PeerLost, &[]);
        }

        let (description, descriptors) = gpu.export(&[&buffer])?.1.into_parts();
        let other = "00000000-0000-0000-0000-000000000001";
        let moved = Description::from_json(description.to_json().replace(description.device(), other))?;
        let imported = crate::common::importer(Export::from_parts(moved, descriptors)?);
        assert_fails(imported, ErrorKind::NoDevice, &[other, description.device()]);
        assert_eq!(drivers.live(), before);
        Ok(())
    });
}

#[test]
fn a_driver_that_cannot_export_timelines_is_refused() {
    with_drivers(Server::None, FAKE_CUDA, |_| {
        set_variable("FAKE_NO_TIMELINE_EXPORT", "1");
        assert_fails(Gpu::new(), ErrorKind::Unsupported, &["cannot export a timeline", "update"]);
        Ok(())
    });
}
