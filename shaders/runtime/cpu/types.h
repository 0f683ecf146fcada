// CUDA's qualifiers and types, for a host compiler. The first file of the CPU back end's prelude.

#define VKCUDA_CPU 1

// These stay as words through preprocessing, for the scan that finds kernels and variables.
#define __global__ __global__
#define __device__ __device__
#define __constant__ __constant__
#define __managed__ __managed__
#define __shared__ __shared__
#define __host__
#define __maxnreg__(...)
#define __launch_bounds__(...)
#define __forceinline__ inline __attribute__((always_inline))
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#ifndef NULL
#define NULL __null
#endif

typedef __SIZE_TYPE__ size_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t;
typedef long clock_t;
typedef unsigned long long cudaSurfaceObject_t;
typedef unsigned long long cudaTextureObject_t;

enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero = 0, cudaBoundaryModeClamp = 1, cudaBoundaryModeTrap = 2 };

#define VKCUDA_VECTORS(name, T)                                                   \
    struct name##1 { T x; };                                                      \
    struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
    struct name##3 { T x, y, z; };                                                \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
    inline name##1 make_##name##1(T x) { return {x}; }                            \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
    inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VKCUDA_VECTORS(char, signed char)
VKCUDA_VECTORS(uchar, unsigned char)
VKCUDA_VECTORS(short, short)
VKCUDA_VECTORS(ushort, unsigned short)
VKCUDA_VECTORS(int, int)
VKCUDA_VECTORS(uint, unsigned)
VKCUDA_VECTORS(long, long)
VKCUDA_VECTORS(ulong, unsigned long)
VKCUDA_VECTORS(longlong, long long)
VKCUDA_VECTORS(ulonglong, unsigned long long)
VKCUDA_VECTORS(float, float)
VKCUDA_VECTORS(double, double)
#undef VKCUDA_VECTORS

struct dim3 {
    unsigned x, y, z;
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 v) : x(v.x), y(v.y), z(v.z) {}
    constexpr operator uint3() const { return {x, y, z}; }
};

extern "C" {
void* memcpy(void*, const void*, size_t) noexcept;
void* memset(void*, int, size_t) noexcept;
void* malloc(size_t) noexcept;
void free(void*) noexcept;
}

inline void* operator new(size_t, void* place) noexcept { return place; }
inline void* operator new[](size_t, void* place) noexcept { return place; }

namespace vkcuda_cpu {

template <class To, class From> __forceinline__ To bits(From from) {
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

}  // namespace vkcuda_cpu
