//! The importing side, which never loads Vulkan.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    fmt, mem,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Mutex},
    time::Duration,
};

use super::{
    Description, Export, Turn,
    channel::{Channel, Mask},
    description::in_resource,
    mapped::{Mapped, refused_as},
};
use crate::{
    backend::{
        Device, Handle, Stream, Timestamp,
        cuda::{CudaDevice, CudaStream},
    },
    error::{Error, ErrorKind, Result},
    os::{Deadline, ExternalHandle, Ticker, lock},
    types::{
        Backend,
        pairing::{Candidate, Identity},
    },
};

/// How long a drop waits for the last turn's work.
const DROP_TIMEOUT: Duration = Duration::from_secs(10);

/// Takes turns on another process's resources, with CUDA alone.
///
/// Dropping it waits for the last turn's work, so that the exporter can still use what was given back.
pub struct Importer {
    /// First, so that it stops before what it uses goes.
    _watchdog: Ticker,
    description: Description,
    /// Only makes the importer `Sync`.
    stream: Mutex<CudaStream>,
    imports: Arc<Imports>,
}

struct Imports {
    channel: Channel,
    work: Mutex<Work>,
    resources: Vec<Mapped>,
    ours: Handle,
    theirs: Handle,
    device: CudaDevice,
}

/// How far the stream is with its turns.
enum Work {
    Finished,
    InTurn,
    Until(Box<dyn Timestamp>),
}

impl Importer {
    /// Maps every resource in the primary context of the GPU that exported them, and takes turns on a new stream.
    ///
    /// # Safety
    /// The description tells the truth about the descriptors: above all, about the size of each allocation, which CUDA
    /// neither reports nor checks. That is so if the export comes unchanged from [`Gpu::export`](crate::Gpu::export),
    /// in this process or in one that you trust.
    pub unsafe fn new(export: Export) -> Result<Self> {
        let candidates = Backend::Cuda.candidates()?;
        let device = CudaDevice::primary(find_device(&export.description, &candidates)?)?;
        let stream = device.new_stream()?;
        // SAFETY: the caller's promise.
        unsafe { Self::import(export, device, stream) }
    }

    /// As [`Importer::new`], in the program's own `CUcontext` and on its own `CUstream`, which may be null. Neither is
    /// ever destroyed.
    ///
    /// # Safety
    /// As for [`Importer::new`]. Also, `stream` is a stream of `context`, and both outlive the result.
    pub unsafe fn borrowing(export: Export, context: *mut c_void, stream: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        let device = unsafe { CudaDevice::in_context(context as usize) }?;
        find_device(&export.description, &[device.candidate()?])?;
        // SAFETY: the caller's promise.
        let stream = unsafe { device.borrowed_stream(stream as usize) }?;
        // SAFETY: the caller's promise.
        unsafe { Self::import(export, device, stream) }
    }

    /// # Safety
    /// As for [`Importer::new`].
    unsafe fn import(export: Export, device: CudaDevice, stream: CudaStream) -> Result<Self> {
        let Export { description, turns, exporter_timeline, importer_timeline, memory } = export;
        let resources = (description.resources().iter().zip(memory).enumerate())
            .map(|(index, (desc, fd))| {
                // SAFETY: the caller's promise.
                unsafe { Mapped::new(&device, desc, fd.into()) }.map_err(|error| in_resource(index, error))
            })
            .collect::<Result<Vec<_>>>()?;
        let timeline =
            |fd| refused_as("timeline semaphore of this GPU", device.import_timeline(ExternalHandle::from(fd)));
        let (theirs, ours) = (timeline(exporter_timeline)?, timeline(importer_timeline)?);
        let channel = Channel::importer(turns, resources.len());
        let imports = Arc::new(Imports { channel, work: Mutex::new(Work::Finished), resources, ours, theirs, device });
        Ok(Self { _watchdog: watchdog(imports.clone())?, description, stream: Mutex::new(stream), imports })
    }

    /// What was imported.
    pub fn description(&self) -> &Description {
        &self.description
    }

    /// The `CUcontext` that the resources are mapped in.
    pub fn raw_cuda_context(&self) -> *mut c_void {
        self.imports.device.raw_context().unwrap_or(0) as _
    }

