//! Compiles a kernel again when one of its files is saved, away from the frame loop.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Receiver, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::Result;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use vkcuda::Gpu;

use super::{
    destination::folder_of,
    kernel::{Kernel, read_source},
    sources::{Sources, folder_behind_link},
};
use crate::console;

/// An editor saves in several steps, so the files must rest this long before they are read.
const REST: Duration = Duration::from_millis(30);
/// The files are also looked at this often, because a network folder sends no events.
const LOOK_PERIOD: Duration = Duration::from_millis(300);

pub enum Reloaded {
    /// With the time from noticing the change to having the kernel.
    Compiled(Kernel, Duration),
    /// The log has been printed.
    Failed,
}

pub struct Reloader {
    results: Receiver<Reloaded>,
    is_closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl Reloader {
    /// `sources` is from before the running kernel was read, so that no save is missed.
    pub fn start(gpu: &Gpu, sources: Sources, in_queue: bool) -> Result<Self> {
        let ((sender, results), is_closing) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let (gpu, closing) = (gpu.clone(), is_closing.clone());
        let thread = thread::Builder::new()
            .name("reload".into())
            .spawn(move || follow(&gpu, sources, in_queue, &sender, &closing))?;
        Ok(Self { results, is_closing, thread: Some(thread) })
    }

    pub fn poll(&self) -> Option<Reloaded> {
        self.results.try_recv().ok()
    }
}

impl Drop for Reloader {
    /// Waits, because a process must not exit while another of its threads is in NVRTC.
    fn drop(&mut self) {
        self.is_closing.store(true, Ordering::Release);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

fn follow(gpu: &Gpu, mut sources: Sources, in_queue: bool, results: &Sender<Reloaded>, is_closing: &AtomicBool) {
    let is_open = || !is_closing.load(Ordering::Acquire);
    loop {
        let _watcher = wake_on_changes(&sources);
        while is_open() && !sources.have_changed() {
            thread::park_timeout(LOOK_PERIOD);
        }
        let noticed = Instant::now();
        while is_open() && sources.have_changed() {
            sources = Sources::find(sources.main(), &sources.options);
            thread::sleep(REST);
        }
        if !is_open() {
            return;
        }
        let kernel = read_source(Some(sources.main()), &sources.options)
            .and_then(|source| Kernel::compile(gpu, source, in_queue));
        // Printed from here, because a window that the editor covers may get no frames.
        let kernel = kernel.inspect_err(console::report);
        let _ = results.send(kernel.map_or(Reloaded::Failed, |kernel| Reloaded::Compiled(kernel, noticed.elapsed())));
    }
}

/// Unparks this thread on events in the files' folders. Watching a file itself would not outlast a save by renaming.
fn wake_on_changes(sources: &Sources) -> Option<RecommendedWatcher> {
    let (waiter, config) = (thread::current(), Config::default().with_event_kinds(EventKindMask::CORE));
    let mut watcher = RecommendedWatcher::new(move |_| waiter.unpark(), config).ok()?;
    let folders = sources.paths().flat_map(|path| [folder_of(path).canonicalize().ok(), folder_behind_link(path)]);
    for folder in folders.flatten().collect::<HashSet<_>>() {
        // A folder that cannot be watched is still looked at.
        let _ = watcher.watch(&folder, RecursiveMode::NonRecursive);
    }
    Some(watcher)
}
