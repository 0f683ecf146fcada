// <cuda_fp16.h>, for the back ends that lack the toolkit.
#ifndef __CUDA_FP16_H__
#define __CUDA_FP16_H__

#define VKCUDA_SMALL __half
#define VKCUDA_NAME half
#define VKCUDA_MANTISSA 10
#include <vkcuda/toolkit/small_float.h>

typedef __half half, __nv_half, nv_half;
typedef __half2 half2, __nv_half2, nv_half2;

#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)

#endif
