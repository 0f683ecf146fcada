// CUDA's types, for hipRTC. The first file of the HIP back end's prelude.

#define VKCUDA_HIP 1

typedef unsigned long long cudaSurfaceObject_t;
typedef unsigned long long cudaTextureObject_t;

// HIP's own enum has the last two the other way round.
enum cudaSurfaceBoundaryMode { cudaBoundaryModeZero = 0, cudaBoundaryModeClamp = 1, cudaBoundaryModeTrap = 2 };

// CUDA's vectors are plain structs, and kernels define operators on them that clash with those of HIP's classes.
// The prelude ends in macros that put these in their place.
#define VKCUDA_VECTORS(name, T)                                                                         \
    struct vkcuda_##name##1 { T x; };                                                                   \
    struct alignas(2 * sizeof(T)) vkcuda_##name##2 { T x, y; };                                         \
    struct vkcuda_##name##3 { T x, y, z; };                                                             \
    struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) vkcuda_##name##4 { T x, y, z, w; };              \
    __device__ constexpr vkcuda_##name##1 vkcuda_make_##name##1(T x) { return {x}; }                    \
    __device__ constexpr vkcuda_##name##2 vkcuda_make_##name##2(T x, T y) { return {x, y}; }            \
    __device__ constexpr vkcuda_##name##3 vkcuda_make_##name##3(T x, T y, T z) { return {x, y, z}; }    \
    __device__ constexpr vkcuda_##name##4 vkcuda_make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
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
