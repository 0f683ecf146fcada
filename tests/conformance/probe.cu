// Reads a texture wherever and however it is told to. The struct and the enum mirror probe.rs.
#include <vkcuda.cuh>

using vkcuda::Shape;

enum class Call : unsigned { Plain, Lod, Grad, Gather, Fetch };

struct Probe {
    float4 dx, dy;
    float x, y, z, lod;
    int index;
    Call call;
};

template <class T> __device__ T read(cudaTextureObject_t t, Shape shape, Probe p) {
    if (p.call == Call::Gather) return tex2Dgather<T>(t, p.x, p.y, 0);
    if (p.call == Call::Fetch) return tex1Dfetch<T>(t, p.index);
    const float2 dx = {p.dx.x, p.dx.y}, dy = {p.dy.x, p.dy.y};
#define READ(S, dx, dy, ...)                                              \
    return p.call == Call::Plain ? tex##S<T>(t, __VA_ARGS__)              \
           : p.call == Call::Lod ? tex##S##Lod<T>(t, __VA_ARGS__, p.lod)  \
                                 : tex##S##Grad<T>(t, __VA_ARGS__, dx, dy)
    switch (shape) {
    case Shape::D1: READ(1D, dx.x, dy.x, p.x);
    case Shape::D2: READ(2D, dx, dy, p.x, p.y);
    case Shape::D3: READ(3D, p.dx, p.dy, p.x, p.y, p.z);
    case Shape::D1Array: READ(1DLayered, dx.x, dy.x, p.x, p.index);
    case Shape::D2Array: READ(2DLayered, dx, dy, p.x, p.y, p.index);
    case Shape::Cube: READ(Cubemap, p.dx, p.dy, p.x, p.y, p.z);
    default: READ(CubemapLayered, p.dx, p.dy, p.x, p.y, p.z, p.index);
    }
}

extern "C" __global__ void probe(cudaTextureObject_t texture, Shape shape, unsigned is_integer, const Probe* probes,
                                 uint4* results, unsigned first) {
    const unsigned i = first + threadIdx.x;
    if (is_integer) results[i] = read<uint4>(texture, shape, probes[i]);
    else ((float4*)results)[i] = read<float4>(texture, shape, probes[i]);
}
