//! Loads a demo or a picture again when one of its files is saved, away from the frame loop.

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

use crate::{
    console,
    run::{
        destination::folder_of,
        sources::{Sources, folder_behind_link},
    },
};

/// An editor saves in several steps, so the files must rest this long before they are read.
const REST: Duration = Duration::from_millis(30);
/// The files are also looked at this often, because a network folder sends no events.
const LOOK_PERIOD: Duration = Duration::from_millis(300);

pub enum News<T> {
    /// One of the other two follows.
    Saved,
    /// With the time from noticing the change to having the result.
    Loaded(T, Duration),
    /// With the error, which has been printed.
    Failed(String),
}

pub struct Reloader<T> {
    news: Receiver<News<T>>,
    is_closing: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Reloader<T> {
    /// `sources` is from before the files were last read, so that no save is missed.
    pub fn start(sources: Sources, load: impl Fn(&Sources) -> Result<T> + Send + 'static) -> Result<Self> {
        let ((sender, news), is_closing) = (mpsc::channel(), Arc::<AtomicBool>::default());
        let closing = is_closing.clone();
        let thread =
            thread::Builder::new().name("reload".into()).spawn(move || follow(sources, load, &sender, &closing))?;
        Ok(Self { news, is_closing, thread: Some(thread) })
    }

    pub fn poll(&self) -> Option<News<T>> {
        self.news.try_recv().ok()
    }
}

impl<T> Drop for Reloader<T> {
    /// Waits, because a process must not exit while another of its threads is in NVRTC.
    fn drop(&mut self) {
        self.is_closing.store(true, Ordering::Release);
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            let _ = thread.join();
        }
    }
}

fn follow<T>(
    mut sources: Sources,
    load: impl Fn(&Sources) -> Result<T>,
    news: &Sender<News<T>>,
    is_closing: &AtomicBool,
) {
    let is_open = || !is_closing.load(Ordering::Acquire);
    loop {
        let _watcher = wake_on_changes(&sources);
        while is_open() && !sources.have_changed() {
            thread::park_timeout(LOOK_PERIOD);
        }
        let noticed = Instant::now();
        while is_open() && sources.have_changed() {
            sources = sources.as_they_are_now();
            thread::sleep(REST);
        }
        if !is_open() {
            return;
        }
        let _ = news.send(News::Saved);
        let _ = news.send(match load(&sources) {
            Ok(loaded) => News::Loaded(loaded, noticed.elapsed()),
            // Printed from here, because a window that the editor covers may get no frames.
            Err(error) => News::Failed(console::report(&error)),
        });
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
