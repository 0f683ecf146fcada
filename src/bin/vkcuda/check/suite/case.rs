//! What one case is, and how a seed chooses it.

use std::fmt;

use vkcuda::{
    Format, ImageDesc, QueueKind, Shape,
    ash::vk::{BufferUsageFlags, ImageLayout as Layout, ImageUsageFlags as Usage},
};

use super::random::{MAX_PATTERN_BYTES, Random};

/// One resource, and the way by which Vulkan reaches it.
#[derive(Clone, Debug)]
pub struct Case {
    pub subject: Subject,
    /// `None` uses the resource's own `write` and `read`.
    pub queue: Option<QueueKind>,
    /// The queue whose scopes run the kernels. `None` runs them on a stream.
    pub in_queue: Option<QueueKind>,
    /// For the patterns, and the choices within the case.
    pub random: Random,
}

#[derive(Clone, Copy, Debug)]
pub enum Subject {
    Image(ImageDesc),
    Buffer(BufferDesc),
}

/// A buffer that holds rows of texels, after an offset and before some odd bytes.
#[derive(Clone, Copy, Debug)]
pub struct BufferDesc {
    pub usage: BufferUsageFlags,
    pub from_cuda: bool,
    pub format: Format,
    pub size: [u32; 2],
}

impl Case {
    pub fn new(seed: u64, number: u64, in_queue: bool) -> Self {
        let mut random = Random::new(seed, number);
        let subject = match random.below(10) {
            0 => Subject::Buffer(buffer(&mut random)),
            1 => Subject::Image(image(&mut random, Shape::D2, true)),
            _ => {
                let shape = random.pick(Shape::ALL);
                Subject::Image(image(&mut random, shape, false))
            }
        };
        let queue = match random.pick(&[QueueKind::Graphics, QueueKind::Compute, QueueKind::Transfer]) {
            _ if random.one_in(4) => None,
            // Only a graphics queue may copy depth.
            _ if matches!(subject, Subject::Image(desc) if desc.format().is_depth()) => Some(QueueKind::Graphics),
            kind => Some(kind),
        };
        let in_queue = in_queue.then(|| random.pick(&[QueueKind::Graphics, QueueKind::Compute]));
        Self { subject, queue, in_queue, random }
    }
}

impl Subject {
    pub fn format(&self) -> Format {
        match self {
            Self::Image(desc) => desc.format(),
            Self::Buffer(desc) => desc.format,
        }
    }
}

fn format(random: &mut Random, is_linear: bool) -> Format {
    loop {
        let format = random.pick(Format::ALL);
        if !is_linear || !(format.is_compressed() || format.is_depth()) {
            return format;
        }
    }
}

/// Sides of at most `most`, whose product keeps most cases quick and lets a few be large.
fn sides<const N: usize>(random: &mut Random, texel_bytes: u32, most: [u32; N]) -> [u32; N] {
    let bytes = if random.one_in(50) { MAX_PATTERN_BYTES as u32 / 2 } else { 256 << 10 };
    let (mut room, mut sides, first) = (bytes / texel_bytes, [1; N], random.below(N as u32) as usize);
    for axis in (first..N).chain(0..first) {
        sides[axis] = random.length(most[axis].min(room));
        room /= sides[axis];
    }
    sides
}

