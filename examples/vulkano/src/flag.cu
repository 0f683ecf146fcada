#include <vkcuda.cuh>

struct Vertex {
    float4 position;
    // Where it is in the texture, and how much light falls on it.
    float4 place_and_light;
};

// One thread a vertex. Each quad of the flag has six, for its two triangles.
extern "C" __global__ void wave(Vertex* vertices, unsigned side, float seconds) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x, quad = index / 6, corner = index % 6;
    if (quad >= side * side) return;
    const float u = float(quad % side + (0b101010 >> corner & 1)) / side;
    const float v = float(quad / side + (0b110100 >> corner & 1)) / side;
    const float phase = 9 * u + 3 * v - 3 * seconds, lift = 0.25f * u * sinf(phase);
    vertices[index] = {{3.2f * u - 1.6f, 2.6f * v - 1.3f + lift, 0.5f, 2 + 0.6f * lift}, {u, v, 0.7f + 0.3f * cosf(phase), 0}};
}

// Rings that spread from two points.
extern "C" __global__ void paint(cudaSurfaceObject_t texture, unsigned side, float seconds) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= side || y >= side) return;
    const float u = 2.0f * x / side, v = float(y) / side;
    const float left = sinf(30 * hypotf(u - 0.6f, v - 0.4f) - 4 * seconds);
    const float right = sinf(24 * hypotf(u - 1.4f, v - 0.6f) - 3 * seconds);
    const float4 colour = {0.55f + 0.45f * left, 0.45f + 0.2f * (left + right), 0.55f + 0.45f * right, 1};
    vkcuda::store2D(texture, vkcuda::Format::Rgba8Unorm, x, y, colour);
}
