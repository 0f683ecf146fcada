//! Keeps dropped objects until the work that uses them has finished.

use std::{
    collections::VecDeque,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    backend::Stream,
    os::lock,
    sync::{Point, Resource, Side, timeline::Timelines},
};

/// So many objects may be retired before a thread that allocates frees them, although that may make it wait.
const FEW: usize = 32;

enum Retired {
    Resource(Arc<Resource>),
    Object { until: Vec<Point>, _object: Box<dyn Send> },
}

pub(crate) struct Graveyard {
    retired: Mutex<Vec<Retired>>,
    /// The library's own streams, oldest first. Until one is freed, a new stream may take it over.
    streams: Mutex<VecDeque<(Point, Box<dyn Stream>)>>,
    /// Counts `retired`, and what a collection has taken from there and not yet freed.
    count: AtomicUsize,
    /// How many objects the last collection had to keep.
    survivors: AtomicUsize,
    /// Held while objects are freed, so that a collection that has returned has left none half freed. It has room for
    /// them, so that freeing a few does not allocate.
    collecting: Mutex<Vec<Retired>>,
    timelines: Arc<Timelines>,
}

impl Graveyard {
    pub(super) fn new(timelines: Arc<Timelines>) -> Self {
        Self {
            retired: Mutex::default(),
            streams: Mutex::default(),
            count: 0.into(),
            survivors: 0.into(),
            collecting: Mutex::new(Vec::with_capacity(FEW)),
            timelines,
        }
    }

    /// Drops `object` once `point` is reached.
    pub fn retire(&self, point: Point, object: impl Send + 'static) {
        self.add(Retired::Object { until: vec![point], _object: Box::new(object) });
    }

    /// Drops `object` once the work that any stream has enqueued so far has finished.
    pub fn retire_after_streams(&self, object: impl Send + 'static) {
        let until = self.timelines.streams().map(|timeline| timeline.promised()).collect();
        self.add(Retired::Object { until, _object: Box::new(object) });
    }

    /// The same, and for the work of every queue.
    pub fn retire_after_all(&self, object: impl Send + 'static) {
        let local = self.timelines.iter().filter(|timeline| timeline.party.side != Side::Remote);
        self.add(Retired::Object { until: local.map(|it| it.promised()).collect(), _object: Box::new(object) });
    }

    /// Drops a resource that the user has dropped, once nothing holds or uses it.
    pub fn retire_resource(&self, resource: Arc<Resource>) {
        resource.abandon(&self.timelines);
        self.add(Retired::Resource(resource));
    }

    pub(super) fn retire_stream(&self, point: Point, stream: Box<dyn Stream>) {
        lock(&self.streams).push_back((point, stream));
    }

    /// A retired stream that has finished its work.
    pub(super) fn reuse_stream(&self) -> Option<Box<dyn Stream>> {
        let mut streams = lock(&self.streams);
        let index = [0, streams.len().checked_sub(1)?].into_iter().find(|&index| self.is_reached(streams[index].0))?;
        streams.remove(index).map(|(_, stream)| stream)
    }

    fn add(&self, retired: Retired) {
        self.count.fetch_add(1, Relaxed);
        lock(&self.retired).push(retired);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    /// Whether a collection is due. Each looks at every object, so they get rarer as more objects outlast them.
    pub(super) fn is_crowded(&self) -> bool {
        self.count.load(Relaxed) > FEW.max(2 * self.survivors.load(Relaxed))
    }

    /// Frees what is no longer used.
    pub(super) fn collect(&self) {
        let mut room = lock(&self.collecting);
        // A retired view keeps its resource until the second round.
        if self.free(&mut room) > 0 {
            self.free(&mut room);
        }
    }

    /// The same, unless another thread is at it: CUDA's frees wait for running kernels.
    pub(super) fn try_collect(&self) {
        if let Ok(mut room) = self.collecting.try_lock() {
            self.free(&mut room);
        }
    }

    /// Gives the number of objects freed. That happens outside the locks, so that a drop never waits for a driver.
    fn free(&self, unused: &mut Vec<Retired>) -> usize {
        let stream_count = lock(&self.streams).len();
        for _ in 0..stream_count {
            let mut streams = lock(&self.streams);
            let Some((point, stream)) = streams.pop_front() else { break };
            if self.is_reached(point) {
                drop(streams);
                drop(stream);
            } else {
                streams.push_back((point, stream));
            }
        }

        let mut retired = lock(&self.retired);
        unused.extend(retired.extract_if(.., |retired| self.is_unused(retired)));
        self.survivors.store(retired.len(), Relaxed);
        drop(retired);
        let freed = unused.len();
        // An engine's owner may panic as it drops, which is no reason to stop collecting.
        unused.drain(..).for_each(|retired| drop(catch_unwind(AssertUnwindSafe(|| drop(retired)))));
        self.count.fetch_sub(freed, Relaxed);
        freed
    }

    fn is_unused(&self, retired: &Retired) -> bool {
        match retired {
            // wgpu's references go in callbacks under its locks, which are no place to wait for CUDA's frees.
            Retired::Resource(resource) if Arc::strong_count(resource) > 1 => false,
            Retired::Resource(resource) => {
                let last_uses = resource.ownership().last_uses();
                last_uses.is_some_and(|mut points| points.all(|point| self.is_reached(point)))
            }
            Retired::Object { until, .. } => until.iter().all(|&point| self.is_reached(point)),
        }
    }

    fn is_reached(&self, point: Point) -> bool {
        self.timelines.is_reached(point).unwrap_or(false)
    }
}
