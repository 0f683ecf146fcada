// Runs a kernel over a range of blocks, and leaves it when it traps.

// Nothing outside this file can see these, so an inlined kernel keeps them in registers.
static __thread uint3 threadIdx, blockIdx;
static __thread dim3 blockDim, gridDim;
constexpr int warpSize = 32;

namespace vkcuda_cpu {

// The C library's own, under names that leave the user's free.
int saveContext(void*) noexcept __asm__("_setjmp") __attribute__((returns_twice));
[[noreturn]] void restoreContext(void*, int) noexcept __asm__("_longjmp");
int readClock(int, long*) noexcept __asm__("clock_gettime");
int sleepFor(const long*, long*) noexcept __asm__("nanosleep");
int printList(const char*, __builtin_va_list) noexcept __asm__("vprintf");
int flush(void*) noexcept __asm__("fflush");

// These three mirror src/backend/cpu/kernel.rs.
struct Launch {
    uint3 blocks, threads;
    const void* const* arguments;
};

struct Fault {
    const char* reason;
    const char* file;
    unsigned line;
    uint3 block, thread;
};

struct Entry {
    bool (*run)(const Launch*, unsigned long long first_block, unsigned long long blocks, Fault*);
    size_t parameters;
    const size_t* parameter_sizes;
};

struct Escape {
    alignas(16) char context[1024];  // more than any jmp_buf
    Fault* fault;
};
static __thread Escape* escape;

[[noreturn]] __attribute__((cold, noinline)) inline void trap(const char* reason, const char* file = nullptr,
                                                              unsigned line = 0) {
    *escape->fault = {reason, file, line, blockIdx, threadIdx};
    restoreContext(escape->context, 1);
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
    __attribute__((noinline)) EntryOf(const Launch launch, unsigned long long first, unsigned long long count,
                                      A... arguments) {
        const uint3 blocks = launch.blocks, threads = launch.threads;
        gridDim = blocks;
        blockDim = threads;
        for (unsigned long long block = first; block < first + count; block++) {
            const unsigned long long row = block / blocks.x;
            blockIdx = {unsigned(block % blocks.x), unsigned(row % blocks.y), unsigned(row / blocks.y)};
            for (unsigned z = 0; z < threads.z; z++)
                for (unsigned y = 0; y < threads.y; y++)
                    for (unsigned x = 0; x < threads.x; x++) {
                        threadIdx = {x, y, z};
                        Kernel(arguments...);
                    }
        }
    }

    static bool run(const Launch* launch, unsigned long long first, unsigned long long count, Fault* fault) {
        Escape here;
        here.fault = fault;
        escape = &here;
        if (saveContext(here.context)) return false;
        const void* const* next = launch->arguments;
        EntryOf{*launch, first, count, vkcuda_cpu::argument<A>(*next++)...};
        return true;
    }

    static constexpr size_t sizes[] = {sizeof(A)..., 0};
    static constexpr Entry entry = {run, sizeof...(A), sizes};
};

struct SourcePlace {
    const char* file;
    unsigned line;
};

}  // namespace vkcuda_cpu

// Called by the compiler's check on integer division, which would otherwise end the process with SIGFPE.
extern "C" __attribute__((used)) void __ubsan_handle_divrem_overflow_abort(void* place, void*, void*) {
    const auto* at = static_cast<vkcuda_cpu::SourcePlace*>(place);
    vkcuda_cpu::trap("an integer division by zero", at->file, at->line);
}

[[noreturn]] inline void __trap() { vkcuda_cpu::trap("a call of __trap"); }

#ifdef NDEBUG
#define assert(...) ((void)0)
#else
#define assert(...) \
    ((__VA_ARGS__) ? (void)0 : vkcuda_cpu::trap("a failed assert(" #__VA_ARGS__ ")", __FILE__, __LINE__))
#endif

// Flushes, so that the text is out by the time the kernel has finished.
inline int printf(const char* format, ...) {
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
