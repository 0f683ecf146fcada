//! The demo and the pictures, as their files were last saved.

use std::time::{Duration, Instant};

use anyhow::Result;
use vkcuda::{Gpu, Image};

use super::reload::{News, Reloader};
use crate::run::{
    Options,
    demo::{Demo, read_source},
    input::Picture,
    sources::Sources,
};

/// Loading a module can wait for a kernel that never ends.
const LONGEST_LOAD: Duration = Duration::from_secs(3);

/// A demo, with the fingerprint of its sources.
pub type Compiled = (Demo, u64);

/// What has become of one file's saves.
pub struct Watched<T> {
    reloader: Option<Reloader<T>>,
    loading_since: Option<Instant>,
    /// The latest that has loaded and is not in use yet, with the time that it took.
    pub loaded: Option<(T, Duration)>,
    /// Why the latest save did not load.
    pub error: Option<String>,
}

impl<T: Send + 'static> Watched<T> {
    fn new(sources: Option<Sources>, load: impl Fn(&Sources) -> Result<T> + Send + 'static) -> Result<Self> {
        let reloader = sources.map(|sources| Reloader::start(sources, load)).transpose()?;
        Ok(Self { reloader, loading_since: None, loaded: None, error: None })
    }

    pub fn update(&mut self) {
        while let Some(news) = self.reloader.as_ref().and_then(Reloader::poll) {
            self.loading_since = None;
            match news {
                News::Saved => self.loading_since = Some(Instant::now()),
                News::Loaded(loaded, took) => (self.loaded, self.error) = (Some((loaded, took)), None),
                News::Failed(error) => self.error = Some(error),
            }
        }
    }

    /// Whether a save is waiting to run.
    pub fn is_waiting(&self) -> bool {
        self.loaded.is_some() || self.loading_since.is_some_and(|since| since.elapsed() > LONGEST_LOAD)
    }
}

pub fn watch_demo(gpu: &Gpu, options: &Options, sources: Option<Sources>) -> Result<Watched<Compiled>> {
    let (gpu, compiler, in_queue) = (gpu.clone(), options.compiler.clone(), options.in_queue);
    Watched::new(sources, move |sources| {
        let source = read_source(Some(sources.main()), &compiler)?;
        Ok((Demo::compile(&gpu, source, in_queue)?, sources.fingerprint()))
    })
}

pub fn watch_picture(gpu: &Gpu, file: Option<Sources>) -> Result<Watched<Image>> {
    let gpu = gpu.clone();
    Watched::new(file, move |file| Picture::read(file.main(), None)?.upload(&gpu))
}
