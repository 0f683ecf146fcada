//! Seeded choices, and the bytes that cases move about.

use std::sync::LazyLock;

use vkcuda::Format;

/// SplitMix64. It is spelt out so that a seed names the same cases in every build.
#[derive(Clone, Debug)]
pub struct Random(u64);

impl Random {
    /// One of the independent sequences of a seed.
    pub fn new(seed: u64, sequence: u64) -> Self {
        Self(Self(Self(seed).word() ^ sequence).word())
    }

    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, end: u32) -> u32 {
        (self.word() % u64::from(end)) as u32
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    /// A length from 1 to `most`. Every magnitude is as likely, and lengths at or beside a power of two are favoured,
    /// because tiling changes there.
    pub fn length(&mut self, most: u32) -> u32 {
        let power = 1 << self.below(most.max(1).ilog2() + 1);
        let length = if self.one_in(3) { power + self.below(3) - 1 } else { power + self.below(power) };
        length.clamp(1, most.max(1))
    }
}

/// The most bytes that one pattern can have.
pub const MAX_PATTERN_BYTES: usize = 8 << 20;

/// Patterns start at a multiple of this, the largest texel.
pub const ALIGNMENT: usize = 16;

/// The noise repeats after a prime number of texels, which no fault of tiling or pitch moves bytes by.
const PERIOD: usize = 16_381 * ALIGNMENT;
const SECTION: usize = PERIOD + MAX_PATTERN_BYTES;

/// What a pattern's bytes must avoid to come back unchanged.
#[derive(Clone, Copy)]
enum Section {
    Any,
    /// NaN, subnormals and the lowest SNORM code, which a texture unit may replace.
    Sampled,
    /// Also floats outside 0 to 1, which Vulkan does not let a depth image hold.
    Depth,
    /// All of those. It changes so slowly that whole tiles of an image can be compressed.
    Smooth,
}

/// Every pattern is a slice of this, so that making and comparing one costs no more than a copy.
pub static NOISE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut random = Random::new(0, 0);
    // A quarter of it only counts. GPUs compress such bytes, and noise hides a side that reads them raw.
    let word = |at: u64| if at % 512 < 128 { at << 32 | at } else { random.word() };
    let any: Vec<u8> = (0..PERIOD as u64 / 8).map(word).flat_map(u64::to_le_bytes).collect();
    let is_extreme = |byte: u8| matches!(byte & 0x7c, 0 | 0x7c);
    let sampled: Vec<u8> = any.iter().map(|&byte| if is_extreme(byte) { byte ^ 0x20 } else { byte }).collect();
    let mut depth = any.clone();
    depth.iter_mut().skip(3).step_by(4).for_each(|exponent| *exponent = 0x3b + *exponent % 4);
    let digits = |count: usize| [0, 5, 10, 15].map(|shift| 0x20 + (count >> shift) as u8 % 32);
    let smooth = (0..PERIOD / 4).flat_map(digits).collect();
    let sections = [any, sampled, depth, smooth].map(|period| period.repeat(SECTION.div_ceil(PERIOD)));
    sections.each_ref().map(|section| &section[..SECTION]).concat()
});

impl Random {
    /// Where in [`NOISE`] a new pattern for `format` starts. One that `is_sampled` survives a texture read.
    pub fn pattern(&mut self, format: Format, is_sampled: bool) -> usize {
        let section = match format {
            _ if self.one_in(3) => Section::Smooth,
            Format::D32Float => Section::Depth,
            _ if is_sampled && !format.is_compressed() && !format.is_integer() => Section::Sampled,
            _ => Section::Any,
        };
        section as usize * SECTION + self.below((PERIOD / ALIGNMENT) as u32) as usize * ALIGNMENT
    }
}
