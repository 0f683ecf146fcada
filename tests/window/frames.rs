//! The frame loop with no display.

use vkcuda::{
    Backend, Error, ErrorKind, Format, Grid, Route, Sampler,
    window::{self, Frame, Window},
};

use crate::{
    isolation::Server,
    pattern::{Pattern, assert_same, expected, upload},
    validation::{both_ways, open},
};

const SIZE: [u32; 2] = [37, 19];

#[test]
fn offscreen_frames_step_by_a_sixtieth_and_keep_their_picture() {
    both_ways(Server::None, || {
        let gpu = open(Backend::Cpu);
        let mut window = Window::builder("").gpu(&gpu).size(SIZE).frames(7).offscreen(true).build()?;
        let (pattern, mut times) = (Pattern::new(&gpu)?, Vec::new());
        while let Some(frame) = window.next_frame()? {
            times.push((frame.index(), frame.seconds(), frame.delta()));
            let seed = frame.index().min(4) as u32;
            match frame.index() {
                2 => frame.show(&upload(&gpu, Format::Rgba8Unorm, SIZE, &expected(SIZE, seed))?)?,
                0..=4 => pattern.draw(frame, seed)?,
                _ => {}
            }
            assert_same(&frame.read_pixels()?, &expected(SIZE, seed), frame.index());
        }
        assert_eq!(times, (0..7).map(|index| (index, index as f32 / 60.0, 1.0 / 60.0)).collect::<Vec<_>>());
        assert!(window.next_frame()?.is_none());
        assert_eq!(window.route(), Some(Route::Offscreen));
        assert_same(&window.read_pixels()?, &expected(SIZE, 4), "after the end");
        Ok(())
    });
}

#[test]
fn the_current_frame_can_be_had_again_until_it_is_shown() {
    both_ways(Server::None, || {
        let gpu = open(Backend::Cpu);
        let mut window = Window::builder("").gpu(&gpu).size(SIZE).frames(1).offscreen(true).build()?;
        assert!(window.frame().is_none());
        window.next_frame()?;
        Pattern::new(&gpu)?.draw(window.frame().unwrap(), 3)?;
        assert!(window.next_frame()?.is_none() && window.frame().is_none());
        assert_same(window.start_read_pixels()?.wait()?, &expected(SIZE, 3), "after the end");
        Ok(())
    });
}

#[test]
fn feedback_sees_the_last_target_that_was_drawn_and_starts_from_zero() {
    const COUNT: &str = r#"
    extern "C" __global__ void count(cudaSurfaceObject_t target, cudaTextureObject_t previous) {
        surf2Dwrite(tex2D<float>(previous, 0.0f, 0.0f) + 0.2f, target, 4 * threadIdx.x, 0);
    }"#;
    both_ways(Server::None, || {
        let (gpu, mut seen) = (open(Backend::Cpu), Vec::new());
        Window::builder("").gpu(&gpu).size([1, 1]).format(Format::R32Float).offscreen(true).run(|gpu| {
            let (count, seen) = (gpu.compile(COUNT)?.function("count")?, &mut seen);
            Ok(move |frame: &mut Frame| {
                let grid = Grid::new([1; 3], [frame.size()[0], 1, 1]);
                if frame.index() == 2 {
                    let failed = frame.compute_with_previous(|_, _, _| Err::<(), _>(Error::other("mine")));
                    assert_eq!((failed.unwrap_err().kind(), frame.read_pixels()?[0] / 51), (ErrorKind::Other, 2));
                }
                frame.compute_with_previous(|cuda, target, previous| {
                    // SAFETY: the kernel takes these two arguments, and there is one thread a pixel.
                    unsafe { cuda.launch(&count, grid, (target.surface(0)?, previous.texture(&Sampler::POINT)?)) }
                })?;
                seen.push(frame.read_pixels()?[0] / 51);
                match frame.index() {
                    3 => frame.forget_previous(),
                    5 => frame.request_size([2, 1])?,
                    7 => frame.exit(),
                    _ => {}
                }
                Ok(())
            })
        })?;
        assert_eq!(seen, [1, 2, 3, 4, 1, 2, 1, 2]);
        Ok(())
    });
}

#[test]
fn errors_end_the_loop_and_name_their_cause() {
    both_ways(Server::None, || {
        let gpu = open(Backend::Cpu);
        let builder = || Window::builder("").gpu(&gpu).offscreen(true);
        for size in [[0, 1], [1, u32::MAX]] {
            assert!(builder().size(size).build().unwrap_err().message().contains("1 to 16384"));
        }
        assert!(builder().format(Format::R32Uint).build().unwrap_err().message().contains("R32Uint"));
        let own = builder().run(|_| Ok(|_: &mut Frame| Err(Error::other(anyhow::anyhow!("mine"))))).unwrap_err();
        assert_eq!(std::error::Error::source(&own).unwrap().to_string(), "mine");

        let trap = gpu.compile(r#"extern "C" __global__ void trap(int) { __trap(); }"#)?.function("trap")?;
        // SAFETY: the kernel takes one integer and touches no memory.
        let draw = |frame: &mut Frame| frame.compute(|cuda, _| unsafe { cuda.launch(&trap, Grid::cover(1, 1), (0,)) });
        assert_eq!(builder().frames(1).build()?.run(draw).unwrap_err().kind(), ErrorKind::ComputeLost);

        for _ in 0..2 {
            let error = window::run("", |_| Ok(|_: &mut Frame| Ok(()))).unwrap_err();
            assert!(error.kind() == ErrorKind::Window && error.message().contains("DISPLAY"), "{error:?}");
        }
        Ok(())
    });
}
