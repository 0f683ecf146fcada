//! A stream on a host thread, which waits for and signals Vulkan's timelines around a back end's work.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    slice,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
        mpsc::Receiver,
    },
    time::{Duration, Instant},
};

use crate::{
    backend::{BoxCopy, Kernel, SharedSemaphore, Stream, Timestamp},
    error::{Error, ErrorKind, Result},
    os::{Deadline, Worker, exit, lock},
    types::Grid,
    vulkan::Semaphore,
};

/// The jobs that may be queued before the caller has to wait, as it does for a driver's queue.
/// There is room for as many again, so that the waits and the signal around that work never block.
const QUEUE_LENGTH: usize = 1024;

/// How long a dropped stream waits for its thread, before leaving it to finish alone.
const JOIN_TIMEOUT: Duration = Duration::from_millis(100);

/// How long a wait or a signal that fails is tried again.
const RETRY_TIMEOUT: Duration = Duration::from_secs(1);

/// Does a stream's work, in order, on the stream's thread. Work may still be running when a call returns.
pub(crate) trait Executor: Send + 'static {
    /// # Safety
    /// As [`Stream::launch`], where `kernel` is [`Kernel::raw`]. The arguments may be unaligned.
    unsafe fn launch(&mut self, kernel: u64, grid: &Grid, arguments: &[*const c_void]) -> Result<()>;

    /// # Safety
    /// As [`Stream::copy`].
    unsafe fn copy(&mut self, copy: &BoxCopy) -> Result<()>;

    /// # Safety
    /// As [`Stream::write`].
    unsafe fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()>;

    /// Waits until the work so far has finished. It is called after a fault too: work that began before may still run.
    fn finish(&mut self) -> Result<()>;
}

/// The first failure on any stream of a device, after which none of them does any more work.
#[derive(Default)]
pub(crate) struct Fault(OnceLock<Error>);

impl Fault {
    pub fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |error| Err(error.duplicate()))
    }

    fn record(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            self.0.get_or_init(|| error);
        }
    }

    fn unless_failed(&self, work: impl FnOnce() -> Result<()>) {
        if self.0.get().is_none() {
            self.record(work());
        }
    }
}

/// Copies of a launch's arguments, end to end.
#[derive(Default)]
struct Arguments {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

enum Job {
    Wait(Arc<Semaphore>, u64),
    Signal(Arc<Semaphore>, u64),
    Launch { kernel: u64, grid: Grid, arguments: Arguments },
    Copy(BoxCopy),
    Write(u64, Arguments),
    Mark(Arc<OnceLock<Instant>>),
}

#[derive(Default)]
struct Progress {
    started_jobs: AtomicUsize,
    finished_jobs: AtomicUsize,
    /// Used again, so that a warm stream does not allocate.
    spare_arguments: Mutex<Vec<Arguments>>,
}

pub(crate) struct HostStream {
    worker: Worker<Job>,
    progress: Arc<Progress>,
    queued_jobs: usize,
}

impl HostStream {
    /// `halts_at_exit` is the quirk of that name.
    pub fn start(executor: impl Executor, fault: Arc<Fault>, halts_at_exit: bool) -> Result<Self> {
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        let worker = Worker::start("vkcuda-stream", 2 * QUEUE_LENGTH, JOIN_TIMEOUT, move |jobs| {
            serve(executor, &jobs, &fault, &shared, halts_at_exit);
        })?;
        Ok(Self { worker, progress, queued_jobs: 0 })
    }

    fn enqueue(&mut self, job: Job) -> Result<()> {
        self.worker.send(job).map_err(|_| Error::new(ErrorKind::ComputeLost, "the stream's thread has ended"))?;
        self.queued_jobs += 1;
        Ok(())
    }
}

fn serve(mut executor: impl Executor, jobs: &Receiver<Job>, fault: &Fault, progress: &Progress, halts_at_exit: bool) {
    let mut pointers = Vec::new();
    let mut started_jobs = 0;
    loop {
        let Ok(job) = jobs.try_recv().or_else(|_| {
            halting_at_exit(halts_at_exit, || fault.record(executor.finish()));
            progress.finished_jobs.store(started_jobs, Ordering::Release);
            jobs.recv()
        }) else {
            return halting_at_exit(halts_at_exit, || drop(executor));
        };
        started_jobs += 1;
        progress.started_jobs.store(started_jobs, Ordering::Relaxed);
        halting_at_exit(halts_at_exit, || match job {
            // Waits and signals outlast a fault, so that Vulkan neither hangs nor runs out of order.
            Job::Wait(semaphore, value) => fault.record(insist(|| wait(&semaphore, value))),
            Job::Signal(semaphore, value) => {
                fault.record(executor.finish());
// SAFETY: a stream alone signals its timeline, with rising values.
fault.record(insist(|| unsafe { semaphore.signal(value) }));
            }
            Job::Launch { kernel, grid, arguments } => {
                pointers.clear();
                pointers.extend(arguments.starts.iter().map(|&start| arguments.bytes[start..].as_ptr().cast()));
                // SAFETY: whoever enqueued the launch vouched for it, and these are copies of its arguments.
                fault.unless_failed(|| unsafe { executor.launch(kernel, &grid, &pointers) });
                lock(&progress.spare_arguments).push(arguments);
            }
            // SAFETY: whoever enqueued the copy vouched for it.
            Job::Copy(copy) => fault.unless_failed(|| unsafe { executor.copy(&copy) }),
            Job::Write(address, data) => {
                // SAFETY: whoever enqueued the write vouched for it.
                fault.unless_failed(|| unsafe { executor.write(address, &data.bytes) });
                lock(&progress.spare_arguments).push(data);
            }
            Job::Mark(moment) => {
                fault.record(executor.finish());
                moment.get_or_init(Instant::now);
            }
        });
    }
}

fn halting_at_exit(halts: bool, work: impl FnOnce()) {
    if halts { exit::postponed_or_halt(work) } else { work() }
}

/// Nobody else can make this call again. Without its signal Vulkan hangs, and without its wait the device is lost.
fn insist(call: impl Fn() -> Result<()>) -> Result<()> {
    let mut outcome = call();
    let is_final =
        |outcome: &Result<()>| outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::VulkanLost);
    if !is_final(&outcome) {
        Deadline::after(RETRY_TIMEOUT).poll(|| {
            outcome = call();
            is_final(&outcome)
        });
    }
    outcome
}

