// What halves and bfloat16s share.
#ifndef VKCUDA_SMALL_FLOAT_BASE_H
#define VKCUDA_SMALL_FLOAT_BASE_H

#include <vkcuda/std/numeric_limits.h>

namespace vkcuda_small {

template <int Mantissa> __device__ inline unsigned short narrow(double value, cudaRoundMode mode = cudaRoundNearest) {
    constexpr unsigned long long ONE = 1, INFINITE = 0x8000 - (1 << Mantissa);
    const unsigned long long bits = __double_as_longlong(value), sign = bits >> 48 & 0x8000;
    if (value != value) return 0x7fff;
    if (value == 0 || isinf(value)) return sign | (value == 0 ? 0 : INFINITE);
    const int exponent = int(bits >> 52 & 0x7ff) - 1024 + (1 << (14 - Mantissa));
    const int dropped = min(62, 52 - Mantissa + max(0, 1 - exponent));
    const unsigned long long whole = (bits & ((ONE << 52) - 1)) | ONE << 52, half = ONE << (dropped - 1);
    const unsigned long long kept = whole >> dropped, rest = whole & (2 * half - 1);
    const bool is_nearest = mode == cudaRoundNearest, is_outward = mode == (sign ? cudaRoundMinInf : cudaRoundPosInf);
    const bool goes_up = is_nearest ? rest + (kept & 1) > half : is_outward && rest;
    const unsigned long long code = (ONE * max(0, exponent - 1) << Mantissa) + kept + goes_up;
    return sign | (code < INFINITE ? code : INFINITE - !(is_nearest || is_outward));
}

template <int Mantissa> __device__ inline float widen(unsigned code) {
    if (Mantissa == 7) return __uint_as_float(code << 16);
    const unsigned magnitude = (code & 0x7fff) << 13, sign = (code & 0x8000) << 16;
    if (magnitude >= 0x0f800000) return __uint_as_float(sign | magnitude | 0x7f800000);
    return __uint_as_float(sign | __float_as_uint(__uint_as_float(magnitude) * 0x1p112f));
}

template <class Integer> __device__ inline Integer saturate(float whole) {
    using Limits = std::numeric_limits<Integer>;
    if (whole != whole) return sizeof(Integer) == 8 ? Integer(1ull << 63) : 0;
    return whole >= float(Limits::max()) ? Limits::max() : whole <= float(Limits::min()) ? Limits::min() : Integer(whole);
}

// Adds to a value of 2 or 4 bytes, through the word that holds it.
template <class T> __device__ inline T addAtomically(T* address, T value) {
    unsigned* word = reinterpret_cast<unsigned*>(reinterpret_cast<size_t>(address) & ~size_t(3));
    const size_t offset = reinterpret_cast<size_t>(address) & 3;
    for (unsigned seen = *word;;) {
        unsigned expected = seen, wanted = seen;
        T old;
        __builtin_memcpy(&old, (char*)&seen + offset, sizeof(T));
        const T changed = old + value;
        __builtin_memcpy((char*)&wanted + offset, &changed, sizeof(T));
        if ((seen = atomicCAS(word, expected, wanted)) == expected) return old;
    }
}

}  // namespace vkcuda_small

#define VKCUDA_PASTE(a, b, c) a##b##c
#define VKCUDA_JOIN(a, b, c) VKCUDA_PASTE(a, b, c)

#endif
