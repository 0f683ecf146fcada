//! How the present pass scales a picture and maps its range, read back.

use anyhow::Result;
use vkcuda::{Backend, ErrorKind, Format, Gpu, PresentOptions, Presenter, Scaling, ToneCurve};

use crate::{
    common::{assert_fails, on_every_backend},
    isolation::Server,
    offscreen::through,
    validation::{both_ways, open},
};

on_every_backend!(
    shrinking_averages_all_that_a_pixel_covers,
    nan_is_black_and_infinity_stays_in_its_place,
    a_picture_keeps_its_shape_on_request,
    exposure_and_curves_follow_their_formulas,
);

const DEFAULTS: PresentOptions = PresentOptions::new();

fn greys(gpu: &Gpu, options: PresentOptions, from: [u32; 2], bytes: &[u8], to: [u32; 2]) -> Result<Vec<u8>> {
    Ok(through(gpu, options, (Format::R8Unorm, from, bytes), to)?.into_iter().step_by(4).collect())
}

fn from_floats(gpu: &Gpu, options: PresentOptions, row: &[f32], to: [u32; 2]) -> Result<Vec<u8>> {
    let source = (Format::R32Float, [row.len() as u32, 1], bytemuck::cast_slice(row));
    Ok(through(gpu, options, source, to)?.into_iter().step_by(4).collect())
}

/// The mean of the texels under each pixel, by area.
fn area_average(from: [u32; 2], bytes: &[u8], to: [u32; 2]) -> Vec<f64> {
    let shares = |axis: usize, at: u32| {
        let [low, high] = [at, at + 1].map(|edge| f64::from(edge * from[axis]) / f64::from(to[axis]));
        let share = move |texel: u32| (high.min(f64::from(texel + 1)) - low.max(texel.into())) / (high - low);
        (low as u32..high.ceil() as u32).map(move |texel| (texel, share(texel)))
    };
    let row =
        |x, y: u32| shares(0, x).map(|(at, share)| share * f64::from(bytes[(y * from[0] + at) as usize])).sum::<f64>();
    let pixel = |x, y| shares(1, y).map(|(at, share)| share * row(x, at)).sum();
    (0..to[0] * to[1]).map(|index| pixel(index % to[0], index / to[0])).collect()
}

fn shrinking_averages_all_that_a_pixel_covers(backend: Backend) {
    both_ways(Server::None, || {
        let gpu = open(backend);
        for (stripes, mean) in [(&[0, 255, 0][..], 85), (&[255, 0, 0, 0], 64)] {
            let (length, line) = (8 * stripes.len() as u32, stripes.repeat(8));
            assert_eq!(greys(&gpu, DEFAULTS, [length, 1], &line, [8, 3])?, [mean; 24]);
            assert_eq!(greys(&gpu, DEFAULTS, [1, length], &line, [1, 8])?, [mean; 8]);
        }
        // The last three are so small that they take two passes.
        let from = [601, 397];
        let bytes = Vec::from_iter(
            (0..from[0] * from[1]).map(|at: u32| (at.wrapping_mul(2_654_435_761) >> 26) as u8 + (at / 1300) as u8),
        );
        for to in [[600, 396], [250, 101], [20, 13], [7, 5], [1, 150], [1, 1]] {
            let (found, wanted) = (greys(&gpu, DEFAULTS, from, &bytes, to)?, area_average(from, &bytes, to));
            let worst =
                found.iter().zip(wanted).map(|(&found, wanted)| (f64::from(found) - wanted).abs()).fold(0.0, f64::max);
            // Vulkan lets a store round a little to either side.
            assert!(worst < 0.65, "{to:?} is off by {worst}");
        }
        Ok(())
    });
}

fn nan_is_black_and_infinity_stays_in_its_place(backend: Backend) {
    both_ways(Server::None, || {
        let (gpu, grey) = (open(backend), 128.0 / 255.0);
        let odd = [f32::NAN, -f32::NAN, f32::NEG_INFINITY, f32::INFINITY];
        let curves = [ToneCurve::Clip, ToneCurve::Reinhard, ToneCurve::Aces].map(|it| DEFAULTS.with_tone_curve(it));
        for options in curves.into_iter().chain([DEFAULTS.with_linear_light(true)]) {
            assert_eq!(from_floats(&gpu, options, &odd, [4, 1])?, [0, 0, 0, 255], "{options:?}");
        }
        let halves: &[u8] = bytemuck::cast_slice(&[0x7e00_u16, 0x7c00, 0xfc00, 0x7e00]);
        assert_eq!(through(&gpu, DEFAULTS, (Format::Rgba16Float, [1, 1], halves), [1, 1])?, [0, 255, 0, 0]);
        assert_eq!(from_floats(&gpu, DEFAULTS, &[grey, f32::INFINITY, grey], [3, 2])?, [128, 255, 128].repeat(2));
        assert_eq!(from_floats(&gpu, DEFAULTS, &[f32::NAN, f32::INFINITY, -9.0], [1, 1])?, [85]);
        Ok(())
    });
}

