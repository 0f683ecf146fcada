// Three ways to write an RGBA8 frame. The two on surfaces convert floats through the header, as a user's kernel does.
// It is compiled after fill.cu, for `pattern`.
#include <vkcuda.cuh>

__device__ inline float4 colour(unsigned x, unsigned y, unsigned frame) {
    const unsigned bytes = pattern(x, y, frame);
    return make_float4((bytes & 255) * (1.0f / 255), (bytes >> 8 & 255) * (1.0f / 255),
                       (bytes >> 16 & 255) * (1.0f / 255), 1.0f);
}

// The yardstick, which converts nothing.
extern "C" __global__ void linear(uint4* target, unsigned width, unsigned height, unsigned frame) {
    const unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    target[(y * width + x) / 4] = make_uint4(pattern(x, y, frame), pattern(x + 1, y, frame),
                                             pattern(x + 2, y, frame), pattern(x + 3, y, frame));
}

extern "C" __global__ void store2DWide(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame) {
    const unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const float4 pixels[] = {colour(x, y, frame), colour(x + 1, y, frame), colour(x + 2, y, frame),
                             colour(x + 3, y, frame)};
    vkcuda::store2DWide(target, vkcuda::Format::Rgba8Unorm, x, y, width, pixels);
}

extern "C" __global__ void store2D(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) vkcuda::store2D(target, vkcuda::Format::Rgba8Unorm, x, y, colour(x, y, frame));
}
