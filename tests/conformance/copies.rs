//! Copies on the stream, against the same copies between vectors.

use std::array;

use cudarc::driver::{CudaContext, DevicePtr};
use vkcuda::{Backend, ErrorKind, Format, Gpu, Image, ImageDesc, Region, Result, Scope, Shape};

use crate::{
    common::{assert_fails, on_every_backend, open},
    desc_of,
    suite::random::{NOISE, Random},
};

on_every_backend!(random_boxes_land_where_they_should, the_programs_own_memory_goes_both_ways, bad_copies_are_refused);

/// An image, and what each of its levels should hold.
struct Mirrored {
    image: Image,
    levels: Vec<Vec<u8>>,
}

/// A box in a level, in blocks.
#[derive(Clone, Copy, Debug)]
struct Part {
    level: u32,
    origin: [u32; 3],
    extent: [u32; 3],
}

impl Mirrored {
    fn new(gpu: &Gpu, random: &mut Random, format: Format) -> Result<Self> {
        let desc = loop {
            let side = format.block_side();
            let extent = [side * random.length(70), side * random.length(40), random.length(5)];
            let desc = desc_of(random.pick(Shape::ALL), format, extent).with_usage(Default::default());
            let desc = desc.with_levels(1 + random.below(desc.max_levels()));
            let desc = if random.one_in(4) { desc.with_levels(1).with_linear_tiling() } else { desc };
            if gpu.supports(&desc).is_ok() {
                break desc;
            }
        };
        let pattern = |level| NOISE[random.pattern(format, false)..][..desc.level_bytes(level) as usize].to_vec();
        let (image, levels) = (gpu.image(&desc)?, (0..desc.levels()).map(pattern).collect::<Vec<_>>());
        (0..).zip(&levels).try_for_each(|(level, bytes)| image.write(level, bytes))?;
        Ok(Self { image, levels })
    }

    /// Texels in a block, along each axis.
    fn block(&self) -> [u32; 3] {
        let side = self.image.desc().format().block_side();
        [side, side, 1]
    }

    fn blocks(&self, level: u32) -> [u32; 3] {
        array::from_fn(|axis| self.image.desc().level_extent(level)[axis].div_ceil(self.block()[axis]))
    }

    fn part(&self, random: &mut Random, level: u32, extent: [u32; 3]) -> Part {
        Part { level, origin: array::from_fn(|axis| random.below(self.blocks(level)[axis] - extent[axis] + 1)), extent }
    }

    /// The part's origin and extent in texels.
    fn texels(&self, part: Part) -> ([u32; 3], [u32; 3]) {
        let (block, whole) = (self.block(), self.image.desc().level_extent(part.level));
        let origin = array::from_fn(|axis| part.origin[axis] * block[axis]);
        (origin, array::from_fn(|axis| (part.extent[axis] * block[axis]).min(whole[axis] - origin[axis])))
    }

    fn region<'a>(&'a self, cuda: &'a Scope, part: Part) -> Result<Region<'a>> {
        let (origin, extent) = self.texels(part);
        cuda.image(&self.image)?.region(part.level)?.crop(origin, extent)
    }

    /// Where each row of the part starts in its level.
    fn rows(&self, Part { level, origin: [x, y, z], extent }: Part) -> Vec<usize> {
        let ([width, height, _], size) = (self.blocks(level), self.image.desc().format().block_bytes());
        let start = |row: u32| (((z + row / extent[1]) * height + y + row % extent[1]) * width + x) * size;
        (0..extent[1] * extent[2]).map(|row| start(row) as usize).collect()
    }
}

fn copy_rows((from, starts): (&[u8], &[usize]), (to, places): (&mut [u8], &[usize]), len: usize) {
    starts.iter().zip(places).for_each(|(&start, &place)| to[place..][..len].copy_from_slice(&from[start..][..len]));
}

