//! Kernels that only report what they were given.

use vkcuda::{Backend, Composite, Grid, Result, Sampler, Scope};

use crate::{
    common::on_every_backend,
    rig::{ONE, PICTURE, Rig},
};

on_every_backend!(values_lie_where_the_kernel_expects, the_grid_and_shared_memory_arrive, fixed_variables_are_read);

fn values_lie_where_the_kernel_expects(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let source = r#"
        struct Mixed { short small; cudaSurfaceObject_t surface; float4 wide; char last; };
        struct Large { unsigned char bytes[3001]; };
        extern "C" __global__ void nothing() {}
        extern "C" __global__ void report(unsigned long long* out, char a, float4 b, short c, double d, Mixed e, Large f,
                                          cudaTextureObject_t g, unsigned char h) {
            const unsigned long long all[] = {(unsigned long long)out, (unsigned char)a, unsigned(b.w), unsigned(c), unsigned(d),
                unsigned(e.small), e.surface, unsigned(e.wide.y), unsigned(e.last), f.bytes[3000], g, h};
            for (int i = 0; i < 12; i++) out[i] = all[i];
        }"#;
    let module = rig.compile(source)?;
    let (report, nothing) = (module.function("report")?, module.function("nothing")?);
    let (image, out) = (rig.image(&PICTURE)?, rig.buffer::<u64>(12, Default::default())?);
    let expected = rig.queue.scope(|cuda| {
        let (image, pointer) = (cuda.image(&image)?, cuda.buffer(&out)?.pointer());
        let (surface, texture) = (image.surface(0)?, image.texture(&Sampler::LINEAR)?);
        let mixed = Composite::new().with(5_i16).with(surface).with_aligned(16, [0.0_f32, 6.0, 0.0, 0.0]).with(7_u8);
        let large: Composite = [0_u8; 3000].into_iter().chain([8]).collect();
        let arguments = (pointer, 1_u8, [0.0_f32, 0.0, 0.0, 2.0], 3_i16, 4.0_f64, mixed, large, texture, 9_u8);
        // SAFETY: the kernels take these arguments, and the buffer has twelve elements.
        unsafe {
            cuda.launch(&report, ONE, arguments)?;
            cuda.launch(&nothing, ONE, ())?;
        }
        Ok([pointer.raw(), 1, 2, 3, 4, 5, surface.raw(), 6, 7, 8, texture.raw(), 9])
    })?;
    assert_eq!(out.read(..)?, expected);
    Ok(())
}

fn the_grid_and_shared_memory_arrive(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let source = r#"
        extern "C" __global__ void report(unsigned* out, unsigned words) {
            extern __shared__ unsigned dynamic[];
            __shared__ unsigned fixed[1024];
            const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
            if (thread == 1) dynamic[words - 1] = gridDim.x * 100 + gridDim.y * 10 + gridDim.z, fixed[out[1]] = 7;
            __syncthreads();
            if (thread == 0) atomicAdd(out, dynamic[words - 1] + fixed[out[1]] + 1000 * blockDim.z);
        }"#;
    let (report, out) = (rig.compile(source)?.function("report")?, rig.buffer::<u32>(2, Default::default())?);
    let grid = Grid::new([2, 3, 4], [8, 4, 2]).with_shared_bytes(16 << 10);
    // SAFETY: the kernel takes these arguments, and its block has that many words.
    rig.queue.scope(|cuda| unsafe { cuda.launch(&report, grid, (cuda.buffer(&out)?.pointer(), 4_u32 << 10)) })?;
    assert_eq!(out.read(..1)?, [24 * 2241]);
    Ok(())
}

