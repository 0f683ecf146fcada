// Ways to write an RGBA8 frame. Those on surfaces convert floats through the header, as a user's kernel does.
// It is compiled after fill.cu, for `pattern`.
#include <vkcuda.cuh>

// Converting an integer to a float is slow enough to hide the stores, so this puts the byte in the mantissa of 2^23.
__device__ inline float unorm(unsigned byte) {
    return fmaf(__uint_as_float(0x4b000000 | (byte & 255)), 1.0f / 255, -8388608.0f * (1.0f / 255));
}

__device__ inline float4 colour(unsigned x, unsigned y, unsigned frame) {
    const unsigned bytes = pattern(x, y, frame);
    return make_float4(unorm(bytes), unorm(bytes >> 8), unorm(bytes >> 16), 1.0f);
}

// The yardstick, which converts nothing.
extern "C" __global__ void linear(uint4* target, unsigned width, unsigned height, unsigned frame) {
    const unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    target[(y * width + x) / 4] = make_uint4(pattern(x, y, frame), pattern(x + 1, y, frame),
                                             pattern(x + 2, y, frame), pattern(x + 3, y, frame));
}

__device__ __forceinline__ void fill_wide(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame,
                                          vkcuda::Format format) {
    const unsigned x = (blockIdx.x * blockDim.x + threadIdx.x) * 4, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    const float4 pixels[] = {colour(x, y, frame), colour(x + 1, y, frame), colour(x + 2, y, frame),
                             colour(x + 3, y, frame)};
    vkcuda::store2DWide(target, format, x, y, width, pixels);
}

extern "C" __global__ void wide(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame,
                                vkcuda::Format) {
    fill_wide(target, width, height, frame, vkcuda::Format::Rgba8Unorm);
}

extern "C" __global__ void wide_any_format(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame,
                                           vkcuda::Format format) {
    fill_wide(target, width, height, frame, format);
}

extern "C" __global__ void narrow(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame,
                                  vkcuda::Format) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) vkcuda::store2D(target, vkcuda::Format::Rgba8Unorm, x, y, colour(x, y, frame));
}

// What the software check of a plain store in trap mode costs: the other modes have none.
template <cudaSurfaceBoundaryMode Mode>
__device__ __forceinline__ void fill_plain(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < width && y < height) surf2Dwrite(pattern(x, y, frame), target, 4 * x, y, Mode);
}

extern "C" __global__ void plain_checked(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame,
                                         vkcuda::Format) {
    fill_plain<cudaBoundaryModeTrap>(target, width, height, frame);
}

extern "C" __global__ void plain_unchecked(cudaSurfaceObject_t target, unsigned width, unsigned height, unsigned frame,
                                           vkcuda::Format) {
    fill_plain<cudaBoundaryModeZero>(target, width, height, frame);
}
