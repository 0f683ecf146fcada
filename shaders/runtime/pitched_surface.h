// CUDA's surface functions over a pointer and a pitch, for any back end whose images are linear.
// It is plain device code. The back end defines vkcuda_pitched::trap, and brings the functions into scope.

#define VKCUDA_PITCHED 1

namespace vkcuda_pitched {

// Ends the launch with a fault.
[[noreturn]] __device__ inline void trap(const char* reason);

// What a surface object points to. It mirrors src/backend/host/surface.rs.
struct Surface {
    char* base;
    unsigned long long row_pitch, slice_pitch;
    unsigned row_bytes, height, slices;
};

__device__ inline unsigned nearestIndex(int index, unsigned count) {
    return index < 0 ? 0 : unsigned(index) < count ? index : count - 1;
}

// Where an access that is outside the surface, or misaligned, goes. Null drops it.
__attribute__((cold, noinline))
__device__ inline char* locateStray(const Surface* surface, unsigned bytes, int x, int y, int z,
                                    cudaSurfaceBoundaryMode mode) {
    if (!surface) trap("an access to a null surface");
    if (x & (bytes - 1)) trap("a surface access whose x, in bytes, is not a multiple of its size");
    if (mode == cudaBoundaryModeTrap) trap("an access outside a surface in cudaBoundaryModeTrap");
    if (mode != cudaBoundaryModeClamp || surface->row_bytes < bytes) return nullptr;
    return surface->base + nearestIndex(z, surface->slices) * surface->slice_pitch +
           nearestIndex(y, surface->height) * surface->row_pitch +
           nearestIndex(x / int(bytes), surface->row_bytes / bytes) * bytes;
}

template <unsigned Bytes>
__device__ inline char* locate(cudaSurfaceObject_t object, int x, int y, int z, cudaSurfaceBoundaryMode mode) {
    static_assert(Bytes <= 16 && (Bytes & (Bytes - 1)) == 0, "a surface access has 1, 2, 4, 8 or 16 bytes");
    const Surface* surface = reinterpret_cast<const Surface*>(object);
    const unsigned long long column = unsigned(x);
    if (surface && column % Bytes == 0 && column + Bytes <= surface->row_bytes && unsigned(y) < surface->height &&
        unsigned(z) < surface->slices)
        return surface->base + unsigned(z) * surface->slice_pitch + unsigned(y) * surface->row_pitch + column;
    return locateStray(surface, Bytes, x, y, z, mode);
}

namespace functions {

#define VKCUDA_SURFACE(S, Y, Z, ...)                                                                           \
    template <class T>                                                                                         \
    __device__ inline void surf##S##write(T value, cudaSurfaceObject_t surface, __VA_ARGS__,                   \
                                          cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {               \
        if (char* place = locate<sizeof(T)>(surface, x, Y, Z, mode)) __builtin_memcpy(place, &value, sizeof(T)); \
    }                                                                                                          \
    template <class T>                                                                                         \
    __device__ inline T surf##S##read(cudaSurfaceObject_t surface, __VA_ARGS__,                                \
                                      cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                   \
        T value = {};                                                                                          \
        if (char* place = locate<sizeof(T)>(surface, x, Y, Z, mode)) __builtin_memcpy(&value, place, sizeof(T)); \
        return value;                                                                                          \
    }                                                                                                          \
    template <class T>                                                                                         \
    __device__ inline void surf##S##read(T* value, cudaSurfaceObject_t surface, __VA_ARGS__,                   \
                                         cudaSurfaceBoundaryMode mode = cudaBoundaryModeTrap) {                \
        *value = {};                                                                                           \
        if (char* place = locate<sizeof(T)>(surface, x, Y, Z, mode)) __builtin_memcpy(value, place, sizeof(T));  \
    }
VKCUDA_SURFACE(1D, 0, 0, int x)
VKCUDA_SURFACE(2D, y, 0, int x, int y)
VKCUDA_SURFACE(3D, y, z, int x, int y, int z)
VKCUDA_SURFACE(1DLayered, 0, layer, int x, int layer)
VKCUDA_SURFACE(2DLayered, y, layer, int x, int y, int layer)
VKCUDA_SURFACE(Cubemap, y, face, int x, int y, int face)
VKCUDA_SURFACE(CubemapLayered, y, layer_face, int x, int y, int layer_face)
#undef VKCUDA_SURFACE

}  // namespace functions
}  // namespace vkcuda_pitched
