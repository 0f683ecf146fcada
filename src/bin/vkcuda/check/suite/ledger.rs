//! What a case expects to find in its buffer of results, which is read once, at the end.

use std::ops::Range;

use vkcuda::{Buffer, Error, ErrorKind, Format, Result};

use super::{
    random::{ALIGNMENT, NOISE},
    rig::Outcome,
};

/// Blocks of one format, tightly packed.
#[derive(Clone, Copy)]
pub struct Blocks {
    format: Format,
    count: [usize; 3],
}

impl Blocks {
    pub fn new(format: Format, [width, height, depth]: [u32; 3]) -> Self {
        let side = format.block_side();
        Self { format, count: [width.div_ceil(side), height.div_ceil(side), depth].map(|count| count as usize) }
    }

    pub fn bytes(&self) -> usize {
        self.count.iter().product::<usize>() * self.format.block_bytes() as usize
    }

    /// How much of the buffer of results they take.
    pub fn room(&self) -> usize {
        self.bytes().next_multiple_of(ALIGNMENT)
    }

    /// Says how `found` differs from `expected`, if it does.
    pub fn difference(&self, found: &[u8], expected: &[u8]) -> Option<String> {
        if found == expected {
            return None;
        }
        let (size, [width, height, _]) = (self.format.block_bytes() as usize, self.count);
        let pairs = found.chunks(size).zip(expected.chunks(size)).enumerate();
        let mut wrong = pairs.filter(|(_, (found, expected))| found != expected);
        let (index, (found, expected)) = wrong.next()?;
        Some(format!(
            "{} of {} wrong; at {:?} {found:02x?} should be {expected:02x?}",
            1 + wrong.count(),
            self.bytes() / size,
            [index % width, index / width % height, index / width / height]
        ))
    }
}

#[derive(Clone)]
pub enum Expected {
    Zeros,
    Bytes(Vec<u8>),
    /// The pattern at this offset in the noise.
    Pattern(usize),
    /// What lies at this offset among the results.
    Result(usize),
}

struct Entry {
    step: String,
    at: usize,
    blocks: Blocks,
    expected: Expected,
}

pub struct Ledger<'a> {
    pub results: &'a Buffer<u8>,
    used: usize,
    entries: Vec<Entry>,
    faults: Vec<String>,
    /// Why the back end would not take a step, such as a way of sampling that it lacks.
    refusal: Option<Error>,
}

impl<'a> Ledger<'a> {
    pub fn new(results: &'a Buffer<u8>) -> Self {
        Self { results, used: 0, entries: Vec::new(), faults: Vec::new(), refusal: None }
    }

    /// Sets aside a part of the results.
    pub fn reserve(&mut self, blocks: Blocks) -> Range<usize> {
        let start = self.used;
        self.used += blocks.room();
        assert!(self.used <= self.results.len(), "the case asked for too little room");
        start..start + blocks.bytes()
    }

    /// Lets `read` fill a part of the results. Its failure is noted, and does not hide what the other steps find.
    pub fn expect(
        &mut self,
        step: String,
        blocks: Blocks,
        expected: Expected,
        read: impl FnOnce(Range<usize>) -> Result<()>,
    ) {
        let range = self.reserve(blocks);
        match read(range.clone()) {
            Ok(()) => self.entries.push(Entry { step, at: range.start, blocks, expected }),
            Err(error) if error.kind() == ErrorKind::Unsupported => self.refusal = Some(error),
            Err(error) => self.faults.push(format!("{step}: {}", error.message())),
        }
    }

    /// How many steps have been taken.
    pub fn steps(&self) -> usize {
        self.entries.len()
    }

    /// Lets the case count although some of its steps were refused, as a queue's scope refuses many.
    pub fn overlook_refusals(&mut self) {
        self.refusal = None;
    }

    /// Compares bytes that the host has already.
    pub fn compare(&mut self, step: &str, blocks: Blocks, found: &[u8], pattern: usize) {
        let difference = blocks.difference(found, &NOISE[pattern..][..blocks.bytes()]);
        self.faults.extend(difference.map(|difference| format!("{step}: {difference}")));
    }

    /// Waits for the results, and compares them.
    pub fn settle(mut self) -> Result<Outcome> {
        let results = self.results.read(..self.used)?;
        for Entry { step, at, blocks, expected } in self.entries {
            let expected = match expected {
                Expected::Zeros => &vec![0; blocks.bytes()][..],
                Expected::Bytes(ref bytes) => bytes,
                Expected::Pattern(offset) => &NOISE[offset..][..blocks.bytes()],
                Expected::Result(offset) => &results[offset..][..blocks.bytes()],
            };
            let difference = blocks.difference(&results[at..][..blocks.bytes()], expected);
            self.faults.extend(difference.map(|difference| format!("{step}: {difference}")));
        }
        let otherwise = self.refusal.map_or(Outcome::Exact, Outcome::Refused);
        Ok(if self.faults.is_empty() { otherwise } else { Outcome::Failed(self.faults) })
    }
}
