//! The present pass itself, read back.

use anyhow::Result;
use vkcuda::{Backend, ErrorKind, Filter, Format, Gpu, ImageDesc, PresentOptions, Presenter, Shape, ash::vk};

use crate::{
    heap,
    isolation::Server,
    pattern::{assert_same, expected, in_every_format, upload},
    validation::{both_ways, open},
};

pub fn through(gpu: &Gpu, options: PresentOptions, from: (Format, [u32; 2], &[u8]), to: [u32; 2]) -> Result<Vec<u8>> {
    let mut presenter = Presenter::offscreen_with_options(gpu, to, &options)?;
    presenter.present(&upload(gpu, from.0, from.1, from.2)?)?;
    Ok(presenter.read_pixels()?)
}

fn conversions(backend: Backend) -> Result<()> {
    let (gpu, size, defaults) = (open(backend), [257, 33], PresentOptions::new());
    let mut pixels = expected(size, 5);
    (0..=255).cycle().zip(pixels.chunks_mut(4)).for_each(|(alpha, pixel)| pixel[3] = alpha);
    let mut presenter = Presenter::offscreen(&gpu, [1, 1])?;
    presenter.resize(size)?;
    for image in in_every_format(&gpu, size, &pixels)? {
        presenter.present(&image)?;
        assert_same(&presenter.read_pixels()?, &pixels, image.desc().format());
    }

    let light: &[u8] = bytemuck::cast_slice(&[0.001_f32, 0.18, 0.6, 0.2, -1.0, 9.0, 1.0, 1.0]);
    let encoded = through(&gpu, defaults.with_linear_light(true), (Format::Rgba32Float, [2, 1], light), [2, 1])?;
    assert_eq!(encoded, [3, 118, 203, 51, 0, 255, 255, 255]);
    let value = 0.4_f32.to_le_bytes();
    for format in [Format::R32Float, Format::D32Float] {
        assert_eq!(through(&gpu, defaults, (format, [1, 1], &value), [1, 1])?, [102, 102, 102, 255], "{format}");
    }

    let reds = |options, from: [u32; 2], values: &[u8], to| {
        anyhow::Ok(
            through(&gpu, options, (Format::R8Unorm, from, values), to)?.into_iter().step_by(4).collect::<Vec<_>>(),
        )
    };
    assert_eq!(reds(defaults, [2, 1], &[0, 200], [4, 1])?, [0, 50, 150, 200]);
    assert_eq!(reds(defaults, [1, 2], &[0, 200], [1, 4])?, [0, 50, 150, 200]);
    assert_eq!(reds(defaults, [2, 2], &[0, 40, 80, 120], [1, 1])?, [60]);
    assert_eq!(reds(defaults.with_filter(Filter::Point), [2, 2], &[1, 2, 3, 4], [4, 2])?, [1, 1, 2, 2, 3, 3, 4, 4]);
    Ok(())
}

#[test]
fn values_are_converted_and_scaled_as_documented() {
    both_ways(Server::None, || conversions(Backend::Cpu));
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn values_are_converted_and_scaled_as_documented_on_cuda() {
    both_ways(Server::None, || conversions(Backend::Cuda));
}

#[test]
fn bad_input_is_refused_by_name() {
    both_ways(Server::None, || {
        let (gpu, other) = (open(Backend::Cpu), open(Backend::Cpu));
        let refused = |error: vkcuda::Error, cause: &str| {
            assert!(error.kind() == ErrorKind::InvalidInput && error.message().contains(cause), "{error:?}");
        };
        refused(Presenter::offscreen(&gpu, [0, 4]).unwrap_err(), "0x4");
        refused(Presenter::offscreen(&gpu, [u32::MAX; 2]).unwrap_err(), "limit");
        let none_in_flight = PresentOptions::new().with_frames_in_flight(0);
        refused(Presenter::offscreen_with_options(&gpu, [4, 4], &none_in_flight).unwrap_err(), "1 to 64");

        let (mut presenter, plain) = (Presenter::offscreen(&gpu, [4, 4])?, ImageDesc::new_2d(Format::Rgba8Unorm, 4, 4));
        refused(presenter.read_pixels().unwrap_err(), "nothing has been presented");
        refused(presenter.resize([4, 0]).unwrap_err(), "4x0");
        refused(presenter.present(&other.image(&plain)?).unwrap_err(), "another Gpu");
        for (desc, cause) in [
            (ImageDesc::new_2d(Format::Rgba8Uint, 4, 4), "Rgba8Uint"),
            (ImageDesc::new(Shape::D3, Format::Rgba8Unorm, [4, 4, 4]), "D3"),
            (plain.with_usage(vk::ImageUsageFlags::STORAGE), "SAMPLED"),
        ] {
            refused(presenter.present(&gpu.image(&desc)?).unwrap_err(), cause);
        }
        presenter.present(&gpu.image(&plain)?)?;
        assert_eq!(presenter.read_pixels()?, [0; 64]);
        Ok(())
    });
}

#[test]
fn a_warm_present_allocates_nothing() {
    both_ways(Server::None, || {
        let gpu = open(Backend::Cpu);
        let image = gpu.image(&ImageDesc::new_2d(Format::Rgba8Unorm, 8, 8))?;
        let mut presenter =
            Presenter::offscreen_with_options(&gpu, [8, 8], &PresentOptions::new().with_frames_in_flight(1))?;
        let mut count = move || {
            let before = heap::allocations();
            (0..100).try_for_each(|_| presenter.present(&image).map(drop)).map(|()| heap::allocations() - before)
        };
        assert!(count()? > 0);
        assert_eq!(std::thread::spawn(count).join().unwrap()?, 0);
        Ok(())
    });
}
