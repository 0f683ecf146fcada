//! An image's case. The back end finds it zeroed and writes every level. Vulkan reads those and writes others, which
//! the back end then reads in every way that it can.

use std::ops::Range;

use vkcuda::{Buffer, CudaImage, Image, ImageDesc, QueueKind, Result, Sampler, Scope, ash::vk::ImageLayout as Layout};

use super::{
    commands::Commands,
    kernels::{Access, Kernels, Lookup, sampled_format},
    ledger::{Blocks, Expected},
    random::NOISE,
    rig::Trial,
    scopes::Scopes,
};

#[derive(Clone, Copy)]
enum Means {
    Copy,
    /// Through a surface, or through the pointer of an image with linear tiling.
    Kernel,
}

impl Means {
    fn all(desc: &ImageDesc) -> &'static [Self] {
        if desc.format().is_compressed() { &[Self::Copy] } else { &[Self::Copy, Self::Kernel] }
    }

    fn name(self) -> &'static str {
        ["a copy", "a kernel"][self as usize]
    }
}

fn stored(desc: &ImageDesc, level: u32) -> Blocks {
    Blocks::new(desc.format(), desc.level_extent(level))
}

fn sampled(desc: &ImageDesc, level: u32) -> Blocks {
    Blocks::new(sampled_format(desc.format()), desc.level_extent(level))
}

/// The bytes of results that [`exchange`] needs.
pub fn room(desc: &ImageDesc) -> usize {
    (0..desc.levels()).map(|level| 5 * stored(desc, level).room() + 3 * sampled(desc, level).room()).sum()
}

pub fn exchange(trial: &mut Trial<'_>, scopes: &mut Scopes, image: &Image) -> Result<()> {
    let desc = image.desc();
    let mut patterns = |is_sampled| -> Vec<usize> {
        (0..desc.levels()).map(|_| trial.random.pattern(desc.format(), is_sampled)).collect()
    };
    let (to_vulkan, to_cuda) = (patterns(false), patterns(true));

    let writer = if desc.format().is_compressed() || trial.random.one_in(4) { Means::Copy } else { Means::Kernel };
    let write = |kernels: &Kernels, noise: &Buffer<u8>, cuda: &Scope| {
        (0..).zip(&to_vulkan).try_for_each(|(level, &start)| {
            let bytes = (noise, start..start + stored(desc, level).bytes());
            transfer(kernels, cuda, (writer, Access::Write), (cuda.image(image)?, level), bytes)
        })
    };
    let is_in_queue = scopes.in_queue.is_some();
    scopes.run(|cuda| {
        for level in 0..desc.levels() {
            read(trial, cuda, (cuda.image(image)?, level), (writer, "new"), Expected::Zeros);
        }
        if is_in_queue { Ok(()) } else { write(trial.kernels, trial.noise, cuda) }
    })?;
    if is_in_queue {
        scopes.run_somehow(|cuda| write(trial.kernels, trial.noise, cuda))?;
        scopes.stream.scope(|cuda| {
            for (level, &start) in (0..).zip(&to_vulkan) {
                let by = (writer, "written in the queue, on a stream");
                read(trial, cuda, (cuda.image(image)?, level), by, Expected::Pattern(start));
            }
            Ok(())
        })?;
    }

    vulkan_turn(trial, image, (&to_vulkan, writer), &to_cuda)?;
    let texels = match desc.format().is_compressed() {
        true => decode_in_vulkan(trial, image)?,
        false => to_cuda.iter().copied().map(Expected::Pattern).collect(),
    };

    let before = trial.ledger.steps();
    scopes.run(|cuda| {
        let image = cuda.image(image)?;
        for (level, (&start, texels)) in (0..).zip(to_cuda.iter().zip(texels)) {
            for &means in Means::all(desc) {
                read(trial, cuda, (image, level), (means, "written by Vulkan"), Expected::Pattern(start));
            }
            sample(trial, cuda, (image, level), Lookup::OnlyLevel, texels.clone());
            if desc.levels() > 1 {
                sample(trial, cuda, (image, level), Lookup::Level(level), texels);
            }
        }
        Ok(())
    })?;
    if is_in_queue && trial.ledger.steps() > before {
        trial.ledger.overlook_refusals();
    }
    Ok(())
}

