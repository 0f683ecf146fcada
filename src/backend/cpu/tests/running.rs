use super::*;
use crate::{backend::BoxCopy, error::ErrorKind, types::AddressMode};

/// The values of C++ expressions, which may use the surface or texture `t`.
fn evaluate(rig: &mut Rig, object: &Handle, expressions: &[&str]) -> Vec<f32> {
    let body: String = expressions.iter().map(|expression| format!("*out++ = {expression};\n")).collect();
    let module = rig.compile(format!("extern \"C\" __global__ void k(unsigned long long t, float* out) {{ {body} }}"));
    let out = rig.memory(&vec![f32::NAN; expressions.len()]);
    rig.run(&*module, "k", ONE_THREAD, &[&object.raw, &out.raw()]).unwrap();
    out.read()
}

#[track_caller]
fn assert_values(rig: &mut Rig, object: &Handle, cases: &[(&str, f32)]) {
    let expressions: Vec<_> = cases.iter().map(|case| case.0).collect();
    let values = evaluate(rig, object, &expressions);
    assert_eq!(expressions.into_iter().zip(values).collect::<Vec<_>>(), cases);
}

#[test]
fn every_thread_runs_once_and_atomics_lose_nothing() {
    let mut rig = Rig::new();
    let module = rig.compile(
        r#"extern "C" __global__ void k(char one, unsigned* seen, unsigned* totals) {
            const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
            const unsigned i = ((block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
            seen[i] += one;
            atomicAdd(totals, 1), atomicMax(totals + 1, i), atomicInc(totals + 2, 999), atomicAdd((float*)totals + 3, 1);
        }"#,
    );
    let count = 13 * 7 * 11 * 30;
    let (seen, totals) = (rig.memory(&vec![0u32; count as usize]), rig.memory(&[0u32; 4]));
    rig.run(&*module, "k", Grid::new([13, 7, 11], [5, 3, 2]), &[&1u8, &seen.raw(), &totals.raw()]).unwrap();
    assert!(seen.read().iter().all(|&times| times == 1));
    assert_eq!(totals.read(), [count, count - 1, count % 1000, (count as f32).to_bits()]);
}

#[test]
fn the_fast_sine_and_cosine_are_within_a_millionth() {
    let mut rig = Rig::new();
    let module = rig.compile(
        r#"extern "C" __global__ void k(const float* angles, float2* out) {
            out[blockIdx.x] = {__sinf(angles[blockIdx.x]), __cosf(angles[blockIdx.x])};
        }"#,
    );
    let angles: Vec<_> = (-3142..=3142).map(|step| step as f32 / 1000.0).chain([f32::NAN, f32::INFINITY]).collect();
    let (given, out) = (rig.memory(&angles), rig.memory(&vec![[9f32; 2]; angles.len()]));
    rig.run(&*module, "k", Grid::new([angles.len() as u32, 1, 1], [1; 3]), &[&given.raw(), &out.raw()]).unwrap();
    for (angle, found) in angles.into_iter().zip(out.read()) {
        for (found, exact) in found.into_iter().zip([angle.sin(), angle.cos()]) {
            assert!((found - exact).abs() <= 1e-6 || (found.is_nan() && exact.is_nan()), "{found} at {angle}");
        }
    }
}

#[test]
fn a_float_converts_to_128_bits() {
    let mut rig = Rig::new();
    let module = rig.compile(
        r#"extern "C" __global__ void k(const float* given, unsigned long long* high) {
            high[threadIdx.x] = (unsigned __int128)given[threadIdx.x] >> 64;
        }"#,
    );
    let (given, high) = (rig.memory(&[-1.0, 2f32.powi(100), f32::INFINITY]), rig.memory(&[7u64; 3]));
    rig.run(&*module, "k", Grid::new([1; 3], [3, 1, 1]), &[&given.raw(), &high.raw()]).unwrap();
    assert_eq!(high.read(), [0, 1 << 36, u64::MAX]);
}

#[test]
fn a_trap_is_a_lasting_error_and_the_stream_still_signals() {
    let module = Rig::new().compile(
        r#"extern "C" __global__ void k(cudaSurfaceObject_t s, int how, int* out) {
            if (how == 0) surf2Dwrite(1, s, 8, 0);
            if (how == 1) __trap();
            assert(how != 2);
            if (how == 4) surf2Dwrite(1, s, 1, 0, cudaBoundaryModeZero);
            if (how == 5) tex2D<float>(0, 0, 0);
            *out = 9 / (how - 3);
        }"#,
    );
    let causes =
        ["outside a surface", "__trap", "assert(how != 2) at kernel.cu:4", "zero at kernel.cu:7", "multiple", "null"];
    for (how, cause) in (0..).zip(causes) {
        let mut rig = Rig::new();
        let out = rig.memory(&[0; 2]);
        let surface = rig.surface(&out, Format::R32Sint, [2, 1, 1]);
        for how in [how, 6] {
            let error = rig.run(&*module, "k", Grid::cover(64, 64), &[&surface.raw, &how, &out.raw()]).unwrap_err();
            assert_says(&error, ErrorKind::ComputeLost, &["kernel k", cause]);
        }
        assert_eq!(out.read(), [0, 0]);
    }
}

