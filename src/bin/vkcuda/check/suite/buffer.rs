//! A buffer's case, which takes the same turns as an image's.

use std::ops::Range;

use vkcuda::{Buffer, Format, Gpu, PitchedLayout, Result, Sampler, Scope, Shape};

use super::{
    case::BufferDesc,
    commands::Commands,
    kernels::{Access, Kernels, Lookup},
    ledger::{Blocks, Expected},
    random::{ALIGNMENT, NOISE, Random},
    rig::Trial,
    scopes::Scopes,
};

/// The buffer, and how its rows lie in it.
pub fn create(gpu: &Gpu, desc: &BufferDesc, random: &mut Random) -> Result<(Buffer<u8>, PitchedLayout)> {
    let offset = u64::from(random.below(3)) * gpu.texture_alignment();
    let layout = gpu.pitched_layout(desc.format, desc.size[0], desc.size[1])?.with_offset(offset);
    let len = layout.end() as usize + random.below(8) as usize;
    let buffer = if desc.from_cuda { gpu.cuda_buffer(len, desc.usage) } else { gpu.buffer(len, desc.usage) };
    Ok((buffer?, layout))
}

/// The bytes of results that [`exchange`] needs.
pub fn room(buffer: &Buffer<u8>) -> usize {
    6 * (buffer.len() + ALIGNMENT)
}

pub fn exchange(
    trial: &mut Trial<'_>,
    scopes: &mut Scopes,
    (buffer, desc, layout): (&Buffer<u8>, &BufferDesc, PitchedLayout),
) -> Result<()> {
    let Trial { kernels, noise, queues, queue, random, ledger, .. } = trial;
    let (len, results) = (buffer.len(), ledger.results);
    let all = Blocks::new(Format::R8Uint, [len as u32, 1, 1]);
    let (to_vulkan, to_cuda) = (random.pattern(desc.format, false), random.pattern(desc.format, true));

    scopes.run(|cuda| {
        let read = |range| by_kernel(kernels, cuda, Access::Read, buffer, (results, range));
        ledger.expect("new, read by a kernel".into(), all, Expected::Zeros, read);
        by_kernel(kernels, cuda, Access::Write, buffer, (noise, to_vulkan..to_vulkan + len))
    })?;

    let step = "written by a kernel, read by Vulkan";
    if let Some(kind) = *queue {
        queues.of(kind).record(&[buffer, *noise, results], |device, raw| {
            ledger.expect(step.into(), all, Expected::Pattern(to_vulkan), |range| {
                Commands(device, raw).copy_bytes((buffer, 0), (results, range.start), len);
                Ok(())
            });
            Commands(device, raw).copy_bytes((noise, to_cuda), (buffer, 0), len);
            Ok(())
        })?;
    } else {
        ledger.compare(step, all, &buffer.read(..)?, to_vulkan);
        buffer.write(0, &NOISE[to_cuda..][..len])?;
    }

    scopes.run(|cuda| {
        let (ours, out) = (cuda.buffer(buffer)?, cuda.buffer(results)?);
        let step = |reader: &str| format!("written by Vulkan, read by {reader}");
        let pattern = Expected::Pattern(to_cuda);
        let read = |range| by_kernel(kernels, cuda, Access::Read, buffer, (results, range));
        ledger.expect(step("a kernel"), all, pattern.clone(), read);
        ledger.expect(step("a copy"), all, pattern, |range| cuda.copy(ours.region(..)?, out.region(range)?));
        if cuda.is_in_queue() {
            // It has no textures over buffers.
            return Ok(());
        }

        let BufferDesc { format, size: [width, height], .. } = *desc;
        let (pitch, end) = (layout.row_pitch() as usize, layout.end() as usize);
        let start = end - pitch * height as usize;
        let line = [(end - start) as u32 / format.block_bytes(), 1, 1];
        ledger.expect(step("a linear texture"), Blocks::new(format, line), Expected::Pattern(to_cuda + start), |to| {
            let texture = (ours.linear_texture(format, start..end)?, Lookup::ByIndex);
            // SAFETY: the texture has this format, and the range is as long as its texels.
            unsafe { kernels.sample(cuda, texture, (Shape::D1, format, line), (out.pointer(), to.start)) }
        });

        let (picture, row) = (Blocks::new(format, [width, height, 1]), (width * format.block_bytes()) as usize);
        let rows = NOISE[to_cuda + start..to_cuda + end].chunks(pitch).map(|padded| &padded[..row]);
        let rows = Expected::Bytes(rows.collect::<Vec<_>>().concat());
        ledger.expect(step("a pitch2D texture"), picture, rows, |to| {
            let texture = (ours.pitched_texture(&layout, &Sampler::POINT)?, Lookup::OnlyLevel);
            // SAFETY: as above.
            unsafe { kernels.sample(cuda, texture, (Shape::D2, format, [width, height, 1]), (out.pointer(), to.start)) }
        });
        Ok(())
    })
}

fn by_kernel(
    kernels: &Kernels,
    cuda: &Scope,
    access: Access,
    buffer: &Buffer<u8>,
    (other, range): (&Buffer<u8>, Range<usize>),
) -> Result<()> {
    let row = (cuda.buffer(buffer)?.pointer(), 0, [buffer.len() as u32, 1]);
    // SAFETY: callers pass a range within `other` that is as long as the buffer.
    unsafe { kernels.rows(cuda, access, row, (cuda.buffer(other)?.pointer(), range.start)) }
}
