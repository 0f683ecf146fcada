// The device header of vkcuda: surface loads and stores that take pixel coordinates and convert formats.
// It includes nothing, and everything that it declares is in the namespace vkcuda.
#ifndef VKCUDA_CUH
#define VKCUDA_CUH

#define VKCUDA_FN __device__ __forceinline__
#define VKCUDA_CONST_FN __host__ __device__ constexpr

namespace vkcuda {

/// A texel format, with the names and values of the Rust enum. From the low bits up, a value holds the bytes in a
/// texel (8 bits), the channels (4), the numeric type (4) and the packing.
enum class Format : unsigned {
    R8Unorm = 0x00101, R8Snorm = 0x01101, R8Uint = 0x02101, R8Sint = 0x03101, R8Srgb = 0x05101,
    Rg8Unorm = 0x00202, Rg8Snorm = 0x01202, Rg8Uint = 0x02202, Rg8Sint = 0x03202, Rg8Srgb = 0x05202,
    Rgba8Unorm = 0x00404, Rgba8Snorm = 0x01404, Rgba8Uint = 0x02404, Rgba8Sint = 0x03404, Rgba8Srgb = 0x05404,
    R16Unorm = 0x00102, R16Snorm = 0x01102, R16Uint = 0x02102, R16Sint = 0x03102, R16Float = 0x04102,
    Rg16Unorm = 0x00204, Rg16Snorm = 0x01204, Rg16Uint = 0x02204, Rg16Sint = 0x03204, Rg16Float = 0x04204,
    Rgba16Unorm = 0x00408, Rgba16Snorm = 0x01408, Rgba16Uint = 0x02408, Rgba16Sint = 0x03408, Rgba16Float = 0x04408,
    R32Uint = 0x02104, R32Sint = 0x03104, R32Float = 0x04104,
    Rg32Uint = 0x02208, Rg32Sint = 0x03208, Rg32Float = 0x04208,
    Rgba32Uint = 0x02410, Rgba32Sint = 0x03410, Rgba32Float = 0x04410,
    Bgra8Unorm = 0x10404, Bgra8Snorm = 0x11404, Bgra8Uint = 0x12404, Bgra8Sint = 0x13404, Bgra8Srgb = 0x15404,
    Rgb10A2Unorm = 0x20404, Bgr10A2Unorm = 0x30404, Rgb10A2Uint = 0x22404, Bgr10A2Uint = 0x32404,
    Rg11B10Ufloat = 0x46304,
    D16Unorm = 0x50102, D32Float = 0x54104,
    Bc1Unorm = 0x60408, Bc1Srgb = 0x65408, Bc2Unorm = 0x70410, Bc2Srgb = 0x75410, Bc3Unorm = 0x80410, Bc3Srgb = 0x85410,
    Bc4Unorm = 0x90108, Bc4Snorm = 0x91108, Bc5Unorm = 0xa0210, Bc5Snorm = 0xa1210, Bc6hUfloat = 0xb6310,
    Bc6hFloat = 0xb4310, Bc7Unorm = 0xc0410, Bc7Srgb = 0xc5410,
};

/// The shape of an image, with the names and values of the Rust enum.
enum class Shape : unsigned { D1 = 0, D2 = 1, D3 = 2, D1Array = 3, D2Array = 4, Cube = 5, CubeArray = 6 };

/// What `vkcuda run` passes to `render`. New fields take their room from `reserved`.
struct Frame {
    unsigned width, height;  ///< of the target, in pixels
    unsigned index;          ///< of this frame, from 0
    float time;              ///< seconds since the first frame
    float delta;             ///< seconds since the frame before
    Format format;           ///< of the target
    float mouse_x, mouse_y;  ///< pixels from the top left corner
    unsigned buttons;        ///< bit 0 is left, 1 right, 2 middle
    float wheel;             ///< lines, accumulated
    cudaTextureObject_t previous, input;
    unsigned input_width, input_height, input_levels;
    unsigned reserved[15];
};
static_assert(sizeof(Frame) == 128, "the size of Frame never changes");

/// The bytes in one texel or, in a compressed format, in one block.
VKCUDA_CONST_FN unsigned texelBytes(Format format) { return unsigned(format) & 0xff; }

/// The number of channels.
VKCUDA_CONST_FN unsigned channelCount(Format format) { return unsigned(format) >> 8 & 0xf; }

/// Removes the sRGB curve from a value between 0 and 1.
VKCUDA_FN float srgbToLinear(float value) {
    return value <= 0.04045f ? value * (1 / 12.92f) : __powf((value + 0.055f) * (1 / 1.055f), 2.4f);
}

/// Applies the sRGB curve to a value between 0 and 1.
VKCUDA_FN float linearToSrgb(float value) {
    return value <= 0.0031308f ? value * 12.92f : 1.055f * __powf(value, 1 / 2.4f) - 0.055f;
}

/// The same for a colour, whose alpha stays as it is.
VKCUDA_FN float4 srgbToLinear(float4 c) { return {srgbToLinear(c.x), srgbToLinear(c.y), srgbToLinear(c.z), c.w}; }
VKCUDA_FN float4 linearToSrgb(float4 c) { return {linearToSrgb(c.x), linearToSrgb(c.y), linearToSrgb(c.z), c.w}; }

// Not part of the API.
namespace detail {

enum class Numeric : unsigned { Unorm, Snorm, Uint, Sint, Float, Srgb, Ufloat };
enum class Packing : unsigned { Plain, Bgra, Rgb10A2, Bgr10A2, Rg11B10, Depth };

VKCUDA_CONST_FN Numeric numeric(Format format) { return Numeric(unsigned(format) >> 12 & 0xf); }
VKCUDA_CONST_FN Packing packing(Format format) { return Packing(unsigned(format) >> 16); }
VKCUDA_CONST_FN bool isInteger(Format f) { return numeric(f) == Numeric::Uint || numeric(f) == Numeric::Sint; }
VKCUDA_CONST_FN bool isPacked(Format f) { return packing(f) >= Packing::Rgb10A2 && packing(f) <= Packing::Rg11B10; }
VKCUDA_CONST_FN bool isBlueFirst(Format f) { return packing(f) == Packing::Bgra || packing(f) == Packing::Bgr10A2; }

VKCUDA_CONST_FN unsigned channelBits(Format format, int channel) {
    return packing(format) == Packing::Rg11B10 ? (channel < 2 ? 11 : 10)
           : isPacked(format)                  ? (channel < 3 ? 10 : 2)
                                               : texelBytes(format) * 8 >> channelCount(format) / 2;
}

VKCUDA_CONST_FN unsigned lowBits(unsigned bits) { return ~0u >> (32 - bits); }
VKCUDA_CONST_FN int signExtend(unsigned code, unsigned bits) { return int(code << (32 - bits)) >> (32 - bits); }
template <class T> VKCUDA_CONST_FN T within(T v, T low, T high) { return v < low ? low : v > high ? high : v; }

// Rounds a float's magnitude, to nearest even, to 5 exponent bits and `mantissa` more. Too large a one is infinite.
VKCUDA_FN unsigned toSmallFloat(unsigned magnitude, unsigned mantissa) {
    const unsigned dropped = 23 - mantissa, infinity = 31u << mantissa;
    if (magnitude > 0x7f800000) return infinity | lowBits(mantissa);
    if (magnitude < 113u << 23) {
        // The last bit of this float weighs as much as the smallest subnormal, so the addition does the rounding.
        const unsigned bias = (113 + dropped) << 23;
        return __float_as_uint(__uint_as_float(magnitude) + __uint_as_float(bias)) - bias;
    }
    const unsigned code = (magnitude - (112u << 23) + lowBits(dropped - 1) + (magnitude >> dropped & 1)) >> dropped;
    return code < infinity ? code : infinity;
}

VKCUDA_FN float fromSmallFloat(unsigned code, unsigned mantissa) {
    if (code >> mantissa == 0) return float(code) * __uint_as_float((113 - mantissa) << 23);
    return __uint_as_float((code << (23 - mantissa)) + (code >> mantissa == 31 ? 224u << 23 : 112u << 23));
}

VKCUDA_FN unsigned toHalf(float value) {
#if defined(__CUDA_ARCH__) && !defined(VKCUDA_PITCHED)
    unsigned short code;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(code) : "f"(value));
    return code;
#else
    const unsigned bits = __float_as_uint(value), magnitude = bits & 0x7fffffff;
    return (magnitude > 0x7f800000 ? 0 : bits >> 16 & 0x8000) | toSmallFloat(magnitude, 10);
#endif
}

VKCUDA_FN float fromHalf(unsigned code) {
#if defined(__CUDA_ARCH__) && !defined(VKCUDA_PITCHED)
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"((unsigned short)code));
    return value;
#else
    return __uint_as_float(__float_as_uint(fromSmallFloat(code & 0x7fff, 10)) | (code & 0x8000) << 16);
#endif
}

// As Vulkan asks: a negative value becomes 0, and a finite one stays finite.
VKCUDA_FN unsigned toUfloat(float value, unsigned mantissa) {
    const unsigned bits = __float_as_uint(value), magnitude = bits & 0x7fffffff;
    const unsigned code = toSmallFloat(magnitude, mantissa), largest = (31u << mantissa) - 1;
    if (magnitude > 0x7f800000 || bits == 0x7f800000) return code;
    return bits >> 31 ? 0 : code < largest ? code : largest;
}

// Adding 1.5 * 2^23 leaves the rounded product in the low bits: one instruction, where a conversion is slower.
VKCUDA_FN unsigned scaleAndRound(float value, unsigned scale) {
    return __float_as_uint(fmaf(value, float(scale), 12582912.0f));
}

// A channel's code. The bits above its width are arbitrary.
VKCUDA_FN unsigned toCode(Format format, int channel, float value) {
    const unsigned bits = channelBits(format, channel), top = lowBits(bits);
    switch (numeric(format)) {
    case Numeric::Unorm: return scaleAndRound(__saturatef(value), top);
    case Numeric::Srgb: return scaleAndRound(channel < 3 ? linearToSrgb(__saturatef(value)) : __saturatef(value), top);
    case Numeric::Snorm: return scaleAndRound(__saturatef(value) - __saturatef(-value), top / 2);
    case Numeric::Uint: return within(__float2uint_rn(value), 0u, top);
    case Numeric::Sint: return within(__float2int_rn(value), -int(top / 2) - 1, int(top / 2));
    case Numeric::Float: return bits == 16 ? toHalf(value) : __float_as_uint(value);
    default: return toUfloat(value, bits - 5);
    }
}

VKCUDA_FN unsigned toCode(Format format, int channel, unsigned value) {
    if (!isInteger(format)) return toCode(format, channel, float(value));
    return within(value, 0u, lowBits(channelBits(format, channel)) >> (numeric(format) == Numeric::Sint));
}

VKCUDA_FN unsigned toCode(Format format, int channel, int value) {
    if (!isInteger(format)) return toCode(format, channel, float(value));
    if (numeric(format) == Numeric::Uint) return toCode(format, channel, unsigned(value < 0 ? 0 : value));
    const int top = lowBits(channelBits(format, channel)) / 2;
    return within(value, -top - 1, top);
}

// The quotient rounded to nearest, so that the top code is exactly 1, without a division or regard to fast maths.
VKCUDA_FN float normalise(float code, float top) {
    const float step = 1 / top, estimate = code * step;
    return fmaf(fmaf(-estimate, top, code), step, estimate);
}

VKCUDA_FN void fromCode(Format format, int channel, unsigned code, float& value) {
    const unsigned bits = channelBits(format, channel), top = lowBits(bits);
    switch (numeric(format)) {
    case Numeric::Unorm: value = normalise(code, top); break;
    case Numeric::Srgb:
        value = normalise(code, top);
        if (channel < 3 && code < top) value = srgbToLinear(value);
        break;
    case Numeric::Snorm: value = code == top / 2 + 1 ? -1 : normalise(signExtend(code, bits), top / 2); break;
    case Numeric::Uint: value = float(code); break;
    case Numeric::Sint: value = float(signExtend(code, bits)); break;
    case Numeric::Float: value = bits == 16 ? fromHalf(code) : __uint_as_float(code); break;
    default: value = fromSmallFloat(code, bits - 5);
    }
}

VKCUDA_FN void fromCode(Format format, int channel, unsigned code, unsigned& value) {
    float real;
    fromCode(format, channel, code, real);
    if (!isInteger(format)) value = __float2uint_rn(real);
    else value = real < 0 ? 0 : code;
}

VKCUDA_FN void fromCode(Format format, int channel, unsigned code, int& value) {
    float real;
    fromCode(format, channel, code, real);
    if (!isInteger(format)) value = __float2int_rn(real);
    else if (numeric(format) == Numeric::Uint) value = within(code, 0u, 0x7fffffffu);
    else value = signExtend(code, channelBits(format, channel));
}

// Lays the channels' codes, in memory order, side by side.
VKCUDA_FN uint4 pack(Format format, uint4 c) {
    if (packing(format) == Packing::Rg11B10) return {c.x | c.y << 11 | c.z << 22, 0, 0, 0};
    if (isPacked(format)) return {(c.x & 1023) | (c.y & 1023) << 10 | (c.z & 1023) << 20 | c.w << 30, 0, 0, 0};
    switch (channelBits(format, 0)) {
    case 8: return {__byte_perm(__byte_perm(c.x, c.y, 0x40), __byte_perm(c.z, c.w, 0x40), 0x5410), 0, 0, 0};
    case 16: return {__byte_perm(c.x, c.y, 0x5410), __byte_perm(c.z, c.w, 0x5410), 0, 0};
    default: return c;
    }
}

VKCUDA_FN uint4 unpack(Format format, uint4 t) {
    if (packing(format) == Packing::Rg11B10) return {t.x & 2047, t.x >> 11 & 2047, t.x >> 22, 0};
    if (isPacked(format)) return {t.x & 1023, t.x >> 10 & 1023, t.x >> 20 & 1023, t.x >> 30};
    switch (channelBits(format, 0)) {
    case 8: return {t.x & 255, t.x >> 8 & 255, t.x >> 16 & 255, t.x >> 24};
    case 16: return {t.x & 65535, t.x >> 16, t.y & 65535, t.y >> 16};
    default: return t;
    }
}

template <class T> VKCUDA_FN uint4 encodeAny(Format format, T value) {
    const unsigned channels = channelCount(format);
    return detail::pack(format, {toCode(format, 0, isBlueFirst(format) ? value.z : value.x),
                                 channels > 1 ? toCode(format, 1, value.y) : 0,
                                 channels > 2 ? toCode(format, 2, isBlueFirst(format) ? value.x : value.z) : 0,
                                 channels > 3 ? toCode(format, 3, value.w) : 0});
}

// Taking a format apart at run time costs more than the store, so the commonest have a branch that is all constants.
template <class T> VKCUDA_FN uint4 encodeTexel(Format format, T value) {
#if defined(__CUDA_ARCH__) && !defined(VKCUDA_PITCHED)
    if (format == Format::Rgba8Unorm) return detail::encodeAny(Format::Rgba8Unorm, value);
    if (format == Format::Rgba16Float) return detail::encodeAny(Format::Rgba16Float, value);
    if (format == Format::Rgba32Float) return detail::encodeAny(Format::Rgba32Float, value);
#endif
    return detail::encodeAny(format, value);
}

// The type in which the surface functions move this many bytes.
template <unsigned Bytes> struct Word { static_assert(Bytes == 1, "a texel has 1, 2, 4, 8 or 16 bytes"); };
template <> struct Word<1> { using Type = unsigned char; };
template <> struct Word<2> { using Type = unsigned short; };
template <> struct Word<4> { using Type = unsigned; };
template <> struct Word<8> { using Type = uint2; };
template <> struct Word<16> { using Type = uint4; };

// A column far outside the image must stay outside when it is scaled to bytes.
template <class W> VKCUDA_FN int byteColumn(int x) { return within(x, -1, 1 << 26) * int(sizeof(W)); }

#ifdef VKCUDA_PITCHED
// Over a pointer and a pitch every shape is a volume, and one call compiles faster than one for each shape and mode.
VKCUDA_CONST_FN int row(Shape shape, int3 at) { return shape == Shape::D1 || shape == Shape::D1Array ? 0 : at.y; }
VKCUDA_CONST_FN int slice(Shape shape, int3 at) { return shape == Shape::D1 || shape == Shape::D2 ? 0 : at.z; }

template <class W>
VKCUDA_FN void writeInMode(cudaSurfaceObject_t surface, Shape shape, int3 at, W word, cudaSurfaceBoundaryMode mode) {
    surf3Dwrite(word, surface, byteColumn<W>(at.x), detail::row(shape, at), detail::slice(shape, at), mode);
}

template <class W>
VKCUDA_FN W readInMode(cudaSurfaceObject_t surface, Shape shape, int3 at, cudaSurfaceBoundaryMode mode) {
    return surf3Dread<W>(surface, byteColumn<W>(at.x), detail::row(shape, at), detail::slice(shape, at), mode);
}
#else
// The hardware takes a layer's low 16 bits, without a sign. No image has the layer 65535.
template <cudaSurfaceBoundaryMode Mode> VKCUDA_FN int shortLayer(int layer) {
    return layer < 0 && Mode == cudaBoundaryModeClamp ? 0 : within(unsigned(layer), 0u, 65535u);
}

// The hardware's trap mode leaves an H200 unable to draw, in any process. This check and __trap() do not.
// A 1D array gives its layers as its height, and every other shape its layers or faces as its depth.
VKCUDA_FN bool isInside(cudaSurfaceObject_t surface, Shape shape, int3 at) {
    if (!surface) return false;
    unsigned width, height, depth;
    asm("suq.width.b32 %0, [%1];" : "=r"(width) : "l"(surface));
    asm("suq.height.b32 %0, [%1];" : "=r"(height) : "l"(surface));
    asm("suq.depth.b32 %0, [%1];" : "=r"(depth) : "l"(surface));
    if (unsigned(at.x) >= width) return false;
    switch (shape) {
    case Shape::D1: return true;
    case Shape::D1Array: return unsigned(at.z) < height;
    case Shape::D2: return unsigned(at.y) < height;
    default: return unsigned(at.y) < height && unsigned(at.z) < depth;
    }
}

// vkcuda's compiler defines it, to leave out those of its checks that these accesses always pass.
#ifndef VKCUDA_TRUSTED
#define VKCUDA_TRUSTED(function) function
#endif

template <cudaSurfaceBoundaryMode Mode, class W>
VKCUDA_FN void writeWord(cudaSurfaceObject_t surface, Shape shape, int3 at, W word) {
    const int x = byteColumn<W>(at.x), layer = shortLayer<Mode>(at.z);
    switch (shape) {
    case Shape::D1: return VKCUDA_TRUSTED(surf1Dwrite)(word, surface, x, Mode);
    case Shape::D2: return VKCUDA_TRUSTED(surf2Dwrite)(word, surface, x, at.y, Mode);
    case Shape::D3: return VKCUDA_TRUSTED(surf3Dwrite)(word, surface, x, at.y, at.z, Mode);
    case Shape::D1Array: return VKCUDA_TRUSTED(surf1DLayeredwrite)(word, surface, x, layer, Mode);
    case Shape::D2Array: return VKCUDA_TRUSTED(surf2DLayeredwrite)(word, surface, x, at.y, layer, Mode);
    case Shape::Cube: return VKCUDA_TRUSTED(surfCubemapwrite)(word, surface, x, at.y, layer, Mode);
    default: return VKCUDA_TRUSTED(surfCubemapLayeredwrite)(word, surface, x, at.y, layer, Mode);
    }
}

// The mode is part of the instruction, so one that comes at run time needs a branch.
template <class W>
VKCUDA_FN void writeInMode(cudaSurfaceObject_t surface, Shape shape, int3 at, W word, cudaSurfaceBoundaryMode mode) {
    if (mode == cudaBoundaryModeTrap && !detail::isInside(surface, shape, at)) __trap();
    if (mode == cudaBoundaryModeClamp) detail::writeWord<cudaBoundaryModeClamp>(surface, shape, at, word);
    else detail::writeWord<cudaBoundaryModeZero>(surface, shape, at, word);
}

template <cudaSurfaceBoundaryMode Mode, class W>
VKCUDA_FN W readWord(cudaSurfaceObject_t surface, Shape shape, int3 at) {
    const int x = byteColumn<W>(at.x), layer = shortLayer<Mode>(at.z);
    switch (shape) {
    case Shape::D1: return VKCUDA_TRUSTED(surf1Dread)<W>(surface, x, Mode);
    case Shape::D2: return VKCUDA_TRUSTED(surf2Dread)<W>(surface, x, at.y, Mode);
    case Shape::D3: return VKCUDA_TRUSTED(surf3Dread)<W>(surface, x, at.y, at.z, Mode);
    case Shape::D1Array: return VKCUDA_TRUSTED(surf1DLayeredread)<W>(surface, x, layer, Mode);
    case Shape::D2Array: return VKCUDA_TRUSTED(surf2DLayeredread)<W>(surface, x, at.y, layer, Mode);
    case Shape::Cube: return VKCUDA_TRUSTED(surfCubemapread)<W>(surface, x, at.y, layer, Mode);
    default: return VKCUDA_TRUSTED(surfCubemapLayeredread)<W>(surface, x, at.y, layer, Mode);
    }
}

template <class W>
VKCUDA_FN W readInMode(cudaSurfaceObject_t surface, Shape shape, int3 at, cudaSurfaceBoundaryMode mode) {
    if (mode == cudaBoundaryModeTrap && !detail::isInside(surface, shape, at)) __trap();
    if (mode == cudaBoundaryModeClamp) return detail::readWord<cudaBoundaryModeClamp, W>(surface, shape, at);
    return detail::readWord<cudaBoundaryModeZero, W>(surface, shape, at);
}
#endif

template <class Texel>
VKCUDA_FN void writeTexel(cudaSurfaceObject_t surface, Shape shape, unsigned bytes, int3 at, Texel texel,
                          cudaSurfaceBoundaryMode mode) {
    switch (bytes) {
    case 1: return detail::writeInMode(surface, shape, at, (unsigned char)texel.x, mode);
    case 2: return detail::writeInMode(surface, shape, at, (unsigned short)texel.x, mode);
    case 4: return detail::writeInMode(surface, shape, at, texel.x, mode);
    case 8: return detail::writeInMode(surface, shape, at, uint2{texel.x, texel.y}, mode);
    default: return detail::writeInMode(surface, shape, at, texel, mode);
    }
}

}  // namespace detail

