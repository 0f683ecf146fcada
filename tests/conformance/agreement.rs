//! The CPU back end's texture unit against a GPU's, over random textures, samplers and coordinates.

use std::{array, env, fs};

use vkcuda::{
    AddressMode, Backend, Buffer, Filter, Format, Gpu, Image, ImageDesc, Numeric, Result, Sampler, Scope, Shape,
    Texture, bytemuck,
};

use crate::{
    common::open,
    desc_of,
    probe::{self, Call, Probe, Probes, is_read_as_integers},
    suite::random::Random,
};

const READINGS_PER_SCENE: usize = 8;
const PROBES_PER_READING: usize = 16;
const RECORDED_SCENES: usize = 128;
const TOLERANCE: f64 = 0.01;

/// Texels, which lie between -1 and 1 unless they are integers, and ways to read them.
struct Scene {
    desc: ImageDesc,
    in_buffer: bool,
    levels: Vec<Vec<u8>>,
    readings: Vec<Reading>,
}

struct Reading {
    call: Call,
    sampler: Sampler,
    /// `None` for the whole image.
    level: Option<u32>,
    probes: Vec<Probe>,
}

fn between(random: &mut Random, low: f32, high: f32) -> f32 {
    low + (high - low) * random.below(1 << 24) as f32 / (1 << 24) as f32
}

impl Scene {
    fn new(number: usize) -> Self {
        let random = &mut Random::new(2, number as u64);
        let formats: Vec<_> = Format::ALL.iter().filter(|f| !f.is_compressed() && !f.is_depth()).collect();
        let filterable: Vec<_> = formats.iter().copied().filter(|&&format| !is_read_as_integers(format)).collect();
        let format = *if random.one_in(3) { random.pick(&formats) } else { random.pick(&filterable) };
        // Lavapipe has no images of these.
        let in_buffer = random.one_in(8) || matches!(format, Format::R8Srgb | Format::Rg8Srgb);
        let shape = if in_buffer { Shape::D2 } else { random.pick(Shape::ALL) };
        let longest = if shape.is_cube() || random.one_in(2) { 24 } else { 600 };
        let desc = desc_of(shape, format, [random.length(longest), random.length(24), random.length(6)]);
        let desc = desc.with_levels(if in_buffer { 1 } else { 1 + random.below(desc.max_levels()) });
        let levels = (0..desc.levels()).map(|level| texels(random, format, desc.level_bytes(level) as usize)).collect();
        let readings = (0..READINGS_PER_SCENE).map(|_| Reading::new(random, &desc, in_buffer)).collect();
        Self { desc, in_buffer, levels, readings }
    }
}

fn texels(random: &mut Random, format: Format, len: usize) -> Vec<u8> {
    let is_float = format.numeric() == Numeric::Float;
    let is_half = is_float && format.block_bytes() == 2 * format.channels();
    let mut bytes: Vec<u8> = (0..len.div_ceil(8)).flat_map(|_| random.word().to_le_bytes()).take(len).collect();
    if is_half {
        bytes.iter_mut().skip(1).step_by(2).for_each(|high| *high = *high & 0x8b | 0x30);
    } else if is_float {
        bytes.iter_mut().skip(3).step_by(4).for_each(|high| *high = *high & 0x80 | 0x3e);
    }
    bytes
}

