// What NVRTC sees ahead of every source. Every compile pays for it, so it leaves out even __device__, which is the default.

// NVRTC refuses a function that is only for the host. Without the mark it is a device function, which is dropped
// unless a kernel calls it.
#undef __host__
#define __host__

// For <math.h> and <limits>.
[[maybe_unused]] constexpr float vkcuda_infinity = 1.0f / 0.0f, vkcuda_nan = 0.0f / 0.0f;

// A surface access that the hardware traps on leaves the GPU unable to draw, for every process, and __trap() does not.
// So CUDA's surface functions are replaced by ones that check in software, and give the hardware no cause to trap.
namespace vkcuda_checked {

// A trap in a launch from a Vulkan queue would lose the device. In Vulkan's copy of the module the host sets this
// pointer, and a thread then reports and ends in place of trapping. It mirrors src/vulkan/kernel_tables.rs.
template <class = void> __constant__ volatile unsigned char* trap_report;

// A template, so that a module that never traps does not have the pointer. Here and below, PTX with predicates compiles
// faster than C++ with branches.
template <class Unused = void> __forceinline__ void trap() {
    asm volatile("{ .reg .pred %%traps; setp.eq.u64 %%traps, %0, 0;"
                 "  @%%traps trap; @!%%traps st.volatile.global.u8 [%0], 1; exit; }"
                 : : "l"(trap_report<Unused>) : "memory");
    __builtin_unreachable();
}

// The bytes in a texel of each surface, by its handle, or 0 for a surface that vkcuda did not make. The host sets the
// pointer. It mirrors src/backend/cuda/texel_sizes.rs.
template <class = void> __constant__ const unsigned char* texel_sizes;

// A 1D array gives its layers as its height, and every other shape its layers or faces as its depth.
template <class T, int Axes>
__forceinline__ void check(cudaSurfaceObject_t surface, unsigned x, unsigned y, unsigned z, cudaSurfaceBoundaryMode mode) {
    if (surface && x % sizeof(T) == 0) {
        if (mode != cudaBoundaryModeTrap) return;
        constexpr unsigned KNOWN_HANDLES = 1 << 20, WIDEST_TEXEL = 16;
        unsigned width, height = 1, depth = 1, texel;
        asm("suq.width.b32 %0, [%1];" : "=r"(width) : "l"(surface));
        if constexpr (Axes > 1) asm("suq.height.b32 %0, [%1];" : "=r"(height) : "l"(surface));
        if constexpr (Axes > 2) asm("suq.depth.b32 %0, [%1];" : "=r"(depth) : "l"(surface));
        // The width is in texels, and an access may be of a part of one. The table is in host memory and slow to read,
        // so it is read only where x lies beyond that many accesses.
        asm("{ .reg .pred %%reads, %%is_unknown; .reg .b32 %%bytes; .reg .b64 %%entry;"
            "  setp.ge.u32 %%reads, %1, %2; setp.lt.and.u64 %%reads, %3, %5, %%reads; setp.ne.and.u64 %%reads, %4, 0, %%reads;"
            "  add.u64 %%entry, %4, %3; mov.b32 %%bytes, 0; @%%reads ld.global.nc.u8 %%bytes, [%%entry];"
            "  setp.eq.u32 %%is_unknown, %%bytes, 0; selp.u32 %0, %6, %%bytes, %%is_unknown; }"
            : "=r"(texel)
            : "r"(x), "r"(width * unsigned(sizeof(T))), "l"(surface), "l"(texel_sizes<>), "n"(KNOWN_HANDLES), "n"(WIDEST_TEXEL));
        if ((x < width * texel) & (y < height) & (z < depth)) return;
    }
    trap();
}

}  // namespace vkcuda_checked

template <class Unused = void> __forceinline__ void vkcuda_checked_trap() { vkcuda_checked::trap<Unused>(); }
#define __trap vkcuda_checked_trap

