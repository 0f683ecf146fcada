//! The guide's kernels, launched by the guide's own lines. Its whole programs are compiled as doctests.

use vkcuda::{
    Backend, Format, Function, Gpu, Grid, Result, Sampler,
    window::{Button, Window, WindowBuilder},
};

use crate::common::{on_every_backend, open};

on_every_backend!(the_rings_are_drawn, the_sparks_leave_a_trail);

const GUIDE: &str = include_str!("../../docs/guide.md");
const SIDE: u32 = 64;

/// Runs the statements, and asserts that the guide has them.
macro_rules! from_the_guide {
    ($($code:tt)*) => {
        assert_in_guide(stringify!($($code)*));
        $($code)*
    };
}

fn assert_in_guide(code: &str) {
    let bare = |text: &str| -> String {
        text.lines().flat_map(|line| line.split("//").next()).flat_map(str::split_whitespace).collect()
    };
    assert!(bare(GUIDE).contains(&bare(code)), "the guide no longer has: {code}");
}

fn kernel(gpu: &Gpu, name: &str) -> Result<Function> {
    let mut blocks = GUIDE.split("```").filter_map(|block| block.strip_prefix("cpp"));
    gpu.compile(blocks.find(|block| block.contains(&format!("void {name}("))).unwrap())?.function(name)
}

fn offscreen(gpu: &Gpu, frames: u64) -> WindowBuilder {
    Window::builder("guide").gpu(gpu).offscreen(true).size([SIDE; 2]).frames(frames)
}

fn the_rings_are_drawn(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (rings, mut window, mut last_time) = (kernel(&gpu, "rings")?, offscreen(&gpu, 3).build()?, 0.0);
    while let Some(frame) = window.next_frame()? {
        from_the_guide! {
            let (size, time) = (frame.size(), frame.seconds());
            frame.compute(|cuda, target| {
                // SAFETY: the kernel takes these three arguments and checks its bounds.
                unsafe { cuda.launch(&rings, Grid::cover(size[0], size[1]), (target.surface(0)?, size, time)) }
            })?;
        }
        last_time = time;
    }
    for (at, pixel) in (0..).zip(window.read_pixels()?.chunks(4)) {
        let [x, y] = [at % SIDE, at / SIDE].map(|place| place as f32 / SIDE as f32 - 0.5);
        let red = (0.5 + 0.5 * (40.0 * x.hypot(y) - 4.0 * last_time).sin()) * (1.0 - x.hypot(y));
        assert!((f32::from(pixel[0]) - 255.0 * red).abs() < 1.5 && pixel[3] == 255, "{pixel:?} at {x}, {y}");
    }
    Ok(())
}

fn the_sparks_leave_a_trail(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let sparks = kernel(&gpu, "sparks")?;
    let lit_after = |frames| {
        let mut window = offscreen(&gpu, frames).format(Format::Rgba16Float).build()?;
        while let Some(frame) = window.next_frame()? {
            from_the_guide! {
                let (size, time, delta) = (frame.size(), frame.seconds(), frame.delta());
                let pen = if frame.mouse().held(Button::Left) {
                    frame.mouse().position()
                } else {
                    [size[0] as f32 * (0.5 + 0.08 * (4.0 * time).cos()), size[1] as f32 * (0.5 + 0.14 * (5.0 * time).sin())]
                };
                frame.compute_with_previous(|cuda, target, previous| {
                    let arguments = (target.surface(0)?, previous.texture(&Sampler::LINEAR)?, size, pen, time, delta);
                    // SAFETY: the kernel takes these six arguments and checks its bounds.
                    unsafe { cuda.launch(&sparks, Grid::cover(size[0], size[1]), arguments) }
                })?;
            }
        }
        Result::<_>::Ok(
            window.read_pixels()?.chunks(4).filter(|pixel| pixel[..3].iter().any(|&part| part > 40)).count(),
        )
    };
    let (dot, trail) = (lit_after(1)?, lit_after(40)?);
    assert!((4..20).contains(&dot) && trail > 5 * dot, "{dot} pixels, then {trail}");
    Ok(())
}