/// Puts what a texture returned, whose channels are in memory order, into the order red, green, blue, alpha.
template <class T> VKCUDA_FN T swizzle(Format format, T texel) {
    return detail::packing(format) == detail::Packing::Bgra ? T{texel.z, texel.y, texel.x, texel.w} : texel;
}

/// The bytes of the texel that is nearest to `value`, from the low byte of `x` up. The rest are zero.
VKCUDA_FN uint4 encode(Format format, float4 value) { return detail::encodeTexel(format, value); }
VKCUDA_FN uint4 encode(Format format, uint4 value) { return detail::encodeTexel(format, value); }
VKCUDA_FN uint4 encode(Format format, int4 value) { return detail::encodeTexel(format, value); }

/// The value of a texel's bytes, as a float4, uint4 or int4. Channels that the format lacks are 0, 0, 0 and 1.
template <class T = float4> VKCUDA_FN T decode(Format format, uint4 texel) {
    const uint4 code = detail::unpack(format, texel);
    const bool blue_first = detail::isBlueFirst(format);
    T value = {0, 0, 0, 1};
    detail::fromCode(format, 0, blue_first ? code.z : code.x, value.x);
    if (channelCount(format) > 1) detail::fromCode(format, 1, code.y, value.y);
    if (channelCount(format) > 2) detail::fromCode(format, 2, blue_first ? code.x : code.z, value.z);
    if (channelCount(format) > 3) detail::fromCode(format, 3, code.w, value.w);
    return value;
}

