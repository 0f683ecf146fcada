// CUDA's integer functions, conversions and atomics.

#define VKCUDA_MIN_MAX(A, B)                                     \
    __forceinline__ auto min(A x, B y) { return x < y ? x : y; } \
    __forceinline__ auto max(A x, B y) { return x > y ? x : y; }
#define VKCUDA_INTEGER(T)                  \
    VKCUDA_MIN_MAX(T, T)                   \
    VKCUDA_MIN_MAX(unsigned T, T)          \
    VKCUDA_MIN_MAX(T, unsigned T)          \
    VKCUDA_MIN_MAX(unsigned T, unsigned T) \
    __forceinline__ T abs(T x) { return x < 0 ? -x : x; }
VKCUDA_INTEGER(int)
VKCUDA_INTEGER(long)
VKCUDA_INTEGER(long long)
#undef VKCUDA_INTEGER
#undef VKCUDA_MIN_MAX

inline unsigned umin(unsigned x, unsigned y) { return min(x, y); }
inline unsigned umax(unsigned x, unsigned y) { return max(x, y); }
inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }

__forceinline__ unsigned __float_as_uint(float x) { return vkcuda_cpu::bits<unsigned>(x); }
__forceinline__ int __float_as_int(float x) { return vkcuda_cpu::bits<int>(x); }
__forceinline__ float __uint_as_float(unsigned x) { return vkcuda_cpu::bits<float>(x); }
__forceinline__ float __int_as_float(int x) { return vkcuda_cpu::bits<float>(x); }
__forceinline__ long long __double_as_longlong(double x) { return vkcuda_cpu::bits<long long>(x); }
__forceinline__ double __longlong_as_double(long long x) { return vkcuda_cpu::bits<double>(x); }
__forceinline__ float __int2float_rn(int x) { return x; }
__forceinline__ float __uint2float_rn(unsigned x) { return x; }
__forceinline__ float __ll2float_rn(long long x) { return x; }
__forceinline__ float __ull2float_rn(unsigned long long x) { return x; }
__forceinline__ float __double2float_rn(double x) { return x; }

namespace vkcuda_cpu {
// Converts a whole number. It saturates and takes NaN to 0, where a cast would be undefined.
template <class Integer, class Real> __forceinline__ Integer saturated(Real whole) {
    constexpr Integer least = Integer(-1) < 0 ? Integer(1ull << (8 * sizeof(Integer) - 1)) : 0, most = ~least;
    return whole >= Real(most) ? most : whole >= Real(least) ? Integer(whole) : whole < 0 ? least : 0;
}
}  // namespace vkcuda_cpu

#define VKCUDA_CONVERT(name, Integer, suffix, round)                                                             \
    __forceinline__ Integer __float2##name##_##suffix(float x) { return vkcuda_cpu::saturated<Integer>(round(x)); } \
    __forceinline__ Integer __double2##name##_##suffix(double x) { return vkcuda_cpu::saturated<Integer>(round(x)); }
#define VKCUDA_TO_INTEGER(suffix, round)          \
    VKCUDA_CONVERT(int, int, suffix, round)       \
    VKCUDA_CONVERT(uint, unsigned, suffix, round) \
    VKCUDA_CONVERT(ll, long long, suffix, round)  \
    VKCUDA_CONVERT(ull, unsigned long long, suffix, round)
VKCUDA_TO_INTEGER(rn, rint)
VKCUDA_TO_INTEGER(rz, trunc)
VKCUDA_TO_INTEGER(ru, ceil)
VKCUDA_TO_INTEGER(rd, floor)
#undef VKCUDA_TO_INTEGER
#undef VKCUDA_CONVERT

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline int __clzll(long long x) { return x ? __builtin_clzll(x) : 64; }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __mulhi(int x, int y) { return 1ll * x * y >> 32; }
inline unsigned __umulhi(unsigned x, unsigned y) { return 1ull * x * y >> 32; }
inline long long __mul64hi(long long x, long long y) { return __int128_t(x) * y >> 64; }
inline unsigned long long __umul64hi(unsigned long long x, unsigned long long y) { return __uint128_t(x) * y >> 64; }
inline int __mul24(int x, int y) { return (x << 8 >> 8) * (y << 8 >> 8); }
inline unsigned __umul24(unsigned x, unsigned y) { return (x & 0xffffff) * (y & 0xffffff); }
inline unsigned __sad(int x, int y, unsigned sum) { return sum + max(x, y) - min(x, y); }
inline unsigned __usad(unsigned x, unsigned y, unsigned sum) { return sum + max(x, y) - min(x, y); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
    return (1ull * high << 32 | low) << by % 32 >> 32;
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
    return (1ull * high << 32 | low) >> by % 32;
}

inline unsigned __brev(unsigned x) {
    x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
    x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
    return __builtin_bswap32((x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f));
}
inline unsigned long long __brevll(unsigned long long x) { return 1ull * __brev(x) << 32 | __brev(x >> 32); }

namespace vkcuda_cpu {
__forceinline__ unsigned byteOf(unsigned low, unsigned high, unsigned index) {
    return (index & 4 ? high : low) >> (index & 3) * 8 & 255;
}
}  // namespace vkcuda_cpu

__forceinline__ unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    using vkcuda_cpu::byteOf;
    return byteOf(x, y, selector) | byteOf(x, y, selector >> 4) << 8 | byteOf(x, y, selector >> 8) << 16 |
           byteOf(x, y, selector >> 12) << 24;
}

template <class T> __forceinline__ T __ldg(const T* address) { return *address; }

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }

// `next` is the value to store, in terms of the `old` one and the caller's `value`.
#define VKCUDA_ATOMIC(name, next)                                                                           \
    template <class T> T name(T* address, typename vkcuda_cpu::Exactly<T>::Type value) {                    \
        T old, wanted;                                                                                      \
        __atomic_load(address, &old, __ATOMIC_RELAXED);                                                     \
        do wanted = next;                                                                                   \
        while (!__atomic_compare_exchange(address, &old, &wanted, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)); \
        return old;                                                                                         \
    }
VKCUDA_ATOMIC(atomicAdd, old + value)
VKCUDA_ATOMIC(atomicSub, old - value)
VKCUDA_ATOMIC(atomicExch, value)
VKCUDA_ATOMIC(atomicMin, value < old ? value : old)
VKCUDA_ATOMIC(atomicMax, value > old ? value : old)
VKCUDA_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
VKCUDA_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
VKCUDA_ATOMIC(atomicAnd, old & value)
VKCUDA_ATOMIC(atomicOr, old | value)
VKCUDA_ATOMIC(atomicXor, old ^ value)
#undef VKCUDA_ATOMIC

template <class T>
T atomicCAS(T* address, typename vkcuda_cpu::Exactly<T>::Type old, typename vkcuda_cpu::Exactly<T>::Type value) {
    __atomic_compare_exchange(address, &old, &value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return old;
}
