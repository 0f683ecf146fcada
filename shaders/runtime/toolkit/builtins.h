// Types and functions that NVRTC has with no #include, for the back ends that lack it.

#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 0
#define CUDART_VERSION 12000
#define __CUDA_ARCH__ 750
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#define __VECTOR_TYPES_H__
#define __builtin_align__(bytes) __align__(bytes)
#define __grid_constant__

// For <math.h> and <limits>.
#define vkcuda_infinity __builtin_inff()
#define vkcuda_nan __builtin_nanf("")

namespace std {

template <class T> class initializer_list {
    const T* first = nullptr;
    size_t count = 0;

public:
    constexpr size_t size() const { return count; }
    constexpr const T* begin() const { return first; }
    constexpr const T* end() const { return first + count; }
};

}  // namespace std

namespace vkcuda_builtins {

template <class T> struct Unreferenced { using Type = T; };
template <class T> struct Unreferenced<T&> { using Type = T; };
template <class T> struct Unreferenced<T&&> { using Type = T; };
template <class T> using Plain = typename Unreferenced<T>::Type;

namespace for_std {
using std::initializer_list;
template <class T> constexpr Plain<T>&& move(T&& value) noexcept { return static_cast<Plain<T>&&>(value); }
template <class T> constexpr T&& forward(Plain<T>& value) noexcept { return static_cast<T&&>(value); }
template <class T> constexpr T&& forward(Plain<T>&& value) noexcept { return static_cast<T&&>(value); }
}  // namespace for_std

}  // namespace vkcuda_builtins

// The runtime's types, as far as headers that are shared with host code name them.
enum cudaError { cudaSuccess, cudaErrorInvalidValue, cudaErrorMemoryAllocation };
typedef cudaError cudaError_t;
enum cudaMemcpyKind {
    cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault
};
enum cudaRoundMode { cudaRoundNearest, cudaRoundZero, cudaRoundPosInf, cudaRoundMinInf };
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
typedef struct cudaArray* cudaArray_t;
typedef struct cudaMipmappedArray* cudaMipmappedArray_t;
typedef struct cudaGraphicsResource* cudaGraphicsResource_t;
typedef struct CUexternalMemory_st* cudaExternalMemory_t;
typedef struct CUexternalSemaphore_st* cudaExternalSemaphore_t;
enum cudaChannelFormatKind { cudaChannelFormatKindSigned, cudaChannelFormatKindUnsigned, cudaChannelFormatKindFloat };
enum cudaTextureReadMode { cudaReadModeElementType, cudaReadModeNormalizedFloat };
enum cudaTextureFilterMode { cudaFilterModePoint, cudaFilterModeLinear };
enum cudaTextureAddressMode { cudaAddressModeWrap, cudaAddressModeClamp, cudaAddressModeMirror, cudaAddressModeBorder };
struct cudaChannelFormatDesc { int x, y, z, w; cudaChannelFormatKind f; };
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };
struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };

namespace vkcuda_builtins {

// Where the source calls for a barrier.
struct Caller {
    const char* file;
    unsigned line;
};
#define VKCUDA_CALLER ::vkcuda_builtins::Caller caller = {__builtin_FILE(), __builtin_LINE()}

// Each back end defines these.
__device__ inline void syncBlock(Caller);
__device__ inline void syncGrid(Caller);

}  // namespace vkcuda_builtins
