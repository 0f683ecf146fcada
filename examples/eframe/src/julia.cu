// A Julia set, whose constant goes round a circle.
#include <vkcuda.cuh>

extern "C" __global__ void julia(cudaSurfaceObject_t target, uint2 size, float angle, float zoom, int steps) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size.x || y >= size.y) return;

    const float scale = 2.4f / zoom / size.y;
    const float2 c = {0.7885f * cosf(angle), 0.7885f * sinf(angle)};
    float2 z = {(x + 0.5f - 0.5f * size.x) * scale, (y + 0.5f - 0.5f * size.y) * scale};
    float glow = 0;
    for (int step = 0; step < steps && z.x * z.x + z.y * z.y < 256; step++) {
        z = {z.x * z.x - z.y * z.y + c.x, 2 * z.x * z.y + c.y};
        glow += expf(-sqrtf(z.x * z.x + z.y * z.y));
    }
    const float4 colour = {1 - expf(-0.012f * glow * glow), 1 - expf(-0.09f * glow), 1 - expf(-0.15f - 0.2f * glow), 1};
    vkcuda::store2D(target, vkcuda::Format::Rgba8Unorm, x, y, colour);
}
