#include <vkcuda.cuh>

extern "C" __global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    const float u = float(x) / frame.width, v = float(y) / frame.height;
    vkcuda::store2D(target, frame.format, x, y, make_float4(u, v, 0.5f + 0.5f * __sinf(frame.time), 1));
}
