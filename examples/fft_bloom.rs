//! Vulkan draws the scene of `particles`, and cuFFT gives it a glare as wide as the picture. The library's calls go on
//! the scope's stream, between kernels, and the host waits for nothing. It needs an NVIDIA GPU and cuFFT.
//!
//! Drag to turn, and hold Space to see the picture without its bloom.

mod common;

use anyhow::ensure;
use common::{
    orbit::Orbit,
    pipeline::{Pipeline, PipelineDesc, Targets},
};
use cudarc::cufft::{result as cufft, sys};
use vkcuda::{
    Buffer, Error, Function, Gpu, Grid, Image, Module, PresentOptions, QueueKind, Result, Scope, Stream,
    ash::vk,
    window::{Frame, Key, Window},
};

/// cuFFT's directions.
const FORWARD: i32 = -1;
const INVERSE: i32 = 1;
const STRENGTH: f32 = 2.0;

/// Complex numbers in rows.
type Plane = Buffer<[f32; 2]>;

fn main() -> anyhow::Result<()> {
    // SAFETY: this only loads NVIDIA's library. cudarc panics where it is missing.
    let has_cufft = unsafe { sys::is_culib_present() };
    ensure!(has_cufft, "this example needs cuFFT, from NVIDIA's toolkit, and has no CPU back end");
    let window = Window::builder("fft_bloom").present_options(PresentOptions::new().with_linear_light(true));
    common::run(window, |gpu, size @ [width, height]| {
        let context = gpu.raw_cuda_context().ok_or_else(|| Error::other("cuFFT needs the CUDA back end"))?;
        // SAFETY: the context outlives this thread's calls to cuFFT, which works in the current one.
        unsafe { cudarc::driver::result::ctx::set_current(context.cast()) }.map_err(Error::other)?;
        let (mut stream, mut queue) = (gpu.stream()?, gpu.queue(QueueKind::Graphics)?);
        let kernels = common::compile(gpu, "fft_bloom.cu", include_str!("../shaders/examples/fft_bloom.cu"))?;
        let mut bloom = Bloom::new(gpu, &kernels, &mut stream, size)?;

        let drift = common::compile(gpu, "particles.cu", include_str!("../shaders/examples/particles.cu"))?
            .function("drift")?;
        let count = (8 * width * height).min(1 << 20);
        let particles = gpu.buffer::<[[f32; 4]; 2]>(count as usize, vk::BufferUsageFlags::VERTEX_BUFFER)?;
        let shaders: [&[u8]; 2] = [
            include_bytes!("../shaders/examples/particles.vert.spv"),
            include_bytes!("../shaders/examples/particles.frag.spv"),
        ];
        let topology = vk::PrimitiveTopology::POINT_LIST;
        let pipeline = Pipeline::new(gpu, &PipelineDesc { shaders, topology, attributes: 2, texture: None })?;
        let (mut targets, mut orbit) = (Targets::default(), Orbit { yaw: 0.0, pitch: 0.7, distance: 1.85 });

        Ok(move |frame: &mut Frame| {
            stream.scope(|cuda| {
                let arguments = (cuda.buffer(&particles)?.pointer(), count, frame.seconds(), 0.0f32);
                // SAFETY: the kernel takes these arguments, and the buffer has `count` particles.
                unsafe { cuda.launch(&drift, Grid::cover_1d(count), arguments) }
            })?;
            let (camera, picture) = (orbit.update(frame), targets.advance(frame.gpu(), frame.size())?);
            // SAFETY: the turn holds the picture and the buffer, which has `count` vertices.
            queue.record(&[&particles, picture], |device, commands| unsafe {
                device.cmd_bind_vertex_buffers(commands, 0, &[particles.raw()], &[0]);
                pipeline.draw(commands, picture, camera, count)
            })?;
            if bloom.size != picture.size() {
                bloom = Bloom::new(frame.gpu(), &kernels, &mut stream, picture.size())?;
            }
            if !frame.held(Key::Space) {
                stream.scope(|cuda| bloom.add_to(cuda, picture))?;
            }
            frame.show(picture)
        })
    })
}

/// All that pictures of one size need.
struct Bloom {
    size: [u32; 2],
    /// Of the planes: at least twice the picture's, and with small factors, which cuFFT is fastest with.
    padded: [u32; 2],
    plan: sys::cufftHandle,
    colours: [Plane; 2],
    /// The spectrum of one point's glare.
    glare: Plane,
    kernels: [Function; 3],
    gpu: Gpu,
}

impl Bloom {
    fn new(gpu: &Gpu, module: &Module, stream: &mut Stream, size: [u32; 2]) -> Result<Self> {
        let padded @ [width, height] = size.map(|side| (2 * side).next_multiple_of(256));
        let plane = || gpu.buffer(width as usize * height as usize, Default::default());
        let (colours, glare, draw_glare) = ([plane()?, plane()?], plane()?, module.function("draw_glare")?);
        let kernels = [module.function("unpack")?, module.function("multiply")?, module.function("add_bloom")?];
        let plan = cufft::plan_2d(height as i32, width as i32, sys::cufftType::CUFFT_C2C).map_err(Error::other)?;
        let bloom = Self { size, padded, plan, colours, glare, kernels, gpu: gpu.clone() };
        stream.scope(|cuda| {
            let arguments = (cuda.buffer(&bloom.glare)?.pointer(), padded, size);
            // SAFETY: the kernel takes these arguments and checks its bounds.
            unsafe { cuda.launch(&draw_glare, Grid::cover(width, height), arguments) }?;
            bloom.transform(cuda, &bloom.glare, FORWARD)
        })?;
        Ok(bloom)
    }

    /// A CUDA library needs only the scope's stream, and pointers to what the scope has taken.
    fn transform(&self, cuda: &Scope, plane: &Plane, direction: i32) -> Result<()> {
        let (numbers, stream) = (cuda.buffer(plane)?.pointer().raw() as *mut sys::cufftComplex, cuda.raw_stream()?);
        // SAFETY: the plan is for planes of this size, and the work is enqueued before the scope ends.
        unsafe {
            cufft::set_stream(self.plan, stream.cast())
                .and_then(|()| cufft::exec_c2c(self.plan, numbers, numbers, direction))
        }
        .map_err(Error::other)
    }

    fn add_to(&self, cuda: &Scope, picture: &Image) -> Result<()> {
        let Self { size, padded, kernels: [unpack, multiply, add_bloom], .. } = self;
        let (picture, glare) = (cuda.image(picture)?.surface(0)?, cuda.buffer(&self.glare)?.pointer());
        let (red_green, blue) = (cuda.buffer(&self.colours[0])?.pointer(), cuda.buffer(&self.colours[1])?.pointer());
        let [whole_picture, whole_plane] = [size, padded].map(|&[width, height]| Grid::cover(width, height));
        // SAFETY: each kernel takes these arguments and checks its bounds.
        unsafe {
            cuda.launch(unpack, whole_plane, (red_green, blue, *padded, picture))?;
            for plane in &self.colours {
                self.transform(cuda, plane, FORWARD)?;
                cuda.launch(multiply, whole_plane, (cuda.buffer(plane)?.pointer(), glare, *padded))?;
                self.transform(cuda, plane, INVERSE)?;
            }
            cuda.launch(add_bloom, whole_picture, (picture, *size, red_green, blue, *padded, STRENGTH))
        }
    }
}

impl Drop for Bloom {
    fn drop(&mut self) {
        // The frame loop has reported any fault.
        _ = self.gpu.wait_idle();
        // SAFETY: no work uses the plan any more.
        _ = unsafe { cufft::destroy(self.plan) };
    }
}
