// A 16-bit float with its pair and its functions. It is included once for halves and once for bfloat16s, with the type
// in VKCUDA_SMALL, its word in the functions' names in VKCUDA_NAME, and its bits of mantissa in VKCUDA_MANTISSA.

#include <vkcuda/toolkit/small_float_base.h>

#define VKCUDA_ONE VKCUDA_SMALL
#define VKCUDA_TWO VKCUDA_JOIN(VKCUDA_SMALL, 2, )
#define VKCUDA_NAMED(before, after) VKCUDA_JOIN(before, VKCUDA_NAME, after)
#define VKCUDA_FN __device__ inline

struct alignas(2) VKCUDA_JOIN(VKCUDA_SMALL, _raw, ) { unsigned short x; };
struct alignas(4) VKCUDA_JOIN(VKCUDA_SMALL, 2_raw, ) { unsigned short x, y; };

struct alignas(2) VKCUDA_ONE {
    using Raw = VKCUDA_JOIN(VKCUDA_SMALL, _raw, );
    unsigned short __x;

    VKCUDA_ONE() = default;
    __device__ constexpr VKCUDA_ONE(Raw raw) : __x(raw.x) {}
    template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
    __device__ VKCUDA_ONE(T value) : __x(vkcuda_small::narrow<VKCUDA_MANTISSA>(value)) {}
    __device__ operator Raw() const { return {__x}; }
    __device__ operator float() const { return vkcuda_small::widen<VKCUDA_MANTISSA>(__x); }
    __device__ operator bool() const { return __x & 0x7fff; }
#define VKCUDA_CAST(Integer) __device__ operator Integer() const { return vkcuda_small::saturate<Integer>(float(*this)); }
    VKCUDA_CAST(char) VKCUDA_CAST(signed char) VKCUDA_CAST(unsigned char) VKCUDA_CAST(short) VKCUDA_CAST(unsigned short)
    VKCUDA_CAST(int) VKCUDA_CAST(unsigned) VKCUDA_CAST(long) VKCUDA_CAST(unsigned long) VKCUDA_CAST(long long)
    VKCUDA_CAST(unsigned long long)
#undef VKCUDA_CAST
    // Where the others would tie.
    template <class T, std::enable_if_t<std::is_same_v<T, double>, int> = 0> __device__ operator T() const { return float(*this); }
};

struct alignas(4) VKCUDA_TWO {
    using Raw = VKCUDA_JOIN(VKCUDA_SMALL, 2_raw, );
    VKCUDA_ONE x, y;

    VKCUDA_TWO() = default;
    __device__ constexpr VKCUDA_TWO(VKCUDA_ONE x, VKCUDA_ONE y) : x(x), y(y) {}
    __device__ constexpr VKCUDA_TWO(Raw raw) : x(VKCUDA_ONE::Raw{raw.x}), y(VKCUDA_ONE::Raw{raw.y}) {}
    __device__ operator Raw() const { return {x.__x, y.__x}; }
};

VKCUDA_FN VKCUDA_ONE VKCUDA_NAMED(__ushort_as_, )(unsigned short bits) { return VKCUDA_ONE::Raw{bits}; }
VKCUDA_FN VKCUDA_ONE VKCUDA_NAMED(__short_as_, )(short bits) { return VKCUDA_ONE::Raw{(unsigned short)bits}; }
VKCUDA_FN unsigned short VKCUDA_NAMED(__, _as_ushort)(VKCUDA_ONE a) { return a.__x; }
VKCUDA_FN short VKCUDA_NAMED(__, _as_short)(VKCUDA_ONE a) { return a.__x; }
VKCUDA_FN VKCUDA_ONE VKCUDA_NAMED(__float2, )(float value) { return value; }
VKCUDA_FN VKCUDA_ONE VKCUDA_NAMED(__double2, )(double value) { return value; }
VKCUDA_FN float VKCUDA_NAMED(__, 2float)(VKCUDA_ONE a) { return a; }

#define VKCUDA_FROM(from, T, suffix, mode)                                  \
    VKCUDA_FN VKCUDA_ONE VKCUDA_NAMED(__##from##2, suffix)(T value) {       \
        return VKCUDA_ONE::Raw{vkcuda_small::narrow<VKCUDA_MANTISSA>(value, mode)}; \
    }
