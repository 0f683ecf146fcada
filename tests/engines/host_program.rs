//! A CUDA program that has its own context, stream, event, buffer and launcher.

use std::{sync::Arc, thread};

use anyhow::Result;
use cudarc::driver::{
    CudaContext, CudaEvent, CudaFunction, CudaSlice, CudaStream, LaunchConfig, PushKernelArg, result::ctx, sys,
};
use vkcuda::{Backend, ErrorKind, Format, Gpu, ImageDesc};

use crate::{
    common::{Messages, assert_fails, open, ran_in_child},
    stir::{Stir, noise, read_words, stirred, texel_count},
};

const DESC: ImageDesc = ImageDesc::new_2d(Format::R32Uint, 37, 19);

/// Rotates the words of the host's own buffer, a shared buffer and a shared image, after lingering.
const KERNEL: &str = r#"
extern "C" __global__ void rotate(unsigned* own, unsigned* shared, cudaSurfaceObject_t image) {
    for (const long long start = clock64(); clock64() - start < 20000000;) {}
    const unsigned x = threadIdx.x, y = blockIdx.x, index = y * blockDim.x + x, word = own[index];
    own[index] = surf2Dread<unsigned>(image, 4 * x, y, cudaBoundaryModeZero);
    surf2Dwrite(shared[index], image, 4 * x, y, cudaBoundaryModeZero);
    shared[index] = word;
}"#;

struct Host {
    context: Arc<CudaContext>,
    stream: Arc<CudaStream>,
    event: CudaEvent,
    buffer: CudaSlice<u32>,
    words: Vec<u32>,
    rotate: CudaFunction,
}

impl Host {
    fn start(is_primary: bool, is_null_stream: bool) -> Result<Self> {
        let context = if is_primary { CudaContext::new(0) } else { CudaContext::new_non_primary(0, 0) }?;
        let stream = if is_null_stream { context.default_stream() } else { context.new_stream()? };
        assert_eq!(stream.cu_stream().is_null(), is_null_stream);
        let words = noise(texel_count(&DESC, 0), 7);
        let rotate = context.load_module(cudarc::nvrtc::compile_ptx(KERNEL)?)?.load_function("rotate")?;
        Ok(Self {
            buffer: stream.clone_htod(&words)?,
            event: stream.record_event(None)?,
            context,
            stream,
            words,
            rotate,
        })
    }

    /// The host's launcher and ours take turns on the host's stream, between Vulkan's writes and reads.
    fn share_with(&mut self, gpu: &Gpu) -> Result<()> {
        assert_eq!(gpu.raw_cuda_context(), Some(self.context.cu_ctx().cast()));
        // SAFETY: the stream is of that context, and outlives the result.
        let mut stream = unsafe { gpu.borrow_stream(self.stream.cu_stream().cast()) }?;
        let ([width, height], count) = (DESC.size(), self.words.len());
        let (stir, image, buffer) = (Stir::new(gpu)?, gpu.image(&DESC)?, gpu.buffer(count, Default::default())?);
        let config = LaunchConfig { grid_dim: (height, 1, 1), block_dim: (width, 1, 1), shared_mem_bytes: 0 };

        for frame in 0..3 {
            let (texels, words) = (noise(count, 10 + frame), noise(count, 20 + frame));
            image.write(0, bytemuck::cast_slice(&texels))?;
            buffer.write(0, &words)?;
            stream.scope(|cuda| {
                let (pointer, surface) = (cuda.buffer(&buffer)?.pointer().raw(), cuda.image(&image)?.surface(0)?.raw());
                let mut launch = self.stream.launch_builder(&self.rotate);
                // SAFETY: the kernel takes these arguments, and the grid has one thread for each word.
                unsafe { launch.arg(&mut self.buffer).arg(&pointer).arg(&surface).launch(config) }.unwrap();
                assert_eq!(cuda.raw_stream()?, self.stream.cu_stream().cast());
                assert_eq!(array_size(cuda.image(&image)?.raw_array(0)?), DESC.size());
                stir.image(cuda, &image)
            })?;
            assert_eq!((read_words(&image, 0)?, buffer.read(..)?), (stirred(&words), self.words.clone()));
            self.words = texels;
            self.check()?;
        }
        Ok(())
    }

    fn check(&mut self) -> Result<()> {
        assert_eq!(ctx::get_current()?, Some(self.context.cu_ctx()));
        self.event.synchronize()?;
        let copy = self.stream.clone_dtod(&self.buffer)?;
        self.event.record(&self.stream)?;
        self.event.synchronize()?;
        assert_eq!(self.stream.clone_dtoh(&copy)?, self.words);
        Ok(self.context.synchronize()?)
    }
}

fn array_size(array: *mut std::ffi::c_void) -> [u32; 2] {
    let mut desc = std::mem::MaybeUninit::uninit();
    // SAFETY: a `cudaArray_t` is a `CUarray`, and the call fills the description.
    let desc = unsafe {
        sys::cuArray3DGetDescriptor_v2(desc.as_mut_ptr(), array.cast()).result().map(|()| desc.assume_init())
    };
    desc.map(|desc| [desc.Width as u32, desc.Height as u32]).unwrap()
}

