// CUDA's functions that few kernels use: special functions, directed rounding, and lanes within a word.

namespace vkcuda_cpu {

constexpr double ROOT_OF_PI = 1.772453850905516, ROOT_OF_TWO = 1.4142135623730951;

inline double scaledErfc(double x) {
    if (x < 25) return exp(x * x) * erfc(x);
    double sum = 1, term = 1;
    for (int k = 1; k < 10; k++) sum += term *= (0.5 - k) / (x * x);
    return sum / (x * ROOT_OF_PI);
}

inline double inverseErfc(double y);

// Newton's method, here on erf and there on the logarithm of erfc, whichever keeps the digits.
inline double inverseErf(double y) {
    if (!(fabs(y) < 0.5)) return copysign(inverseErfc(1 - fabs(y)), y);
    double x = y * ROOT_OF_PI / 2;
    for (int round = 0; round < 6; round++) x -= (erf(x) - y) * exp(x * x) * ROOT_OF_PI / 2;
    return x;
}

inline double inverseErfc(double y) {
    if (!(y > 0)) return y == 0 ? __builtin_inf() : __builtin_nan("");
    if (y > 0.5) return y < 1.5 ? inverseErf(1 - y) : -inverseErfc(2 - y);
    double x = sqrt(-log(y));
    for (int round = 0; round < 10; round++) x += (log(scaledErfc(x)) - x * x - log(y)) * scaledErfc(x) * ROOT_OF_PI / 2;
    return x;
}

inline double besselI(int order, double x) {
    double term = order ? x / 2 : 1, sum = term;
    for (int k = 1; k < 1000 && fabs(term) > 1e-18 * fabs(sum); k++) sum += term *= x * x / (4.0 * k * (k + order));
    return sum;
}

int setRounding(int) noexcept __asm__("fesetround");
#ifdef __aarch64__
enum Rounding { rd = 0x800000, ru = 0x400000, rz = 0xc00000 };
#else
enum Rounding { rd = 0x400, ru = 0x800, rz = 0xc00 };
#endif

// Works on the lanes of 8 or 16 bits in a word.
template <class Lane, class Operation> unsigned eachLane(unsigned a, unsigned b, unsigned c, Operation operation) {
    constexpr unsigned BITS = 8 * sizeof(Lane), ALL = ~0u >> (32 - BITS);
    unsigned result = 0;
    for (unsigned at = 0; at < 32; at += BITS)
        result |= (unsigned(operation(Lane(a >> at), Lane(b >> at), Lane(c >> at))) & ALL) << at;
    return result;
}

template <class Lane> long saturated(long value) {
    constexpr long LEAST = Lane(-1) < 0 ? -(1l << (8 * sizeof(Lane) - 1)) : 0, MOST = LEAST + (1l << 8 * sizeof(Lane)) - 1;
    return min(max(value, LEAST), MOST);
}

}  // namespace vkcuda_cpu

#define VKCUDA_SPECIAL(name, result)                       \
    inline double name(double x) { return result; }        \
    inline float name(float x) { return name(double(x)); } \
    inline float name##f(float x) { return name(x); }
VKCUDA_SPECIAL(erfinv, vkcuda_cpu::inverseErf(x))
VKCUDA_SPECIAL(erfcinv, vkcuda_cpu::inverseErfc(x))
VKCUDA_SPECIAL(erfcx, vkcuda_cpu::scaledErfc(x))
VKCUDA_SPECIAL(normcdf, erfc(-x / vkcuda_cpu::ROOT_OF_TWO) / 2)
VKCUDA_SPECIAL(normcdfinv, -vkcuda_cpu::ROOT_OF_TWO * vkcuda_cpu::inverseErfc(2 * x))
VKCUDA_SPECIAL(cyl_bessel_i0, vkcuda_cpu::besselI(0, x))
VKCUDA_SPECIAL(cyl_bessel_i1, vkcuda_cpu::besselI(1, x))
#undef VKCUDA_SPECIAL

#define VKCUDA_REAL(T, F)                                                                                          \
    extern "C" T j0##F(T) noexcept, j1##F(T) noexcept, jn##F(int, T) noexcept;                                     \
    extern "C" T y0##F(T) noexcept, y1##F(T) noexcept, yn##F(int, T) noexcept;                                     \
    inline T norm##F(int count, const T* all) { return count > 0 ? hypot(norm##F(count - 1, all + 1), *all) : 0; } \
    inline T rnorm##F(int count, const T* all) { return 1 / norm##F(count, all); }