fn image(random: &mut Random, shape: Shape, is_linear: bool) -> ImageDesc {
    let format = format(random, is_linear);
    // A compressed texel is checked as four floats.
    let bytes = if format.is_compressed() { 16 } else { format.block_bytes() };
    let extent = match shape {
        Shape::D1 => sides(random, bytes, [16384, 1, 1]),
        Shape::D1Array => sides(random, bytes, [4096, 1, 300]),
        Shape::D2 => sides(random, bytes, [4096, 4096, 1]),
        Shape::Cube | Shape::CubeArray => {
            let faces = if shape == Shape::Cube { 6 } else { 6 * random.length(12) };
            let most = if random.one_in(10) { MAX_PATTERN_BYTES as u32 } else { 1 << 20 };
            let side = random.length((most / bytes / faces).isqrt());
            [side, side, faces]
        }
        _ => sides(random, bytes, [1024, 1024, if format.is_compressed() { 70 } else { 300 }]),
    };
    let desc = ImageDesc::new(shape, format, extent);
    let levels = match random.below(4) {
        _ if is_linear => 1,
        0 => 1,
        1 => desc.max_levels(),
        _ => 1 + random.below(desc.max_levels()),
    };

    let usages: &[Usage] = match () {
        _ if format.is_compressed() => &[],
        _ if format.is_depth() => &[Usage::DEPTH_STENCIL_ATTACHMENT, Usage::INPUT_ATTACHMENT],
        _ => &[Usage::STORAGE, Usage::COLOR_ATTACHMENT, Usage::INPUT_ATTACHMENT],
    };
    let sampled = if random.one_in(4) { Usage::empty() } else { Usage::SAMPLED };
    let usage = usages.iter().filter(|_| random.one_in(3)).fold(sampled, |all, &usage| all | usage);
    let layouts = [
        (Layout::GENERAL, Usage::empty()),
        (Layout::TRANSFER_SRC_OPTIMAL, Usage::empty()),
        (Layout::TRANSFER_DST_OPTIMAL, Usage::empty()),
        (Layout::SHADER_READ_ONLY_OPTIMAL, Usage::SAMPLED),
        (Layout::COLOR_ATTACHMENT_OPTIMAL, Usage::COLOR_ATTACHMENT),
        (Layout::DEPTH_STENCIL_ATTACHMENT_OPTIMAL, Usage::DEPTH_STENCIL_ATTACHMENT),
        (Layout::DEPTH_STENCIL_READ_ONLY_OPTIMAL, Usage::DEPTH_STENCIL_ATTACHMENT),
    ];
    let layouts: Vec<_> = layouts.into_iter().filter(|&(_, needs)| usage.contains(needs)).collect();
    let desc = desc.with_levels(levels).with_usage(usage).with_resting_layout(random.pick(&layouts).0);
    if is_linear { desc.with_linear_tiling() } else { desc }
}

fn buffer(random: &mut Random) -> BufferDesc {
    use BufferUsageFlags as Usage;
    let usages = [
        Usage::VERTEX_BUFFER,
        Usage::INDEX_BUFFER,
        Usage::UNIFORM_BUFFER,
        Usage::STORAGE_BUFFER,
        Usage::INDIRECT_BUFFER,
        Usage::UNIFORM_TEXEL_BUFFER,
        Usage::STORAGE_TEXEL_BUFFER,
    ];
    let usage = usages.into_iter().filter(|_| random.one_in(3)).fold(Usage::empty(), |all, usage| all | usage);
    let format = format(random, true);
    BufferDesc { usage, from_cuda: random.one_in(2), format, size: sides(random, format.block_bytes(), [8192, 1024]) }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.subject {
            Subject::Image(desc) => {
                let [width, height, depth] = desc.extent();
                write!(f, "{:?} {} {width}x{height}x{depth}, ", desc.shape(), desc.format())?;
                write!(f, "{} of {} levels, ", desc.levels(), desc.max_levels())?;
                f.write_str(if desc.is_linear() { "linear tiling, " } else { "" })?;
                write!(f, "usage [{:?}], resting in {:?}", desc.usage(), desc.resting_layout())?;
            }
            Subject::Buffer(BufferDesc { usage, from_cuda, format, size: [width, height] }) => {
                let origin = if from_cuda { "the back end" } else { "Vulkan" };
                write!(f, "buffer from {origin} for {width}x{height} {format}, usage [{usage:?}]")?;
            }
        }
        self.in_queue.iter().try_for_each(|kind| write!(f, ", with kernels in the {kind:?} queue"))?;
        match self.queue {
            Some(kind) => write!(f, ", on the {kind:?} queue"),
            None => write!(f, ", through write and read"),
        }
    }
}
