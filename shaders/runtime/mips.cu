// Makes mip levels. Each texel is the mean of the area that it covers in the level above, so a side of odd length loses
// no row or column. It is compiled for one MIP_FORMAT, MIP_SHAPE and MIP_BY_ALPHA, which keeps the compiling short.
#include <vkcuda.cuh>

constexpr auto FORMAT = vkcuda::Format(MIP_FORMAT);
constexpr auto SHAPE = vkcuda::Shape(MIP_SHAPE);
constexpr unsigned BYTES = vkcuda::texelBytes(FORMAT);
constexpr bool IS_SRGB = vkcuda::detail::numeric(FORMAT) == vkcuda::detail::Numeric::Srgb;

template <unsigned Bytes> using Word = typename vkcuda::detail::Word<Bytes>::Type;
using Texel = Word<BYTES>;

// Exactly the float that vkcuda::decode gives, without the slow conversion from an integer. The byte twice, in the
// mantissa of 128, is its value times 257 / 65536, and 1 / 255 is that factor times 65536 / 65535.
__device__ __forceinline__ float fromUnorm8(unsigned word, unsigned byte) {
    const float nearly = __uint_as_float(__byte_perm(word, 0x43000000, 0x7600 + 0x11 * byte)) - 128;
    return fmaf(nearly, 1.0f / 65535, nearly);
}

__device__ __forceinline__ float4 valueOf(Texel texel) {
    uint4 bytes = {0, 0, 0, 0};
    memcpy(&bytes, &texel, BYTES);
    if (FORMAT != vkcuda::Format::Rgba8Unorm) return vkcuda::decode(FORMAT, bytes);
    return {fromUnorm8(bytes.x, 0), fromUnorm8(bytes.x, 1), fromUnorm8(bytes.x, 2), fromUnorm8(bytes.x, 3)};
}

struct Mean {
    float4 plain = {0, 0, 0, 0}, by_alpha = {0, 0, 0, 0};

    __device__ __forceinline__ void add(Texel texel, float weight) {
        const float4 c = valueOf(texel);
        plain = {plain.x + weight * c.x, plain.y + weight * c.y, plain.z + weight * c.z, plain.w + weight * c.w};
#if MIP_BY_ALPHA
        const float cover = c.w > 0 ? weight * c.w : 0;
        by_alpha = {by_alpha.x + cover * c.x, by_alpha.y + cover * c.y, by_alpha.z + cover * c.z, by_alpha.w + cover};
#endif
    }

    __device__ __forceinline__ Texel texel() const {
        float4 c = plain;
#if MIP_BY_ALPHA
        if (by_alpha.w > 0) c = {by_alpha.x / by_alpha.w, by_alpha.y / by_alpha.w, by_alpha.z / by_alpha.w, plain.w};
#endif
        const uint4 bytes = vkcuda::detail::encodeAny(FORMAT, c);
        Texel texel;
        memcpy(&texel, &bytes, BYTES);
        return texel;
    }
};

// The source texels under one target texel, along one axis: two, or parts of three if the side is odd.
struct Span {
    unsigned index, side, first, count;

    __device__ Span(unsigned index, unsigned side)
        : index(index), side(side), first(side > 1 ? 2 * index : index), count(side > 1 ? 2 + side % 2 : 1) {}

    __device__ float weight(unsigned nth) const {
        if (count < 3) return count == 1 ? 1 : 0.5f;
        return float(nth == 0 ? side / 2 - index : nth == 1 ? side / 2 : index + 1) / float(side);
    }
};