impl Reading {
    fn new(random: &mut Random, desc: &ImageDesc, in_buffer: bool) -> Self {
        use AddressMode::*;
        let is_integer = is_read_as_integers(desc.format());
        let is_mipmapped = desc.levels() > 1 && !random.one_in(3);
        let level = (!is_mipmapped).then(|| random.below(desc.levels()));
        let call = match random.below(4) {
            0 if in_buffer && desc.format() != Format::Rg8Srgb => Call::Fetch,
            0 if desc.shape() == Shape::D2 && !is_mipmapped => Call::Gather,
            1 | 2 if is_mipmapped => Call::Lod,
            3 if is_mipmapped => Call::Grad,
            _ => Call::Plain,
        };
        let [blends_texels, blends_levels] = [3, 2].map(|odds| !is_integer && !random.one_in(odds));
        let is_normalised = is_mipmapped
            || desc.shape().is_cube()
            || (desc.shape().has_layers() && desc.levels() > 1)
            || random.one_in(2);
        let modes: &[_] = if is_normalised { &[Wrap, Clamp, Mirror, Border] } else { &[Clamp, Border] };
        let reach = if is_integer { 300.0 } else { 1.0 };
        let sampler = if blends_texels { Sampler::LINEAR } else { Sampler::POINT }
            .with_mip_filter(if blends_levels { Filter::Linear } else { Filter::Point })
            .with_address_per_axis(array::from_fn(|_| random.pick(modes)))
            .with_border(array::from_fn(|_| reach * between(random, -0.3, 1.2)))
            .with_normalized_coordinates(is_normalised)
            .with_srgb_decoding(!random.one_in(4) && desc.format() != Format::Rg8Srgb);
        let extent = desc.level_extent(level.unwrap_or(0));
        let probes = (0..PROBES_PER_READING).map(|_| probe(random, desc, extent, is_normalised, call)).collect();
        Self { call, sampler, level, probes }
    }
}

fn probe(random: &mut Random, desc: &ImageDesc, extent: [u32; 3], is_normalised: bool, call: Call) -> Probe {
    let is_cube = desc.shape().is_cube();
    let mut at = extent.map(|side| {
        let side = side as f32;
        let fraction = match random.below(8) {
            _ if is_cube => between(random, -1.0, 1.0),
            0 | 1 => between(random, -2.0, 3.0),
            2 => (between(random, -1.0, 2.0) * 8.0).round() / 8.0,
            _ => between(random, -0.5 / side, 1.0 + 0.5 / side),
        };
        if is_normalised { fraction } else { fraction * side }
    });
    if is_cube && random.one_in(4) {
        // Edges and corners.
        at = at.map(|part| if random.one_in(3) { part } else { 1f32.copysign(part) });
    }
    let lod = between(random, -0.5, desc.levels() as f32);
    let lod = if random.one_in(4) { (lod * 2.0).round() / 2.0 } else { lod };
    let mut step =
        |axis: usize| between(random, -1.0, 1.0) * lod.exp2() / extent[if is_cube { 0 } else { axis }] as f32;
    let gradients = [0; 2].map(|_| [step(0), step(1), step(2), 0.0]);
    let count = match call {
        Call::Fetch => extent[0] * extent[1],
        _ => extent[2] / if is_cube { 6 } else { 1 },
    };
    let index = if random.one_in(8) { random.pick(&[-1, count as i32, 1 << 16]) } else { random.below(count) as i32 };
    Probe { gradients, at, lod, index, call: call as u32, ..Probe::default() }
}

enum Store {
    Image(Image),
    Buffer(Buffer<u8>),
}

impl Store {
    fn new(gpu: &Gpu, Scene { desc, in_buffer, levels, .. }: &Scene) -> Result<Self> {
        if !in_buffer {
            let image = gpu.image(&desc.with_usage(Default::default()))?;
            (0..).zip(levels).try_for_each(|(level, bytes)| image.write(level, bytes))?;
            return Ok(Self::Image(image));
        }
        let [width, height] = desc.size();
        let layout = gpu.pitched_layout(desc.format(), width, height)?;
        let buffer = gpu.buffer(layout.end() as usize, Default::default())?;
        buffer.write(0, &levels[0].iter().copied().cycle().take(buffer.len()).collect::<Vec<_>>())?;
        Ok(Self::Buffer(buffer))
    }

    fn texture<'a>(&'a self, gpu: &Gpu, cuda: &'a Scope, scene: &Scene, reading: &Reading) -> Result<Texture<'a>> {
        let (format, [width, height]) = (scene.desc.format(), scene.desc.size());
        match (self, reading.level) {
            (Self::Image(image), None) => cuda.image(image)?.texture(&reading.sampler),
            (Self::Image(image), Some(level)) => cuda.image(image)?.level_texture(level, &reading.sampler),
            (Self::Buffer(buffer), _) if reading.call == Call::Fetch => {
                cuda.buffer(buffer)?.linear_texture(format, ..scene.levels[0].len())
            }
            (Self::Buffer(buffer), _) => {
                cuda.buffer(buffer)?.pitched_texture(&gpu.pitched_layout(format, width, height)?, &reading.sampler)
            }
        }
    }
}

