//! The routes that use the GPU's own swapchain, on the stand-in, with every frame checked.

use std::{thread, time::Duration};

use anyhow::Result;
use vkcuda::{Backend, ErrorKind, Format, Gpu, PresentOptions, Presented, Presenter, Route, ash::vk};

use crate::{
    common::on_every_backend,
    isolation::Server,
    show::{SIZE, Show},
    stand_in::{self, Window, stand_in},
    validation::{both_ways, open},
};

on_every_backend!(
    every_frame_is_right_in_every_format,
    every_frame_is_right_behind_a_slow_kernel,
    a_route_that_fails_gives_way_to_the_next,
    a_failed_rebuild_costs_a_frame_until_it_is_hopeless,
    a_swapchain_that_is_always_suboptimal_is_rebuilt_once,
);

const FORMATS: [Format; 6] = [
    Format::Bgra8Unorm,
    Format::Rgba8Unorm,
    Format::Bgra8Srgb,
    Format::Rgba8Srgb,
    Format::Rgb10A2Unorm,
    Format::Bgr10A2Unorm,
];

fn on_stand_in(backend: Backend, test: impl FnOnce(&Gpu, &mut Show) -> Result<()>) {
    both_ways(Server::None, || {
        stand_in::install()?;
        let gpu = open(backend);
        test(&gpu, &mut Show::new(&gpu)?)
    });
}

fn forced(gpu: &Gpu, route: Route) -> vkcuda::Result<Presenter> {
    Presenter::with_options(gpu, Window, SIZE, &PresentOptions::new().with_route(route))
}

/// Each route, from the graphics family and from the compute-only one. Lavapipe has only the first.
fn routes_and_families(backend: Backend) -> impl Iterator<Item = (Route, bool)> {
    let all = [(Route::Direct, false), (Route::Copy, false), (Route::Direct, true), (Route::Copy, true)];
    all.into_iter().filter(move |&(_, compute_only)| !compute_only || backend == Backend::Cuda)
}

fn can_store(gpu: &Gpu, format: Format) -> bool {
    let mut features = vk::FormatProperties3::default();
    let mut all = vk::FormatProperties2::default().push_next(&mut features);
    // SAFETY: the device is of this instance, and both have Vulkan 1.3.
    unsafe { gpu.instance().get_physical_device_format_properties2(gpu.physical_device(), format.to_vk(), &mut all) };
    features.optimal_tiling_features.contains(vk::FormatFeatureFlags2::STORAGE_WRITE_WITHOUT_FORMAT)
}

fn every_frame_is_right_in_every_format(backend: Backend) {
    on_stand_in(backend, |gpu, show| {
        assert!([Format::Bgra8Unorm, Format::Rgba8Unorm, Format::Rgb10A2Unorm].iter().all(|&it| can_store(gpu, it)));
        for (route, compute_only) in routes_and_families(backend) {
            for format in FORMATS {
                show.begin(format);
                stand_in().compute_only = compute_only;
                if route == Route::Direct && !can_store(gpu, format) {
                    assert_eq!(forced(gpu, route).unwrap_err().kind(), ErrorKind::Unsupported);
                    assert_eq!(Presenter::new(gpu, Window, SIZE)?.route(), Route::Copy);
                    continue;
                }
                let mut presenter = forced(gpu, route)?;
                assert_eq!(stand_in().family.1.contains(vk::QueueFlags::GRAPHICS), !compute_only);
                for (step, size) in [SIZE, [1, 1], [40, 90], [64, 32]].into_iter().enumerate() {
                    stand_in().size = size;
                    // Of every other size, the presenter hears only from the swapchain.
                    if step % 2 == 1 {
                        presenter.resize(size)?;
                    }
                    (0..8).for_each(|_| show.queue(&mut presenter, 0));
                }
                show.end(presenter);
                println!("{route} as {format} from the family {:?}: 32 frames exact", stand_in().family);
            }
        }
        Ok(())
    });
}