fn wait(semaphore: &Semaphore, value: u64) -> Result<()> {
    // The signal was enqueued before this wait, so it comes unless the device is lost, which is an error.
    while !semaphore.wait(value, Duration::MAX)? {}
    Ok(())
}

impl Stream for HostStream {
    fn wait(&mut self, semaphore: &SharedSemaphore, value: u64) -> Result<()> {
        self.enqueue(Job::Wait(semaphore.vulkan.clone(), value))
    }

    fn signal(&mut self, semaphore: &SharedSemaphore, value: u64) -> Result<()> {
        self.enqueue(Job::Signal(semaphore.vulkan.clone(), value))
    }

    unsafe fn launch(&mut self, kernel: &Kernel, grid: &Grid, values: &[*const c_void]) -> Result<()> {
        let mut arguments = lock(&self.progress.spare_arguments).pop().unwrap_or_default();
        arguments.bytes.clear();
        arguments.starts.clear();
        for (&value, &size) in values.iter().zip(kernel.parameter_sizes.iter().flatten()) {
            arguments.starts.push(arguments.bytes.len());
            // SAFETY: the caller promises a value of this size, and a kernel's arguments have no padding.
            arguments.bytes.extend_from_slice(unsafe { slice::from_raw_parts(value.cast(), size) });
        }
        self.enqueue(Job::Launch { kernel: kernel.raw, grid: *grid, arguments })
    }

    unsafe fn copy(&mut self, copy: &BoxCopy) -> Result<()> {
        self.enqueue(Job::Copy(*copy))
    }

    unsafe fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let mut data = lock(&self.progress.spare_arguments).pop().unwrap_or_default();
        bytes.clone_into(&mut data.bytes);
        self.enqueue(Job::Write(address, data))
    }

    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>> {
        let moment = Arc::<OnceLock<Instant>>::default();
        self.enqueue(Job::Mark(moment.clone()))?;
        Ok(Box::new(Moment(moment)))
    }

    fn is_full(&self) -> bool {
        self.queued_jobs.saturating_sub(self.progress.started_jobs.load(Ordering::Relaxed)) >= QUEUE_LENGTH
    }

    fn is_idle(&mut self) -> Result<bool> {
        Ok(self.progress.finished_jobs.load(Ordering::Acquire) == self.queued_jobs)
    }
}

struct Moment(Arc<OnceLock<Instant>>);

impl Timestamp for Moment {
    fn read(&self) -> Result<Option<Instant>> {
        Ok(self.0.get().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::Place;

    /// Counts the copies that have begun and not finished. The second one fails.
    struct Unreliable(Arc<AtomicUsize>, usize);

    impl Executor for Unreliable {
        unsafe fn launch(&mut self, _: u64, _: &Grid, _: &[*const c_void]) -> Result<()> {
            unreachable!()
        }

        unsafe fn write(&mut self, _: u64, _: &[u8]) -> Result<()> {
            unreachable!()
        }

        unsafe fn copy(&mut self, _: &BoxCopy) -> Result<()> {
            self.0.fetch_add(1, Ordering::SeqCst);
            self.1 += 1;
            if self.1 == 2 { Err(Error::invalid("refused")) } else { Ok(()) }
        }

        fn finish(&mut self) -> Result<()> {
            self.0.store(0, Ordering::SeqCst);
            Ok(())
        }
    }

    #[test]
    fn work_that_began_before_a_fault_is_still_waited_for() -> Result<()> {
        let (running, fault) = (Arc::<AtomicUsize>::default(), Arc::<Fault>::default());
        let mut relay = HostStream::start(Unreliable(running.clone(), 0), fault.clone(), false)?;
        let side = (Place::Array(0), [0; 3]);
        for _ in 0..2 {
            // SAFETY: this executor touches no memory.
            unsafe { relay.copy(&BoxCopy { from: side, to: side, extent: [1; 3], block_bytes: 1 }) }?;
        }
        while !relay.is_idle()? {
            std::thread::yield_now();
        }
        assert!(fault.check().is_err());
        assert_eq!(running.load(Ordering::SeqCst), 0);
        Ok(())
    }
}