// In the next four functions `at.z` is the depth, the layer, or six times the cube plus the face, also where the
// layers are 1D. Coordinates that the shape lacks are ignored.

/// Writes a texel's bytes as they are. `T` is any type of the texel's size.
template <class T>
VKCUDA_FN void write(cudaSurfaceObject_t surface, Shape shape, int3 at, T texel,
                     cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero) {
    typename detail::Word<sizeof(T)>::Type word;
    memcpy(&word, &texel, sizeof(T));
    detail::writeInMode(surface, shape, at, word, mode);
}

/// Reads a texel's bytes as they are. `T` is any type of the texel's size.
template <class T>
VKCUDA_FN T read(cudaSurfaceObject_t surface, Shape shape, int3 at,
                 cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero) {
    const auto word = detail::readInMode<typename detail::Word<sizeof(T)>::Type>(surface, shape, at, mode);
    T texel;
    memcpy(&texel, &word, sizeof(T));
    return texel;
}

/// Converts a float4, uint4 or int4 to `format`, which is the image's, and writes it.
template <class T = float4>
VKCUDA_FN void store(cudaSurfaceObject_t surface, Shape shape, Format format, int3 at, T value,
                     cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero) {
    detail::writeTexel(surface, shape, texelBytes(format), at, vkcuda::encode(format, value), mode);
}