#define VKCUDA_LIST(...) __VA_ARGS__
#define VKCUDA_SURFACE(S, Axes, Y, Z, PARAMETERS, ARGUMENTS)                                                          \
    template <class T, class... A>                                                                                    \
    __forceinline__ void trusted_surf##S##write(T value, cudaSurfaceObject_t surface, A... rest) {                    \
        if (!surface) vkcuda_checked::trap();                                                                         \
        surf##S##write(value, surface, rest...);                                                                      \
    }                                                                                                                 \
    template <class T, class... A>                                                                                    \
    __forceinline__ T trusted_surf##S##read(cudaSurfaceObject_t surface, A... rest) {                                 \
        if (!surface) vkcuda_checked::trap();                                                                         \
        return surf##S##read<T>(surface, rest...);                                                                    \
    }                                                                                                                 \
    template <class T>                                                                                                \
    __forceinline__ void checked_surf##S##write(T value, cudaSurfaceObject_t surface, VKCUDA_LIST PARAMETERS,         \
                                                cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                \
        vkcuda_checked::check<T, Axes>(surface, x, Y, Z, mode);                                                       \
        if (mode == cudaBoundaryModeClamp) surf##S##write(value, surface, VKCUDA_LIST ARGUMENTS, cudaBoundaryModeClamp); \
        else surf##S##write(value, surface, VKCUDA_LIST ARGUMENTS, cudaBoundaryModeZero);                             \
    }                                                                                                                 \
    template <class T>                                                                                                \
    __forceinline__ T checked_surf##S##read(cudaSurfaceObject_t surface, VKCUDA_LIST PARAMETERS,                      \
                                            cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                    \
        vkcuda_checked::check<T, Axes>(surface, x, Y, Z, mode);                                                       \
        if (mode == cudaBoundaryModeClamp) return surf##S##read<T>(surface, VKCUDA_LIST ARGUMENTS, cudaBoundaryModeClamp); \
        return surf##S##read<T>(surface, VKCUDA_LIST ARGUMENTS, cudaBoundaryModeZero);                                \
    }                                                                                                                 \
    template <class T>                                                                                                \
    __forceinline__ void checked_surf##S##read(T* value, cudaSurfaceObject_t surface, VKCUDA_LIST PARAMETERS,         \
                                               cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                 \
        *value = checked_surf##S##read<T>(surface, VKCUDA_LIST ARGUMENTS, mode);                                      \
    }
VKCUDA_SURFACE(1D, 1, 0, 0, (int x), (x))
VKCUDA_SURFACE(2D, 2, y, 0, (int x, int y), (x, y))
VKCUDA_SURFACE(3D, 3, y, z, (int x, int y, int z), (x, y, z))
VKCUDA_SURFACE(1DLayered, 2, layer, 0, (int x, int layer), (x, layer))
VKCUDA_SURFACE(2DLayered, 3, y, layer, (int x, int y, int layer), (x, y, layer))
VKCUDA_SURFACE(Cubemap, 3, y, face, (int x, int y, int face), (x, y, face))
VKCUDA_SURFACE(CubemapLayered, 3, y, layer_face, (int x, int y, int layer_face), (x, y, layer_face))
#undef VKCUDA_SURFACE
#undef VKCUDA_LIST

// For vkcuda.cuh, whose many accesses are aligned and never in trap mode. The whole check would only slow the compiler.
#define VKCUDA_TRUSTED(function) trusted_##function

#define surf1Dread checked_surf1Dread
#define surf2Dread checked_surf2Dread
#define surf3Dread checked_surf3Dread
#define surf1DLayeredread checked_surf1DLayeredread
#define surf2DLayeredread checked_surf2DLayeredread
#define surfCubemapread checked_surfCubemapread
#define surfCubemapLayeredread checked_surfCubemapLayeredread
#define surf1Dwrite checked_surf1Dwrite
#define surf2Dwrite checked_surf2Dwrite
#define surf3Dwrite checked_surf3Dwrite
#define surf1DLayeredwrite checked_surf1DLayeredwrite
#define surf2DLayeredwrite checked_surf2DLayeredwrite
#define surfCubemapwrite checked_surfCubemapwrite
#define surfCubemapLayeredwrite checked_surfCubemapLayeredwrite