fn every_frame_is_right_behind_a_slow_kernel(backend: Backend) {
    on_stand_in(backend, |gpu, show| {
        for (route, compute_only) in routes_and_families(backend) {
            show.begin(Format::Bgra8Unorm);
            stand_in().compute_only = compute_only;
            let mut presenter = forced(gpu, route)?;
            show.queue(&mut presenter, 0);
            presenter.finish()?;

            // Longer than a frame waits for the window system.
            assert_eq!(show.present(&mut presenter, 600)?, Presented::Queued);
            if backend == Backend::Cuda {
                thread::sleep(Duration::from_millis(20));
                assert!(stand_in().is_presenting(), "the host waited for the kernel");
            }
            (0..6).for_each(|_| show.queue(&mut presenter, 20));
            stand_in().size = [50, 50];
            (0..2).for_each(|_| show.queue(&mut presenter, 20));
            show.end(presenter);
        }
        Ok(())
    });
}

fn a_route_that_fails_gives_way_to_the_next(backend: Backend) {
    on_stand_in(backend, |gpu, show| {
        for (refuses_storage, creations, presents, route) in [
            (false, 0, 0, Route::Direct),
            (true, 0, 0, Route::Copy),
            (false, 2, 0, Route::Relay),
            (false, 0, 1, Route::Copy),
            (true, 0, 1, Route::Relay),
            (false, 0, 2, Route::Relay),
        ] {
            show.begin(Format::Bgra8Unorm);
            stand_in().refuses_storage = refuses_storage;
            stand_in().failing_creations = creations;
            stand_in().failing_presents = presents;
            let mut presenter = Presenter::new(gpu, Window, SIZE)?;
            assert_eq!(show.present(&mut presenter, 0)?, Presented::Queued);
            assert_eq!((presenter.route(), presenter.relay_reason().is_some()), (route, route == Route::Relay));
            show.end(presenter);
        }

        // A route that was asked for is kept, and so is one that has worked.
        for is_forced in [true, false] {
            show.begin(Format::Bgra8Unorm);
            let mut presenter = if is_forced { forced(gpu, Route::Direct) } else { Presenter::new(gpu, Window, SIZE) }?;
            if !is_forced {
                show.queue(&mut presenter, 0);
            }
            stand_in().failing_presents = 1;
            assert!(show.present(&mut presenter, 0).unwrap_err().message().contains("vkQueuePresentKHR"));
            show.queue(&mut presenter, 0);
            assert_eq!(presenter.route(), Route::Direct);
            show.end(presenter);
        }
        Ok(())
    });
}

fn a_failed_rebuild_costs_a_frame_until_it_is_hopeless(backend: Backend) {
    on_stand_in(backend, |gpu, show| {
        show.begin(Format::Bgra8Unorm);
        let mut presenter = Presenter::new(gpu, Window, SIZE)?;
        show.queue(&mut presenter, 0);
        stand_in().size = [30, 20];
        stand_in().failing_creations = 1;
        assert_eq!(show.present(&mut presenter, 0)?, Presented::Skipped);
        assert_eq!(show.present(&mut presenter, 0)?, Presented::Queued);

        stand_in().size = SIZE;
        stand_in().failing_creations = 21;
        for _ in 0..20 {
            assert_eq!(show.present(&mut presenter, 0)?, Presented::Skipped);
        }
        assert!(show.present(&mut presenter, 0).unwrap_err().message().contains("INITIALIZATION_FAILED"));
        assert_eq!(show.present(&mut presenter, 0)?, Presented::Queued);
        show.end(presenter);
        Ok(())
    });
}

fn a_swapchain_that_is_always_suboptimal_is_rebuilt_once(backend: Backend) {
    on_stand_in(backend, |gpu, show| {
        show.begin(Format::Bgra8Unorm);
        stand_in().is_suboptimal = true;
        let mut presenter = Presenter::new(gpu, Window, SIZE)?;
        (0..60).for_each(|_| show.queue(&mut presenter, 0));
        assert_eq!(stand_in().swapchains_created, 2);
        show.end(presenter);
        Ok(())
    });
}

#[test]
fn ten_bits_are_taken_on_request_and_survive_the_relay() {
    on_stand_in(Backend::Cpu, |gpu, show| {
        show.begin(Format::Bgr10A2Unorm);
        stand_in().formats.push(Format::Bgra8Unorm);
        assert_eq!(Presenter::new(gpu, Window, SIZE)?.swapchain_format(), Some(Format::Bgra8Unorm));
        let options = PresentOptions::new().with_ten_bits(true).with_route(Route::Relay);
        let mut presenter = Presenter::with_options(gpu, Window, SIZE, &options)?;
        assert_eq!(presenter.swapchain_format(), Some(Format::Bgr10A2Unorm));
        show.queue(&mut presenter, 0);
        show.end(presenter);
        Ok(())
    });
}
