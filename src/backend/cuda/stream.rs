//! A CUDA stream, our own or the user's.
#![allow(unsafe_code)]

use std::{ffi::c_void, ptr, sync::Arc};

use super::{
    clock::Clock,
    context::{Context, Free, Object},
    describe,
    sys::*,
};
use crate::{
    backend::{
        BoxCopy, Handle, Kernel, SharedSemaphore, Stream, Timestamp,
        ffi::{descriptor::descriptor, library::call},
    },
    error::{Error, Result},
    types::Grid,
};

/// The driver puts a copy of up to 64 KiB among the stream's commands. A larger one can make the host wait for the stream.
const INLINE_COPY_BYTES: usize = 32 << 10;

/// A stream that does not synchronise with the null stream.
pub(super) fn create(context: &Arc<Context>) -> Result<Object> {
    let (driver, flags) = (context.driver, CU_STREAM_NON_BLOCKING.cast_unsigned());
    // SAFETY: it writes one handle. Destroying a stream lets its work finish.
    unsafe { context.own(Free::Driver(driver.cuStreamDestroy_v2), |raw| call!(driver.cuStreamCreate(raw, flags))) }
}

pub(super) fn is_idle(context: &Context, stream: Raw) -> Result<bool> {
    let _current = context.enter()?;
    // SAFETY: the stream is alive.
    context.driver.check_ready("cuStreamQuery", unsafe { (context.driver.cuStreamQuery)(stream) })
}

pub(crate) struct CudaStream {
    raw: Raw,
    context: Arc<Context>,
    clock: Arc<Clock>,
    pageable: Vec<u8>,
    /// `None` where the stream is borrowed.
    _owned: Option<Object>,
}

impl CudaStream {
    pub(super) fn new(context: &Arc<Context>, clock: &Arc<Clock>) -> Result<Self> {
        let owned = create(context)?;
        Ok(Self {
            raw: owned.raw,
            context: context.clone(),
            clock: clock.clone(),
            pageable: Vec::new(),
            _owned: Some(owned),
        })
    }

    /// # Safety
    /// `raw` is null or a `CUstream` that outlives the result.
    pub(super) unsafe fn borrow(context: &Arc<Context>, clock: &Arc<Clock>, raw: Raw) -> Result<Self> {
        if raw == CU_STREAM_PER_THREAD {
            return Err(Error::invalid("cudaStreamPerThread is another stream on each thread, so it has no one order")
                .with_remedy("borrow a stream that you created, or the null stream"));
        }
        let _current = context.enter()?;
        let (driver, mut owner) = (context.driver, 0);
        // SAFETY: the caller vouches for the stream.
        unsafe { call!(driver.cuStreamGetCtx(raw, &mut owner)) }?;
        if owner != context.raw {
            let message = format!("the stream belongs to the CUDA context {owner:#x}, not to {:#x}", context.raw);
            return Err(Error::invalid(message).with_remedy("open the Gpu in the stream's context"));
        }
        Ok(Self { raw, context: context.clone(), clock: clock.clone(), pageable: Vec::new(), _owned: None })
    }

    /// `timeline` is from [`CudaDevice::import_timeline`](super::CudaDevice::import_timeline), and outlives the work.
    pub fn wait_for(&mut self, timeline: &Handle, value: u64) -> Result<()> {
        let (runtime, _current) = (self.context.runtime, self.context.enter()?);
        let parameters = descriptor!(cudaExternalSemaphoreWaitParams { params.fence.value: value });
        // SAFETY: one live semaphore, and its parameters.
        unsafe { call!(runtime.cudaWaitExternalSemaphoresAsync(&timeline.raw, &parameters, 1, self.raw)) }
    }

    /// `timeline` is as for [`CudaStream::wait_for`].
    pub fn signal_to(&mut self, timeline: &Handle, value: u64) -> Result<()> {
        let (runtime, _current) = (self.context.runtime, self.context.enter()?);
        let parameters = descriptor!(cudaExternalSemaphoreSignalParams { params.fence.value: value });
        // SAFETY: one live semaphore, and its parameters.
        unsafe { call!(runtime.cudaSignalExternalSemaphoresAsync(&timeline.raw, &parameters, 1, self.raw)) }
    }
}

