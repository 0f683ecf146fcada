// Reads the centre of every texel through a texture, and turns what it finds back into the bytes of a format.
#include <vkcuda.cuh>

using vkcuda::Shape;

// Values of `level` that are none.
constexpr int ONLY_LEVEL = -1, BY_INDEX = -2;

// The direction of a point on a face, from the table in Vulkan's specification.
__device__ float3 direction(int face, float u, float v) {
    const float s = 2 * u - 1, t = 2 * v - 1;
    const float3 faces[] = {{1, -t, -s}, {-1, -t, s}, {s, 1, t}, {s, -1, -t}, {s, -t, 1}, {-s, -t, -1}};
    return faces[face];
}

template <class T> __device__ T fetch(cudaTextureObject_t texture, Shape shape, int level, uint3 extent, unsigned i) {
    if (level == BY_INDEX) return tex1Dfetch<T>(texture, i);
    const int z = i / extent.x / extent.y;
    const float u = (i % extent.x + 0.5f) / extent.x, v = (i / extent.x % extent.y + 0.5f) / extent.y;
    const float w = (z + 0.5f) / extent.z;
    const float3 d = direction(z % 6, u, v);
#define READ(S, ...) \
    return level == ONLY_LEVEL ? tex##S<T>(texture, __VA_ARGS__) : tex##S##Lod<T>(texture, __VA_ARGS__, level)
    switch (shape) {
    case Shape::D1: READ(1D, u);
    case Shape::D2: READ(2D, u, v);
    case Shape::D3: READ(3D, u, v, w);
    case Shape::D1Array: READ(1DLayered, u, z);
    case Shape::D2Array: READ(2DLayered, u, v, z);
    case Shape::Cube: READ(Cubemap, d.x, d.y, d.z);
    default: READ(CubemapLayered, d.x, d.y, d.z, z / 6);
    }
}

template <class T>
__device__ void sample(cudaTextureObject_t texture, Shape shape, int level, vkcuda::Format format, uint3 extent,
                       char* out) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x, bytes = vkcuda::texelBytes(format);
    if (i >= extent.x * extent.y * extent.z) return;
    const uint4 texel = vkcuda::encode(format, vkcuda::swizzle(format, fetch<T>(texture, shape, level, extent, i)));
    memcpy(out + i * bytes, &texel, bytes);
}

#define KERNEL(T)                                                                                                  \
    extern "C" __global__ void sample_##T(cudaTextureObject_t texture, Shape shape, int level, vkcuda::Format format, \
                                          uint3 extent, char* buffer, size_t offset) {                             \
        sample<T>(texture, shape, level, format, extent, buffer + offset);                                         \
    }
KERNEL(float4)
KERNEL(uint4)
KERNEL(int4)