/// Reads a texel of `format`, which is the image's, and converts it to a float4, uint4 or int4.
template <class T = float4>
VKCUDA_FN T load(cudaSurfaceObject_t surface, Shape shape, Format format, int3 at,
                 cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero) {
    uint4 texel = {0, 0, 0, 0};
    switch (texelBytes(format)) {
    case 1: texel.x = vkcuda::read<unsigned char>(surface, shape, at, mode); break;
    case 2: texel.x = vkcuda::read<unsigned short>(surface, shape, at, mode); break;
    case 4: texel.x = vkcuda::read<unsigned>(surface, shape, at, mode); break;
    case 8: {
        const uint2 word = vkcuda::read<uint2>(surface, shape, at, mode);
        texel = {word.x, word.y, 0, 0};
        break;
    }
    default: texel = vkcuda::read<uint4>(surface, shape, at, mode);
    }
    return vkcuda::decode<T>(format, texel);
}

// storeS, loadS, writeS and readS: the four functions above for the shape S, with the coordinates of CUDA's surfS
// functions, in pixels. For example store2D(surface, format, x, y, value) and read2DLayered<T>(surface, x, y, layer).
#define VKCUDA_SHAPE(S, SHAPE, Y, Z, ...)                                                                             \
    template <class T = float4>                                                                                       \
    VKCUDA_FN void store##S(cudaSurfaceObject_t surface, Format format, __VA_ARGS__, T value,                         \
                            cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero) {                                    \
        vkcuda::store(surface, Shape::SHAPE, format, int3{x, Y, Z}, value, mode);                                     \
    }                                                                                                                 \
    template <class T = float4>                                                                                       \
    VKCUDA_FN T load##S(cudaSurfaceObject_t surface, Format format, __VA_ARGS__,                                      \
                        cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero) {                                        \
        return vkcuda::load<T>(surface, Shape::SHAPE, format, int3{x, Y, Z}, mode);                                   \
    }                                                                                                                 \
    template <class T>                                                                                                \
    VKCUDA_FN void write##S(cudaSurfaceObject_t surface, __VA_ARGS__, T texel,                                        \
                            cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero) {                                    \
        vkcuda::write(surface, Shape::SHAPE, int3{x, Y, Z}, texel, mode);                                             \
    }                                                                                                                 \
    template <class T>                                                                                                \
    VKCUDA_FN T read##S(cudaSurfaceObject_t surface, __VA_ARGS__,                                                      \
                        cudaSurfaceBoundaryMode mode = cudaBoundaryModeZero) {                                        \
        return vkcuda::read<T>(surface, Shape::SHAPE, int3{x, Y, Z}, mode);                                           \
    }