    /// Takes one turn on the resources with these indices. They go back when `body` returns, fails or panics.
    ///
    /// It waits until the exporter has given them and its work on them has run. After `timeout`, which may be zero,
    /// it fails with [`Timeout`](ErrorKind::Timeout) and changes nothing.
    pub fn turn<R>(
        &mut self,
        resources: &[usize],
        timeout: Duration,
        body: impl FnOnce(&Turn<'_>) -> Result<R>,
    ) -> Result<R> {
        let (imports, stream) = (&*self.imports, &mut *lock(&self.stream));
        let mask = super::mask(resources.iter().copied().map(Some), imports.resources.len())?;
        let value = imports.channel.wait_for(mask, timeout)?;
        // The signal has fired. Waiting for it is what makes the writes before it visible to CUDA.
        stream.wait_for(&imports.theirs, value)?;
        *lock(&imports.work) = Work::InTurn;

        let turn = Turn { resources: &imports.resources, mask, stream: stream.raw().unwrap_or(0) };
        let result = panic::catch_unwind(AssertUnwindSafe(|| body(&turn)));
        let ended = imports.give_back(stream, mask);
        result.unwrap_or_else(|panic| panic::resume_unwind(panic)).and_then(|value| ended.map(|()| value))
    }

    /// Waits on the host, for `timeout` at most, until the last turn's work has run.
    pub fn wait(&self, timeout: Duration) -> Result<()> {
        // No turn is open, so one that seems to be could not be marked.
        let is_unmarked = || matches!(*lock(&self.imports.work), Work::InTurn);
        let is_done = |_| Ok::<_, Error>(self.imports.is_finished()? || is_unmarked() && lock(&self.stream).is_idle()?);
        let deadline = Deadline::after(timeout);
        if deadline.wait(is_done)? { Ok(()) } else { Err(deadline.missed("the turn's work has not finished")) }
    }

    /// Fails with [`PeerLost`](ErrorKind::PeerLost) once the exporter has died or closed its end. It does not wait.
    pub fn health(&self) -> Result<()> {
        self.imports.channel.health()
    }
}

impl Imports {
    fn give_back(&self, stream: &mut CudaStream, mask: Mask) -> Result<()> {
        let signalled = stream.signal_to(&self.ours, self.channel.next_value()).and_then(|()| stream.timestamp());
        // Otherwise the exporter would wait for ever for its resources.
        let mark = signalled.inspect_err(|error| self.channel.hang_up(error.message()))?;
        *lock(&self.work) = Work::Until(mark);
        self.channel.send(mask)
    }

    fn is_finished(&self) -> Result<bool> {
        let mut work = lock(&self.work);
        if let Work::Until(mark) = &*work
            && mark.read()?.is_some()
        {
            *work = Work::Finished;
        }
        Ok(matches!(*work, Work::Finished))
    }
}

/// Tells the exporter when a fault means that the signal that it waits for will never come.
fn watchdog(imports: Arc<Imports>) -> Result<Ticker> {
    Ticker::every_tick("vkcuda-import", move || {
        if let Err(error) = imports.is_finished()
            && error.kind() == ErrorKind::ComputeLost
        {
            imports.channel.hang_up(error.message());
        }
    })
}

fn find_device(description: &Description, candidates: &[Candidate]) -> Result<usize> {
    let wanted = description.device();
    let is_wanted = |device: &&Candidate| matches!(device.identity, Identity::Uuid(uuid) if uuid.to_string() == wanted);
    candidates.iter().find(is_wanted).map(|device| device.ordinal).ok_or_else(|| {
        let known: Vec<_> = candidates.iter().map(Candidate::to_string).collect();
        let message = format!("the export is of the GPU {wanted}, and CUDA has here only [{}]", known.join(", "));
        Error::new(ErrorKind::NoDevice, message).with_remedy("use the same GPU in both: see CUDA_VISIBLE_DEVICES")
    })
}

impl Drop for Importer {
    fn drop(&mut self) {
        let channel = &self.imports.channel;
        let settled = self.wait(DROP_TIMEOUT).map(|()| channel.close()).or_else(|error| {
            channel.hang_up(error.message());
            self.wait(DROP_TIMEOUT)
        });
        if let Err(error) = settled
            && error.kind() != ErrorKind::ComputeLost
        {
            tracing::warn!("leaking an import that is still at work: {error}");
            mem::forget(self.imports.clone());
        }
    }
}

impl fmt::Debug for Importer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Importer").field("description", &self.description).finish_non_exhaustive()
    }
}