fn fixed_variables_are_read(backend: Backend) -> Result<()> {
    let mut rig = Rig::new(backend)?;
    let source = r#"
        __constant__ unsigned a[] = {1, 2}; __device__ unsigned b[] = {10, 20}; __device__ const unsigned c[] = {100, 200};
        template <int N> __global__ void sum(unsigned* out, int i) { out[N] = a[i] + b[i] + c[i] + N; }"#;
    let (module, out) = (rig.compile(source)?, rig.buffer::<u32>(2, Default::default())?);
    let kernels = [module.function("sum<0>")?, module.function("sum<1>")?];
    // SAFETY: the kernels take these arguments, and each table has two elements.
    let launch = |cuda: &Scope, kernel| unsafe { cuda.launch(kernel, ONE, (cuda.buffer(&out)?.pointer(), 1_i32)) };
    rig.queue.scope(|cuda| kernels.iter().try_for_each(|kernel| launch(cuda, kernel)))?;
    assert_eq!(out.read(..)?, [222, 223]);
    Ok(())
}

/// The hardware's own count, which a kernel that used its memory would rely on.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_block_is_given_its_static_and_dynamic_memory() -> Result<()> {
    let mut rig = Rig::new(Backend::Cuda)?;
    let source = r#"
        extern "C" __global__ void report(unsigned* out, bool never) {
            __shared__ volatile unsigned fixed[1024];
            if (never) fixed[out[0]] = 1;
            asm("mov.u32 %0, %%total_smem_size;" : "=r"(out[0]));
            asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(out[1]));
        }"#;
    let (report, grid) = (rig.compile(source)?.function("report")?, ONE.with_shared_bytes(16 << 10));
    let make = |gpu: &vkcuda::Gpu| gpu.buffer::<u32>(2, Default::default());
    // SAFETY: the kernel takes these arguments, and the buffer has two elements.
    let launch =
        |cuda: &Scope, out: &_| unsafe { cuda.launch(&report, grid, (cuda.buffer::<u32>(out)?.pointer(), 0_u8)) };
    let [on_stream, in_queue] = rig.both_ways(make, launch)?.map(|out| out.read(..));
    let (on_stream, in_queue) = (on_stream?, in_queue?);
    // On compute capability 9.0, Vulkan counts the kibibyte that the system reserves twice.
    assert!(in_queue[0] >= on_stream[0] && in_queue[1] == on_stream[1], "{in_queue:?}");
    assert_eq!(on_stream, [20 << 10, 16 << 10]);
    Ok(())
}

/// These two keep a slip in a queue from being a trap. Only the pointers and one entry are read here.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn vulkans_copy_of_a_module_has_its_own_tables() -> Result<()> {
    let mut rig = Rig::new(Backend::Cuda)?;
    let source = r#"
        using namespace vkcuda_checked;
        extern "C" __global__ void pointers(unsigned long long* out) {
            out[0] = (unsigned long long)texel_sizes<>, out[1] = (unsigned long long)trap_report<>;
        }
        extern "C" __global__ void size(unsigned long long* out, cudaSurfaceObject_t of) { *out = texel_sizes<>[of]; }"#;
    let module = rig.compile(source)?;
    let (pointers, size) = (module.function("pointers")?, module.function("size")?);
    let make = |gpu: &vkcuda::Gpu| gpu.buffer::<u64>(2, Default::default());
    // SAFETY: the kernel takes this argument, and the buffer has two elements.
    let outs =
        rig.both_ways(make, |cuda, out| unsafe { cuda.launch(&pointers, ONE, (cuda.buffer(out)?.pointer(),)) })?;
    let [on_stream, in_queue] = [outs[0].read(..)?, outs[1].read(..)?];
    assert!(on_stream[0] != 0 && on_stream[1] == 0, "{on_stream:x?}");
    assert!(in_queue[0] != 0 && in_queue[1] == in_queue[0] + (1 << 20), "{in_queue:x?}");

    let image = rig.image(&PICTURE)?;
    rig.queue.scope(|cuda| {
        let surface = cuda.image(&image)?.surface(0)?;
        assert!(surface.raw() < 1 << 20);
        // SAFETY: the kernel takes these arguments, and the table has an entry for such a handle.
        unsafe { cuda.launch(&size, ONE, (cuda.buffer(&outs[1])?.pointer(), surface)) }
    })?;
    assert_eq!(outs[1].read(..1)?, [4]);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn surfaces_have_the_sizes_that_they_have_on_a_stream() -> Result<()> {
    assert_eq!(crate::handles::differences(&*Rig::new(Backend::Cuda)?)?, [""; 0]);
    Ok(())
}