/// In a process of its own, so that whoever starts first also starts CUDA.
fn survives(is_host_first: bool, is_primary: bool, is_null_stream: bool) -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let messages = Messages::default();
    let early = (!is_host_first).then(|| messages.builder(Backend::Cuda).open()).transpose()?;
    let mut host = Host::start(is_primary, is_null_stream)?;
    // Two whole lives, the first of which may have begun before the host's.
    for early in [early, None] {
        let builder = messages.builder(Backend::Cuda);
        let gpu = match &early {
            Some(gpu) if is_primary => gpu.clone(),
            _ if is_primary => builder.open()?,
            // SAFETY: the host's context outlives the `Gpu`.
            _ => unsafe { builder.cuda_context(host.context.cu_ctx().cast()) }?.open()?,
        };
        host.check()?;
        host.share_with(&gpu)?;
        drop(early);
        gpu.close()?;
        host.check()?;
    }
    Ok(())
}

macro_rules! cases {
    ($($name:ident: $($choice:literal),*;)*) => {$(
        #[test]
        #[ignore = "needs an NVIDIA GPU"]
        fn $name() -> Result<()> {
            survives($($choice),*)
        }
    )*};
}

cases! {
    host_first_in_the_primary_context: true, true, false;
    host_first_in_the_primary_context_on_the_null_stream: true, true, true;
    host_first_in_its_own_context: true, false, false;
    host_first_in_its_own_context_on_the_null_stream: true, false, true;
    host_second_in_the_primary_context: false, true, false;
    host_second_in_the_primary_context_on_the_null_stream: false, true, true;
    host_second_in_its_own_context: false, false, false;
    host_second_in_its_own_context_on_the_null_stream: false, false, true;
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_context_is_refused_for_another_back_end() -> Result<()> {
    let context = CudaContext::new(0)?;
    // SAFETY: the context outlives the builder.
    let builder = unsafe { Gpu::builder().backend(Backend::Cpu).cuda_context(context.cu_ctx().cast()) }?;
    assert_fails(builder.open(), ErrorKind::InvalidInput, &["no CUDA context"]);
    Ok(())
}

/// Runs `body` on a new thread whose current context is `context`, as it must still be afterwards.
fn on_thread<R: Send>(context: Option<&Arc<CudaContext>>, body: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    let checked = || {
        context.map(|context| context.bind_to_thread()).transpose()?;
        let result = body();
        assert_eq!(ctx::get_current()?, context.map(|context| context.cu_ctx()));
        result
    };
    thread::scope(|scope| scope.spawn(checked).join().unwrap())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn each_thread_keeps_its_context() -> Result<()> {
    let (primary, other) = (CudaContext::new(0)?, CudaContext::new_non_primary(0, 0)?);
    let (contexts, words) = ([None, Some(&primary), Some(&other)], noise(texel_count(&DESC, 0), 8));
    for first in 0..3 {
        let (gpu, stir, mut stream, image) = on_thread(contexts[first], || {
            let gpu = open(Backend::Cuda);
            let (stir, stream, image) = (Stir::new(&gpu)?, gpu.stream()?, gpu.image(&DESC)?);
            Ok((gpu, stir, stream, image))
        })?;
        on_thread(contexts[(first + 1) % 3], || {
            image.write(0, bytemuck::cast_slice(&words))?;
            stream.scope(|cuda| stir.image(cuda, &image))?;
            assert_eq!(read_words(&image, 0)?, stirred(&words));
            Ok(gpu.health()?)
        })?;
        on_thread(contexts[(first + 2) % 3], || {
            drop((stir, stream, image));
            gpu.wait_idle()?;
            drop(gpu);
            Ok(())
        })?;
    }
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_programs_graph_capture_survives_our_queries_and_frees() -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let (gpu, programs) = (open(Backend::Cuda), CudaContext::new(0)?.new_stream()?);
    let (image, buffer, mut ours) = (gpu.image(&DESC)?, gpu.buffer::<u8>(8, Default::default())?, gpu.stream()?);
    let recorder = gpu.record_trace(16)?;
    programs.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    gpu.health()?;
    ours.scope(|cuda| cuda.copy(cuda.buffer(&buffer)?.region(..4)?, cuda.buffer(&buffer)?.region(4..)?))?;
    assert!(!recorder.finish()?.events().is_empty());
    drop((image, buffer));
    gpu.wait_idle()?;
    // SAFETY: the stream is alive, and is being captured.
    unsafe { sys::cuStreamEndCapture(programs.cu_stream(), &mut std::ptr::null_mut()) }.result()?;
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_scope_is_refused_while_the_borrowed_stream_is_captured() -> Result<()> {
    if ran_in_child(60, &[]) {
        return Ok(());
    }
    let (gpu, programs) = (open(Backend::Cuda), CudaContext::new(0)?.new_stream()?);
    let image = gpu.image(&DESC)?;
    // SAFETY: the stream is of the primary context, and outlives the result.
    let mut stream = unsafe { gpu.borrow_stream(programs.cu_stream().cast()) }?;
    let begin = || programs.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL).unwrap();
    // SAFETY: the stream is alive, and is being captured.
    let end = || unsafe { sys::cuStreamEndCapture(programs.cu_stream(), &mut std::ptr::null_mut()) }.result();
    begin();
    assert_fails(stream.scope(|cuda| cuda.image(&image).map(drop)), ErrorKind::InvalidInput, &["captured"]);
    end()?;
    assert_fails(stream.scope(|cuda| cuda.image(&image).map(|_| begin())), ErrorKind::InvalidInput, &["captured"]);
    end()?;
    stream.scope(|_| Ok(()))?;
    image.read(0)?;
    Ok(())
}
