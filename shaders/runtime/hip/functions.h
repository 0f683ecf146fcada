// CUDA's functions that HIP lacks, or gives another meaning.

namespace vkcuda_hip {

// Host memory that all of a device's modules share. It mirrors src/backend/hip/trap.rs.
struct TrapReport {
    unsigned trapped;
    char reason[124];
};

}  // namespace vkcuda_hip

extern "C" {
// Set when the module is loaded.
__device__ volatile vkcuda_hip::TrapReport* vkcuda_trap_report;
__device__ unsigned vkcuda_trap_claimed;
}

// A real trap would make ROCm abort the process. This one leaves a report and ends the wavefront.
__device__ inline void vkcuda_pitched::trap(const char* reason) {
    volatile vkcuda_hip::TrapReport* report = vkcuda_trap_report;
    report->trapped = 1;
    if (atomicExch(&vkcuda_trap_claimed, 1u) == 0)
        for (unsigned at = 0; at < sizeof report->reason && reason[at]; at++) report->reason[at] = reason[at];
    __threadfence_system();
    __builtin_amdgcn_endpgm();
}

using namespace vkcuda_pitched::functions;

namespace vkcuda_hip {

// HIP passes NaN through the first, and leaves the others undefined out of range.
__device__ inline float saturate(float x) { return x > 0 ? (x < 1 ? x : 1) : 0; }
__device__ inline unsigned toUnsigned(float x) { return x >= 4294967296.0f ? ~0u : x > 0 ? unsigned(rintf(x)) : 0; }
__device__ inline int toInt(float x) {
    return x >= 2147483648.0f ? 0x7fffffff : x > -2147483648.0f ? int(rintf(x)) : x < 0 ? -0x7fffffff - 1 : 0;
}

template <class T> __device__ inline T loadConstant(const T* address) { return *address; }

// The type of one element of a scalar or a vector.
template <class T> __device__ auto elementOf(T vector, int) -> decltype(vector.x);
template <class T> __device__ T elementOf(T scalar, long);

// HIP returns four 32-bit words whatever the format, and does not convert them.
template <class T> __device__ inline T resultAs(float4 texel) {
    using Element = decltype(elementOf(T{}, 0));
    static_assert(sizeof(Element) <= 4 && sizeof(T) != 3 * sizeof(Element),
                  "a texture returns 1, 2 or 4 elements of at most 32 bits");
    const float words[] = {texel.x, texel.y, texel.z, texel.w};
    T result;
    for (unsigned at = 0; at < sizeof(T) / sizeof(Element); at++)
        __builtin_memcpy((char*)&result + at * sizeof(Element), &words[at], sizeof(Element));
    return result;
}

__device__ inline float4 otherShape() { vkcuda_pitched::trap("a texture read of a shape that HIP does not share"); }

#if __HIP_NO_IMAGE_SUPPORT
// No texture can be created on such a device, but a file that has other kernels too must still compile.
__device__ inline float4 fetch(cudaTextureObject_t, int) { vkcuda_pitched::trap("this GPU has no texture units"); }
__device__ inline float4 sample(cudaTextureObject_t texture, float, float) { return fetch(texture, 0); }
#else
__device__ inline hipTextureObject_t textureOf(cudaTextureObject_t texture) {
    if (!texture) vkcuda_pitched::trap("a read of a null texture");
    return (hipTextureObject_t)texture;
}
__device__ inline float4 fetch(cudaTextureObject_t texture, int x) { return tex1Dfetch<float4>(textureOf(texture), x); }
__device__ inline float4 sample(cudaTextureObject_t texture, float x, float y) {
    return tex2D<float4>(textureOf(texture), x, y);
}
#endif

}  // namespace vkcuda_hip

#define VKCUDA_TEXTURE(name, texel, ...)                                                                 \
    template <class T> __device__ inline T name(cudaTextureObject_t texture, __VA_ARGS__) {              \
        return vkcuda_hip::resultAs<T>(vkcuda_hip::texel);                                               \
    }                                                                                                    \
    template <class T> __device__ inline void name(T* result, cudaTextureObject_t texture, __VA_ARGS__) { \
        *result = vkcuda_hip::resultAs<T>(vkcuda_hip::texel);                                            \
    }

