// CUB's reductions, scans, loads, stores and sort within a block or a warp, for the back ends that lack NVIDIA's.
// They are simple, not fast, and take no notice of the choice of algorithm.
#pragma once

#include <cooperative_groups.h>
#include <vkcuda/toolkit/cuda_std.h>

namespace cub {

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };
enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };
enum BlockLoadAlgorithm { BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE, BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE };
enum BlockStoreAlgorithm { BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE, BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE };

struct NullType {};
using Sum = std::plus<>;
using Min = cuda::minimum<>;
using Max = cuda::maximum<>;

namespace detail {

using vkcuda_builtins::rankInBlock;

// Has no constructor, so that it can be in a union in shared memory.
template <class T, int Count> struct Slots {
    alignas(T) char bytes[Count * sizeof(T)];
    __device__ T& operator[](int index) { return reinterpret_cast<T*>(bytes)[index]; }
};

template <class Storage> struct WithStorage {
    using TempStorage = Storage;
    Storage& slots;
    __device__ WithStorage(Storage& slots) : slots(slots) {}
    __device__ WithStorage() : slots(own()) {}
    __device__ static Storage& own() {
        __shared__ Storage storage;
        return storage;
    }
};

template <class T> __device__ T* first(T& item) { return &item; }
template <class T, int Count> __device__ T* first(T (&items)[Count]) { return items; }

template <int Threads, int Items> __device__ int place(int item, bool is_striped) {
    return is_striped ? item * Threads + rankInBlock() : rankInBlock() * Items + item;
}

}  // namespace detail

template <class T, int X, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y = 1, int Z = 1>
struct BlockReduce : detail::WithStorage<detail::Slots<T, X * Y * Z>> {
    using detail::WithStorage<detail::Slots<T, X * Y * Z>>::WithStorage;

    template <class Combine> __device__ T Reduce(T value, Combine combine, int valid = X * Y * Z) {
        this->slots[detail::rankInBlock()] = value;
        __syncthreads();
        if (detail::rankInBlock() == 0)
            for (int rank = 1; rank < min(valid, X * Y * Z); rank++) value = combine(value, this->slots[rank]);
        return value;
    }
    template <int Items, class Combine> __device__ T Reduce(T (&items)[Items], Combine combine) {
        return Reduce(std::accumulate(items + 1, items + Items, items[0], combine), combine);
    }
    __device__ T Sum(T value, int valid = X * Y * Z) { return Reduce(value, cub::Sum(), valid); }
    template <int Items> __device__ T Sum(T (&items)[Items]) { return Reduce(items, cub::Sum()); }
};

template <class T, int X, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y = 1, int Z = 1>
class BlockScan : public detail::WithStorage<detail::Slots<T, X * Y * Z + 1>> {
    static constexpr int THREADS = X * Y * Z;

    // `last` is nothing, where to put the block's total, or a call that turns the total into what comes before it.
    template <class Items, class Combine, class... Last>
    __device__ void scan(const Items& in, Items& out, bool is_inclusive, const T* initial, Combine combine, Last&... last) {
        constexpr int COUNT = sizeof(Items) / sizeof(T);
        constexpr bool HAS_PREFIX = (!std::is_same_v<Last, T> || ...);
        const T* items = detail::first(in);
        const int rank = detail::rankInBlock();
        auto& slots = this->slots;
        slots[rank] = std::accumulate(items + 1, items + COUNT, items[0], combine);
        __syncthreads();
        if (rank == 0)
            for (int at = 1; at < THREADS; at++) slots[at] = combine(slots[at - 1], slots[at]);
        __syncthreads();
        if constexpr (HAS_PREFIX) {
            if (rank < 32) {
                const T prefix = (last(slots[THREADS - 1]), ...);
                if (rank == 0) slots[THREADS] = prefix;
            }
            __syncthreads();
            initial = &slots[THREADS];
        } else {
            ((last = slots[THREADS - 1]), ...);
        }
        T before = rank == 0 ? (initial ? *initial : items[0]) : initial ? T(combine(*initial, slots[rank - 1])) : slots[rank - 1];
        for (int item = 0; item < COUNT; item++) {
            const T after = initial || rank || item ? T(combine(before, items[item])) : items[item];
            detail::first(out)[item] = is_inclusive ? after : before;
            before = after;
        }
    }

public:
    using detail::WithStorage<detail::Slots<T, THREADS + 1>>::WithStorage;
    template <class Items> using Input = const typename std::type_identity<Items>::type&;

    template <class Items, class Combine, class... Last>
    __device__ void InclusiveScan(Input<Items> in, Items& out, Combine combine, Last&... last) {
        scan(in, out, true, nullptr, combine, last...);
    }
    template <class Items, class Combine, class... Last>
    __device__ void ExclusiveScan(Input<Items> in, Items& out, T initial, Combine combine, Last&... last) {
        scan(in, out, false, &initial, combine, last...);
    }
    template <class Items, class... Last> __device__ void InclusiveSum(Input<Items> in, Items& out, Last&... last) {
        InclusiveScan(in, out, cub::Sum(), last...);
    }
    template <class Items, class... Last> __device__ void ExclusiveSum(Input<Items> in, Items& out, Last&... last) {
        ExclusiveScan(in, out, T(), cub::Sum(), last...);
    }
};

