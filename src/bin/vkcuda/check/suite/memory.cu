// Moves bytes between a buffer and a surface, or between rows in two buffers.
#include <vkcuda.cuh>

template <class T>
__device__ void exchange(cudaSurfaceObject_t surface, vkcuda::Shape shape, int3 at, char* bytes, bool writes) {
    if (writes) vkcuda::write(surface, shape, at, *(const T*)bytes);
    else *(T*)bytes = vkcuda::read<T>(surface, shape, at);
}

extern "C" __global__ void surface_texels(cudaSurfaceObject_t surface, vkcuda::Shape shape, vkcuda::Format format,
                                          uint3 extent, char* buffer, size_t offset, unsigned writes) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= extent.x * extent.y * extent.z) return;
    const int3 at = make_int3(i % extent.x, i / extent.x % extent.y, i / extent.x / extent.y);
    char* bytes = buffer + offset + i * vkcuda::texelBytes(format);
    switch (vkcuda::texelBytes(format)) {
    case 1: return exchange<unsigned char>(surface, shape, at, bytes, writes);
    case 2: return exchange<unsigned short>(surface, shape, at, bytes, writes);
    case 4: return exchange<unsigned>(surface, shape, at, bytes, writes);
    case 8: return exchange<uint2>(surface, shape, at, bytes, writes);
    default: return exchange<uint4>(surface, shape, at, bytes, writes);
    }
}

extern "C" __global__ void pointer_rows(char* rows, size_t pitch, uint2 size, char* buffer, size_t offset,
                                        unsigned writes) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= size.x * size.y) return;
    char &theirs = rows[i / size.x * pitch + i % size.x], &ours = buffer[offset + i];
    if (writes) theirs = ours;
    else ours = theirs;
}
