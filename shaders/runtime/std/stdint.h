// <stdint.h> and <cstdint>, with the types that NVIDIA's own headers give them under NVRTC.
#ifndef VKCUDA_STDINT_H
#define VKCUDA_STDINT_H

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;
typedef long long intptr_t;
typedef unsigned long long uintptr_t;
typedef long long intmax_t;
typedef unsigned long long uintmax_t;

#define VKCUDA_WIDTH(bits)                                                                           \
    typedef int##bits##_t int_least##bits##_t;                                                       \
    typedef uint##bits##_t uint_least##bits##_t;                                                     \
    typedef int##bits##_t int_fast##bits##_t;                                                        \
    typedef uint##bits##_t uint_fast##bits##_t;                                                      \
    namespace std {                                                                                  \
    using ::int##bits##_t, ::int_least##bits##_t, ::int_fast##bits##_t;                              \
    using ::uint##bits##_t, ::uint_least##bits##_t, ::uint_fast##bits##_t;                           \
    }
VKCUDA_WIDTH(8) VKCUDA_WIDTH(16) VKCUDA_WIDTH(32) VKCUDA_WIDTH(64)
#undef VKCUDA_WIDTH

namespace std {
using ::intmax_t, ::intptr_t, ::ptrdiff_t, ::size_t, ::uintmax_t, ::uintptr_t;
}

#define INT8_MIN (-128)
#define INT16_MIN (-32768)
#define INT32_MIN (-2147483647 - 1)
#define INT64_MIN (-9223372036854775807LL - 1)
#define INT8_MAX 127
#define INT16_MAX 32767
#define INT32_MAX 2147483647
#define INT64_MAX 9223372036854775807LL
#define UINT8_MAX 255
#define UINT16_MAX 65535
#define UINT32_MAX 4294967295U
#define UINT64_MAX 18446744073709551615ULL
#define SIZE_MAX 18446744073709551615UL
#define PTRDIFF_MAX INT64_MAX
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INT8_C(value) value
#define INT16_C(value) value
#define INT32_C(value) value
#define INT64_C(value) value##LL
#define UINT8_C(value) value
#define UINT16_C(value) value
#define UINT32_C(value) value##U
#define UINT64_C(value) value##ULL

#endif