template <class T, int X, int Items, BlockLoadAlgorithm Algorithm = BLOCK_LOAD_DIRECT, int Y = 1, int Z = 1>
struct BlockLoad : detail::WithStorage<NullType> {
    using WithStorage::WithStorage;

    template <class From, class... Default> __device__ void Load(From from, T (&items)[Items], int valid, Default... otherwise) {
        for (int item = 0; item < Items; item++) {
            const int at = detail::place<X * Y * Z, Items>(item, Algorithm == BLOCK_LOAD_STRIPED);
            if (at < valid) items[item] = from[at];
            else ((items[item] = otherwise), ...);
        }
    }
    template <class From> __device__ void Load(From from, T (&items)[Items]) { Load(from, items, X * Y * Z * Items); }
};

template <class T, int X, int Items, BlockStoreAlgorithm Algorithm = BLOCK_STORE_DIRECT, int Y = 1, int Z = 1>
struct BlockStore : detail::WithStorage<NullType> {
    using WithStorage::WithStorage;

    template <class To> __device__ void Store(To to, T (&items)[Items], int valid = X * Y * Z * Items) {
        // So that a block can store where it has loaded from, in another order.
        __syncthreads();
        for (int item = 0; item < Items; item++) {
            const int at = detail::place<X * Y * Z, Items>(item, Algorithm == BLOCK_STORE_STRIPED);
            if (at < valid) to[at] = items[item];
        }
    }
};

template <class Key, int Threads, int Items, class Value = NullType>
class BlockRadixSort : public detail::WithStorage<detail::Slots<std::conditional_t<(sizeof(Key) < sizeof(Value)), Value, Key>, Threads * Items>> {
    template <class T> __device__ void moveTo(const int (&places)[Items], T (&items)[Items], bool is_striped) {
        T* all = reinterpret_cast<T*>(this->slots.bytes);
        __syncthreads();
        for (int item = 0; item < Items; item++) all[places[item]] = items[item];
        __syncthreads();
        for (int item = 0; item < Items; item++) items[item] = all[detail::place<Threads, Items>(item, is_striped)];
    }

    // Each key's place is the number of keys that go before it.
    template <class... Values> __device__ void sort(bool descends, bool is_striped, Key (&keys)[Items], Values&... values) {
        Key* all = reinterpret_cast<Key*>(this->slots.bytes);
        const int start = detail::rankInBlock() * Items;
        std::copy(keys, keys + Items, all + start);
        __syncthreads();
        int places[Items] = {};
        for (int item = 0; item < Items; item++)
            for (int other = 0; other < Threads * Items; other++)
                places[item] += all[other] == keys[item] ? other < start + item : (all[other] < keys[item]) != descends;
        moveTo(places, keys, is_striped);
        (moveTo(places, values, is_striped), ...);
    }

public:
    using BlockRadixSort::WithStorage::WithStorage;

#define VKCUDA_SORT(name, descends, is_striped)                                          \
    __device__ void name(Key (&keys)[Items]) { sort(descends, is_striped, keys); }       \
    __device__ void name(Key (&keys)[Items], Value (&values)[Items]) { sort(descends, is_striped, keys, values); }
    VKCUDA_SORT(Sort, false, false)
    VKCUDA_SORT(SortDescending, true, false)
    VKCUDA_SORT(SortBlockedToStriped, false, true)
    VKCUDA_SORT(SortDescendingBlockedToStriped, true, true)
#undef VKCUDA_SORT
};

template <class T, int Width = 32> struct WarpScan {
    using TempStorage = NullType;
    cooperative_groups::thread_block_tile<Width> tile;
    __device__ WarpScan(TempStorage&) : tile(cooperative_groups::thread_block()) {}

    template <class Combine, class... Total> __device__ void InclusiveScan(T in, T& out, Combine combine, Total&... total) {
        out = cooperative_groups::inclusive_scan(tile, in, combine);
        ((total = tile.shfl(out, Width - 1)), ...);
    }
    template <class Combine, class... Total> __device__ void ExclusiveScan(T in, T& out, T initial, Combine combine, Total&... total) {
        InclusiveScan(in, out, combine, total...);
        const T earlier = tile.shfl_up(out, 1);
        out = tile.thread_rank() ? T(combine(initial, earlier)) : initial;
    }
    template <class... Total> __device__ void InclusiveSum(T in, T& out, Total&... total) { InclusiveScan(in, out, Sum(), total...); }
    template <class... Total> __device__ void ExclusiveSum(T in, T& out, Total&... total) { ExclusiveScan(in, out, T(), Sum(), total...); }
    __device__ T Broadcast(T value, unsigned lane) { return tile.shfl(value, lane); }
};

template <class T, int Width = 32> struct WarpReduce : private WarpScan<T, Width> {
    using TempStorage = NullType;
    __device__ WarpReduce(TempStorage& storage) : WarpScan<T, Width>(storage) {}

    template <class Combine> __device__ T Reduce(T value, Combine combine, int valid = Width) {
        this->InclusiveScan(value, value, combine);
        return this->Broadcast(value, min(valid, Width) - 1);
    }
    __device__ T Sum(T value, int valid = Width) { return Reduce(value, cub::Sum(), valid); }
};

}  // namespace cub