fn random_boxes_land_where_they_should(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let (mut stream, random, mut wrong) = (gpu.stream()?, &mut Random::new(4, 0), Vec::new());
    let has_images = |&&format: &&Format| gpu.supports(&ImageDesc::new_2d(format, 4, 4)).is_ok();
    for &format in Format::ALL.iter().filter(has_images) {
        let (mut a, mut b) = (Mirrored::new(&gpu, random, format)?, Mirrored::new(&gpu, random, format)?);
        let mut bytes = vec![0; 2 * a.levels[0].len() + (1 << 17)];
        let buffer = gpu.buffer::<u8>(bytes.len(), Default::default())?;
        stream
            .scope(|cuda| {
                for _ in 0..6 {
                    let [of_a, of_b] = [&a, &b].map(|image| random.below(image.levels.len() as u32));
                    let extent =
                        array::from_fn(|axis| 1 + random.below(a.blocks(of_a)[axis].min(b.blocks(of_b)[axis])));
                    let len = (extent[0] * format.block_bytes()) as usize;

                    // From one image into the buffer, along it, and into the other image.
                    let (from, to) = (a.part(random, of_a, extent), b.part(random, of_b, extent));
                    let pitch = len + random.pick(&[0, 0, 1, 16, 37]);
                    let (span, first) = (pitch * (extent[1] * extent[2]) as usize, random.below(40) as usize);
                    let second = first + span + random.below(40) as usize;
                    let run = |start| cuda.buffer(&buffer)?.region(start..start + span);
                    let rows = |start| (start..start + span).step_by(pitch).collect::<Vec<_>>();
                    cuda.copy(a.region(cuda, from)?, run(first)?.with_row_pitch(pitch as u64)?)?;
                    cuda.copy(run(first)?, run(second)?)?;
                    cuda.copy(run(second)?.with_row_pitch(pitch as u64)?, b.region(cuda, to)?)?;
                    copy_rows((&a.levels[of_a as usize], &a.rows(from)), (&mut bytes, &rows(first)), len);
                    bytes.copy_within(first..first + span, second);
                    let places = b.rows(to);
                    copy_rows((&bytes, &rows(second)), (&mut b.levels[of_b as usize], &places), len);

                    // And straight back.
                    let (from, to) = (b.part(random, of_b, extent), a.part(random, of_a, extent));
                    if b.texels(from).1 == a.texels(to).1 {
                        cuda.copy(b.region(cuda, from)?, a.region(cuda, to)?)?;
                        let places = a.rows(to);
                        copy_rows(
                            (&b.levels[of_b as usize], &b.rows(from)),
                            (&mut a.levels[of_a as usize], &places),
                            len,
                        );
                    }
                }
                Ok(())
            })
            .unwrap_or_else(|error| wrong.push(error.to_string()));
        let read =
            |of: &Mirrored| (0..of.levels.len() as u32).map(|level| of.image.read(level)).collect::<Result<Vec<_>>>();
        let right = [read(&a)? == a.levels, read(&b)? == b.levels, buffer.read(..)? == bytes];
        if right != [true; 3] {
            wrong.push(format!("{right:?}: {:?} and {:?}", a.image.desc(), b.image.desc()));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    Ok(())
}

fn the_programs_own_memory_goes_both_ways(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let image = gpu.image(&ImageDesc::new(Shape::D2Array, Format::Rg8Uint, [2, 2, 2]))?;
    let through_image = |address: u64| {
        let mut stream = gpu.stream()?;
        stream.scope(|cuda| {
            // SAFETY: callers pass 36 bytes of the device's memory, and leave them alone until this has waited.
            let (padded, tight) = unsafe { (Region::from_raw(address, 20), Region::from_raw(address + 20, 16)) };
            cuda.copy(padded.with_row_pitch(5)?, cuda.image(&image)?.region(0)?)?;
            cuda.copy(cuda.image(&image)?.region(0)?, tight)
        })?;
        stream.wait()
    };
    let mut own: Vec<u8> = (0..36).collect();
    if backend == Backend::Cuda {
        let stream = CudaContext::new(0).unwrap().default_stream();
        let on_device = stream.clone_htod(&own).unwrap();
        stream.synchronize().unwrap();
        through_image(on_device.device_ptr(&stream).0)?;
        own = stream.clone_dtoh(&on_device).unwrap();
    } else {
        through_image(own.as_mut_ptr() as u64)?;
    }
    let rows: Vec<u8> = (0..20).filter(|byte| byte % 5 < 4).collect();
    assert_eq!((&image.read(0)?[..], &own[20..]), (&rows[..], &rows[..]));
    Ok(())
}

fn bad_copies_are_refused(backend: Backend) -> Result<()> {
    let gpu = open(backend);
    let image = |format| gpu.image(&ImageDesc::new_2d(format, 8, 8).with_levels(2));
    let (narrow, wide, buffer) = (image(Format::R8Uint)?, image(Format::R32Uint)?, gpu.buffer(64, Default::default())?);
    let texels: Vec<u8> = (0..64).collect();
    narrow.write(0, &texels)?;
    gpu.stream()?.scope(|cuda| {
        let (whole, bytes) = (cuda.image(&narrow)?.region(0)?, |range| cuda.buffer::<u8>(&buffer)?.region(range));
        let half = |top| whole.crop([0, top, 0], [8, 4, 1]);
        for (result, words) in [
            (cuda.copy(whole, cuda.image(&wide)?.region(0)?), "texel sizes"),
            (cuda.copy(whole, cuda.image(&narrow)?.region(1)?), "extents"),
            (cuda.copy(half(0)?, half(3)?), "overlap"),
            (cuda.copy(bytes(0..32)?, bytes(31..63)?), "overlap"),
            (cuda.copy(bytes(0..8)?, bytes(8..17)?), "8 bytes to a region of 9"),
            (cuda.copy(whole, bytes(0..63)?), "needs 64 bytes"),
            (cuda.copy(whole, bytes(0..64)?.with_row_pitch(7)?), "row pitch 7"),
            (cuda.copy(whole, bytes(0..64)?.with_row_pitch(9)?), "needs 71 bytes"),
            (half(5).map(drop), "not within"),
            (half(u32::MAX).map(drop), "not within"),
            (whole.crop([0; 3], [0, 1, 1]).map(drop), "empty"),
            (bytes(0..65).map(drop), "64 elements"),
            (cuda.image(&narrow)?.region(2).map(drop), "2 levels"),
        ] {
            assert_fails(result, ErrorKind::InvalidInput, &[words]);
        }
        cuda.copy(half(0)?, half(4)?)
    })?;
    assert_eq!((narrow.read(0)?, buffer.read(..)?), (texels[..32].repeat(2), vec![0; 64]));
    Ok(())
}
