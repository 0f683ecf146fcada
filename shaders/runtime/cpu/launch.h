// Runs a kernel's threads one after another, and hands over to the host when one has to wait or has trapped.

// Nothing outside this module can see these, so an inlined kernel keeps them in registers.
static __thread uint3 threadIdx, blockIdx;
static __thread dim3 blockDim, gridDim;
constexpr int warpSize = 32;

// The host finds the other symbols from this one.
extern "C" __attribute__((visibility("default"))) const char vkcuda_anchor = 0;

namespace vkcuda_cpu {

using vkcuda_builtins::Caller;

// The C library's own, under names that leave the user's free.
int readClock(int, long*) noexcept __asm__("clock_gettime");
int sleepFor(const long*, long*) noexcept __asm__("nanosleep");
int printList(const char*, __builtin_va_list) noexcept __asm__("vprintf");
int flush(void*) noexcept __asm__("fflush");

// The next four mirror src/backend/cpu/abi.rs.
enum class Cause : unsigned { Trap, BlockBarrier, GridBarrier, Exchange, ActiveLanes };

struct Stop {
    Cause cause;
    unsigned mask;
    unsigned long long value;
    const char* reason;
    Caller caller;
    uint3 block, thread;
    unsigned threads_past_the_end;
};

struct Answer {
    const unsigned long long* values;
    unsigned present, votes;
};

struct Run {
    uint3 blocks, threads;
    const void* const* arguments;
    unsigned long long first_block, end_block;
    uint3 first_thread;
    Answer (*stop)(const void* fiber, const Stop*);
    const void* fiber;
};

// src/backend/cpu/module.rs reads it as three words.
struct Entry {
    // Gives how many threads of the last block it took to the kernel's closing brace.
    unsigned (*run)(const Run*);
    size_t parameters;
    const size_t* parameter_sizes;
};

static __thread const Run* current;
// Set when a thread comes back from a wait. The threads after it have then been started elsewhere.
static __thread bool has_waited;
// A thread that returns early has left its block, as in CUDA. One that gets to the closing brace has skipped whatever
// barrier the others are waiting at.
static __thread unsigned threads_past_the_end;

__attribute__((noinline)) inline Answer wait(Cause cause, Caller caller, unsigned mask, unsigned long long value) {
    const Stop stop = {cause, mask, value, nullptr, caller, blockIdx, threadIdx, threads_past_the_end};
    const Run* run = current;
    const Answer answer = run->stop(run->fiber, &stop);
    current = run, threadIdx = stop.thread, has_waited = true, threads_past_the_end = 0;
    return answer;
}

[[noreturn]] __attribute__((cold, noinline)) inline void trap(const char* reason, Caller caller = {}) {
    const Stop stop = {Cause::Trap, 0, 0, reason, caller, blockIdx, threadIdx};
    current->stop(current->fiber, &stop);
    __builtin_unreachable();
}

// A copy of an argument, whose type may have no default constructor and whose bytes may be unaligned.
template <class T> __forceinline__ T argument(const void* from) {
    alignas(T) char bytes[sizeof(T)];
    __builtin_memcpy(bytes, from, sizeof(T));
    return *reinterpret_cast<T*>(bytes);
}

template <auto Kernel> struct EntryOf;
template <class... A, void (*Kernel)(A...)> struct EntryOf<Kernel> {
    // A constructor, because braces evaluate its arguments in order.
    __forceinline__ EntryOf(const Run run, A... arguments) {
        const uint3 blocks = run.blocks, threads = run.threads;
        has_waited = false;
        unsigned x = run.first_thread.x, y = run.first_thread.y, z = run.first_thread.z;
        for (unsigned long long block = run.first_block; block < run.end_block; block++, z = 0) {
            const unsigned long long row = block / blocks.x;
            const uint3 index = {unsigned(block % blocks.x), unsigned(row % blocks.y), unsigned(row / blocks.y)};
            threads_past_the_end = 0;
            for (; z < threads.z; z++, y = 0)
                for (; y < threads.y; y++, x = 0)
                    for (; x < threads.x; x++) {
                        // For each thread, or Clang would reload them after the kernel's every store.
                        threadIdx = {x, y, z}, blockIdx = index, blockDim = threads, gridDim = blocks;
                        Kernel(arguments...);
                        if (has_waited) return;
                    }
        }
    }

    static unsigned run(const Run* run) {
        current = run;
        const void* const* next = run->arguments;
        EntryOf{*run, vkcuda_cpu::argument<A>(*next++)...};
        return threads_past_the_end;
    }

    static constexpr size_t sizes[] = {sizeof(A)..., 0};
    static constexpr Entry entry = {run, sizeof...(A), sizes};
};

}  // namespace vkcuda_cpu

