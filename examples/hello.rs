//! A CUDA kernel draws into a Vulkan image, and a window shows it.

use vkcuda::Grid;

fn main() -> anyhow::Result<()> {
    vkcuda::window::run("vkcuda plasma", |gpu| {
        let plasma = gpu.compile(include_str!("../shaders/examples/plasma.cu"))?.function("plasma")?;
        Ok(move |frame: &mut vkcuda::window::Frame| {
            let time = frame.seconds();
            frame.compute(|cuda, target| {
                let (surface, [w, h]) = (target.surface(0)?, target.size());
                // SAFETY: the kernel takes these four arguments and checks its bounds.
                unsafe { cuda.launch(&plasma, Grid::cover(w, h), (surface, w, h, time)) }
            })
        })
    })?;
    Ok(())
}