fn transfer(
    kernels: &Kernels,
    cuda: &Scope,
    (means, access): (Means, Access),
    (image, level): (CudaImage<'_>, u32),
    (buffer, range): (&Buffer<u8>, Range<usize>),
) -> Result<()> {
    let (desc, buffer) = (image.desc(), cuda.buffer(buffer)?);
    let (region, bytes) = (buffer.region(range.clone())?, (buffer.pointer(), range.start));
    match (means, access) {
        (Means::Copy, Access::Read) => cuda.copy(image.region(level)?, region),
        (Means::Copy, Access::Write) => cuda.copy(region, image.region(level)?),
        (Means::Kernel, _) if desc.is_linear() => {
            let ((rows, pitch), [width, height]) = (image.pointer_and_pitch()?, desc.size());
            // SAFETY: these are the image's rows, and the range is as long as they are.
            unsafe { kernels.rows(cuda, access, (rows, pitch, [width * desc.format().block_bytes(), height]), bytes) }
        }
        // SAFETY: the range is as long as the level.
        (Means::Kernel, _) => unsafe { kernels.surface(cuda, access, (image.surface(level)?, desc, level), bytes) },
    }
}

fn read(
    trial: &mut Trial<'_>,
    cuda: &Scope,
    (image, level): (CudaImage<'_>, u32),
    (means, history): (Means, &str),
    expected: Expected,
) {
    let (step, results) = (format!("level {level}, {history}, read by {}", means.name()), trial.ledger.results);
    trial.ledger.expect(step, stored(image.desc(), level), expected, |range| {
        transfer(trial.kernels, cuda, (means, Access::Read), (image, level), (results, range))
    });
}

fn sample(trial: &mut Trial<'_>, cuda: &Scope, (image, level): (CudaImage<'_>, u32), lookup: Lookup, texels: Expected) {
    let (desc, results) = (image.desc(), trial.ledger.results);
    let (kind, texture) = match lookup {
        Lookup::Level(_) => ("the mipmapped", image.texture(&Sampler::POINT)),
        _ => ("the level's", image.level_texture(level, &Sampler::POINT)),
    };
    let step = format!("level {level}, written by Vulkan, read by {kind} texture");
    trial.ledger.expect(step, sampled(desc, level), texels, |range| {
        let bytes = (cuda.buffer(results)?.pointer(), range.start);
        let what = (desc.shape(), desc.format(), desc.level_extent(level));
        // SAFETY: the texture is of this image, and the range is as long as the sampled level.
        unsafe { trial.kernels.sample(cuda, (texture?, lookup), what, bytes) }
    });
}

/// Reads the patterns that the back end `wrote`, and writes the `next` ones.
fn vulkan_turn(trial: &mut Trial<'_>, image: &Image, (wrote, by): (&[usize], Means), next: &[usize]) -> Result<()> {
    let Trial { noise, queues, queue, ledger, .. } = trial;
    let (desc, results) = (image.desc(), ledger.results);
    let step = |level| format!("level {level}, written by {}, read by Vulkan", by.name());
    let Some(kind) = *queue else {
        for (level, &start) in (0..).zip(wrote) {
            ledger.compare(&step(level), stored(desc, level), &image.read(level)?, start);
        }
        let write = |(level, &start): (u32, &usize)| image.write(level, &NOISE[start..][..stored(desc, level).bytes()]);
        return (0..).zip(next).try_for_each(write);
    };
    queues.of(kind).record(&[image, *noise, results], |device, raw| {
        let commands = Commands(device, raw);
        commands.in_layout(image, Layout::TRANSFER_SRC_OPTIMAL, || {
            for (level, &start) in (0..).zip(wrote) {
                ledger.expect(step(level), stored(desc, level), Expected::Pattern(start), |range| {
                    commands.read_level(image, level, (results, range.start));
                    Ok(())
                });
            }
        });
        commands.in_layout(image, Layout::TRANSFER_DST_OPTIMAL, || {
            (0..).zip(next).for_each(|(level, &start)| commands.write_level(image, level, (noise, start)));
        });
        Ok(())
    })
}

/// What Vulkan makes of each level of a compressed image.
fn decode_in_vulkan(trial: &mut Trial<'_>, image: &Image) -> Result<Vec<Expected>> {
    let (desc, results) = (image.desc(), trial.ledger.results);
    let floats = ImageDesc::new(desc.shape(), sampled_format(desc.format()), desc.extent()).with_levels(desc.levels());
    let floats = trial.gpu.image(&floats)?;
    let starts: Vec<_> = (0..desc.levels()).map(|level| trial.ledger.reserve(sampled(desc, level)).start).collect();
    trial.queues.of(QueueKind::Graphics).record(&[image, &floats, results], |device, raw| {
        let commands = Commands(device, raw);
        commands.convert(image, &floats);
        commands.in_layout(&floats, Layout::TRANSFER_SRC_OPTIMAL, || {
            (0..).zip(&starts).for_each(|(level, &start)| commands.read_level(&floats, level, (results, start)));
        });
        Ok(())
    })?;
    Ok(starts.into_iter().map(Expected::Result).collect())
}