// A texture has one level, so the Lod and Grad forms read what the plain one does. On gfx90a HIP's own do nothing.
#define VKCUDA_SHAPE(S, texel, Gradient, ...)                    \
    VKCUDA_TEXTURE(tex##S, texel, __VA_ARGS__)                   \
    VKCUDA_TEXTURE(tex##S##Lod, texel, __VA_ARGS__, float)       \
    VKCUDA_TEXTURE(tex##S##Grad, texel, __VA_ARGS__, Gradient, Gradient)

VKCUDA_TEXTURE(tex1Dfetch, fetch(texture, x), int x)
VKCUDA_SHAPE(2D, sample(texture, x, y), vkcuda_float2, float x, float y)
VKCUDA_SHAPE(1D, otherShape(), float, float)
VKCUDA_SHAPE(3D, otherShape(), vkcuda_float4, float, float, float)
VKCUDA_SHAPE(1DLayered, otherShape(), float, float, int)
VKCUDA_SHAPE(2DLayered, otherShape(), vkcuda_float2, float, float, int)
VKCUDA_SHAPE(Cubemap, otherShape(), vkcuda_float4, float, float, float)
VKCUDA_SHAPE(CubemapLayered, otherShape(), vkcuda_float4, float, float, float, int)
#undef VKCUDA_SHAPE
#undef VKCUDA_TEXTURE

template <class T> __device__ T tex2Dgather(cudaTextureObject_t, float, float, int = 0) {
    static_assert(sizeof(T) == 0, "the HIP back end has no tex2Dgather, which needs an array");
}

#define __saturatef vkcuda_hip::saturate
#define __float2uint_rn vkcuda_hip::toUnsigned
#define __float2int_rn vkcuda_hip::toInt
#define __ldg vkcuda_hip::loadConstant
#define __trap() vkcuda_pitched::trap("__trap()")

// Never inlined, so that src/backend/hip/module.rs finds it among a code object's symbols.
[[noreturn]] __attribute__((noinline)) __device__ inline void vkcuda_failed_assert(const char* reason) {
    vkcuda_pitched::trap(reason);
}

#undef assert
#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) ((__VA_ARGS__) ? (void)0 : vkcuda_failed_assert("a failed assert(" #__VA_ARGS__ ")"))
#endif

#ifdef __HIPCC_RTC__
__device__ inline void* operator new(size_t, void* place) noexcept { return place; }
#endif

// A wavefront has 32 or 64 lanes that run in step. CUDA's warp is each 32 of them.
namespace vkcuda_builtins {

__device__ inline unsigned activeLanes(Caller) { return __ballot(1) >> (__lane_id() & 32); }

struct Lanes {
    unsigned long long own;
    unsigned present;

    __device__ unsigned long long of(unsigned lane) const { return __shfl(own, lane, 32); }
};

__device__ inline Lanes exchange(unsigned mask, unsigned long long value, Caller caller) {
    __threadfence_block();
    return {value, mask & activeLanes(caller)};
}

__device__ inline void syncBlock(Caller) { __syncthreads(); }
__device__ inline void syncGrid(Caller) { __ockl_grid_sync(); }

}  // namespace vkcuda_builtins

// HIP has other things under these names.
#undef std
#define abort vkcuda_abort
#define warpSize 32
#define std vkcuda_std
#define cooperative_groups vkcuda_cooperative_groups
#define __activemask vkcuda_activemask
#define __syncwarp vkcuda_syncwarp
#define __ballot_sync vkcuda_ballot_sync
#define __any_sync vkcuda_any_sync
#define __all_sync vkcuda_all_sync
#define __uni_sync vkcuda_uni_sync
#define __match_any_sync vkcuda_match_any_sync
#define __match_all_sync vkcuda_match_all_sync
#define __shfl_sync vkcuda_shfl_sync
#define __shfl_up_sync vkcuda_shfl_up_sync
#define __shfl_down_sync vkcuda_shfl_down_sync
#define __shfl_xor_sync vkcuda_shfl_xor_sync
#define __reduce_add_sync vkcuda_reduce_add_sync
#define __reduce_min_sync vkcuda_reduce_min_sync
#define __reduce_max_sync vkcuda_reduce_max_sync
#define __reduce_and_sync vkcuda_reduce_and_sync
#define __reduce_or_sync vkcuda_reduce_or_sync
#define __reduce_xor_sync vkcuda_reduce_xor_sync

// As on the other back ends, a function needs no __device__.
#pragma clang force_cuda_host_device begin
