#include <vkcuda.cuh>

// One thread a texel of a plane. It compares its surface with its texture, and flips the bits that `noise` has.
extern "C" __global__ void flip_bits(cudaSurfaceObject_t surface, cudaTextureObject_t texture, vkcuda::Format format,
                                     uint2 size, const unsigned char* noise, unsigned* disagreements) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= size.x || y >= size.y) return;
    const unsigned bytes = vkcuda::texelBytes(format);
    const unsigned old = vkcuda::encode(format, vkcuda::load2D(surface, format, x, y)).x;
    const float4 sampled = tex2D<float4>(texture, (x + 0.5f) / size.x, (y + 0.5f) / size.y);
    if (vkcuda::encode(format, sampled).x != old) atomicAdd(disagreements, 1u);
    unsigned mask = 0;
    for (unsigned byte = 0; byte < bytes; byte++) mask |= unsigned(noise[(y * size.x + x) * bytes + byte]) << 8 * byte;
    vkcuda::store2D(surface, format, x, y, vkcuda::decode(format, uint4{old ^ mask, 0, 0, 0}));
}

// One thread a block of 2 by 2 pixels, which all get its colour.
extern "C" __global__ void paint(cudaSurfaceObject_t luma, cudaSurfaceObject_t chroma, vkcuda::VideoEncoding encoding,
                                 uint2 blocks, const unsigned char* colours) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= blocks.x || y >= blocks.y) return;
    const unsigned char* rgb = colours + 3 * (y * blocks.x + x);
    const float3 colour = {rgb[0] / 255.0f, rgb[1] / 255.0f, rgb[2] / 255.0f};
    vkcuda::storeVideo(luma, chroma, encoding, x, y, {colour, colour, colour, colour});
}
