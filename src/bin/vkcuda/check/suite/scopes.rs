//! Where a case's kernels and copies run.

use vkcuda::{ErrorKind, Gpu, Queue, QueueKind, Result, Scope, Stream};

pub struct Scopes {
    pub stream: Stream,
    queues: [Queue; 2],
    /// The queue of the case under way, unless it runs on the stream.
    pub in_queue: Option<QueueKind>,
}

impl Scopes {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let queues = [gpu.queue(QueueKind::Graphics)?, gpu.queue(QueueKind::Compute)?];
        Ok(Self { stream: gpu.stream()?, queues, in_queue: None })
    }

    pub fn run(&mut self, body: impl FnOnce(&Scope) -> Result<()>) -> Result<()> {
        match self.in_queue {
            Some(kind) => self.queues[usize::from(kind != QueueKind::Graphics)].scope(body),
            None => self.stream.scope(body),
        }
    }

    /// For work that the case cannot do without. What a queue refuses runs on the stream.
    pub fn run_somehow(&mut self, body: impl Fn(&Scope) -> Result<()>) -> Result<()> {
        match self.run(&body) {
            Err(error) if error.kind() == ErrorKind::Unsupported && self.in_queue.is_some() => self.stream.scope(body),
            outcome => outcome,
        }
    }
}
