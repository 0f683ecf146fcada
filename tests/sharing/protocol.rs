//! Random sequences of turns, checked against a model.
//!
//! Every touch of a buffer logs its first word in the next slot, and then replaces that word. If two touches overlap
//! or change places the log differs from the model's, and a deadlock is a timeout.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};
use vkcuda::{Backend, Buffer, Error, ErrorKind, Gpu, Queue, QueueKind, Result, Shared, Stream, ash, ash::vk};

use crate::{
    common::{open, with_and_without_validation},
    kernels::Kernels,
};

with_and_without_validation!(random_turns_follow_the_model);

const BUFFERS: usize = 4;
const QUEUES: [QueueKind; 3] = [QueueKind::Graphics, QueueKind::Compute, QueueKind::Transfer];
const STREAMS: usize = 2;
const SLOTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Success,
    Failure,
    Panic,
}

#[derive(Clone, Debug)]
enum Step {
    /// Touches the buffers, then does the inner step while it still holds them.
    Scope {
        stream: usize,
        buffers: Vec<usize>,
        is_slow: bool,
        inner: Option<Box<Step>>,
        ending: Ending,
    },
    /// Touches the buffers, and all that the queue holds.
    Record {
        queue: usize,
        buffers: Vec<usize>,
        ending: Ending,
    },
    Acquire {
        queue: usize,
        buffers: Vec<usize>,
    },
    Release {
        queue: usize,
        buffers: Vec<usize>,
    },
    Read {
        buffer: usize,
    },
    /// Replaces the first word, which the next touch logs.
    Write {
        buffer: usize,
        value: u32,
    },
    ReplaceBuffer {
        buffer: usize,
    },
    ReplaceQueue {
        queue: usize,
    },
    ReplaceStream {
        stream: usize,
    },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let (queue, stream, buffers) = (0..QUEUES.len(), 0..STREAMS, || vec(0..BUFFERS, 0..3));
    let ending = || prop_oneof![4 => Just(Ending::Success), 1 => Just(Ending::Failure), 1 => Just(Ending::Panic)];
    let scope = |inner: BoxedStrategy<Option<Box<Step>>>| {
        (stream.clone(), buffers(), any::<bool>(), inner, ending()).prop_map(
            |(stream, buffers, is_slow, inner, ending)| Step::Scope { stream, buffers, is_slow, inner, ending },
        )
    };
    let flat = prop_oneof![
        5 => scope(Just(None).boxed()),
        5 => (queue.clone(), buffers(), ending()).prop_map(|(queue, buffers, ending)| Step::Record { queue, buffers, ending }),
        2 => (queue.clone(), buffers()).prop_map(|(queue, buffers)| Step::Acquire { queue, buffers }),
        5 => (queue.clone(), vec(0..BUFFERS, 1..3)).prop_map(|(queue, buffers)| Step::Release { queue, buffers }),
        1 => (0..BUFFERS).prop_map(|buffer| Step::Read { buffer }),
        2 => (0..BUFFERS, any::<u32>()).prop_map(|(buffer, value)| Step::Write { buffer, value }),
        1 => (0..BUFFERS).prop_map(|buffer| Step::ReplaceBuffer { buffer }),
        1 => queue.prop_map(|queue| Step::ReplaceQueue { queue }),
        1 => stream.clone().prop_map(|stream| Step::ReplaceStream { stream }),
    ];
    let nested = scope(flat.clone().prop_map(|step| Some(Box::new(step))).boxed());
    vec(prop_oneof![5 => flat, 1 => nested], 1..50)
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Queue(usize),
    Stream(usize),
}

struct Modelled {
    real: Buffer<u32>,
    holder: Option<Holder>,
    /// The first word, then the log.
    words: Vec<u32>,
}

impl Modelled {
    fn new(gpu: &Gpu) -> Self {
        Self { real: gpu.buffer(SLOTS, Default::default()).unwrap(), holder: None, words: vec![0] }
    }

    /// The slot and the value of the next touch.
    fn next_touch(&self) -> (u32, u32) {
        (self.words.len() as u32, self.words.len() as u32 * 7)
    }

    fn touched(&mut self) {
        let (_, value) = self.next_touch();
        let logged = std::mem::replace(&mut self.words[0], value);
        self.words.push(logged);
    }

    fn record_touch(&self, device: &ash::Device, commands: vk::CommandBuffer) {
        let ((slot, value), raw) = (self.next_touch(), self.real.raw());
        let access = vk::AccessFlags::TRANSFER_READ | vk::AccessFlags::TRANSFER_WRITE;
        let (stage, barrier) = (vk::PipelineStageFlags::TRANSFER, vk::MemoryBarrier::default());
        let barrier = [barrier.src_access_mask(access).dst_access_mask(access)];
        // SAFETY: the queue holds the buffer, which has this slot.
        unsafe {
            device.cmd_copy_buffer(
                commands,
                raw,
                raw,
                &[vk::BufferCopy { src_offset: 0, dst_offset: u64::from(slot) * 4, size: 4 }],
            );
            device.cmd_pipeline_barrier(commands, stage, stage, Default::default(), &barrier, &[], &[]);
            device.cmd_fill_buffer(commands, raw, 0, 4, value);
            device.cmd_pipeline_barrier(commands, stage, stage, Default::default(), &barrier, &[], &[]);
        }
    }

    fn check(&self) -> Result<()> {
        assert_eq!(self.real.read(..self.words.len())?, self.words);
        Ok(())
    }
}

struct World<'a> {
    gpu: &'a Gpu,
    kernels: &'a Kernels,
    buffers: Vec<Modelled>,
    queues: Vec<Queue>,
    /// `None` during the stream's scope.
    streams: Vec<Option<Stream>>,
}

