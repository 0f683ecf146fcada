// The kernels of the checks that follow the random cases.
#include <vkcuda.cuh>

// Writes an image of an unsigned integer format from tight rows, four texels in each thread.
extern "C" __global__ void store_wide(cudaSurfaceObject_t target, vkcuda::Format format, uint2 size, const char* rows) {
    const unsigned x = 4 * (blockIdx.x * blockDim.x + threadIdx.x), y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    const unsigned bytes = vkcuda::texelBytes(format);
    uint4 pixels[4];
    for (unsigned i = 0; i < 4; i++) {
        uint4 texel = {0, 0, 0, 0};
        if (x + i < size.x) memcpy(&texel, rows + (y * size.x + x + i) * bytes, bytes);
        pixels[i] = vkcuda::decode<uint4>(format, texel);
    }
    vkcuda::store2DWide(target, format, x, y, size.x, pixels);
}

// Red grows to the right, green downwards, and blue with time.
extern "C" __global__ void gradient(cudaSurfaceObject_t target, uint2 size, unsigned frame) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < size.x && y < size.y) vkcuda::write2D(target, x, y, make_uchar4(x, y, 4 * frame, 255));
}
