#include <vkcuda.cuh>

using vkcuda::Format;

// Flowing colour, which tiles.
extern "C" __global__ void plasma(cudaSurfaceObject_t target, cudaSurfaceObject_t, Format format, uint2 size,
                                  float seconds, float4) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    float u = 6.2831853f * x / size.x, v = 6.2831853f * y / size.y;
    for (int wave = 1; wave <= 3; wave++) {
        u += 0.8f / wave * sinf(wave * v + seconds);
        v += 0.8f / wave * cosf(wave * u + 0.7f * seconds);
    }
    const float hue = u + v;
    vkcuda::store2D(target, format, x, y,
                    float4{0.4f + 0.38f * cosf(hue), 0.25f + 0.23f * cosf(hue + 1.7f), 0.4f + 0.38f * cosf(hue + 3.6f), 1});
}

// Draws a bright line where the picture has an edge, and darkens the corners.
extern "C" __global__ void ink(cudaSurfaceObject_t target, cudaSurfaceObject_t source, Format format, uint2 size, float,
                               float4) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    const auto at = [&](int dx, int dy) { return vkcuda::load2D(source, format, x + dx, y + dy, cudaBoundaryModeClamp); };
    const auto lightness = [&](int dx, int dy) {
        const float4 c = at(dx, dy);
        return sqrtf(c.x + c.y + c.z);
    };
    const float slope = fabsf(lightness(2, 0) - lightness(-2, 0)) + fabsf(lightness(0, 2) - lightness(0, -2));
    const float u = 2.0f * x / size.x - 1, v = 2.0f * y / size.y - 1;
    const float line = __saturatef(3 * slope - 0.6f), shade = (1 - line) * (1 - 0.48f * (u * u + v * v));
    const float4 c = at(0, 0);
    vkcuda::store2D(target, format, x, y, float4{c.x * shade + line, c.y * shade + 0.7f * line, c.z * shade + 0.2f * line, 1});
}