struct PlannedPanic;

impl Ending {
    fn happen(self) -> Result<()> {
        match self {
            Self::Success => Ok(()),
            Self::Failure => Err(Error::other("planned")),
            Self::Panic => resume_unwind(Box::new(PlannedPanic)),
        }
    }
}

/// Asserts that `call` ends as planned if the model allows it, and is out of turn if not. Gives whether it succeeded.
fn expect(is_allowed: bool, planned: Ending, call: impl FnOnce() -> Result<()>) -> bool {
    let ending = match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(())) => Some(Ending::Success),
        Ok(Err(error)) if error.kind() == ErrorKind::Other => Some(Ending::Failure),
        Ok(Err(error)) if error.kind() == ErrorKind::OutOfTurn => None,
        Ok(Err(error)) => panic!("{error}"),
        Err(panic) if panic.is::<PlannedPanic>() => Some(Ending::Panic),
        Err(panic) => resume_unwind(panic),
    };
    assert_eq!(ending, is_allowed.then_some(planned));
    ending == Some(Ending::Success)
}

fn named<'a>(all: &'a [Modelled], indices: &[usize]) -> Vec<&'a dyn Shared> {
    indices.iter().map(|&index| &all[index].real as &dyn Shared).collect()
}

impl World<'_> {
    fn each_once_and_held_by(&self, indices: &[usize], holder: Option<Holder>) -> bool {
        (0..indices.len()).all(|at| self.buffers[indices[at]].holder == holder && !indices[..at].contains(&indices[at]))
    }

    fn free_all_of(&mut self, holder: Holder) {
        self.buffers.iter_mut().filter(|buffer| buffer.holder == Some(holder)).for_each(|buffer| buffer.holder = None);
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::Scope { stream, ref buffers, is_slow, ref inner, ending } => {
                let Some(mut real) = self.streams[stream].take() else { return };
                let is_allowed = buffers.iter().all(|&index| self.buffers[index].holder.is_none());
                expect(is_allowed, ending, || {
                    real.scope(|cuda| {
                        for &index in buffers {
                            let buffer = &mut self.buffers[index];
                            let (slot, value) = buffer.next_touch();
                            self.kernels.stamp(cuda, &buffer.real, slot, value, if is_slow { 1000 } else { 0 })?;
                            buffer.touched();
                            buffer.holder = Some(Holder::Stream(stream));
                        }
                        inner.iter().for_each(|inner| self.step(inner));
                        ending.happen()
                    })
                });
                self.free_all_of(Holder::Stream(stream));
                self.streams[stream] = Some(real);
            }
            Step::Record { queue, ref buffers, ending } => {
                let is_touched = |index: &usize| {
                    buffers.contains(index) || self.buffers[*index].holder == Some(Holder::Queue(queue))
                };
                let touched: Vec<_> = (0..BUFFERS).filter(is_touched).collect();
                let was_submitted = expect(self.each_once_and_held_by(buffers, None), ending, || {
                    self.queues[queue].record(&named(&self.buffers, buffers), |device, commands| {
                        touched.iter().for_each(|&index| self.buffers[index].record_touch(device, commands));
                        ending.happen()
                    })
                });
                touched.iter().filter(|_| was_submitted).for_each(|&index| self.buffers[index].touched());
            }
            Step::Acquire { queue, ref buffers } => {
                let is_allowed = self.each_once_and_held_by(buffers, None);
                if expect(is_allowed, Ending::Success, || self.queues[queue].acquire(&named(&self.buffers, buffers))) {
                    buffers.iter().for_each(|&index| self.buffers[index].holder = Some(Holder::Queue(queue)));
                }
            }
            Step::Release { queue, ref buffers } => {
                let is_allowed = self.each_once_and_held_by(buffers, Some(Holder::Queue(queue)));
                if expect(is_allowed, Ending::Success, || self.queues[queue].release(&named(&self.buffers, buffers))) {
                    buffers.iter().for_each(|&index| self.buffers[index].holder = None);
                }
            }
            Step::Read { buffer } => {
                expect(self.buffers[buffer].holder.is_none(), Ending::Success, || self.buffers[buffer].check());
            }
            Step::Write { buffer, value } => {
                let buffer = &mut self.buffers[buffer];
                if expect(buffer.holder.is_none(), Ending::Success, || buffer.real.write(0, &[value])) {
                    buffer.words[0] = value;
                }
            }
            Step::ReplaceBuffer { buffer } => self.buffers[buffer] = Modelled::new(self.gpu),
            Step::ReplaceQueue { queue } => {
                self.queues[queue] = self.gpu.queue(QUEUES[queue]).unwrap();
                self.free_all_of(Holder::Queue(queue));
            }
            Step::ReplaceStream { stream } => {
                self.streams[stream].iter_mut().for_each(|stream| *stream = self.gpu.stream().unwrap());
            }
        }
    }
}

fn random_turns_follow_the_model(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let kernels = Kernels::compile(&gpu)?;
    let config = Config { cases: 150, failure_persistence: None, max_shrink_iters: 200, ..Config::default() };
    let outcome =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha)).run(&steps(), |steps| {
            let mut world = World {
                gpu: &gpu,
                kernels: &kernels,
                buffers: (0..BUFFERS).map(|_| Modelled::new(&gpu)).collect(),
                queues: QUEUES.iter().map(|&kind| gpu.queue(kind)).collect::<Result<_>>()?,
                streams: (0..STREAMS).map(|_| gpu.stream().map(Some)).collect::<Result<_>>()?,
            };
            steps.iter().for_each(|step| world.step(step));
            world.queues.clear();
            Ok(world.buffers.iter().try_for_each(Modelled::check)?)
        });
    outcome.unwrap();
    Ok(())
}
