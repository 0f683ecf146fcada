// Flowing colour: the plane is bent by a few waves, and then shaded like silk.
#include <vkcuda.cuh>

extern "C" __global__ void plasma(cudaSurfaceObject_t target, unsigned width, unsigned height, float time) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;

    float u = (2.0f * x - width) * 1.5f / height, v = (2.0f * y - height) * 1.5f / height;
    for (int wave = 1; wave <= 4; wave++) {
        const float across = __sinf(1.3f * wave * v + 0.5f * time + wave);
        const float down = __cosf(1.1f * wave * u + 0.4f * time + 2.0f * wave);
        u += 0.7f / wave * across;
        v += 0.7f / wave * down;
    }

    const float hue = 0.7f * u + 0.4f * v + 0.2f * time;
    const float fold = 0.5f + 0.5f * __sinf(2.0f * (u - v)), sheen = fold * fold * fold * fold;
    const float light = 0.25f + 0.7f * fold, gloss = 0.3f * sheen * sheen * sheen;
    const float4 colour = make_float4(light * (0.55f + 0.45f * __cosf(hue)) + gloss,
                                      light * (0.45f + 0.35f * __cosf(hue + 1.4f)) + gloss,
                                      light * (0.65f + 0.35f * __cosf(hue + 2.9f)) + gloss, 1.0f);
    vkcuda::store2D(target, vkcuda::Format::Rgba8Unorm, x, y, colour);
}
