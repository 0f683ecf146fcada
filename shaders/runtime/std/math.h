// <math.h> and <cmath>. The compiler has the functions already; this adds the constants and C++'s overloads.
#ifndef VKCUDA_MATH_H
#define VKCUDA_MATH_H

#include <vkcuda/std/type_traits.h>

#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#define INFINITY ((float)vkcuda_infinity)
#define NAN ((float)vkcuda_nan)
#define HUGE_VALF ((float)vkcuda_infinity)
#define HUGE_VAL ((double)vkcuda_infinity)
#define MAXFLOAT 0x1.fffffep127f
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4

template <class T> int fpclassify(T x) {
    const double least = sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022, value = x;
    return isnan(value) ? FP_NAN : isinf(value) ? FP_INFINITE : x == 0 ? FP_ZERO : fabs(value) < least ? FP_SUBNORMAL : FP_NORMAL;
}
template <class T> bool isnormal(T x) { return fpclassify(x) == FP_NORMAL; }
template <class A, class B> bool isgreater(A a, B b) { return a > b; }
template <class A, class B> bool isgreaterequal(A a, B b) { return a >= b; }
template <class A, class B> bool isless(A a, B b) { return a < b; }
template <class A, class B> bool islessequal(A a, B b) { return a <= b; }
template <class A, class B> bool islessgreater(A a, B b) { return a < b || a > b; }
template <class A, class B> bool isunordered(A a, B b) { return a != a || b != b; }

// Integers are taken as doubles, and so is a float beside a double.
#define VKCUDA_UNARY(name)                                                                                     \
    template <class T, std::enable_if_t<std::is_integral_v<T>, int> = 0> auto name(T x) { return name(double(x)); } \
    namespace std { using ::name, ::name##f; }
#define VKCUDA_BINARY(name)                                                                                    \
    template <class A, class B,                                                                                \
              std::enable_if_t<std::is_arithmetic_v<A> && std::is_arithmetic_v<B> &&                           \
                               (std::is_integral_v<A> || !std::is_same_v<A, B>), int> = 0>                     \
    double name(A x, B y) { return name(double(x), double(y)); }                                               \
    namespace std { using ::name, ::name##f; }
VKCUDA_UNARY(sin) VKCUDA_UNARY(cos) VKCUDA_UNARY(tan) VKCUDA_UNARY(asin) VKCUDA_UNARY(acos) VKCUDA_UNARY(atan)
VKCUDA_UNARY(sinh) VKCUDA_UNARY(cosh) VKCUDA_UNARY(tanh) VKCUDA_UNARY(asinh) VKCUDA_UNARY(acosh) VKCUDA_UNARY(atanh)
VKCUDA_UNARY(exp) VKCUDA_UNARY(exp2) VKCUDA_UNARY(expm1) VKCUDA_UNARY(sqrt) VKCUDA_UNARY(cbrt) VKCUDA_UNARY(fabs)
VKCUDA_UNARY(log) VKCUDA_UNARY(log2) VKCUDA_UNARY(log10) VKCUDA_UNARY(log1p) VKCUDA_UNARY(logb) VKCUDA_UNARY(ilogb)
VKCUDA_UNARY(floor) VKCUDA_UNARY(ceil) VKCUDA_UNARY(trunc) VKCUDA_UNARY(round) VKCUDA_UNARY(rint)
VKCUDA_UNARY(lround) VKCUDA_UNARY(llround) VKCUDA_UNARY(lrint) VKCUDA_UNARY(llrint) VKCUDA_UNARY(nearbyint)
VKCUDA_UNARY(erf) VKCUDA_UNARY(erfc) VKCUDA_UNARY(lgamma) VKCUDA_UNARY(tgamma)
VKCUDA_BINARY(pow) VKCUDA_BINARY(atan2) VKCUDA_BINARY(fmod) VKCUDA_BINARY(remainder) VKCUDA_BINARY(hypot)
VKCUDA_BINARY(copysign) VKCUDA_BINARY(fdim) VKCUDA_BINARY(nextafter) VKCUDA_BINARY(fmin) VKCUDA_BINARY(fmax)
#undef VKCUDA_UNARY
#undef VKCUDA_BINARY

namespace std {
using ::abs, ::fma, ::fmaf, ::frexp, ::frexpf, ::ldexp, ::ldexpf, ::modf, ::modff, ::nan, ::nanf, ::remquo, ::remquof;
using ::fpclassify, ::isfinite, ::isinf, ::isnan, ::isnormal, ::scalbn, ::scalbnf, ::signbit;
using ::isgreater, ::isgreaterequal, ::isless, ::islessequal, ::islessgreater, ::isunordered;
typedef float float_t;
typedef double double_t;
template <class T> T hypot(T x, T y, T z) { return ::hypot(::hypot(x, y), z); }
}

#endif
