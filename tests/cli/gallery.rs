//! The demos that need no Rust, and the one that the guide builds.

use image::{RgbImage, imageops::thumbnail};
use vkcuda::Backend;

use crate::{
    common::on_every_backend,
    isolation::{Server, eventually, isolated},
    playground::await_title,
    program::{Folder, Start},
    x11::Observer,
};

on_every_backend!(
    each_demo_draws_its_golden_picture,
    the_oil_paint_keeps_an_edge_and_loses_a_speck,
    a_drag_turns_the_path_tracers_camera,
    the_guides_ripples_spread,
);

const PATH_TRACER: &str = include_str!("../../shaders/examples/path_tracer.cu");
const SLIME: &str = include_str!("../../shaders/examples/slime.cu");
const OIL_PAINT: &str = include_str!("../../shaders/examples/oil_paint.cu");

fn draw(backend: Backend, folder: &Folder, source: &str, options: &str) -> RgbImage {
    folder.write("k.cu", source);
    let said = folder.run(backend, &format!("k.cu -o out.png {options}")).ends_with(0).stderr;
    assert!(!said.contains("warning"), "{said}");
    image::open(folder.path("out.png")).unwrap().into_rgb8()
}

/// The mean difference of squares of 10 pixels a side, because rounding sends single rays and agents other ways.
fn difference(one: &RgbImage, other: &RgbImage) -> f32 {
    let [one, other] = [one, other].map(|picture| thumbnail(picture, picture.width() / 10, picture.height() / 10));
    one.iter().zip(&*other).map(|(one, other)| f32::from(one.abs_diff(*other))).sum::<f32>() / one.len() as f32
}

fn each_demo_draws_its_golden_picture(backend: Backend) {
    for (source, frames, golden) in [
        (PATH_TRACER, 16, &include_bytes!("../golden/path_tracer.png")[..]),
        (SLIME, 12, include_bytes!("../golden/slime.png")),
        (OIL_PAINT, 1, include_bytes!("../golden/oil_paint.png")),
    ] {
        assert!(source.lines().count() <= 120);
        for way in ["", "--in-queue"] {
            let drawn = draw(backend, &Folder::new(), source, &format!("--size 160x90 --frames {frames} {way}"));
            let found = difference(&drawn, &image::load_from_memory(golden).unwrap().into_rgb8());
            assert!(found < 2.0, "{found} {way} in {}", source.lines().next().unwrap());
        }
    }
}

fn the_oil_paint_keeps_an_edge_and_loses_a_speck(backend: Backend) {
    let folder = Folder::new();
    let photo = RgbImage::from_fn(37, 21, |x, y| [if x >= 20 || (x, y) == (6, 9) { 200 } else { 20 }; 3].into());
    photo.save(folder.path("in.png")).unwrap();
    let drawn = draw(backend, &folder, OIL_PAINT, "-i in.png --set relief=0 --set canvas=off --set radius=12");
    assert!(drawn.enumerate_pixels().all(|(x, _, pixel)| if x >= 20 { pixel[0] > 170 } else { pixel[0] < 40 }));
}

fn a_drag_turns_the_path_tracers_camera(backend: Backend) {
    isolated(Server::X11, || {
        let folder = Folder::new();
        folder.write("k.cu", PATH_TRACER);
        let _running = folder.run(backend, "k.cu --size 160x90").start();
        let window = Observer::find("vkcuda")?;
        await_title(&window, " fps");
        let golden = image::load_from_memory(include_bytes!("../golden/path_tracer.png"))?.into_rgb8();
        let distance = || {
            let screen = image::RgbaImage::from_raw(160, 90, window.pixels([160, 90])?)?;
            Some(difference(&image::DynamicImage::from(screen).into_rgb8(), &golden))
        };
        window.xdotool("key h")?;
        eventually("the picture was refined", || (distance()? < 4.0).then_some(()));
        window.xdotool("mousemove 5 45 mousedown 1")?;
        eventually("the camera turned", || {
            window.xdotool("mousemove_relative 3 0").ok()?;
            (distance()? > 20.0).then_some(())
        });
        Ok(())
    });
}

fn the_guides_ripples_spread(backend: Backend) {
    let blocks = include_str!("../../docs/guide.md").split("```").filter_map(|block| block.strip_prefix("cpp"));
    let [floor, pond] = Vec::from_iter(blocks.filter(|block| block.contains("void render(")))[..] else {
        panic!("the guide has two demos");
    };
    let folder = Folder::new();
    let changed = |frames: u32, settings: &str| {
        let options = format!("--size 96x64 --frames {frames}");
        let (still, stirred) =
            (draw(backend, &folder, floor, &options), draw(backend, &folder, pond, &(options + settings)));
        still.pixels().zip(stirred.pixels()).filter(|(one, other)| one[1].abs_diff(other[1]) > 3).count()
    };
    let (early, late) = (changed(1, " --set rain=off"), changed(8, " --set rain=off"));
    assert!(early > 20 && late > 3 * early, "{early} pixels, then {late}");
}