VKCUDA_SHAPE(1D, D1, 0, 0, int x)
VKCUDA_SHAPE(2D, D2, y, 0, int x, int y)
VKCUDA_SHAPE(3D, D3, y, z, int x, int y, int z)
VKCUDA_SHAPE(1DLayered, D1Array, 0, layer, int x, int layer)
VKCUDA_SHAPE(2DLayered, D2Array, y, layer, int x, int y, int layer)
VKCUDA_SHAPE(Cubemap, Cube, y, face, int x, int y, int face)
VKCUDA_SHAPE(CubemapLayered, CubeArray, y, layer_face, int x, int y, int layer_face)

/// Stores the pixels x to x + 3 of row y, and drops those outside the image, whose width is `width`.
/// Where x is a multiple of 4 they go in as few stores, of up to 16 bytes, as they fit in.
/// Launch it in narrow blocks, such as 4 by 64 threads: a surface is tiled, and wide ones are much slower.
template <class T = float4>
VKCUDA_FN void store2DWide(cudaSurfaceObject_t surface, Format format, int x, int y, int width, const T (&pixels)[4]) {
    const uint4 a = vkcuda::encode(format, pixels[0]), b = vkcuda::encode(format, pixels[1]);
    const uint4 c = vkcuda::encode(format, pixels[2]), d = vkcuda::encode(format, pixels[3]);
    const unsigned bytes = texelBytes(format);
    if (bytes == 16 || (x & 3) != 0 || x < 0 || x > width - 4) {
        x = detail::within(x, -4, width);
        detail::writeTexel(surface, Shape::D2, bytes, int3{x, y, 0}, a, cudaBoundaryModeZero);
        detail::writeTexel(surface, Shape::D2, bytes, int3{x + 1, y, 0}, b, cudaBoundaryModeZero);
        detail::writeTexel(surface, Shape::D2, bytes, int3{x + 2, y, 0}, c, cudaBoundaryModeZero);
        detail::writeTexel(surface, Shape::D2, bytes, int3{x + 3, y, 0}, d, cudaBoundaryModeZero);
    } else if (bytes == 1) {
        surf2Dwrite(a.x | b.x << 8 | c.x << 16 | d.x << 24, surface, x, y, cudaBoundaryModeZero);
    } else if (bytes == 2) {
        surf2Dwrite(uint2{a.x | b.x << 16, c.x | d.x << 16}, surface, x * 2, y, cudaBoundaryModeZero);
    } else if (bytes == 4) {
        surf2Dwrite(uint4{a.x, b.x, c.x, d.x}, surface, x * 4, y, cudaBoundaryModeZero);
    } else {
        surf2Dwrite(uint4{a.x, a.y, b.x, b.y}, surface, x * 8, y, cudaBoundaryModeZero);
        surf2Dwrite(uint4{c.x, c.y, d.x, d.y}, surface, x * 8 + 16, y, cudaBoundaryModeZero);
    }
}

