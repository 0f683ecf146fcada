// CUDA's texture functions, in both call forms.

namespace vkcuda_cpu {

// The type of one element of a scalar or a vector.
template <class T> auto elementOf(T vector, int) -> decltype(vector.x);
template <class T> T elementOf(T scalar, long);

template <class T> __forceinline__ T resultAs(Words texel) {
    using Element = decltype(elementOf(T{}, 0));
    static_assert(sizeof(Element) <= 4 && sizeof(T) != 3 * sizeof(Element),
                  "a texture returns 1, 2 or 4 elements of at most 32 bits");
    const Element elements[] = {bits<Element>(texel.word[0]), bits<Element>(texel.word[1]),
                                bits<Element>(texel.word[2]), bits<Element>(texel.word[3])};
    return argument<T>(elements);
}

inline float3 flatStep(float step) { return {step, 0, 0}; }
inline float3 flatStep(float2 step) { return {step.x, step.y, 0}; }
inline float3 flatStep(float4 step) { return {step.x, step.y, step.z}; }

}  // namespace vkcuda_cpu

#define VKCUDA_TEXTURE(name, words, ...)                                                    \
    template <class T> inline T name(cudaTextureObject_t texture, __VA_ARGS__) {            \
        return vkcuda_cpu::resultAs<T>(vkcuda_cpu::words);                                  \
    }                                                                                       \
    template <class T> inline void name(T* result, cudaTextureObject_t texture, __VA_ARGS__) { \
        *result = vkcuda_cpu::resultAs<T>(vkcuda_cpu::words);                               \
    }

// The plain, Lod and Grad functions of one shape. STEP turns a gradient into a step across the image.
#define VKCUDA_SHAPE(S, site, Gradient, STEP, ...)                                                               \
    VKCUDA_TEXTURE(tex##S, sample(texture, vkcuda_cpu::site, 0), __VA_ARGS__)                                    \
    VKCUDA_TEXTURE(tex##S##Lod, sample(texture, vkcuda_cpu::site, level), __VA_ARGS__, float level)              \
    VKCUDA_TEXTURE(tex##S##Grad, sample(texture, vkcuda_cpu::site, vkcuda_cpu::lodOf(texture, STEP(dx), STEP(dy))), \
                   __VA_ARGS__, Gradient dx, Gradient dy)
#define VKCUDA_FLAT(step) vkcuda_cpu::flatStep(step)
#define VKCUDA_CUBE(step) vkcuda_cpu::cubeStep(x, y, z, step)

VKCUDA_SHAPE(1D, flatSite(texture, 1, x, 0, 0, 0), float, VKCUDA_FLAT, float x)
VKCUDA_SHAPE(2D, flatSite(texture, 2, x, y, 0, 0), float2, VKCUDA_FLAT, float x, float y)
VKCUDA_SHAPE(3D, flatSite(texture, 3, x, y, z, 0), float4, VKCUDA_FLAT, float x, float y, float z)
VKCUDA_SHAPE(1DLayered, flatSite(texture, 1, x, 0, 0, layer), float, VKCUDA_FLAT, float x, int layer)
VKCUDA_SHAPE(2DLayered, flatSite(texture, 2, x, y, 0, layer), float2, VKCUDA_FLAT, float x, float y, int layer)
VKCUDA_SHAPE(Cubemap, cubeSite(texture, x, y, z, 0), float4, VKCUDA_CUBE, float x, float y, float z)
VKCUDA_SHAPE(CubemapLayered, cubeSite(texture, x, y, z, layer), float4, VKCUDA_CUBE,
             float x, float y, float z, int layer)
VKCUDA_TEXTURE(tex1Dfetch, fetchByIndex(texture, x), int x)
VKCUDA_TEXTURE(tex2Dgather, gather(texture, x, y, channel), float x, float y, int channel = 0)

#undef VKCUDA_CUBE
#undef VKCUDA_FLAT
#undef VKCUDA_SHAPE
#undef VKCUDA_TEXTURE
