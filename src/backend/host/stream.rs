//! A stream on a host thread, which waits for and signals Vulkan's timelines around a back end's work.
#![allow(unsafe_code)]

use std::{
    ffi::c_void,
    slice,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering},
        mpsc::{Receiver, RecvTimeoutError},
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

/// How long a stream keeps its thread without work. Thousands of sleeping threads make every wake-up slow.
const IDLE_TIME: Duration = Duration::from_secs(1);

/// How long a wait or a signal that fails is tried again.
const RETRY_TIMEOUT: Duration = Duration::from_secs(1);

/// Does a stream's work, in order, on one thread at a time. Work may still be running when a call returns.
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

/// What a stream shares with its threads, of which it has one at a time.
struct Shared {
    executor: Mutex<Box<dyn Executor>>,
    /// Whether a thread will take the next job. It is locked while a job is sent, so none is left in a closing inbox.
    is_served: Mutex<bool>,
    started_jobs: AtomicUsize,
    finished_jobs: AtomicUsize,
    /// Used again, so that a warm stream does not allocate.
    spare_arguments: Mutex<Vec<Arguments>>,
    fault: Arc<Fault>,
    halts_at_exit: bool,
}

pub(crate) struct HostStream {
    worker: Option<Worker<Job>>,
    shared: Arc<Shared>,
    queued_jobs: usize,
    idle_time: Duration,
}

impl HostStream {
    /// `halts_at_exit` is the quirk of that name.
    pub fn new(executor: impl Executor, fault: Arc<Fault>, halts_at_exit: bool) -> Self {
        let shared = Arc::new(Shared {
            executor: Mutex::new(Box::new(executor)),
            is_served: Mutex::new(false),
            started_jobs: AtomicUsize::new(0),
            finished_jobs: AtomicUsize::new(0),
            spare_arguments: Mutex::default(),
            fault,
            halts_at_exit,
        });
        Self { worker: None, shared, queued_jobs: 0, idle_time: IDLE_TIME }
    }

    fn enqueue(&mut self, job: Job) -> Result<()> {
        let mut is_served = lock(&self.shared.is_served);
        if !*is_served {
            let (shared, idle_time) = (self.shared.clone(), self.idle_time);
            self.worker = Some(Worker::start("vkcuda-stream", 2 * QUEUE_LENGTH, JOIN_TIMEOUT, move |jobs| {
                shared.serve(&jobs, idle_time);
                halting_at_exit(shared.halts_at_exit, || drop(shared));
            })?);
            *is_served = true;
        }
        let sent = self.worker.as_ref().and_then(|worker| worker.send(job).ok());
        sent.ok_or_else(|| Error::new(ErrorKind::ComputeLost, "the stream's thread has ended"))?;
        self.queued_jobs += 1;
        Ok(())
    }
}

impl Shared {
    fn serve(&self, jobs: &Receiver<Job>, idle_time: Duration) {
        let (mut executor, mut pointers) = (lock(&self.executor), Vec::new());
        while let Some(job) = jobs.try_recv().ok().or_else(|| {
            halting_at_exit(self.halts_at_exit, || self.fault.record(executor.finish()));
            self.finished_jobs.store(self.started_jobs.load(Ordering::Relaxed), Ordering::Release);
            self.await_job(jobs, idle_time)
        }) {
            self.started_jobs.fetch_add(1, Ordering::Relaxed);
            halting_at_exit(self.halts_at_exit, || self.run(&mut **executor, job, &mut pointers));
        }
    }

    /// `None` once the stream is dropped, or has had no job for `idle_time`.
    fn await_job(&self, jobs: &Receiver<Job>, idle_time: Duration) -> Option<Job> {
        loop {
            match jobs.recv_timeout(idle_time) {
                // A thread that ends runs the drivers' thread-local destructors.
                Err(RecvTimeoutError::Timeout) if exit::has_begun() => continue,
                Err(RecvTimeoutError::Timeout) => {}
                outcome => return outcome.ok(),
            }
            // Whoever has the lock is sending, and may be waiting for room.
            if let Ok(mut is_served) = self.is_served.try_lock() {
                let job = jobs.try_recv().ok();
                *is_served = job.is_some();
                return job;
            }
        }
    }

    fn run(&self, executor: &mut dyn Executor, job: Job, pointers: &mut Vec<*const c_void>) {
        let fault = &self.fault;
        match job {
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
                fault.unless_failed(|| unsafe { executor.launch(kernel, &grid, pointers) });
                lock(&self.spare_arguments).push(arguments);
            }
            // SAFETY: whoever enqueued the copy vouched for it.
            Job::Copy(copy) => fault.unless_failed(|| unsafe { executor.copy(&copy) }),
            Job::Write(address, data) => {
                // SAFETY: whoever enqueued the write vouched for it.
                fault.unless_failed(|| unsafe { executor.write(address, &data.bytes) });
                lock(&self.spare_arguments).push(data);
            }
            Job::Mark(moment) => {
                fault.record(executor.finish());
                moment.get_or_init(Instant::now);
            }
        }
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
        let mut arguments = lock(&self.shared.spare_arguments).pop().unwrap_or_default();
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
        let mut data = lock(&self.shared.spare_arguments).pop().unwrap_or_default();
        bytes.clone_into(&mut data.bytes);
        self.enqueue(Job::Write(address, data))
    }

    fn timestamp(&mut self) -> Result<Box<dyn Timestamp>> {
        let moment = Arc::<OnceLock<Instant>>::default();
        self.enqueue(Job::Mark(moment.clone()))?;
        Ok(Box::new(Moment(moment)))
    }

    fn is_full(&self) -> bool {
        self.queued_jobs.saturating_sub(self.shared.started_jobs.load(Ordering::Relaxed)) >= QUEUE_LENGTH
    }

    fn is_idle(&mut self) -> Result<bool> {
        Ok(self.shared.finished_jobs.load(Ordering::Acquire) == self.queued_jobs)
    }
}

struct Moment(Arc<OnceLock<Instant>>);

impl Timestamp for Moment {
    fn read(&self) -> Result<Option<Instant>> {
        Ok(self.0.get().copied())
    }
}

#[cfg(test)]
mod tests;