/// What a video frame's samples mean, with the names and values of the Rust types.
enum class VideoFormat : unsigned { Nv12 = 8, P010 = 10 };
enum class VideoMatrix : unsigned { Bt601 = 0, Bt709 = 1, Bt2020 = 2 };
enum class VideoRange : unsigned { Limited = 0, Full = 1 };
struct VideoEncoding {
    VideoFormat format;
    VideoMatrix matrix;
    VideoRange range;
};

namespace detail {

// An encoding's numbers. Those from `black` to `top` count codes, and `texel` is what one code adds to a UNORM texel.
struct VideoScale {
    float red, green, blue;
    float black, luma_span, grey, chroma_span, top, texel;
};

VKCUDA_FN VideoScale videoScale(VideoEncoding encoding) {
    const bool is_601 = encoding.matrix == VideoMatrix::Bt601, is_709 = encoding.matrix == VideoMatrix::Bt709;
    const bool is_full = encoding.range == VideoRange::Full, is_deep = encoding.format == VideoFormat::P010;
    const float red = is_601 ? 0.299f : is_709 ? 0.2126f : 0.2627f, blue = is_601 ? 0.114f : is_709 ? 0.0722f : 0.0593f;
    const float step = is_deep ? 4 : 1, top = 256 * step - 1;
    return {red, 1 - red - blue, blue, is_full ? 0 : 16 * step, is_full ? top : 219 * step, 128 * step,
            is_full ? top : 224 * step, top, is_deep ? 64 / 65535.0f : 1 / 255.0f};
}

}  // namespace detail