namespace vkcuda_builtins {

// What the lanes of a warp have given to an exchange.
struct Lanes {
    const unsigned long long* values;
    unsigned present;

    unsigned long long of(unsigned lane) const { return present >> lane & 1 ? values[lane] : 0; }
};

inline Lanes exchange(unsigned mask, unsigned long long value, Caller caller) {
    const vkcuda_cpu::Answer answer = vkcuda_cpu::wait(vkcuda_cpu::Cause::Exchange, caller, mask, value);
    return {answer.values, answer.present};
}

inline unsigned activeLanes(Caller caller) { return vkcuda_cpu::wait(vkcuda_cpu::Cause::ActiveLanes, caller, 0, 0).present; }
inline void syncBlock(Caller caller) { vkcuda_cpu::wait(vkcuda_cpu::Cause::BlockBarrier, caller, 0, 0); }
inline void syncGrid(Caller caller) { vkcuda_cpu::wait(vkcuda_cpu::Cause::GridBarrier, caller, 0, 0); }

}  // namespace vkcuda_builtins

inline void __syncthreads(VKCUDA_CALLER) { vkcuda_builtins::syncBlock(caller); }
inline int __syncthreads_count(int vote, VKCUDA_CALLER) {
    return vkcuda_cpu::wait(vkcuda_cpu::Cause::BlockBarrier, caller, 0, vote != 0).votes;
}
inline int __syncthreads_or(int vote, VKCUDA_CALLER) { return __syncthreads_count(vote, caller) != 0; }
inline int __syncthreads_and(int vote, VKCUDA_CALLER) { return __syncthreads_count(!vote, caller) == 0; }

// Called by the compiler's check on integer division, which would otherwise end the process with SIGFPE.
extern "C" __attribute__((used)) void __ubsan_handle_divrem_overflow_abort(void* caller, void*, void*) {
    vkcuda_cpu::trap("an integer division by zero", *static_cast<vkcuda_cpu::Caller*>(caller));
}

[[noreturn]] inline void __trap(VKCUDA_CALLER) { vkcuda_cpu::trap("a call of __trap", caller); }
[[noreturn]] inline void __brkpt(VKCUDA_CALLER) { vkcuda_cpu::trap("a call of __brkpt", caller); }

#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) \
    ((__VA_ARGS__) ? (void)0 : vkcuda_cpu::trap("a failed assert(" #__VA_ARGS__ ")", {__FILE__, __LINE__}))
#endif

// Flushes, so that the text is out by the time the kernel has finished.
__attribute__((format(printf, 1, 2))) inline int printf(const char* format, ...) {
    __builtin_va_list list;
    __builtin_va_start(list, format);
    const int written = vkcuda_cpu::printList(format, list);
    __builtin_va_end(list);
    vkcuda_cpu::flush(nullptr);
    return written;
}

// The clock of a processor that runs at 1 GHz.
inline long long clock64() {
    long time[2];
    vkcuda_cpu::readClock(1 /* CLOCK_MONOTONIC */, time);
    return time[0] * 1000000000ll + time[1];
}
inline clock_t clock() { return clock64(); }

// CUDA sleeps for at most a millisecond.
inline void __nanosleep(unsigned nanoseconds) {
    const long time[2] = {0, nanoseconds < 1000000 ? long(nanoseconds) : 1000000};
    vkcuda_cpu::sleepFor(time, nullptr);
}
