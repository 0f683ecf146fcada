// Small things for the examples' kernels, each of which is compiled behind this file.
#include <vkcuda.cuh>
#include <vkcuda_math.cuh>

#define HELPER __device__ __forceinline__

using vkcuda::Format;

constexpr float TAU = 6.2831853f;

HELPER float3 rgb(float4 c) { return {c.x, c.y, c.z}; }
HELPER float4 rgba(float3 c, float alpha = 1) { return {c.x, c.y, c.z, alpha}; }
HELPER float3 exp3(float3 a) { return {__expf(a.x), __expf(a.y), __expf(a.z)}; }
HELPER float2 onCircle(float angle) { return {__cosf(angle), __sinf(angle)}; }

// A number from 0 to 1 that looks random.
HELPER float hash(unsigned seed) {
    for (int round = 0; round < 2; round++) seed = (seed ^ seed >> 15) * 0x9e3779b1u + 0x7f4a7c15u;
    return (seed >> 8) * (1.0f / (1 << 24));
}

// A loop of neon colours in linear light, once round for each unit of `t`.
HELPER float3 neon(float t) {
    const float3 stops[] = {
        {1, 0.36f, 0.03f}, {1, 0.04f, 0.16f}, {0.28f, 0.05f, 1}, {0.02f, 0.3f, 1}, {0.03f, 0.8f, 0.6f}};
    float3 colour = {};
    for (int i = 0; i < 5; i++) colour += stops[i] * smoothstep(0.2f, 0, fabsf(fract(t - 0.2f * i + 0.5f) - 0.5f));
    return colour;
}

// Turns any amount of light into sRGB, as film would: the brightest colours fade to white.
HELPER float4 expose(float3 light) {
    const float spill = 0.012f * (light.x + light.y + light.z);
    return vkcuda::linearToSrgb(rgba(float3{1, 1, 1} - exp3((light + float3{spill, spill, spill}) * -1)));
}

// This thread's texel, in a launch that covers an image.
struct Texel {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;

    HELPER bool outside(uint2 size) const { return x >= size.x || y >= size.y; }
    // Its centre, from 0 to 1 across the image.
    HELPER float2 centre(uint2 size) const { return {(x + 0.5f) / size.x, (y + 0.5f) / size.y}; }
};
