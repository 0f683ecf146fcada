// Makes one mip level from the level above it. Each texel is the mean of the area that it covers, so a side of odd
// length loses no row or column.
#include <vkcuda.cuh>

// The source texels under one target texel, along one axis. A source texel is `step` long, so all ends are integers.
struct Span {
    unsigned long long begin, end, step;
    int first, last;

    __device__ Span(unsigned index, unsigned from, unsigned to)
        : begin(1ull * index * from), end(begin + from), step(to), first(begin / to), last((end - 1) / to) {}

    __device__ float weight(int source) const {
        return float(min(end, (source + 1) * step) - max(begin, source * step)) / float(end - begin);
    }
};

extern "C" __global__ void downsample(cudaSurfaceObject_t from, cudaSurfaceObject_t to, vkcuda::Shape shape,
                                      vkcuda::Format format, uint3 from_extent, uint3 to_extent) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    const unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= to_extent.x || y >= to_extent.y || z >= to_extent.z) return;

    const Span columns(x, from_extent.x, to_extent.x), rows(y, from_extent.y, to_extent.y);
    const Span slices = shape == vkcuda::Shape::D3 ? Span(z, from_extent.z, to_extent.z) : Span(z, 1, 1);
    float4 mean = {0, 0, 0, 0};
    // Unrolling would only repeat the code for every format and shape.
#pragma unroll 1
    for (int k = slices.first; k <= slices.last; k++) {
#pragma unroll 1
        for (int j = rows.first; j <= rows.last; j++) {
#pragma unroll 1
            for (int i = columns.first; i <= columns.last; i++) {
                const float weight = columns.weight(i) * rows.weight(j) * slices.weight(k);
                const float4 texel = vkcuda::load(from, shape, format, make_int3(i, j, k));
                mean.x += weight * texel.x;
                mean.y += weight * texel.y;
                mean.z += weight * texel.z;
                mean.w += weight * texel.w;
            }
        }
    }
    vkcuda::store(to, shape, format, make_int3(x, y, z), mean);
}