#define VKCUDA_INTEGER(name, T, suffix, mode, round) \
    VKCUDA_FROM(name, T, suffix, mode)               \
    VKCUDA_FN T VKCUDA_NAMED(__, 2##name##suffix)(VKCUDA_ONE a) { return vkcuda_small::saturate<T>(round(a)); }
#define VKCUDA_ROUNDING(...)                                                                       \
    VKCUDA_INTEGER(short, short, __VA_ARGS__) VKCUDA_INTEGER(ushort, unsigned short, __VA_ARGS__)  \
    VKCUDA_INTEGER(int, int, __VA_ARGS__) VKCUDA_INTEGER(uint, unsigned, __VA_ARGS__)              \
    VKCUDA_INTEGER(ll, long long, __VA_ARGS__) VKCUDA_INTEGER(ull, unsigned long long, __VA_ARGS__)
VKCUDA_FROM(float, float, _rn, cudaRoundNearest) VKCUDA_ROUNDING(_rn, cudaRoundNearest, rintf)
VKCUDA_FROM(float, float, _rz, cudaRoundZero) VKCUDA_ROUNDING(_rz, cudaRoundZero, truncf)
VKCUDA_FROM(float, float, _ru, cudaRoundPosInf) VKCUDA_ROUNDING(_ru, cudaRoundPosInf, ceilf)
VKCUDA_FROM(float, float, _rd, cudaRoundMinInf) VKCUDA_ROUNDING(_rd, cudaRoundMinInf, floorf)
#undef VKCUDA_ROUNDING
#undef VKCUDA_INTEGER
#undef VKCUDA_FROM

VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(make_, 2)(VKCUDA_ONE x, VKCUDA_ONE y) { return {x, y}; }
VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(__halves2, 2)(VKCUDA_ONE x, VKCUDA_ONE y) { return {x, y}; }
VKCUDA_FN VKCUDA_TWO VKCUDA_JOIN(VKCUDA_NAMED(__, 2), VKCUDA_NAME, 2)(VKCUDA_ONE a) { return {a, a}; }
VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(__float2, 2_rn)(float value) { return {value, value}; }
VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(__floats2, 2_rn)(float x, float y) { return {x, y}; }
VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(__float22, 2_rn)(float2 value) { return {value.x, value.y}; }
VKCUDA_FN float2 VKCUDA_NAMED(__, 22float2)(VKCUDA_TWO a) { return {a.x, a.y}; }
VKCUDA_FN float __low2float(VKCUDA_TWO a) { return a.x; }
VKCUDA_FN float __high2float(VKCUDA_TWO a) { return a.y; }
VKCUDA_FN VKCUDA_ONE VKCUDA_NAMED(__low2, )(VKCUDA_TWO a) { return a.x; }
VKCUDA_FN VKCUDA_ONE VKCUDA_NAMED(__high2, )(VKCUDA_TWO a) { return a.y; }
VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(__low2, 2)(VKCUDA_TWO a) { return {a.x, a.x}; }
VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(__high2, 2)(VKCUDA_TWO a) { return {a.y, a.y}; }
VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(__lows2, 2)(VKCUDA_TWO a, VKCUDA_TWO b) { return {a.x, b.x}; }
VKCUDA_FN VKCUDA_TWO VKCUDA_NAMED(__highs2, 2)(VKCUDA_TWO a, VKCUDA_TWO b) { return {a.y, b.y}; }
VKCUDA_FN VKCUDA_TWO __lowhigh2highlow(VKCUDA_TWO a) { return {a.y, a.x}; }

// Each function is worked out in a wider type, in terms of the floats a, b and c, and rounded once.
#define VKCUDA_UNARY(one, two, result)                                             \
    VKCUDA_FN VKCUDA_ONE one(VKCUDA_ONE x) { const float a = x; return result; }   \
    VKCUDA_FN VKCUDA_TWO two(VKCUDA_TWO a) { return {one(a.x), one(a.y)}; }
#define VKCUDA_BINARY(one, two, result)                                                                  \
    VKCUDA_FN VKCUDA_ONE one(VKCUDA_ONE x, VKCUDA_ONE y) { const float a = x, b = y; return result; }    \
    VKCUDA_FN VKCUDA_TWO two(VKCUDA_TWO a, VKCUDA_TWO b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define VKCUDA_TERNARY(one, two, result)                                                                                   \
    VKCUDA_FN VKCUDA_ONE one(VKCUDA_ONE x, VKCUDA_ONE y, VKCUDA_ONE z) { const float a = x, b = y, c = z; return result; } \
    VKCUDA_FN VKCUDA_TWO two(VKCUDA_TWO a, VKCUDA_TWO b, VKCUDA_TWO c) { return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)}; }