#[test]
fn work_waits_for_its_timeline_even_when_the_stream_is_dropped() {
    let mut rig = Rig::new();
    let (go, done) = (rig.timeline(), rig.timeline());
    let memory = [rig.memory(&[1u8, 2, 3, 4, 5, 6]), rig.memory(&[0u8; 6])];
    let [from, to] = memory.each_ref().map(|memory| memory.level(Format::R8Uint, [3, 2, 1]).place);
    rig.stream.wait(&go, 1 << 40).unwrap();
    let copy = BoxCopy { from: (from, [1, 0, 0]), to: (to, [0; 3]), extent: [2, 2, 1], block_bytes: 1 };
    // SAFETY: both boxes are within memory that outlives the last wait.
    unsafe { rig.stream.copy(&copy) }.unwrap();
    let moment = rig.stream.timestamp().unwrap();
    rig.stream.signal(&done, 1).unwrap();
    assert!(!rig.stream.is_idle().unwrap());
    rig.stream = rig.device.create_stream().unwrap();
    assert_eq!((memory[1].read(), moment.read().unwrap()), (vec![0; 6], None));
    // SAFETY: nothing else signals it.
    unsafe { go.vulkan.signal(1 << 40) }.unwrap();
    assert!(done.vulkan.wait(1, Duration::from_secs(60)).unwrap());
    assert_eq!((memory[1].read(), moment.read().unwrap().is_some()), (vec![2, 3, 0, 5, 6, 0], true));
}

#[test]
fn surfaces_follow_their_boundary_mode() {
    let mut rig = Rig::new();
    let memory = rig.memory(&[1, 2, 3, 4, 5, 6, 7, 8]);
    let surface = rig.surface(&memory, Format::R32Sint, [2, 2, 2]);
    let cases = [
        ("surf3Dread<int>(t, 4, 0, 1)", 6.0),
        ("surf2DLayeredread<int2>(t, 0, 1, 1).y", 8.0),
        ("surf2Dread<int>(t, 8, 0, cudaBoundaryModeZero)", 0.0),
        ("surf2Dread<int>(t, 0, -1, cudaBoundaryModeZero)", 0.0),
        ("surf3Dread<int>(t, -4, 9, 9, cudaBoundaryModeClamp)", 7.0),
        (
            "(surf2Dwrite(20, t, 400, -3, cudaBoundaryModeClamp), surf2Dwrite(30, t, 8, 0, cudaBoundaryModeZero), 0)",
            0.0,
        ),
    ];
    assert_values(&mut rig, &surface, &cases);
    assert_eq!(memory.read(), [1, 20, 3, 4, 5, 6, 7, 8]);
}

#[test]
fn textures_filter_and_address_as_cuda_documents() {
    let mut rig = Rig::new();
    let format = Format::R32Float;
    let memory = [rig.memory(&[0.0f32, 256.0, 512.0, 1024.0]), rig.memory(&[48.0f32])];
    let levels = [memory[0].level(format, [2, 2, 1]), memory[1].level(format, [1, 1, 1])];
    let source = TextureSource::Mipmapped { raw: 0, levels: &levels };
    let modes = [AddressMode::Wrap, AddressMode::Clamp, AddressMode::Mirror, AddressMode::Border];
    for (mode, outside) in modes.into_iter().zip([[128.0, 256.0], [0.0, 256.0], [0.0, 0.0], [4.0, 8.0]]) {
        let sampler = Sampler::LINEAR.with_address(mode).with_border([8.0; 4]);
        let texture = rig.device.texture(source, format, &sampler).unwrap();
        let cases = [
            ("tex2D<float>(t, 0, 0.25f)", outside[0]),
            ("tex2D<float>(t, 1.75f, 0.25f)", outside[1]),
            ("tex2D<float>(t, 0.3f, 0.25f)", 26.0),
            ("tex2D<float>(t, 0.5f, 0.5f)", 448.0),
            ("tex2DLod<float>(t, 0.5f, 0.5f, 0.25f)", 348.0),
            ("tex2DGrad<float>(t, 0.5f, 0.5f, {1, 0}, {0, 0.1f})", 48.0),
            ("tex2Dgather<float4>(t, 0.5f, 0.5f).y", 1024.0),
        ];
        assert_values(&mut rig, &texture, &cases);
    }
}

#[test]
fn a_direction_picks_its_cube_face_and_texel() {
    let mut rig = Rig::new();
    let memory = rig.memory(&(0..48u8).collect::<Vec<_>>());
    let source = TextureSource::Level { level: memory.level(Format::R8Uint, [2, 2, 12]) };
    let texture = rig.device.texture(source, Format::R8Uint, &Sampler::POINT).unwrap();
    let cases = [
        ("texCubemap<unsigned char>(t, 2, 1, -1)", 1.0),
        ("texCubemap<unsigned char>(t, -2, 1, 1)", 5.0),
        ("texCubemap<unsigned char>(t, 1, 2, -1)", 9.0),
        ("texCubemap<unsigned char>(t, 1, -2, 1)", 13.0),
        ("texCubemap<unsigned char>(t, 1, 1, 2)", 17.0),
        ("texCubemapLayered<unsigned>(t, -1, 1, -2, 1)", 45.0),
    ];
    assert_values(&mut rig, &texture, &cases);
}
