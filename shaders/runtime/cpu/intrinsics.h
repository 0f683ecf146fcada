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
inline long long llmin(long long x, long long y) { return min(x, y); }
inline long long llmax(long long x, long long y) { return max(x, y); }
inline unsigned long long ullmin(unsigned long long x, unsigned long long y) { return min(x, y); }
inline unsigned long long ullmax(unsigned long long x, unsigned long long y) { return max(x, y); }
inline long labs(long x) { return abs(x); }
inline long long llabs(long long x) { return abs(x); }

__forceinline__ unsigned __float_as_uint(float x) { return vkcuda_cpu::bits<unsigned>(x); }
__forceinline__ int __float_as_int(float x) { return vkcuda_cpu::bits<int>(x); }
__forceinline__ float __uint_as_float(unsigned x) { return vkcuda_cpu::bits<float>(x); }
__forceinline__ float __int_as_float(int x) { return vkcuda_cpu::bits<float>(x); }
__forceinline__ long long __double_as_longlong(double x) { return vkcuda_cpu::bits<long long>(x); }
__forceinline__ double __longlong_as_double(long long x) { return vkcuda_cpu::bits<double>(x); }
inline int __double2hiint(double x) { return __double_as_longlong(x) >> 32; }
inline int __double2loint(double x) { return __double_as_longlong(x); }
inline double __hiloint2double(int high, int low) { return __longlong_as_double(1ll * high << 32 | unsigned(low)); }

// Casts saturate as CUDA's do: see src/backend/cpu/ir.rs.
#define VKCUDA_CONVERT(name, Integer, suffix, round)                                         \
    __forceinline__ Integer __float2##name##_##suffix(float x) { return (Integer)round(x); } \
    __forceinline__ Integer __double2##name##_##suffix(double x) { return (Integer)round(x); }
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

inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) { return by < 32 ? __funnelshift_l(low, high, by) : low; }
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) { return by < 32 ? __funnelshift_r(low, high, by) : high; }
inline int __hadd(int x, int y) { return (1ll * x + y) >> 1; }
inline int __rhadd(int x, int y) { return (1ll + x + y) >> 1; }
inline unsigned __uhadd(unsigned x, unsigned y) { return (1ull * x + y) >> 1; }
inline unsigned __urhadd(unsigned x, unsigned y) { return (1ull + x + y) >> 1; }

inline unsigned __fns(unsigned mask, unsigned base, int nth) {
    if (nth == 0) return mask >> base & 1 ? base : ~0u;
    for (int left = abs(nth); base < 32; base += nth > 0 ? 1 : -1)
        if (mask >> base & 1 && --left == 0) return base;
    return ~0u;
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

// The hints for the caches make no difference here.
#define VKCUDA_LOAD(name) template <class T> __forceinline__ T name(const T* address) { return *address; }
#define VKCUDA_STORE(name) \
    template <class T> __forceinline__ void name(T* address, vkcuda_builtins::Plain<T> value) { *address = value; }
VKCUDA_LOAD(__ldg) VKCUDA_LOAD(__ldca) VKCUDA_LOAD(__ldcg) VKCUDA_LOAD(__ldcs) VKCUDA_LOAD(__ldlu) VKCUDA_LOAD(__ldcv)
VKCUDA_STORE(__stwb) VKCUDA_STORE(__stcg) VKCUDA_STORE(__stcs) VKCUDA_STORE(__stwt)
#undef VKCUDA_STORE
#undef VKCUDA_LOAD

inline void __threadfence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
inline void __threadfence_block() { __threadfence(); }
inline void __threadfence_system() { __threadfence(); }

namespace vkcuda_cpu {
template <class T, class Change> T changeAtomically(T* address, Change change) {
    T old, wanted;
    __atomic_load(address, &old, __ATOMIC_RELAXED);
    do wanted = change(old);
    while (!__atomic_compare_exchange(address, &old, &wanted, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED));
    return old;
}
}  // namespace vkcuda_cpu

// Exactly the overloads that CUDA has, since programs define others. `next` is the value to store.
#define VKCUDA_ATOMIC(name, T, next) \
    inline T name(T* address, T value) { return vkcuda_cpu::changeAtomically(address, [=](T old) -> T { return next; }); }
#define VKCUDA_SWAP(T) \
    inline T atomicCAS(T* address, T expected, T value) { return __sync_val_compare_and_swap(address, expected, value); }
#define VKCUDA_ORDERED(T)                                  \
    VKCUDA_ATOMIC(atomicMin, T, value < old ? value : old) \
    VKCUDA_ATOMIC(atomicMax, T, value > old ? value : old) \
    VKCUDA_ATOMIC(atomicAnd, T, old & value)               \
    VKCUDA_ATOMIC(atomicOr, T, old | value)                \
    VKCUDA_ATOMIC(atomicXor, T, old ^ value)
#define VKCUDA_NUMBER(T) VKCUDA_ATOMIC(atomicAdd, T, old + value) VKCUDA_ATOMIC(atomicExch, T, value)
VKCUDA_NUMBER(int) VKCUDA_NUMBER(unsigned) VKCUDA_NUMBER(unsigned long long) VKCUDA_NUMBER(float)
VKCUDA_ORDERED(int) VKCUDA_ORDERED(unsigned) VKCUDA_ORDERED(unsigned long long) VKCUDA_ORDERED(long long)
VKCUDA_SWAP(int) VKCUDA_SWAP(unsigned) VKCUDA_SWAP(unsigned long long) VKCUDA_SWAP(unsigned short)
VKCUDA_ATOMIC(atomicAdd, double, old + value)
VKCUDA_ATOMIC(atomicSub, int, old - value)
VKCUDA_ATOMIC(atomicSub, unsigned, old - value)
VKCUDA_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
VKCUDA_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
#undef VKCUDA_NUMBER
#undef VKCUDA_ORDERED
#undef VKCUDA_SWAP
#undef VKCUDA_ATOMIC

#define VKCUDA_SCOPES(name)                                                    \
    template <class... A> auto name##_block(A... all) { return name(all...); } \
    template <class... A> auto name##_system(A... all) { return name(all...); }
VKCUDA_SCOPES(atomicAdd) VKCUDA_SCOPES(atomicSub) VKCUDA_SCOPES(atomicExch) VKCUDA_SCOPES(atomicMin)
VKCUDA_SCOPES(atomicMax) VKCUDA_SCOPES(atomicInc) VKCUDA_SCOPES(atomicDec) VKCUDA_SCOPES(atomicAnd)
VKCUDA_SCOPES(atomicOr) VKCUDA_SCOPES(atomicXor) VKCUDA_SCOPES(atomicCAS)
#undef VKCUDA_SCOPES