/// The colour of a luma texel and a chroma texel, as a texture or `load2D` gives them. It is clamped to 0 to 1, and has
/// the video's own transfer curve and primaries.
VKCUDA_FN float3 videoToRgb(VideoEncoding encoding, float luma, float2 chroma) {
    const detail::VideoScale s = detail::videoScale(encoding);
    const float y = (luma / s.texel - s.black) / s.luma_span;
    const float b = y + 2 * (1 - s.blue) * (chroma.x / s.texel - s.grey) / s.chroma_span;
    const float r = y + 2 * (1 - s.red) * (chroma.y / s.texel - s.grey) / s.chroma_span;
    return {__saturatef(r), __saturatef((y - s.red * r - s.blue * b) / s.green), __saturatef(b)};
}

/// The other way: Y, Cb and Cr for `store2D`, each rounded to the nearest code. The colour is clamped first.
VKCUDA_FN float3 rgbToVideo(VideoEncoding encoding, float3 colour) {
    const detail::VideoScale s = detail::videoScale(encoding);
    const float r = __saturatef(colour.x), g = __saturatef(colour.y), b = __saturatef(colour.z);
    const float y = s.red * r + s.green * g + s.blue * b;
    const float cb = (b - y) / (2 * (1 - s.blue)), cr = (r - y) / (2 * (1 - s.red));
    return {rintf(s.black + y * s.luma_span) * s.texel,
            detail::within(rintf(s.grey + cb * s.chroma_span), 0.0f, s.top) * s.texel,
            detail::within(rintf(s.grey + cr * s.chroma_span), 0.0f, s.top) * s.texel};
}

