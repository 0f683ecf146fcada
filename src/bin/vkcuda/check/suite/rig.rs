//! What one thread needs to run cases.

use vkcuda::{Buffer, Error, ErrorKind, Gpu, Queue, QueueKind, Result};

use super::{
    buffer,
    case::{Case, Subject},
    image,
    kernels::Kernels,
    ledger::Ledger,
    random::{NOISE, Random},
    scopes::Scopes,
};

#[derive(Debug)]
pub enum Outcome {
    Exact,
    /// The resource or one of its textures could not be created, for this reason.
    Refused(Error),
    /// A line for each step that went wrong.
    Failed(Vec<String>),
}

pub struct Rig<'a> {
    gpu: &'a Gpu,
    kernels: &'a Kernels,
    scopes: Scopes,
    queues: Queues,
    noise: Buffer<u8>,
    results: Buffer<u8>,
    /// Whether a case has found the device lost or not answering, which every later one would wait to find again.
    pub is_stuck: bool,
}

pub struct Queues([Queue; 3]);

impl Queues {
    pub fn of(&mut self, kind: QueueKind) -> &mut Queue {
        &mut self.0[kind as usize]
    }
}

/// One case under way.
pub struct Trial<'a> {
    pub gpu: &'a Gpu,
    pub kernels: &'a Kernels,
    pub noise: &'a Buffer<u8>,
    pub queues: &'a mut Queues,
    pub queue: Option<QueueKind>,
    pub random: Random,
    pub ledger: Ledger<'a>,
}

impl<'a> Rig<'a> {
    pub fn new(gpu: &'a Gpu, kernels: &'a Kernels) -> Result<Self> {
        let noise = gpu.buffer(NOISE.len(), Default::default())?;
        noise.write(0, &NOISE)?;
        let queues = [gpu.queue(QueueKind::Graphics)?, gpu.queue(QueueKind::Compute)?, gpu.queue(QueueKind::Transfer)?];
        let results = gpu.buffer(1 << 20, Default::default())?;
        Ok(Self { gpu, kernels, scopes: Scopes::new(gpu)?, queues: Queues(queues), noise, results, is_stuck: false })
    }

    pub fn run(&mut self, case: &Case) -> Outcome {
        self.attempt(case).unwrap_or_else(|error| {
            self.is_stuck |=
                matches!(error.kind(), ErrorKind::Timeout | ErrorKind::VulkanLost) || self.gpu.health().is_err();
            Outcome::Failed(vec![error.message().into()])
        })
    }

    fn attempt(&mut self, case: &Case) -> Result<Outcome> {
        match case.subject {
            Subject::Image(desc) => {
                // An image that `supports` lets through and creation does not is a failure.
                if let Err(reason) = self.gpu.supports(&desc) {
                    return Ok(Outcome::Refused(reason));
                }
                let image = self.gpu.image(&desc)?;
                let (mut trial, scopes) = self.trial(case, image::room(&desc))?;
                image::exchange(&mut trial, scopes, &image)?;
                trial.ledger.settle()
            }
            Subject::Buffer(desc) => {
                let (buffer, layout) = match buffer::create(self.gpu, &desc, &mut case.random.clone()) {
                    Err(reason) if reason.kind() == ErrorKind::Unsupported => return Ok(Outcome::Refused(reason)),
                    created => created?,
                };
                let (mut trial, scopes) = self.trial(case, buffer::room(&buffer))?;
                buffer::exchange(&mut trial, scopes, (&buffer, &desc, layout))?;
                trial.ledger.settle()
            }
        }
    }

    fn trial(&mut self, case: &Case, room: usize) -> Result<(Trial<'_>, &mut Scopes)> {
        if self.results.len() < room {
            self.results = self.gpu.buffer(room.next_power_of_two(), Default::default())?;
        }
        let Self { gpu, kernels, scopes, queues, noise, results, .. } = self;
        let (queue, random, ledger) = (case.queue, case.random.clone(), Ledger::new(results));
        scopes.in_queue = case.in_queue;
        Ok((Trial { gpu, kernels, noise, queues, queue, random, ledger }, scopes))
    }
}
