// CUDA's warp functions, over the two that each back end defines: exchange and activeLanes.

namespace std {
using namespace vkcuda_builtins::for_std;
}

namespace vkcuda_builtins {

__device__ inline unsigned rankInBlock() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
__device__ inline unsigned laneIndex() { return rankInBlock() % 32; }

template <class T> __device__ inline unsigned long long toWord(T value) {
    unsigned long long word = 0;
    __builtin_memcpy(&word, &value, sizeof value);
    return word;
}

template <class T> __device__ inline T fromWord(unsigned long long word) {
    T value;
    __builtin_memcpy(&value, &word, sizeof value);
    return value;
}

// `from` counts from the start of this lane's group of `width`. A lane keeps its own value unless `is_inside`.
template <class T> __device__ inline T shuffle(unsigned mask, T value, int from, bool is_inside, int width, Caller caller) {
    const unsigned lane = laneIndex();
    return fromWord<T>(exchange(mask, toWord(value), caller).of(is_inside ? (lane & -width) + from : lane));
}

// The lanes whose value is `wanted`.
__device__ inline unsigned lanesWith(const Lanes& lanes, unsigned long long wanted) {
    unsigned found = 0;
    for (unsigned lane = 0; lane < 32; lane++) found |= unsigned(lanes.of(lane) == wanted) << lane;
    return found & lanes.present;
}

}  // namespace vkcuda_builtins

#define VKCUDA_WARP(T)                                                                                       \
    __device__ inline T __shfl_sync(unsigned mask, T value, int lane, int width = 32, VKCUDA_CALLER) {       \
        return vkcuda_builtins::shuffle(mask, value, lane & (width - 1), true, width, caller);                 \
    }                                                                                                        \
    __device__ inline T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32, VKCUDA_CALLER) { \
        const int from = int(vkcuda_builtins::laneIndex() & (width - 1)) - int(by & 31);                     \
        return vkcuda_builtins::shuffle(mask, value, from, from >= 0, width, caller);                          \
    }                                                                                                        \
    __device__ inline T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32, VKCUDA_CALLER) { \
        const int from = (vkcuda_builtins::laneIndex() & (width - 1)) + (by & 31);                           \
        return vkcuda_builtins::shuffle(mask, value, from, from < width, width, caller);                       \
    }                                                                                                        \
    __device__ inline T __shfl_xor_sync(unsigned mask, T value, int bits, int width = 32, VKCUDA_CALLER) {   \
        const int lane = vkcuda_builtins::laneIndex(), from = (lane ^ (bits & 31)) - (lane & -width);        \
        return vkcuda_builtins::shuffle(mask, value, from, from < width, width, caller);                       \
    }                                                                                                        \
    __device__ inline unsigned __match_any_sync(unsigned mask, T value, VKCUDA_CALLER) {                     \
        using namespace vkcuda_builtins;                                                                     \
        return lanesWith(exchange(mask, toWord(value), caller), toWord(value));                                \
    }                                                                                                        \
    __device__ inline unsigned __match_all_sync(unsigned mask, T value, int* are_equal, VKCUDA_CALLER) {     \
        using namespace vkcuda_builtins;                                                                     \
        const Lanes lanes = exchange(mask, toWord(value), caller);                                             \
        *are_equal = lanesWith(lanes, toWord(value)) == lanes.present;                                       \
        return *are_equal ? lanes.present : 0;                                                               \
    }
VKCUDA_WARP(int) VKCUDA_WARP(unsigned) VKCUDA_WARP(long) VKCUDA_WARP(unsigned long)
VKCUDA_WARP(long long) VKCUDA_WARP(unsigned long long) VKCUDA_WARP(float) VKCUDA_WARP(double)
#undef VKCUDA_WARP

__device__ inline void __syncwarp(unsigned mask = ~0u, VKCUDA_CALLER) { vkcuda_builtins::exchange(mask, 0, caller); }
__device__ inline unsigned __activemask(VKCUDA_CALLER) { return vkcuda_builtins::activeLanes(caller); }
__device__ inline unsigned __ballot_sync(unsigned mask, int vote, VKCUDA_CALLER) {
    return vkcuda_builtins::lanesWith(vkcuda_builtins::exchange(mask, vote != 0, caller), 1);
}
__device__ inline int __any_sync(unsigned mask, int vote, VKCUDA_CALLER) { return __ballot_sync(mask, vote, caller) != 0; }
__device__ inline int __all_sync(unsigned mask, int vote, VKCUDA_CALLER) { return __ballot_sync(mask, !vote, caller) == 0; }
__device__ inline int __uni_sync(unsigned mask, int vote, VKCUDA_CALLER) {
    return __match_all_sync(mask, int(vote != 0), &vote, caller) != 0;
}

#define VKCUDA_REDUCE(name, T, next)                                                          \
    __device__ inline T __reduce_##name##_sync(unsigned mask, T total, VKCUDA_CALLER) {       \
        const auto lanes = vkcuda_builtins::exchange(mask, unsigned(total), caller);            \
        for (unsigned lane = 0; lane < 32; lane++) {                                          \
            const T value = T(lanes.of(lane));                                                \
            if (lanes.present >> lane & 1 && lane != vkcuda_builtins::laneIndex()) total = next; \
        }                                                                                     \
        return total;                                                                         \
    }
VKCUDA_REDUCE(add, int, total + value) VKCUDA_REDUCE(add, unsigned, total + value)
VKCUDA_REDUCE(min, int, value < total ? value : total) VKCUDA_REDUCE(min, unsigned, value < total ? value : total)
VKCUDA_REDUCE(max, int, value > total ? value : total) VKCUDA_REDUCE(max, unsigned, value > total ? value : total)
VKCUDA_REDUCE(and, unsigned, total & value) VKCUDA_REDUCE(or, unsigned, total | value)
VKCUDA_REDUCE(xor, unsigned, total ^ value)
#undef VKCUDA_REDUCE