#define VKCUDA_MATHS(name) VKCUDA_UNARY(h##name, h2##name, name##f(a))
#define VKCUDA_OPERATOR(sign)                                                                                       \
    VKCUDA_FN VKCUDA_ONE operator sign(VKCUDA_ONE a, VKCUDA_ONE b) { return float(a) sign float(b); }               \
    VKCUDA_FN VKCUDA_TWO operator sign(VKCUDA_TWO a, VKCUDA_TWO b) { return {a.x sign b.x, a.y sign b.y}; }         \
    VKCUDA_FN VKCUDA_ONE& operator sign##=(VKCUDA_ONE& a, VKCUDA_ONE b) { return a = a sign b; }                    \
    VKCUDA_FN VKCUDA_TWO& operator sign##=(VKCUDA_TWO& a, VKCUDA_TWO b) { return a = a sign b; }
#define VKCUDA_ARITHMETIC(name, sign)                               \
    VKCUDA_OPERATOR(sign)                                           \
    VKCUDA_BINARY(__h##name, __h##name##2, a sign b)                \
    VKCUDA_BINARY(__h##name##_rn, __h##name##2_rn, a sign b)        \
    VKCUDA_BINARY(__h##name##_sat, __h##name##2_sat, __saturatef(a sign b))
#define VKCUDA_TEST(name, result)                                                                                 \
    VKCUDA_FN bool __h##name(VKCUDA_ONE x, VKCUDA_ONE y) { const float a = x, b = y; return result; }             \
    VKCUDA_FN VKCUDA_TWO __h##name##2(VKCUDA_TWO a, VKCUDA_TWO b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; } \
    VKCUDA_FN bool __hb##name##2(VKCUDA_TWO a, VKCUDA_TWO b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define VKCUDA_COMPARISON(name, sign, of_operator)                                                   \
    VKCUDA_TEST(name, a == a && b == b && a sign b)                                                  \
    VKCUDA_TEST(name##u, a != a || b != b || a sign b)                                               \
    VKCUDA_FN bool operator sign(VKCUDA_ONE a, VKCUDA_ONE b) { return __h##of_operator(a, b); }      \
    VKCUDA_FN bool operator sign(VKCUDA_TWO a, VKCUDA_TWO b) { return __hb##of_operator##2(a, b); }
#define VKCUDA_SHUFFLE(name, Lane)                                                                                    \
    VKCUDA_FN VKCUDA_TWO name(unsigned mask, VKCUDA_TWO a, Lane lane, int width = 32, VKCUDA_CALLER) {             \
        return vkcuda_builtins::fromWord<VKCUDA_TWO>(name(mask, vkcuda_builtins::toWord(a), lane, width, caller));  \
    }                                                                                                             \
    VKCUDA_FN VKCUDA_ONE name(unsigned mask, VKCUDA_ONE a, Lane lane, int width = 32, VKCUDA_CALLER) {             \
        return name(mask, VKCUDA_TWO{a, a}, lane, width, caller).x;                                                 \
    }

VKCUDA_MATHS(sin) VKCUDA_MATHS(cos) VKCUDA_MATHS(tanh) VKCUDA_MATHS(sqrt) VKCUDA_MATHS(rsqrt) VKCUDA_MATHS(exp)
VKCUDA_MATHS(exp2) VKCUDA_MATHS(exp10) VKCUDA_MATHS(log) VKCUDA_MATHS(log2) VKCUDA_MATHS(log10) VKCUDA_MATHS(floor)
VKCUDA_MATHS(ceil) VKCUDA_MATHS(trunc) VKCUDA_MATHS(rint)
VKCUDA_UNARY(hrcp, h2rcp, 1 / a) VKCUDA_UNARY(__hneg, __hneg2, -a) VKCUDA_UNARY(__habs, __habs2, fabsf(a))
VKCUDA_ARITHMETIC(add, +) VKCUDA_ARITHMETIC(sub, -) VKCUDA_ARITHMETIC(mul, *)
VKCUDA_OPERATOR(/) VKCUDA_BINARY(__hdiv, __h2div, a / b)
VKCUDA_BINARY(__hmin, __hmin2, fminf(a, b)) VKCUDA_BINARY(__hmin_nan, __hmin2_nan, a != a || b != b ? a + b : fminf(a, b))
VKCUDA_BINARY(__hmax, __hmax2, fmaxf(a, b)) VKCUDA_BINARY(__hmax_nan, __hmax2_nan, a != a || b != b ? a + b : fmaxf(a, b))
VKCUDA_TERNARY(__hfma, __hfma2, double(a) * b + c)
VKCUDA_TERNARY(__hfma_sat, __hfma2_sat, fmin(fmax(double(a) * b + c, 0.0), 1.0))
VKCUDA_TERNARY(__hfma_relu, __hfma2_relu, double(a) * b + c < 0 ? 0 : double(a) * b + c)
VKCUDA_COMPARISON(eq, ==, eq) VKCUDA_COMPARISON(ne, !=, neu) VKCUDA_COMPARISON(lt, <, lt)
VKCUDA_COMPARISON(le, <=, le) VKCUDA_COMPARISON(gt, >, gt) VKCUDA_COMPARISON(ge, >=, ge)
VKCUDA_SHUFFLE(__shfl_sync, int) VKCUDA_SHUFFLE(__shfl_up_sync, unsigned)
VKCUDA_SHUFFLE(__shfl_xor_sync, int) VKCUDA_SHUFFLE(__shfl_down_sync, unsigned)

VKCUDA_FN bool __hisnan(VKCUDA_ONE a) { return a != a; }
VKCUDA_FN VKCUDA_TWO __hisnan2(VKCUDA_TWO a) { return {__hisnan(a.x), __hisnan(a.y)}; }
VKCUDA_FN int __hisinf(VKCUDA_ONE a) { return !isinf(float(a)) ? 0 : float(a) < 0 ? -1 : 1; }
VKCUDA_FN VKCUDA_ONE& operator++(VKCUDA_ONE& a) { return a += VKCUDA_ONE(1); }
VKCUDA_FN VKCUDA_ONE& operator--(VKCUDA_ONE& a) { return a -= VKCUDA_ONE(1); }

VKCUDA_FN VKCUDA_ONE operator+(VKCUDA_ONE a) { return a; }
VKCUDA_FN VKCUDA_TWO operator+(VKCUDA_TWO a) { return a; }
VKCUDA_FN VKCUDA_ONE operator-(VKCUDA_ONE a) { return __hneg(a); }
VKCUDA_FN VKCUDA_TWO operator-(VKCUDA_TWO a) { return __hneg2(a); }
VKCUDA_FN VKCUDA_ONE atomicAdd(VKCUDA_ONE* address, VKCUDA_ONE value) { return vkcuda_small::addAtomically(address, value); }
VKCUDA_FN VKCUDA_TWO atomicAdd(VKCUDA_TWO* address, VKCUDA_TWO value) { return vkcuda_small::addAtomically(address, value); }

#undef VKCUDA_SHUFFLE
#undef VKCUDA_COMPARISON
#undef VKCUDA_TEST
#undef VKCUDA_ARITHMETIC
#undef VKCUDA_OPERATOR
#undef VKCUDA_MATHS
#undef VKCUDA_TERNARY
#undef VKCUDA_BINARY
#undef VKCUDA_UNARY
#undef VKCUDA_FN
#undef VKCUDA_NAMED
#undef VKCUDA_TWO
#undef VKCUDA_ONE
#undef VKCUDA_MANTISSA
#undef VKCUDA_NAME
#undef VKCUDA_SMALL