fn measure(backend: Backend, scenes: &[Scene]) -> Result<Vec<[u32; 4]>> {
    let gpu = open(backend);
    let all: Vec<_> = scenes.iter().flat_map(|scene| &scene.readings).flat_map(|r| r.probes.iter().copied()).collect();
    let (probes, mut stream) = (Probes::new(&gpu, &probe::compile(&gpu)?, &all)?, gpu.stream()?);
    let stores = scenes.iter().map(|scene| Store::new(&gpu, scene)).collect::<Result<Vec<_>>>()?;
    let mut starts = (0..).step_by(PROBES_PER_READING);
    stream.scope(|cuda| {
        for (scene, store) in scenes.iter().zip(&stores) {
            for (reading, start) in scene.readings.iter().zip(&mut starts) {
                let (texture, desc) = (store.texture(&gpu, cuda, scene, reading)?, scene.desc);
                probes.run(cuda, texture, (desc.shape(), desc.format()), start..start + PROBES_PER_READING)?;
            }
        }
        Ok(())
    })?;
    probes.results.read(..)
}

/// Holds the CPU back end to what a GPU found, as docs/cpu-back-end.md states it.
fn assert_agreement(scenes: &[Scene], on_gpu: &[[u32; 4]]) -> Result<()> {
    let on_cpu = measure(Backend::Cpu, scenes)?;
    assert_eq!(on_cpu.len(), on_gpu.len());
    let readings = scenes.iter().flat_map(|scene| scene.readings.iter().map(move |reading| (scene.desc, reading)));
    let results = on_cpu.chunks(PROBES_PER_READING).zip(on_gpu.chunks(PROBES_PER_READING));
    let (mut errors, mut cube_gradient_errors) = (Vec::new(), Vec::new());
    for ((desc, reading), (on_cpu, on_gpu)) in readings.zip(results) {
        let value =
            |word| if is_read_as_integers(desc.format()) { f64::from(word) } else { f32::from_bits(word).into() };
        let error = |(a, b): (&[u32; 4], &[u32; 4])| {
            (0..4).map(|i| (value(a[i]) - value(b[i])).abs()).max_by(f64::total_cmp).unwrap()
        };
        let is_cube_gradient = desc.shape().is_cube() && reading.call == Call::Grad;
        let kind = if is_cube_gradient { &mut cube_gradient_errors } else { &mut errors };
        kind.extend(on_cpu.iter().zip(on_gpu).map(error));
    }
    // A coordinate or a level of detail on the line between two texels or levels can fall to either side.
    for (kind, errors, share) in [("reads", errors, 0.0002), ("cube reads with gradients", cube_gradient_errors, 0.1)] {
        let over = errors.len() - errors.iter().filter(|&&error| error <= TOLERANCE).count();
        println!("{over} of {} {kind} differ by more than {TOLERANCE}", errors.len());
        assert!(over as f64 <= share * errors.len() as f64);
    }
    Ok(())
}

#[test]
fn the_cpu_samples_as_a_recorded_h200_did() -> Result<()> {
    let scenes: Vec<_> = (0..RECORDED_SCENES).map(Scene::new).collect();
    assert_agreement(&scenes, &bytemuck::pod_collect_to_vec(include_bytes!("../golden/sampling.bin")))
}

/// With `VKCUDA_TEST_RECORD=tests/golden/sampling.bin` it also renews the recording, as a change of scenes needs.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn the_cpu_samples_as_the_gpu_does() -> Result<()> {
    let scenes: Vec<_> = (0..600).map(Scene::new).collect();
    let on_gpu = measure(Backend::Cuda, &scenes)?;
    if let Some(path) = env::var_os("VKCUDA_TEST_RECORD") {
        let recorded = &on_gpu[..RECORDED_SCENES * READINGS_PER_SCENE * PROBES_PER_READING];
        fs::write(path, bytemuck::cast_slice(recorded)).unwrap();
    }
    assert_agreement(&scenes, &on_gpu)
}