fn a_picture_keeps_its_shape_on_request(backend: Backend) {
    both_ways(Server::None, || {
        let gpu = open(backend);
        let shown = |scaling, from, bytes: &[u8], to| greys(&gpu, DEFAULTS.with_scaling(scaling), from, bytes, to);
        let wide = [10, 20, 30, 40, 50, 60, 70, 80];
        assert_eq!(shown(Scaling::Fit, [4, 2], &wide, [2, 3])?, [0, 0, 35, 55, 0, 0]);
        assert_eq!(
            shown(Scaling::Fit, [1, 2], &[0, 200], [4, 4])?,
            [0, 50, 150, 200].map(|it| [0, it, it, 0]).concat()
        );
        assert_eq!(shown(Scaling::Fill, [4, 2], &wide, [2, 2])?, [20, 30, 60, 70]);
        assert_eq!(shown(Scaling::Fill, [3, 1], &[10, 20, 30], [2, 1])?, [10, 20]);
        assert_eq!(
            shown(Scaling::Integer, [2, 1], &[1, 2], [7, 4])?,
            [[[1, 1, 1, 2, 2, 2, 0]; 3].concat(), vec![0; 7]].concat()
        );
        assert_eq!(shown(Scaling::Integer, [4, 2], &wide, [2, 1])?, [35, 55]);

        // Both passes of a great reduction leave out what is cut off, and the bars are opaque.
        let thirds = [[255; 90], [100; 90], [255; 90]].concat().repeat(90);
        assert_eq!(shown(Scaling::Fill, [270, 90], &thirds, [2, 2])?, [100; 4]);
        assert_eq!(shown(Scaling::Fit, [270, 90], &thirds, [3, 3])?, [0, 0, 0, 255, 100, 255, 0, 0, 0]);
        assert_eq!(shown(Scaling::Fit, [270, 90], &thirds, [1, 3])?, [0, 203, 0]);
        let fitted = through(&gpu, DEFAULTS.with_scaling(Scaling::Fit), (Format::Rgba8Unorm, [1, 1], &[9; 4]), [2, 1])?;
        assert_eq!(fitted, [9, 9, 9, 9, 0, 0, 0, 255]);
        Ok(())
    });
}

#[test]
fn a_pixel_of_the_target_leads_back_to_the_image() {
    assert_eq!(Scaling::Stretch.to_image([100.0, 25.0], [10, 10], [200, 100]), [5.0, 2.5]);
    assert_eq!(Scaling::Fit.to_image([40.0, 25.0], [10, 10], [200, 100]), [-1.0, 2.5]);
    assert_eq!(Scaling::Fill.to_image([100.0, 0.0], [10, 10], [200, 100]), [5.0, 2.5]);
    assert_eq!(Scaling::Integer.to_image([6.0, 2.0], [10, 10], [28, 24]), [1.0, 0.0]);
}

fn exposure_and_curves_follow_their_formulas(backend: Backend) {
    both_ways(Server::None, || {
        let (gpu, light) = (open(backend), [0.0, 0.25, 1.5, 4.0, 8.0]);
        for (options, wanted) in [
            (DEFAULTS.with_exposure(-2.0), [0, 16, 96, 255, 255]),
            (DEFAULTS.with_tone_curve(ToneCurve::Reinhard), [0, 51, 153, 204, 227]),
            (DEFAULTS.with_tone_curve(ToneCurve::Aces).with_exposure(1.0), [0, 157, 243, 255, 255]),
            (DEFAULTS.with_tone_curve(ToneCurve::Reinhard).with_linear_light(true), [0, 124, 203, 231, 242]),
        ] {
            let found = from_floats(&gpu, options, &light, [5, 1])?;
            assert!(
                found.iter().zip(wanted).all(|(found, wanted)| found.abs_diff(wanted) <= 1),
                "{found:?}, {options:?}"
            );
        }
        let brighter =
            through(&gpu, DEFAULTS.with_exposure(1.0), (Format::Rgba8Unorm, [1, 1], &[10, 100, 200, 7]), [1, 1])?;
        assert_eq!(brighter, [20, 200, 255, 7]);
        for stops in [f32::NAN, 65.0] {
            let refused = Presenter::offscreen_with_options(&gpu, [1, 1], &DEFAULTS.with_exposure(stops));
            assert_fails(refused, ErrorKind::InvalidInput, &["-64 to 64"]);
        }
        Ok(())
    });
}
