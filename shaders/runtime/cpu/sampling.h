// A texture unit in software, after the "Texture Fetching" appendix of CUDA's programming guide and, where that is
// silent, after readings from an H100.
// Texels travel as four words, which hold floats unless the format is read as integers.

namespace vkcuda_cpu {

enum class Address : unsigned { Wrap, Clamp, Mirror, Border };
enum class Channel : unsigned { Unorm8, Snorm8, Srgb8, Unorm16, Snorm16, Half, Uint8, Sint8, Uint16, Sint16, Word };

struct Words {
    unsigned word[4];
};

// What a texture object points to. It mirrors src/backend/cpu/texture.rs.
struct Texture {
    const vkcuda_pitched::Surface* levels;
    const float* srgb_table;
    unsigned level_count, channels, texel_shift;
    Channel channel;
    Address address[3];
    Words border;
    bool blends_texels, blends_levels, normalised;
};

inline const Texture& textureOf(cudaTextureObject_t object) {
    if (!object) trap("a read of a null texture");
    return *reinterpret_cast<const Texture*>(object);
}

inline unsigned halfToFloatBits(unsigned half) {
    const unsigned magnitude = (half & 0x7fff) << 13, sign = (half & 0x8000) << 16;
    if (magnitude >= 0x0f800000) return sign | magnitude | 0x7f800000;
    return sign | bits<unsigned>(bits<float>(magnitude) * 0x1p112f);
}

template <int Top> inline float normalised(int code, unsigned) { return max(code, -Top) * (1.0 / Top); }

template <class Stored, class Convert>
__forceinline__ Words convertChannels(const Texture& texture, const char* texel, Convert convert) {
    Words result = {};
    for (unsigned i = 0; i < 4; i++)
        if (i < texture.channels)
            result.word[i] = bits<unsigned>(convert(reinterpret_cast<const Stored*>(texel)[i], i));
    return result;
}

// A negative index stands for the border.
inline Words fetch(const Texture& t, const vkcuda_pitched::Surface& level, int x, int y, int z) {
    if ((x | y | z) < 0) return t.border;
    const char* at = level.base + z * level.slice_pitch + y * level.row_pitch + (size_t(x) << t.texel_shift);
    const auto same = [](int code, unsigned) { return code; };
    const auto half = [](int code, unsigned) { return halfToFloatBits(code); };
    const auto srgb = [&](int code, unsigned i) { return i < 3 ? t.srgb_table[code] : normalised<255>(code, i); };
    switch (t.channel) {
    case Channel::Unorm8: return convertChannels<unsigned char>(t, at, normalised<255>);
    case Channel::Unorm16: return convertChannels<unsigned short>(t, at, normalised<65535>);
    case Channel::Snorm8: return convertChannels<signed char>(t, at, normalised<127>);
    case Channel::Snorm16: return convertChannels<short>(t, at, normalised<32767>);
    case Channel::Srgb8: return convertChannels<unsigned char>(t, at, srgb);
    case Channel::Half: return convertChannels<unsigned short>(t, at, half);
    case Channel::Uint8: return convertChannels<unsigned char>(t, at, same);
    case Channel::Sint8: return convertChannels<signed char>(t, at, same);
    case Channel::Uint16: return convertChannels<unsigned short>(t, at, same);
    case Channel::Sint16: return convertChannels<short>(t, at, same);
    default: return convertChannels<int>(t, at, same);
    }
}

inline int addressed(long long index, int size, Address mode) {
    if (index >= 0 && index < size) return index;
    if (mode == Address::Border) return -1;
    if (mode == Address::Clamp) return index < 0 ? 0 : size - 1;
    const long long period = mode == Address::Wrap ? size : 2ll * size, phase = (index % period + period) % period;
    return phase < size ? phase : period - 1 - phase;
}

// The two texels around a coordinate, and the second one's weight in 256ths.
struct Pair {
    int index[2];
    int weight;
};

inline Pair pairAround(const Texture& texture, int axis, float coordinate, int size, bool blends) {
    const float finite = coordinate == coordinate ? max(min(coordinate, 0x1p24f), -0x1p24f) : 0;
    const double texels = texture.normalised ? double(finite) * size : finite;
    const long long fixed = blends ? floor(texels * 256 - 127.5) : floor(texels) * 256;
    const Address mode = texture.address[axis];
    return {{addressed(fixed >> 8, size, mode), addressed((fixed >> 8) + 1, size, mode)}, int(fixed & 255)};
}

inline void accumulate(Words& sum, Words texel, float weight) {
    for (int i = 0; i < 4; i++)
        sum.word[i] = bits<unsigned>(bits<float>(sum.word[i]) + weight * bits<float>(texel.word[i]));
}

// Where a read goes: `axes` coordinates within `slice`, or through the slices where there are three.
struct Site {
    int axes;
    float at[3];
    int slice;
};

inline Site flatSite(cudaTextureObject_t object, int axes, float x, float y, float z, int layer) {
    return {axes, {x, y, z}, int(min(unsigned(layer), textureOf(object).levels->slices - 1))};
}

__attribute__((noinline)) inline Words sampleLevel(const Texture& texture, const Site& site, unsigned index) {
    const vkcuda_pitched::Surface& level = texture.levels[index];
    const unsigned size[3] = {level.row_bytes >> texture.texel_shift, level.height, level.slices};
    Pair pair[3] = {{}, {}, {{site.slice}}};
    for (int axis = 0; axis < site.axes; axis++)
        pair[axis] = pairAround(texture, axis, site.at[axis], size[axis], texture.blends_texels);
    const auto [x, y, z] = pair;
    Words sum = {};
    // Texels of no weight are left out, so that an infinite one does not spoil its neighbours.
    for (int k = 0; k <= (z.weight != 0); k++)
        for (int j = 0; j <= (y.weight != 0); j++)
            for (int i = 0; i <= (x.weight != 0); i++) {
                const Words texel = fetch(texture, level, x.index[i], y.index[j], z.index[k]);
                const int weight = (i ? x.weight : 256 - x.weight) * (j ? y.weight : 256 - y.weight) *
                                   (k ? z.weight : 256 - z.weight);
                if (weight == 1 << 24) return texel;
                accumulate(sum, texel, weight * 0x1p-24f);
            }
    return sum;
}

typedef float Floats __attribute__((vector_size(16)));
typedef int Ints __attribute__((vector_size(16)));
typedef unsigned short Halves __attribute__((vector_size(8)));

// A texel of 16-bit or 32-bit floats. No step makes a subnormal float, which would cost a hundred cycles.
__forceinline__ Floats loadFloats(const Texture& texture, const char* at) {
    if (texture.channel == Channel::Word) {
        const float* v = reinterpret_cast<const float*>(at);
        return texture.channels == 4 ? Floats{v[0], v[1], v[2], v[3]} : Floats{v[0], texture.channels == 2 ? v[1] : 0};
    }
    const unsigned long long packed = texture.channels == 4   ? *reinterpret_cast<const unsigned long long*>(at)
                                      : texture.channels == 2 ? *reinterpret_cast<const unsigned*>(at)
                                                              : *reinterpret_cast<const unsigned short*>(at);
    const Ints half = __builtin_convertvector(Halves(packed), Ints), magnitude = half & 0x7fff;
    const Ints normal = (magnitude << 13) + (112 << 23) + ((magnitude >= 0x7c00) & 112 << 23);
    const Ints small = Ints(__builtin_convertvector(magnitude, Floats) * 0x1p-24f), is_small = magnitude < 0x400;
    return Floats((is_small & small) | (~is_small & normal) | (half & 0x8000) << 16);
}

// The common case of sampleLevel, made faster: a blend of floats that touches no edge.
template <int Axes>
__attribute__((noinline)) Words blendFloats(const Texture& texture, const Site& site, unsigned index) {
    const vkcuda_pitched::Surface& level = texture.levels[index];
    const unsigned size[3] = {level.row_bytes >> texture.texel_shift, level.height, level.slices};
    const size_t stride[3] = {size_t(1) << texture.texel_shift, level.row_pitch, level.slice_pitch};
    const char* first = level.base + site.slice * stride[2];
    int weights[3] = {};
    for (int axis = 0; axis < Axes; axis++) {
        const double at = double(site.at[axis]) * (texture.normalised ? size[axis] * 256.0 : 256) - 127.5;
        if (!(at >= 0 && at < (size[axis] - 1) * 256.0)) return sampleLevel(texture, site, index);
        const long long fixed = at;
        first += (fixed >> 8) * stride[axis], weights[axis] = fixed & 255;
    }
    if (!(weights[0] | weights[1] | weights[2])) return bits<Words>(loadFloats(texture, first));
    Floats sum = {};
#pragma GCC unroll 8
    for (int corner = 0; corner < 1 << Axes; corner++) {
        const char* at = first;
        int weight = 1;
        for (int axis = 0; axis < Axes; axis++) {
            at += (corner >> axis & 1) * stride[axis];
            weight *= corner >> axis & 1 ? weights[axis] : 256 - weights[axis];
        }
        sum += Floats(Ints(loadFloats(texture, at)) & -(weight != 0)) * (weight * (1.0f / (1 << 8 * Axes)));
    }
    return bits<Words>(sum);
}

__forceinline__ Words readLevel(const Texture& texture, const Site& site, unsigned index) {
    const bool has_floats = texture.channel == Channel::Half || texture.channel == Channel::Word;
    if (!has_floats || !texture.blends_texels || site.axes == 1) return sampleLevel(texture, site, index);
    return site.axes == 2 ? blendFloats<2>(texture, site, index) : blendFloats<3>(texture, site, index);
}

__forceinline__ Words sample(cudaTextureObject_t object, const Site& site, float lod) {
    const Texture& texture = textureOf(object);
    const int fixed = lod > 0 ? min(lod, float(texture.level_count - 1)) * 256 : 0;
    if (!texture.blends_levels || fixed % 256 == 0) return readLevel(texture, site, (fixed + 128) / 256);
    Words sum = {};
    accumulate(sum, readLevel(texture, site, fixed / 256), 1 - fixed % 256 / 256.0f);
    accumulate(sum, readLevel(texture, site, fixed / 256 + 1), fixed % 256 / 256.0f);
    return sum;
}

// The hardware's estimate of a length.
inline float roughLength(float x, float y, float z) {
    const float a = fabsf(x), b = fabsf(y), c = fabsf(z), most = max(a, max(b, c)), least = min(a, min(b, c));
    return most + (a + b + c - most - least) * (11.0f / 32) + least / 4;
}

// The level at which the longest step spans one texel, among two steps in the coordinates and their two diagonals.
inline float lodOf(cudaTextureObject_t object, float3 dx, float3 dy) {
    const Texture& texture = textureOf(object);
    const vkcuda_pitched::Surface& top = *texture.levels;
    const float width = top.row_bytes >> texture.texel_shift, height = top.height, depth = top.slices;
    const auto length = [&](float a, float b) {
        const float3 step = {a * dx.x + b * dy.x, a * dx.y + b * dy.y, a * dx.z + b * dy.z};
        return roughLength(step.x * width, step.y * height, step.z * depth);
    };
    return log2f(max(max(length(1, 0), length(0, 1)), max(length(1, 1), length(1, -1)) * (11.0f / 16)));
}

inline int faceOf(float x, float y, float z) {
    if (fabsf(z) >= fabsf(x) && fabsf(z) >= fabsf(y)) return 4 + (z < 0);
    return fabsf(y) >= fabsf(x) ? 2 + (y < 0) : x < 0;
}

// A direction in a face's own axes: across it, down it, and towards it.
inline float3 onFace(int face, float x, float y, float z) {
    const float3 faces[] = {{-z, -y, x}, {z, -y, -x}, {x, z, y}, {x, -z, -y}, {x, -y, z}, {-x, -y, -z}};
    return faces[face];
}

inline Site cubeSite(cudaTextureObject_t object, float x, float y, float z, int cube) {
    const int face = faceOf(x, y, z), cubes = max(textureOf(object).levels->slices / 6, 1u);
    const float3 p = onFace(face, x, y, z);
    return flatSite(object, 2, (p.x / p.z + 1) / 2, (p.y / p.z + 1) / 2, 0, min(unsigned(cube), cubes - 1) * 6 + face);
}

// How far a step in the direction moves the coordinates on its face, with the neighbouring faces folded flat.
inline float3 cubeStep(float x, float y, float z, float4 step) {
    const int face = faceOf(x, y, z);
    const float3 from = onFace(face, x, y, z), to = onFace(face, x + step.x, y + step.y, z + step.z);
    const float major = max(fabsf(to.x), max(fabsf(to.y), fabsf(to.z))), past_edge = 1 - to.z / major;
    float across = to.x / major, down = to.y / major;
    float& crossing = fabsf(down) > fabsf(across) ? down : across;
    crossing += copysignf(past_edge, crossing);
    return {(across - from.x / from.z) / 2, (down - from.y / from.z) / 2, 0};
}

inline Words fetchByIndex(cudaTextureObject_t object, int x) {
    const Texture& texture = textureOf(object);
    const bool inside = unsigned(x) < texture.levels->row_bytes >> texture.texel_shift;
    return inside ? fetch(texture, *texture.levels, x, 0, 0) : Words{};
}

// One channel of the four texels that a blend would use, anticlockwise from the bottom left.
inline Words gather(cudaTextureObject_t object, float u, float v, int channel) {
    const Texture& texture = textureOf(object);
    const vkcuda_pitched::Surface& level = *texture.levels;
    const Pair x = pairAround(texture, 0, u, level.row_bytes >> texture.texel_shift, true);
    const Pair y = pairAround(texture, 1, v, level.height, true);
    const auto at = [&](int i, int j) { return fetch(texture, level, x.index[i], y.index[j], 0).word[channel & 3]; };
    return {{at(0, 1), at(1, 1), at(1, 0), at(0, 0)}};
}

}  // namespace vkcuda_cpu