// The next two are templates so that a file which does not use them does not pay for compiling them.

/// The colour of the pixel (x, y), with the chroma of its 2 by 2 block. Outside the frame it is that of the edge.
template <class = void>
VKCUDA_FN float3 loadVideo(cudaSurfaceObject_t luma, cudaSurfaceObject_t chroma, VideoEncoding encoding, int x, int y) {
    const bool is_deep = encoding.format == VideoFormat::P010;
    const auto clamp = cudaBoundaryModeClamp;
    const float4 first = vkcuda::load2D(luma, is_deep ? Format::R16Unorm : Format::R8Unorm, x, y, clamp);
    const float4 second = vkcuda::load2D(chroma, is_deep ? Format::Rg16Unorm : Format::Rg8Unorm, x >> 1, y >> 1, clamp);
    return vkcuda::videoToRgb(encoding, first.x, float2{second.x, second.y});
}

/// Stores the 2 by 2 block whose top left pixel is (2x, 2y), with the chroma of its mean colour. `pixels` has its top
/// row first. A block outside the frame is dropped.
template <class = void>
VKCUDA_FN void storeVideo(cudaSurfaceObject_t luma, cudaSurfaceObject_t chroma, VideoEncoding encoding, int x, int y,
                          const float3 (&pixels)[4]) {
    const bool is_deep = encoding.format == VideoFormat::P010;
    const int left = 2 * detail::within(x, -1, 1 << 24), top = 2 * detail::within(y, -1, 1 << 24);
    float3 mean = {0, 0, 0};
    for (int index = 0; index < 4; index++) {
        const float3 pixel = pixels[index];
        vkcuda::store2D(luma, is_deep ? Format::R16Unorm : Format::R8Unorm, left + index % 2, top + index / 2,
                        float4{vkcuda::rgbToVideo(encoding, pixel).x, 0, 0, 1});
        mean = {mean.x + __saturatef(pixel.x) / 4, mean.y + __saturatef(pixel.y) / 4, mean.z + __saturatef(pixel.z) / 4};
    }
    const float3 video = vkcuda::rgbToVideo(encoding, mean);
    vkcuda::store2D(chroma, is_deep ? Format::Rg16Unorm : Format::Rg8Unorm, x, y, float4{video.y, video.z, 0, 1});
}

}  // namespace vkcuda

#undef VKCUDA_SHAPE
#undef VKCUDA_CONST_FN
#undef VKCUDA_FN

#endif
