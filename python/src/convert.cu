// Turns a tensor of any type and strides into RGBA8. convert.rs does the same arithmetic on the host.
#include <vkcuda.cuh>

enum class Element : unsigned { Byte, Half, BrainFloat, Float, Double };

struct Conversion {
    long long row_stride, column_stride, channel_stride;  // in bytes
    double low, scale, alpha_scale;
    unsigned width, height;
    unsigned long long channels;
};

// No product here feeds a sum, so nothing is fused and the host gets the same bytes. NaN becomes 0.
__device__ __forceinline__ unsigned level(const char* at, Element element, double low, double scale) {
    float unit;
    if (element == Element::Double) {
        unit = float((*(const double*)at - low) * scale);
    } else {
        const float value = element == Element::Float  ? *(const float*)at
                            : element == Element::Byte ? float(*(const unsigned char*)at)
                            : element == Element::Half ? vkcuda::detail::fromHalf(*(const unsigned short*)at)
                                                       : __uint_as_float(unsigned(*(const unsigned short*)at) << 16);
        unit = (value - float(low)) * float(scale);
    }
    return __float2uint_rn(__saturatef(unit) * 255.0f);
}

// Each type has a kernel of its own, in which a pixel's loads have no branch between them and can overlap.
template <Element E>
__device__ __forceinline__ void convert(cudaSurfaceObject_t target, const char* first, const unsigned* colours,
                                        const Conversion& c) {
    const unsigned x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= c.width || y >= c.height) return;
    const char* at = first + (long long)y * c.row_stride + (long long)x * c.column_stride;
    unsigned texel;
    if (c.channels == 1) {
        const unsigned grey = level(at, E, c.low, c.scale);
        texel = colours ? colours[grey] : grey * 0x010101u | 0xff000000u;
    } else {
        texel = level(at, E, c.low, c.scale) | level(at + c.channel_stride, E, c.low, c.scale) << 8 |
                level(at + 2 * c.channel_stride, E, c.low, c.scale) << 16;
        texel |= (c.channels == 4 ? level(at + 3 * c.channel_stride, E, 0, c.alpha_scale) : 255u) << 24;
    }
    vkcuda::write2D(target, x, y, texel);
}

#define KERNEL(E)                                                                                                      \
    extern "C" __global__ void from##E(cudaSurfaceObject_t target, const char* first, const unsigned* colours,         \
                                       Conversion c) {                                                                 \
        convert<Element::E>(target, first, colours, c);                                                                \
    }

KERNEL(Byte)
KERNEL(Half)
KERNEL(BrainFloat)
KERNEL(Float)
KERNEL(Double)