__device__ __forceinline__ void makeTexel(cudaSurfaceObject_t from, cudaSurfaceObject_t to, uint3 extent, int3 at) {
    const Span columns(at.x, extent.x), rows(at.y, extent.y), slices(at.z, SHAPE == vkcuda::Shape::D3 ? extent.z : 1);
    Mean mean;
#pragma unroll 1
    for (unsigned k = 0; k < slices.count; k++) {
#pragma unroll 1
        for (unsigned j = 0; j < rows.count; j++) {
#pragma unroll 1
            for (unsigned i = 0; i < columns.count; i++) {
                const int3 source = make_int3(columns.first + i, rows.first + j, slices.first + k);
                const float weight = columns.weight(i) * rows.weight(j) * slices.weight(k);
                mean.add(vkcuda::read<Texel>(from, SHAPE, source), weight);
            }
        }
    }
    vkcuda::write(to, SHAPE, at, mean.texel());
}

// Texels side by side, which move in words of up to 16 bytes, because a surface is slow to give one at a time.
template <unsigned Count> struct Run {
    static constexpr unsigned WORD_BYTES = Count * BYTES < 16 ? Count * BYTES : 16, WORDS = Count * BYTES / WORD_BYTES;
    Texel texels[Count];

    __device__ __forceinline__ void read(cudaSurfaceObject_t surface, int x, int y, int z) {
        Word<WORD_BYTES> words[WORDS];
        for (unsigned i = 0; i < WORDS; i++)
            words[i] = vkcuda::read<Word<WORD_BYTES>>(surface, SHAPE, make_int3(x * WORDS + i, y, z));
        memcpy(texels, words, sizeof words);
    }

    __device__ __forceinline__ void write(cudaSurfaceObject_t surface, int x, int y, int z) const {
        Word<WORD_BYTES> words[WORDS];
        memcpy(words, texels, sizeof words);
        for (unsigned i = 0; i < WORDS; i++) vkcuda::write(surface, SHAPE, make_int3(x * WORDS + i, y, z), words[i]);
    }
};

__device__ __forceinline__ Texel inlineMean(Texel a, Texel b, Texel c, Texel d) {
    Mean mean;
    mean.add(a, 0.25f), mean.add(b, 0.25f), mean.add(c, 0.25f), mean.add(d, 0.25f);
    return mean.texel();
}

[[maybe_unused]] static __device__ __attribute__((noinline)) Texel calledMean(Texel a, Texel b, Texel c, Texel d) {
    return inlineMean(a, b, c, d);
}

// Five copies of the sRGB curve would take far longer to compile than they save.
__device__ __forceinline__ Texel meanOfSquare(const Texel* upper, const Texel* lower) {
    if constexpr (IS_SRGB) return calledMean(upper[0], upper[1], lower[0], lower[1]);
    else return inlineMean(upper[0], upper[1], lower[0], lower[1]);
}

// Turns 4 by 4 texels into 2 by 2 and then one. That one comes from the rounded four, as if they had been read back.
__device__ __forceinline__ void makeTwoLevels(cudaSurfaceObject_t from, cudaSurfaceObject_t between,
                                              cudaSurfaceObject_t to, int3 at) {
    Run<4> large[4];
    Run<2> small[2];
    for (int row = 0; row < 4; row++) large[row].read(from, at.x, 4 * at.y + row, at.z);
    for (int row = 0; row < 2; row++) {
        for (int i = 0; i < 2; i++)
            small[row].texels[i] = meanOfSquare(large[2 * row].texels + 2 * i, large[2 * row + 1].texels + 2 * i);
        small[row].write(between, at.x, 2 * at.y + row, at.z);
    }
    vkcuda::write(to, SHAPE, at, meanOfSquare(small[0].texels, small[1].texels));
}

// One thread for each texel of `to`. With MIP_LEVELS of 1, `between` is not used.
extern "C" __global__ void downsample(cudaSurfaceObject_t from, cudaSurfaceObject_t between, cudaSurfaceObject_t to,
                                      uint3 from_extent, uint3 to_extent) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned y = blockIdx.y * blockDim.y + threadIdx.y;
    const unsigned z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x >= to_extent.x || y >= to_extent.y || z >= to_extent.z) return;
#if MIP_LEVELS == 2
    makeTwoLevels(from, between, to, make_int3(x, y, z));
#else
    makeTexel(from, to, from_extent, make_int3(x, y, z));
#endif
}
