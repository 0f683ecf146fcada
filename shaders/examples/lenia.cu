// Lenia, a cellular automaton with smooth cells and a wide, ring-shaped neighbourhood.
// It is ordinary CUDA, and nvcc compiles it too: a template, a __constant__ table, shared memory and surf2Dwrite.
#include <cooperative_groups.h>
#include <cuda_runtime.h>
#include <vkcuda_math.cuh>

#include <cmath>
#include <cstdint>

namespace lenia {

// As in examples/lenia.rs.
constexpr int TILE = 16, WIDEST_RADIUS = 13;

// How much each neighbour counts, in rows of 2 * Radius + 1. The host fills it for the radius in use.
__constant__ float weights[(2 * WIDEST_RADIUS + 1) * (2 * WIDEST_RADIUS + 1)];

__device__ float noise(uint32_t x, uint32_t y) {
    uint32_t bits = x * 0x9e3779b1u + y * 0x7feb352du;
    for (int round = 0; round < 2; round++) bits = (bits ^ bits >> 15) * 0x846ca68bu;
    return (bits >> 8) * 0x1p-24f;
}

// Scatters patches of noise.
__global__ void sow(cudaSurfaceObject_t cells, int2 size, int radius, uint32_t seed) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    const bool is_patch = noise(x / (2 * radius) + seed, y / (2 * radius) + 1) < 0.5f;
    surf2Dwrite(is_patch * 0.6f * noise(x + seed, y), cells, x * sizeof(float), y);
}

// A block loads its tile and the border around it once, and every thread then sums its neighbours from there.
template <int Radius> __global__ void live(cudaSurfaceObject_t next, cudaSurfaceObject_t cells, int2 size) {
    constexpr int SIDE = TILE + 2 * Radius, ROW = 2 * Radius + 1;
    __shared__ float tile[SIDE][SIDE];
    const auto block = cooperative_groups::this_thread_block();
    const int left = blockIdx.x * TILE, top = blockIdx.y * TILE;
    for (int at = block.thread_rank(); at < SIDE * SIDE; at += block.size()) {
        const int x = (left + at % SIDE + Radius * (size.x - 1)) % size.x;
        const int y = (top + at / SIDE + Radius * (size.y - 1)) % size.y;
        tile[at / SIDE][at % SIDE] = surf2Dread<float>(cells, x * sizeof(float), y);
    }
    block.sync();

    const int x = left + threadIdx.x, y = top + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    float crowd = 0;
    for (int row = 0; row < ROW; row++)
        for (int column = 0; column < ROW; column++)
            crowd += weights[row * ROW + column] * tile[threadIdx.y + row][threadIdx.x + column];
    const float discomfort = (crowd - 0.26f) / 0.036f, growth = 2 * std::exp(-discomfort * discomfort / 2) - 1;
    surf2Dwrite(saturate(tile[threadIdx.y + Radius][threadIdx.x + Radius] + 0.1f * growth), next, x * sizeof(float), y);
}

__global__ void show(cudaSurfaceObject_t target, int2 size, cudaTextureObject_t cells) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    const float life = tex2D<float>(cells, (x + 0.5f) / size.x, (y + 0.5f) / size.y);
    const float3 water = {0.02f, 0.04f, 0.12f}, skin = {0.1f, 0.55f, 0.7f}, core = {1, 0.85f, 0.45f};
    const float3 colour = 255 * mix(mix(water, skin, smoothstep(0, 0.4f, life)), core, smoothstep(0.4f, 1, life));
    surf2Dwrite(make_uchar4(colour.x, colour.y, colour.z, 255), target, x * sizeof(uchar4), y);
}

}  // namespace lenia
