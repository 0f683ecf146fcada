// CUDA's floating-point functions. The standard headers would take longer to compile than most kernels do.

// Those that the C library has, with the overloads that NVRTC adds.
#define VKCUDA_UNARY(name)                                     \
    extern "C" float name##f(float) noexcept;                  \
    extern "C" double name(double) noexcept;                   \
    __forceinline__ float name(float x) { return name##f(x); } \
    __forceinline__ double name(int x) { return name(double(x)); }
#define VKCUDA_OVERLOADS(name)                                                    \
    __forceinline__ float name(float x, float y) { return name##f(x, y); }        \
    __forceinline__ float name(float x, int y) { return name##f(x, y); }          \
    __forceinline__ float name(int x, float y) { return name##f(x, y); }          \
    __forceinline__ double name(float x, double y) { return name(double(x), y); } \
    __forceinline__ double name(double x, float y) { return name(x, double(y)); } \
    __forceinline__ double name(int x, double y) { return name(double(x), y); }   \
    __forceinline__ double name(double x, int y) { return name(x, double(y)); }
#define VKCUDA_BINARY(name)                          \
    extern "C" float name##f(float, float) noexcept; \
    extern "C" double name(double, double) noexcept; \
    VKCUDA_OVERLOADS(name)
VKCUDA_UNARY(sin) VKCUDA_UNARY(cos) VKCUDA_UNARY(tan) VKCUDA_UNARY(asin) VKCUDA_UNARY(acos) VKCUDA_UNARY(atan)
VKCUDA_UNARY(sinh) VKCUDA_UNARY(cosh) VKCUDA_UNARY(tanh) VKCUDA_UNARY(asinh) VKCUDA_UNARY(acosh) VKCUDA_UNARY(atanh)
VKCUDA_UNARY(exp) VKCUDA_UNARY(exp2) VKCUDA_UNARY(exp10) VKCUDA_UNARY(expm1) VKCUDA_UNARY(sqrt) VKCUDA_UNARY(cbrt)
VKCUDA_UNARY(log) VKCUDA_UNARY(log2) VKCUDA_UNARY(log10) VKCUDA_UNARY(log1p) VKCUDA_UNARY(logb) VKCUDA_UNARY(fabs)
VKCUDA_UNARY(floor) VKCUDA_UNARY(ceil) VKCUDA_UNARY(trunc) VKCUDA_UNARY(round) VKCUDA_UNARY(rint)
VKCUDA_UNARY(nearbyint) VKCUDA_UNARY(erf) VKCUDA_UNARY(erfc) VKCUDA_UNARY(lgamma) VKCUDA_UNARY(tgamma)
VKCUDA_BINARY(pow) VKCUDA_BINARY(atan2) VKCUDA_BINARY(fmod) VKCUDA_BINARY(remainder) VKCUDA_BINARY(hypot)
VKCUDA_BINARY(copysign) VKCUDA_BINARY(fdim) VKCUDA_BINARY(nextafter)
#undef VKCUDA_UNARY
#undef VKCUDA_BINARY

// T is float or double, and F the suffix of its functions.
#define VKCUDA_REAL(T, F)                                                                                  \
    extern "C" {                                                                                           \
    T fma##F(T, T, T) noexcept;                                                                            \
    T ldexp##F(T, int) noexcept;                                                                           \
    T scalbn##F(T, int) noexcept;                                                                          \
    T frexp##F(T, int*) noexcept;                                                                          \
    T modf##F(T, T*) noexcept;                                                                             \
    T remquo##F(T, T, int*) noexcept;                                                                      \
    T scalbln##F(T, long) noexcept;                                                                        \
    T nan##F(const char*) noexcept;                                                                        \
    int ilogb##F(T) noexcept;                                                                              \
    long lrint##F(T) noexcept;                                                                             \
    long lround##F(T) noexcept;                                                                            \
    long long llrint##F(T) noexcept;                                                                       \
    long long llround##F(T) noexcept;                                                                      \
    }                                                                                                      \
    /* The C library's are calls. Like them, these prefer a number to a NaN. */                            \
    __forceinline__ T fmin##F(T x, T y) { return y != y ? x : x < y ? x : y; }                             \
    __forceinline__ T fmax##F(T x, T y) { return y != y ? x : x > y ? x : y; }                             \
    __forceinline__ T min(T x, T y) { return fmin##F(x, y); }                                              \
    __forceinline__ T max(T x, T y) { return fmax##F(x, y); }                                              \
    __forceinline__ T abs(T x) { return fabs##F(x); }                                                      \
    __forceinline__ T rsqrt##F(T x) { return 1 / sqrt##F(x); }                                             \
    __forceinline__ T rcbrt##F(T x) { return 1 / cbrt##F(x); }                                             \
    __forceinline__ T rhypot##F(T x, T y) { return 1 / hypot##F(x, y); }                                   \
    __forceinline__ void sincos##F(T x, T* s, T* c) { *s = sin##F(x), *c = cos##F(x); }                    \
    inline T sinpi##F(T x) { return x == rint##F(x) ? 0 * x : sin(remainder(x, 2.0) * 3.141592653589793); } \
    inline T cospi##F(T x) { return sin((0.5 - fabs(remainder(x, 2.0))) * 3.141592653589793); }            \
    inline void sincospi##F(T x, T* s, T* c) { *s = sinpi##F(x), *c = cospi##F(x); }                       \
    inline T norm3d##F(T x, T y, T z) { return hypot##F(hypot##F(x, y), z); }                              \
    inline T norm4d##F(T x, T y, T z, T w) { return hypot##F(hypot##F(x, y), hypot##F(z, w)); }            \
    inline T rnorm3d##F(T x, T y, T z) { return 1 / norm3d##F(x, y, z); }                                  \
    inline T rnorm4d##F(T x, T y, T z, T w) { return 1 / norm4d##F(x, y, z, w); }                          \
    __forceinline__ bool isnan(T x) { return __builtin_isnan(x); }                                         \
    __forceinline__ bool isinf(T x) { return __builtin_isinf(x); }                                         \
    __forceinline__ bool isfinite(T x) { return __builtin_isfinite(x); }                                   \
    __forceinline__ bool signbit(T x) { return __builtin_signbit(x); }
VKCUDA_REAL(float, f)
VKCUDA_REAL(double, )
#undef VKCUDA_REAL

VKCUDA_OVERLOADS(fmin)
VKCUDA_OVERLOADS(fmax)
#undef VKCUDA_OVERLOADS

__forceinline__ double min(float x, double y) { return fmin(x, y); }
__forceinline__ double min(double x, float y) { return fmin(x, y); }
__forceinline__ double max(float x, double y) { return fmax(x, y); }
__forceinline__ double max(double x, float y) { return fmax(x, y); }
__forceinline__ float fma(float x, float y, float z) { return fmaf(x, y, z); }
__forceinline__ float rsqrt(float x) { return rsqrtf(x); }
__forceinline__ float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
__forceinline__ float modf(float x, float* whole) { return modff(x, whole); }
__forceinline__ void sincos(float x, float* s, float* c) { sincosf(x, s, c); }
__forceinline__ float frexp(float x, int* exponent) { return frexpf(x, exponent); }
__forceinline__ float scalbn(float x, int exponent) { return scalbnf(x, exponent); }
__forceinline__ float rcbrt(float x) { return rcbrtf(x); }
__forceinline__ float sinpi(float x) { return sinpif(x); }
__forceinline__ float cospi(float x) { return cospif(x); }
__forceinline__ void sincospi(float x, float* s, float* c) { sincospif(x, s, c); }
__forceinline__ double fdivide(double x, double y) { return x / y; }
__forceinline__ float fdividef(float x, float y) { return x / y; }

namespace vkcuda_cpu {

// The sine of a number of turns, within 1e-6: a polynomial over the quarter turn on each side of zero.
// Its terms are grouped so that few operations wait for each other.
__forceinline__ float sineOfTurns(float turns) {
    const float around = turns - rintf(turns), from_zero = fabsf(around), from_half = 0.5f - from_zero;
    const float t = from_zero < from_half ? from_zero : from_half, u = t * t, v = u * u;
    const float low = 6.28318516f + u * -41.3416550f, high = 81.6010040f + u * -76.5497802f;
    return copysignf(t, around) * (low + v * (high + v * 39.5366972f));
}

// Keeps the compiler from fusing an operation with the next one.
template <class T> __forceinline__ T rounded(T value) {
    volatile T kept = value;
    return kept;
}

}  // namespace vkcuda_cpu

__forceinline__ float __sinf(float x) { return vkcuda_cpu::sineOfTurns(x * 0.159154943f); }
__forceinline__ float __cosf(float x) { return vkcuda_cpu::sineOfTurns(x * 0.159154943f + 0.25f); }
__forceinline__ void __sincosf(float x, float* s, float* c) { *s = __sinf(x), *c = __cosf(x); }
__forceinline__ float __tanf(float x) { return __sinf(x) / __cosf(x); }
__forceinline__ float __tanhf(float x) { return tanhf(x); }
__forceinline__ float __expf(float x) { return expf(x); }
__forceinline__ float __exp10f(float x) { return exp10f(x); }
__forceinline__ float __logf(float x) { return logf(x); }
__forceinline__ float __log2f(float x) { return log2f(x); }
__forceinline__ float __log10f(float x) { return log10f(x); }
__forceinline__ float __powf(float x, float y) { return x < 0 ? __builtin_nanf("") : powf(x, y); }
__forceinline__ float __fdividef(float x, float y) { return x / y; }
__forceinline__ float __saturatef(float x) { return x = x > 0 ? x : 0, x < 1 ? x : 1; }
__forceinline__ double __dadd_rn(double x, double y) { return vkcuda_cpu::rounded(x) + vkcuda_cpu::rounded(y); }
__forceinline__ double __dsub_rn(double x, double y) { return vkcuda_cpu::rounded(x) - vkcuda_cpu::rounded(y); }
__forceinline__ double __dmul_rn(double x, double y) { return vkcuda_cpu::rounded(x * y); }
__forceinline__ double __ddiv_rn(double x, double y) { return x / vkcuda_cpu::rounded(y); }
__forceinline__ double __fma_rn(double x, double y, double z) { return fma(x, y, z); }
__forceinline__ double __drcp_rn(double x) { return 1 / x; }
__forceinline__ double __dsqrt_rn(double x) { return sqrt(x); }
__forceinline__ float __fmaf_ieee_rn(float x, float y, float z) { return fmaf(x, y, z); }
__forceinline__ float __int2float_rn(int x) { return x; }
__forceinline__ float __uint2float_rn(unsigned x) { return x; }
__forceinline__ float __ll2float_rn(long long x) { return x; }
__forceinline__ float __ull2float_rn(unsigned long long x) { return x; }
__forceinline__ float __double2float_rn(double x) { return x; }
__forceinline__ double __int2double_rn(int x) { return x; }
__forceinline__ double __uint2double_rn(unsigned x) { return x; }
__forceinline__ double __ll2double_rn(long long x) { return x; }
__forceinline__ double __ull2double_rn(unsigned long long x) { return x; }
__forceinline__ float __fadd_rn(float x, float y) { return vkcuda_cpu::rounded(x) + vkcuda_cpu::rounded(y); }
__forceinline__ float __fsub_rn(float x, float y) { return vkcuda_cpu::rounded(x) - vkcuda_cpu::rounded(y); }
__forceinline__ float __fmul_rn(float x, float y) { return vkcuda_cpu::rounded(x * y); }
__forceinline__ float __fdiv_rn(float x, float y) { return x / vkcuda_cpu::rounded(y); }
__forceinline__ float __fmaf_rn(float x, float y, float z) { return fmaf(x, y, z); }
__forceinline__ float __frcp_rn(float x) { return 1 / x; }
__forceinline__ float __fsqrt_rn(float x) { return sqrtf(x); }
__forceinline__ float __frsqrt_rn(float x) { return rsqrt(double(x)); }
