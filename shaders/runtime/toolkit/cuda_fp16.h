// <cuda_fp16.h>, for the back ends that lack the toolkit.
#ifndef __CUDA_FP16_H__
#define __CUDA_FP16_H__

#ifdef VKCUDA_HIP
// HIP's compiler has the types and most of their functions built in.
#include <vkcuda/toolkit/small_float_base.h>
__device__ inline __half atomicAdd(__half* address, __half value) { return vkcuda_small::addAtomically(address, value); }
__device__ inline __half2 atomicAdd(__half2* address, __half2 value) { return vkcuda_small::addAtomically(address, value); }
#define VKCUDA_SHUFFLE(name, Lane)                                                                          \
    __device__ inline __half2 name(unsigned mask, __half2 a, Lane lane, int width = 32) {                   \
        return {__half(name(mask, __low2float(a), lane, width)), __half(name(mask, __high2float(a), lane, width))}; \
    }                                                                                                       \
    __device__ inline __half name(unsigned mask, __half a, Lane lane, int width = 32) { return name(mask, float(a), lane, width); }
VKCUDA_SHUFFLE(__shfl_sync, int) VKCUDA_SHUFFLE(__shfl_up_sync, unsigned)
VKCUDA_SHUFFLE(__shfl_xor_sync, int) VKCUDA_SHUFFLE(__shfl_down_sync, unsigned)
#undef VKCUDA_SHUFFLE
#else
#define VKCUDA_SMALL __half
#define VKCUDA_NAME half
#define VKCUDA_MANTISSA 10
#include <vkcuda/toolkit/small_float.h>
#endif

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)

#endif