fn imported(semaphore: &SharedSemaphore) -> Result<&Handle> {
    semaphore.imported.as_ref().ok_or_else(|| Error::invalid("the semaphore was not imported into CUDA"))
}

impl Stream for CudaStream {
    fn wait(&mut self, semaphore: &SharedSemaphore, value: u64) -> Result<()> {
        self.wait_for(imported(semaphore)?, value)
    }

    fn signal(&mut self, semaphore: &SharedSemaphore, value: u64) -> Result<()> {
        self.signal_to(imported(semaphore)?, value)
    }

    unsafe fn launch(&mut self, kernel: &Kernel, grid: &Grid, arguments: &[*const c_void]) -> Result<()> {
        let (driver, _current) = (self.context.driver, self.context.enter()?);
        let Grid { blocks: [x, y, z], threads: [width, height, depth], shared_bytes, is_cooperative } = *grid;
        let (kernel, arguments) = (kernel.raw, arguments.as_ptr());
        // SAFETY: the caller vouches for the kernel and its arguments, which CUDA only reads.
        unsafe {
            if is_cooperative {
                return call!(driver.cuLaunchCooperativeKernel(
                    kernel,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared_bytes,
                    self.raw,
                    arguments
                ));
            }
            call!(driver.cuLaunchKernel(
                kernel,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_bytes,
                self.raw,
                arguments,
                ptr::null_mut()
            ))
        }
    }

    unsafe fn copy(&mut self, copy: &BoxCopy) -> Result<()> {
        let (driver, _current) = (self.context.driver, self.context.enter()?);
        describe::copies(copy).try_for_each(|part| {
            let is_linear = [part.src, part.dst].iter().all(|side| side.MemoryType == CU_MEMORYTYPE_DEVICE);
            // SAFETY: the caller vouches for both boxes.
            unsafe {
                // A pitch must be under 2 GiB, which a buffer's one row need not be.
                if is_linear && part.Height == 1 && part.Depth == 1 {
                    let bytes = part.WidthInBytes as usize;
                    call!(driver.cuMemcpyDtoDAsync_v2(part.dst.Device, part.src.Device, bytes, self.raw))
                } else {
                    call!(driver.cuMemcpy3DAsync_v2(&part, self.raw))
                }
            }
        })
    }

    unsafe fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        // A graph would read the bytes at each replay, when they are gone.
        if self.is_capturing()? {
            return Err(Error::invalid("a variable cannot be written while the stream is captured")
                .with_remedy("write it before the capture, or before each launch of the graph"));
        }
        let (driver, _current) = (self.context.driver, self.context.enter()?);
        (address..).step_by(INLINE_COPY_BYTES).zip(bytes.chunks(INLINE_COPY_BYTES)).try_for_each(|(to, piece)| {
            // A source in pinned memory would be read after the call has returned, and a copy of it is not.
            piece.clone_into(&mut self.pageable);
            // SAFETY: the caller vouches for the variable. The driver has taken pageable bytes when it returns.
            unsafe { call!(driver.cuMemcpyHtoDAsync_v2(to, self.pageable.as_ptr().cast(), piece.len(), self.raw)) }
        })
    }

    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>> {
        self.clock.timestamp(self.raw)
    }

    fn is_capturing(&self) -> Result<bool> {
        let (driver, _current, mut status) = (self.context.driver, self.context.enter()?, 0);
        // SAFETY: the stream is alive, and it writes one integer.
        unsafe { call!(driver.cuStreamIsCapturing(self.raw, &mut status)) }.map(|()| status != 0)
    }

    fn is_idle(&mut self) -> Result<bool> {
        is_idle(&self.context, self.raw)
    }

    fn raw(&self) -> Option<usize> {
        Some(self.raw as usize)
    }
}
