// <cooperative_groups.h> with its reduce, scan and memcpy_async, for the back ends that lack NVIDIA's.
#pragma once

#include <vkcuda/std/type_traits.h>

namespace cooperative_groups {

// A whole block, or some lanes of a warp.
class thread_group {
protected:
    unsigned lanes;  // none for a block

public:
    __device__ explicit thread_group(unsigned lanes) : lanes(lanes) {}
    __device__ unsigned size() const { return lanes ? __popc(lanes) : blockDim.x * blockDim.y * blockDim.z; }
    __device__ unsigned num_threads() const { return size(); }
    __device__ unsigned thread_rank() const {
        return lanes ? __popc(lanes & ((1u << vkcuda_builtins::laneIndex()) - 1)) : vkcuda_builtins::rankInBlock();
    }
    __device__ void sync(VKCUDA_CALLER) const { lanes ? __syncwarp(lanes, caller) : vkcuda_builtins::syncBlock(caller); }

    // The lanes of this thread's tile, when the group is cut into tiles of `count`.
    __device__ unsigned vkcuda_tile(unsigned count) const {
        const unsigned all = lanes ? lanes : ~0u >> (32 - min(32u, size() - (thread_rank() & ~31u)));
        unsigned tile = 0;
        for (unsigned lane = 0, rank = 0; lane < 32; lane++)
            if (all >> lane & 1 && rank++ / count == thread_rank() % 32 / count) tile |= 1u << lane;
        return tile;
    }
};

struct thread_block : thread_group {
    __device__ thread_block() : thread_group(0) {}
    __device__ static void sync(VKCUDA_CALLER) { vkcuda_builtins::syncBlock(caller); }
    __device__ static unsigned size() { return blockDim.x * blockDim.y * blockDim.z; }
    __device__ static unsigned num_threads() { return size(); }
    __device__ static unsigned thread_rank() { return vkcuda_builtins::rankInBlock(); }
    __device__ static dim3 group_index() { return {blockIdx.x, blockIdx.y, blockIdx.z}; }
    __device__ static dim3 thread_index() { return {threadIdx.x, threadIdx.y, threadIdx.z}; }
    __device__ static dim3 dim_threads() { return {blockDim.x, blockDim.y, blockDim.z}; }
    __device__ static dim3 group_dim() { return dim_threads(); }
};

struct grid_group {
    using Count = unsigned long long;
    __device__ static void sync(VKCUDA_CALLER) { vkcuda_builtins::syncGrid(caller); }
    __device__ static Count num_blocks() { return Count(gridDim.x) * gridDim.y * gridDim.z; }
    __device__ static Count block_rank() { return (Count(blockIdx.z) * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
    __device__ static Count size() { return num_blocks() * thread_block::size(); }
    __device__ static Count num_threads() { return size(); }
    __device__ static Count thread_rank() { return block_rank() * thread_block::size() + thread_block::thread_rank(); }
    __device__ static dim3 block_index() { return thread_block::group_index(); }
    __device__ static dim3 dim_blocks() { return {gridDim.x, gridDim.y, gridDim.z}; }
    __device__ static dim3 group_dim() { return dim_blocks(); }
};

class coalesced_group : public thread_group {
    unsigned meta_rank, meta_size;

    __device__ unsigned laneOf(unsigned rank) const {
        unsigned later = lanes;
        while (rank--) later &= later - 1;
        return __ffs(later) - 1;
    }

    // Turns a mask of lanes into one of ranks.
    __device__ unsigned ranksOf(unsigned mask) const {
        unsigned ranks = 0;
        for (unsigned lane = 0, rank = 0; lane < 32; lane++)
            if (lanes >> lane & 1) ranks |= (mask >> lane & 1) << rank++;
        return ranks;
    }

public:
    __device__ explicit coalesced_group(unsigned lanes, unsigned meta_rank = 0, unsigned meta_size = 1)
        : thread_group(lanes), meta_rank(meta_rank), meta_size(meta_size) {}
    __device__ coalesced_group(const thread_group& parent, unsigned count)
        : coalesced_group(parent.vkcuda_tile(count), parent.thread_rank() / count, (parent.size() + count - 1) / count) {}
    __device__ unsigned meta_group_rank() const { return meta_rank; }
    __device__ unsigned meta_group_size() const { return meta_size; }
    __device__ unsigned get_mask() const { return lanes; }

    template <class T> __device__ T shfl(T value, unsigned rank, VKCUDA_CALLER) const {
        unsigned long long words[(sizeof(T) + 7) / 8] = {};
        __builtin_memcpy(words, &value, sizeof(T));
        for (auto& word : words) word = __shfl_sync(lanes, word, laneOf(rank % size()), 32, caller);
        __builtin_memcpy(&value, words, sizeof(T));
        return value;
    }
    template <class T> __device__ T shfl_up(T value, unsigned by, VKCUDA_CALLER) const {
        return shfl(value, thread_rank() - (by <= thread_rank() ? by : 0), caller);
    }
    template <class T> __device__ T shfl_down(T value, unsigned by, VKCUDA_CALLER) const {
        return shfl(value, thread_rank() + (thread_rank() + by < size() ? by : 0), caller);
    }
    __device__ int any(int vote, VKCUDA_CALLER) const { return __any_sync(lanes, vote, caller); }
    __device__ int all(int vote, VKCUDA_CALLER) const { return __all_sync(lanes, vote, caller); }
    __device__ unsigned ballot(int vote, VKCUDA_CALLER) const { return ranksOf(__ballot_sync(lanes, vote, caller)); }
    template <class T> __device__ unsigned match_any(T value, VKCUDA_CALLER) const {
        return ranksOf(__match_any_sync(lanes, value, caller));
    }
    template <class T> __device__ unsigned match_all(T value, int& are_equal, VKCUDA_CALLER) const {
        return ranksOf(__match_all_sync(lanes, value, &are_equal, caller));
    }
};

template <unsigned Size, class Parent = void> struct thread_block_tile : coalesced_group {
    static_assert(Size <= 32 && (Size & (Size - 1)) == 0, "on this back end a tile has 1, 2, 4, 8, 16 or 32 threads");
    __device__ explicit thread_block_tile(const thread_group& parent) : coalesced_group(parent, Size) {}
    template <class Other> __device__ thread_block_tile(const thread_block_tile<Size, Other>& tile) : coalesced_group(tile) {}
    __device__ static constexpr unsigned size() { return Size; }
    __device__ static constexpr unsigned num_threads() { return Size; }
    template <class T> __device__ T shfl_xor(T value, unsigned bits, VKCUDA_CALLER) const {
        return shfl(value, thread_rank() ^ bits, caller);
    }
};

__device__ inline thread_block this_thread_block() { return {}; }
__device__ inline grid_group this_grid() { return {}; }
__device__ inline thread_block_tile<1> this_thread() { return thread_block_tile<1>(thread_block()); }
__device__ inline coalesced_group coalesced_threads(VKCUDA_CALLER) { return coalesced_group(__activemask(caller)); }
__device__ inline coalesced_group tiled_partition(const thread_group& parent, unsigned count) { return {parent, count}; }
template <unsigned Size, class Parent> __device__ thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
    return thread_block_tile<Size, Parent>(parent);
}
template <class Label> __device__ coalesced_group labeled_partition(const coalesced_group& parent, Label label, VKCUDA_CALLER) {
    return coalesced_group(__match_any_sync(parent.get_mask(), (unsigned long long)label, caller));
}
__device__ inline coalesced_group binary_partition(const coalesced_group& parent, bool label, VKCUDA_CALLER) {
    return labeled_partition(parent, label, caller);
}

template <class Group> __device__ void sync(const Group& group, VKCUDA_CALLER) { group.sync(caller); }
template <class Group> __device__ void wait(const Group& group, VKCUDA_CALLER) { group.sync(caller); }
template <class Group> __device__ auto thread_rank(const Group& group) { return group.thread_rank(); }
template <class Group> __device__ auto group_size(const Group& group) { return group.size(); }
template <class Group, class Call, class... A> __device__ void invoke_one(const Group& group, Call call, A... arguments) {
    if (group.thread_rank() == 0) call(arguments...);
}
template <class Group, class T> __device__ void memcpy_async(const Group& group, T* to, const T* from, size_t bytes) {
    for (size_t at = group.thread_rank(); at < bytes; at += group.size()) ((char*)to)[at] = ((const char*)from)[at];
}

#define VKCUDA_OPERATOR(name, result) \
    template <class T> struct name { __device__ T operator()(T a, T b) const { return result; } };
VKCUDA_OPERATOR(plus, a + b) VKCUDA_OPERATOR(less, b < a ? b : a) VKCUDA_OPERATOR(greater, a < b ? b : a)
VKCUDA_OPERATOR(bit_and, a & b) VKCUDA_OPERATOR(bit_or, a | b) VKCUDA_OPERATOR(bit_xor, a ^ b)
#undef VKCUDA_OPERATOR

template <class T, class Combine = plus<T>>
__device__ T inclusive_scan(const coalesced_group& group, T value, Combine combine = {}, VKCUDA_CALLER) {
    for (unsigned by = 1; by < group.size(); by *= 2) {
        const T earlier = group.shfl_up(value, by, caller);
        if (group.thread_rank() >= by) value = combine(earlier, value);
    }
    return value;
}

template <class T, class Combine = plus<T>>
__device__ T exclusive_scan(const coalesced_group& group, T value, Combine combine = {}, VKCUDA_CALLER) {
    const T earlier = group.shfl_up(inclusive_scan(group, value, combine, caller), 1, caller);
    return group.thread_rank() ? earlier : T();
}

template <class T, class Combine> __device__ T reduce(const coalesced_group& group, T value, Combine combine, VKCUDA_CALLER) {
    return group.shfl(inclusive_scan(group, value, combine, caller), group.size() - 1, caller);
}

}  // namespace cooperative_groups
