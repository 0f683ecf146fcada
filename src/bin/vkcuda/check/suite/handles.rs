//! Asks a kernel in a queue what its surfaces are, without touching them. The cases follow only if it is right.

use vkcuda::{Format, Gpu, Grid, ImageDesc, QueueKind, Result, Scope, Shape};

const SOURCE: &str = r#"
extern "C" __global__ void describe(cudaSurfaceObject_t surface, uint4* sizes, unsigned index) {
    uint4 size = {0, 0, 0, surface != 0};
    asm("suq.width.b32 %0, [%1];" : "=r"(size.x) : "l"(surface));
    asm("suq.height.b32 %0, [%1];" : "=r"(size.y) : "l"(surface));
    asm("suq.depth.b32 %0, [%1];" : "=r"(size.z) : "l"(surface));
    sizes[index] = size;
}"#;
const LEVELS: u32 = 3;

/// A line for each surface whose size differs from the one on a stream. It needs the CUDA back end.
pub fn differences(gpu: &Gpu) -> Result<Vec<String>> {
    let (describe, mut differences) = (gpu.compile(SOURCE)?.function("describe")?, Vec::new());
    let (mut stream, mut queue) = (gpu.stream()?, gpu.queue(QueueKind::Compute)?);
    for &shape in Shape::ALL {
        let (extent, axes) = match shape {
            Shape::D1 => ([37, 1, 1], 1),
            Shape::D2 => ([37, 19, 1], 2),
            Shape::D1Array => ([37, 1, 5], 2),
            Shape::Cube => ([19, 19, 6], 3),
            _ => ([19, 19, 12], 3),
        };
        let image = gpu.image(&ImageDesc::new(shape, Format::Rg16Uint, extent).with_levels(LEVELS))?;
        let sizes = gpu.buffer::<[u32; 4]>(2 * LEVELS as usize, Default::default())?;
        let ask = |cuda: &Scope| {
            (0..LEVELS).try_for_each(|level| {
                let index = 2 * level + u32::from(cuda.is_in_queue());
                let arguments = (cuda.image(&image)?.surface(level)?, cuda.buffer(&sizes)?.pointer(), index);
                // SAFETY: the kernel takes these arguments, and writes one element that the buffer has.
                unsafe { cuda.launch(&describe, Grid::new([1; 3], [1; 3]), arguments) }
            })
        };
        stream.scope(ask)?;
        queue.scope(ask)?;
        for (level, &[on_stream, in_queue]) in sizes.read(..)?.as_chunks().0.iter().enumerate() {
            // The other sides are never asked for.
            if on_stream[..axes] != in_queue[..axes] || in_queue[3] == 0 {
                differences.push(format!("level {level} of a {shape:?} image is {in_queue:?}, and not {on_stream:?}"));
            }
        }
    }
    Ok(differences)
}