VKCUDA_REAL(float, f)
VKCUDA_REAL(double, )
#undef VKCUDA_REAL

// The volatile accesses keep the operation between the two changes of mode.
#define VKCUDA_ROUNDED(name, mode, T, result, ...)                  \
    __attribute__((noinline)) inline T name##_##mode(__VA_ARGS__) { \
        vkcuda_cpu::setRounding(vkcuda_cpu::mode);                  \
        volatile T kept = result;                                   \
        vkcuda_cpu::setRounding(0);                                 \
        return kept;                                                \
    }
#define VKCUDA_DIRECTED(name, ...) \
    VKCUDA_ROUNDED(name, rd, __VA_ARGS__) VKCUDA_ROUNDED(name, ru, __VA_ARGS__) VKCUDA_ROUNDED(name, rz, __VA_ARGS__)
#define VKCUDA_REAL(T, letter, fused)                                  \
    VKCUDA_DIRECTED(__##letter##add, T, x + y, volatile T x, T y)      \
    VKCUDA_DIRECTED(__##letter##sub, T, x - y, volatile T x, T y)      \
    VKCUDA_DIRECTED(__##letter##mul, T, x * y, volatile T x, T y)      \
    VKCUDA_DIRECTED(__##letter##div, T, x / y, volatile T x, T y)      \
    VKCUDA_DIRECTED(__##letter##rcp, T, 1 / x, volatile T x)           \
    VKCUDA_DIRECTED(__##letter##sqrt, T, sqrt(T(x)), volatile T x)     \
    VKCUDA_DIRECTED(fused, T, fma(T(x), y, z), volatile T x, T y, T z) \
    VKCUDA_DIRECTED(__ll2##T, T, x, volatile long long x)              \
    VKCUDA_DIRECTED(__ull2##T, T, vkcuda_cpu::rounded((long double)x), volatile unsigned long long x)
VKCUDA_REAL(float, f, __fmaf)
VKCUDA_REAL(double, d, __fma)
VKCUDA_DIRECTED(__fmaf_ieee, float, fmaf(x, y, z), volatile float x, float y, float z)
VKCUDA_DIRECTED(__int2float, float, x, volatile int x)
VKCUDA_DIRECTED(__uint2float, float, long(x), volatile unsigned x)
VKCUDA_DIRECTED(__double2float, float, x, volatile double x)
#undef VKCUDA_REAL
#undef VKCUDA_DIRECTED
#undef VKCUDA_ROUNDED

// The functions on two or four lanes of a word, in terms of the lanes a, b and c, whose type is T.
#define VKCUDA_EACH(name, Lane, result)                                                            \
    inline unsigned name(unsigned x, unsigned y = 0, unsigned z = 0) {                             \
        using T = Lane;                                                                            \
        return vkcuda_cpu::eachLane<T>(x, y, z, [](long a, long b, long c) { return result; });    \
    }
#define VKCUDA_LANES(name, sign, result) VKCUDA_EACH(__v##name##2, sign short, result) VKCUDA_EACH(__v##name##4, sign char, result)
#define VKCUDA_SIGNS(name, result) VKCUDA_LANES(name##s, signed, result) VKCUDA_LANES(name##u, unsigned, result)
#define VKCUDA_SATURATING(name, result) \
    VKCUDA_LANES(name, signed, result) VKCUDA_LANES(name##ss, signed, vkcuda_cpu::saturated<T>(result))
#define VKCUDA_COMPARE(name, sign) VKCUDA_SIGNS(set##name, a sign b) VKCUDA_SIGNS(cmp##name, -(a sign b))
VKCUDA_SATURATING(abs, abs(a)) VKCUDA_SATURATING(neg, -a) VKCUDA_SATURATING(add, a + b) VKCUDA_SATURATING(sub, a - b)
VKCUDA_LANES(addus, unsigned, vkcuda_cpu::saturated<T>(a + b)) VKCUDA_LANES(subus, unsigned, vkcuda_cpu::saturated<T>(a - b))
VKCUDA_SIGNS(absdiff, abs(a - b)) VKCUDA_SIGNS(min, min(a, b)) VKCUDA_SIGNS(max, max(a, b))
VKCUDA_SIGNS(avg, (a + b + (a + b >= 0)) >> 1) VKCUDA_LANES(haddu, unsigned, (a + b) >> 1)
VKCUDA_COMPARE(lt, <) VKCUDA_COMPARE(le, <=) VKCUDA_COMPARE(gt, >) VKCUDA_COMPARE(ge, >=)
VKCUDA_LANES(seteq, signed, a == b) VKCUDA_LANES(cmpeq, signed, -(a == b))
VKCUDA_LANES(setne, signed, a != b) VKCUDA_LANES(cmpne, signed, -(a != b))

#define VKCUDA_THREE(name, result)                                                                        \
    VKCUDA_EACH(name##_s16x2, short, result)                                                              \
    VKCUDA_EACH(name##_u16x2, unsigned short, result)                                                     \
    VKCUDA_EACH(name##_s16x2_relu, short, max(0l, result))                                                \
    inline int name##_s32(int a, int b, int c) { using T = int; return result; }                          \
    inline unsigned name##_u32(unsigned a, unsigned b, unsigned c) { using T = unsigned; return result; } \
    inline int name##_s32_relu(int a, int b, int c) { return max(0, name##_s32(a, b, c)); }
#define VKCUDA_HALVES(choose, sign, letter, Lane)                                                             \
    inline unsigned __vib##choose##_##letter##16x2(unsigned a, unsigned b, bool* is_high_a, bool* is_low_a) { \
        *is_high_a = (Lane)(a >> 16) sign (Lane)(b >> 16), *is_low_a = (Lane)a sign (Lane)b;                  \
        return __v##choose##letter##2(a, b);                                                                  \
    }
#define VKCUDA_CHOICE(choose, sign)                                                                                   \
    VKCUDA_THREE(__vi##choose##3, choose(choose(a, b), c))                                                            \
    VKCUDA_THREE(__viadd##choose, choose(decltype(c)(T(a + b)), c))                                                   \
    inline int __vi##choose##_s32_relu(int a, int b) { return max(0, choose(a, b)); }                                 \
    inline unsigned __vi##choose##_s16x2_relu(unsigned a, unsigned b) { return __vi##choose##3_s16x2_relu(a, b, b); } \
    inline int __vib##choose##_s32(int a, int b, bool* is_a) { return (*is_a = a sign b) ? a : b; }                   \
    inline unsigned __vib##choose##_u32(unsigned a, unsigned b, bool* is_a) { return (*is_a = a sign b) ? a : b; }    \
    VKCUDA_HALVES(choose, sign, s, short) VKCUDA_HALVES(choose, sign, u, unsigned short)
VKCUDA_CHOICE(min, <=)
VKCUDA_CHOICE(max, >=)

#define VKCUDA_DOT(name, Sum, A, B, result)               \
    inline Sum name(A a, B b, Sum c) { return c + result; } \
    inline Sum name(Sum a, Sum b, Sum c) { return name(vkcuda_cpu::bits<A>(a), vkcuda_cpu::bits<B>(b), c); }
#define VKCUDA_SUMS(letter, Sum, Bytes, Shorts)                                                                                \
    VKCUDA_DOT(__dp4a, Sum, Bytes, Bytes, a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w)                                       \
    VKCUDA_DOT(__dp2a_lo, Sum, Shorts, Bytes, a.x * b.x + a.y * b.y)                                                           \
    VKCUDA_DOT(__dp2a_hi, Sum, Shorts, Bytes, a.x * b.z + a.y * b.w)                                                           \
    inline unsigned __vsad##letter##4(unsigned a, unsigned b) { return __dp4a(__vabsdiff##letter##4(a, b), 0x1010101u, 0u); } \
    inline unsigned __vsad##letter##2(unsigned a, unsigned b) { return __dp2a_lo(__vabsdiff##letter##2(a, b), 0x101u, 0u); }
VKCUDA_SUMS(u, unsigned, uchar4, ushort2)
VKCUDA_SUMS(s, int, char4, short2)

#undef VKCUDA_SUMS
#undef VKCUDA_DOT
#undef VKCUDA_CHOICE
#undef VKCUDA_HALVES
#undef VKCUDA_THREE
#undef VKCUDA_COMPARE
#undef VKCUDA_SATURATING
#undef VKCUDA_SIGNS
#undef VKCUDA_LANES
#undef VKCUDA_EACH
