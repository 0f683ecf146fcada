// A fake libcuda, libcudart and libnvrtc. It runs no kernel and has no memory. It keeps CUDA's rules about handles,
// contexts and descriptors, and does each wait and signal before the call returns.

#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <map>
#include <thread>
#include <vector>

#include "ledger.h"

namespace {

using Handle = uint64_t;

enum Status { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, ILLEGAL_ADDRESS = 700, UNKNOWN = 999 };

constexpr Handle CONTEXT = 0xc0, FUNCTION = 0xf0, MIP_FUNCTION = 0xf1;
constexpr char CODE[] = ".version 9.0\n";

struct Object {
    std::string kind;
    Handle parent;
    // An import keeps its descriptor open, so that it sees if the program closes it too.
    int fd;
    uint64_t file;
};

std::map<Handle, Object> objects;
int kernels_run;
thread_local std::vector<Handle> contexts;

int broke(const std::string& rule) {
    violation(rule);
    return INVALID_VALUE;
}

int create(Handle* out, const char* kind, Handle parent = 0, int fd = -1) {
    static Handle next = 0;
    *out = next += 1 << 24;
    objects[*out] = {kind, parent, fd, file_id(fd)};
    count_live(kind, 1);
    return 0;
}

int check(Handle handle, const std::string& kind) {
    const auto found = objects.find(handle);
    return found != objects.end() && found->second.kind == kind ? 0 : broke("a " + kind + " that is not alive was used");
}

int destroy(Handle handle, const std::string& kind) {
    if (check(handle, kind)) return INVALID_VALUE;
    const Object object = objects.extract(handle).mapped();
    for (const auto& [_, other] : objects)
        if (other.parent == handle) violation("a " + kind + " was freed before its " + other.kind);
    if (object.fd >= 0 && file_id(object.fd) != object.file) violation("the descriptor of a " + kind + " was closed");
    else if (object.fd >= 0) close(object.fd);
    count_live(kind, -1);
    return 0;
}

int check_stream(Handle stream) { return stream ? check(stream, "CUstream") : 0; }

int import(Handle* out, const int* descriptor, Exported expected, const char* kind) {
    const int fd = descriptor[2];
    return exported_as(fd) == expected ? create(out, kind, 0, fd) : UNKNOWN;
}

// Levels, addresses and functions are offsets from the handle of what they lie in.
Handle owner_of(Handle part) { return part >> 24 << 24; }

// The mapping that a cudaResourceDesc lies in.
Handle mapping_of(const Handle* resource) { return owner_of(resource[1]); }

int create_view(Handle* out, const char* kind, const Handle* resource) {
    if (!objects.count(mapping_of(resource))) return broke(std::string("a ") + kind + " was made of freed memory");
    return create(out, kind, mapping_of(resource));
}

template <class T>
int give(T* out, T value) {
    *out = value;
    return 0;
}

// The crate's own kernel for mip levels has its real parameters. Every other takes three of 64 bits.
int describe_parameter(Handle function, size_t index, size_t* offset, size_t* size) {
    using Offsets = std::vector<size_t>;
    const bool is_mips = function - owner_of(function) == MIP_FUNCTION;
    const Offsets at = is_mips ? Offsets{0, 8, 16, 24, 36, 48} : Offsets{0, 8, 16, 24};
    return index + 1 < at.size() ? give(offset, at[index]) | give(size, at[index + 1] - at[index]) : INVALID_VALUE;
}

int setting(const char* name, int otherwise) { return std::getenv(name) ? std::atoi(std::getenv(name)) : otherwise; }

enum Rules { ANYWHERE, IN_CONTEXT, FREES };

// A free that fails has still freed, as after a fault.
template <class Body>
int call(const char* function, Rules rules, Body body) {
    std::unique_lock lock(alone);
    if (rules != ANYWHERE && contexts.empty()) return broke(std::string(function) + " was called with no context");
    int failure = injected(function);
    if (!failure && rules != ANYWHERE && is_cuda_lost()) failure = ILLEGAL_ADDRESS;
    const int status = failure && rules != FREES ? 0 : body(lock);
    return failure ? failure : status;
}

int wait_for(std::unique_lock<std::recursive_mutex>& lock, Handle semaphore, uint64_t value) {
    const auto start = std::chrono::steady_clock::now();
    while (!has_reached(objects.at(semaphore).file, value)) {
        if (std::chrono::steady_clock::now() - start > std::chrono::seconds(20)) return broke("a wait had no signal");
        lock.unlock();
        std::this_thread::sleep_for(std::chrono::microseconds(50));
        lock.lock();
    }
    return 0;
}

}  // namespace

#define FAKE(name, parameters, rules, ...) \
    extern "C" int name parameters { return call(#name, rules, [&](auto& lock) -> int { return __VA_ARGS__; }); }
#define FAKE_FREE(name, kind) FAKE(name, (Handle handle), FREES, destroy(handle, kind))

// For what needs no context, and takes effect even where it reports a failure.
#define FAKE_RELEASE(name, parameters, ...) \
    extern "C" int name parameters {        \
        std::lock_guard lock(alone);        \
        const int status = __VA_ARGS__;     \
        const int failure = injected(#name); \
        return failure ? failure : status;  \
    }

extern "C" int cuGetErrorName(int, const char** text) { return give(text, "CUDA_ERROR_FAKE"); }
extern "C" int cuGetErrorString(int, const char** text) { return give(text, "injected"); }
extern "C" int cudaGetLastError() { return 0; }
// This fails only on an unknown mode.
extern "C" int cuThreadExchangeStreamCaptureMode(int*) { return 0; }

FAKE(cuInit, (unsigned), ANYWHERE, 0)
FAKE(cuDriverGetVersion, (int* version), ANYWHERE, give(version, setting("FAKE_DRIVER_VERSION", 13000)))
FAKE(cudaRuntimeGetVersion, (int* version), ANYWHERE, give(version, setting("FAKE_RUNTIME_VERSION", 13000)))
FAKE(cuDeviceGetCount, (int* count), ANYWHERE, give(count, 1))
FAKE(cuDeviceGet, (int* device, int), ANYWHERE, give(device, 0))
FAKE(cuDeviceGetName, (char* name, int, int), ANYWHERE, !std::strcpy(name, "Fake GPU"))
FAKE(cuDeviceGetUuid_v2, (uint8_t* uuid, int), ANYWHERE, lavapipe_uuid(uuid), uuid[0] += !!std::getenv("FAKE_OTHER_UUID"), 0)
// An sm_90 with alignments of 32 bytes, whose every limit is 65536.
FAKE(cuDeviceGetAttribute, (int* value, int which, int), ANYWHERE,
     give(value, which == 75 ? (std::getenv("FAKE_PASCAL") ? 6 : 9) : which == 76 ? 0 : which == 114 ? !std::getenv("FAKE_NO_TIMELINES") :
                 which == 14 || which == 51 ? 32 : 65536))

FAKE(cuDevicePrimaryCtxRetain, (Handle* context, int), ANYWHERE, count_live("CUcontext", 1), give(context, CONTEXT))
FAKE_RELEASE(cuDevicePrimaryCtxRelease_v2, (int), (count_live("CUcontext", -1), 0))
FAKE(cuCtxGetCurrent, (Handle* context), ANYWHERE, give(context, contexts.empty() ? 0 : contexts.back()))
FAKE(cuCtxGetDevice, (int* device), IN_CONTEXT, give(device, 0))
FAKE(cuCtxPushCurrent_v2, (Handle context), ANYWHERE, contexts.push_back(context), 0)
FAKE_RELEASE(cuCtxPopCurrent_v2, (Handle*), contexts.empty() ? broke("a pop had no push") : (contexts.pop_back(), 0))
extern "C" bool injection_has_context() { return !contexts.empty(); }

FAKE(cuStreamCreate, (Handle* stream, unsigned), IN_CONTEXT, create(stream, "CUstream"))
FAKE_FREE(cuStreamDestroy_v2, "CUstream")
FAKE(cuStreamGetCtx, (Handle stream, Handle* context), IN_CONTEXT, check_stream(stream) | give(context, CONTEXT))
FAKE(cuStreamQuery, (Handle stream), IN_CONTEXT, check_stream(stream))
FAKE(cuEventCreate, (Handle* event, unsigned), IN_CONTEXT, create(event, "CUevent"))
FAKE_FREE(cuEventDestroy_v2, "CUevent")
FAKE(cuEventRecord, (Handle event, Handle stream), IN_CONTEXT, check(event, "CUevent") | check_stream(stream))
FAKE(cuEventQuery, (Handle event), IN_CONTEXT, check(event, "CUevent"))
FAKE(cuEventSynchronize, (Handle event), IN_CONTEXT, check(event, "CUevent"))
FAKE(cuEventElapsedTime, (float* time, Handle from, Handle to), IN_CONTEXT,
     check(from, "CUevent") | check(to, "CUevent") | give(time, 1.0f))

// Every module has every kernel.
FAKE(cuModuleLoadDataEx, (Handle* module), IN_CONTEXT, create(module, "CUmodule"))
FAKE_FREE(cuModuleUnload, "CUmodule")
FAKE(cuModuleGetFunction, (Handle* function, Handle module, const char* name), IN_CONTEXT,
     check(module, "CUmodule") | give(function, module + (std::strcmp(name, "downsample") ? FUNCTION : MIP_FUNCTION)))
FAKE(cuModuleGetFunctionCount, (unsigned* count), IN_CONTEXT, give(count, 0u))
FAKE(cuModuleEnumerateFunctions, (), IN_CONTEXT, 0)
FAKE(cuFuncGetName, (const char** name), IN_CONTEXT, give(name, "fake"))
FAKE(cuFuncGetParamInfo, (Handle function, size_t index, size_t* offset, size_t* size), IN_CONTEXT,
     describe_parameter(function, index, offset, size))
FAKE(cuFuncGetAttribute, (int* value), IN_CONTEXT, give(value, 1024))
FAKE(cuFuncSetAttribute, (), IN_CONTEXT, 0)
FAKE(cuLaunchKernel, (Handle function, int, int, int, int, int, int, int, Handle stream), IN_CONTEXT,
     ++kernels_run, check(owner_of(function), "CUmodule") | check_stream(stream))
FAKE(cuLaunchCooperativeKernel, (Handle function, int, int, int, int, int, int, int, Handle stream), IN_CONTEXT,
     ++kernels_run, check(owner_of(function), "CUmodule") | check_stream(stream))
FAKE(cuOccupancyMaxActiveBlocksPerMultiprocessor, (int* blocks), IN_CONTEXT, give(blocks, 1))
FAKE(cuModuleGetGlobal_v2, (Handle* address, size_t* bytes, Handle module), IN_CONTEXT,
     check(module, "CUmodule") | give(address, module) | give(bytes, size_t(4)))
FAKE(cuMemcpyHtoD_v2, (), IN_CONTEXT, 0)
FAKE(cuMemcpyDtoH_v2, (), IN_CONTEXT, 0)
FAKE(cuMemcpyHtoDAsync_v2, (Handle, const void*, size_t, Handle stream), IN_CONTEXT, check_stream(stream))
FAKE(cuMemHostAlloc, (void** memory, size_t bytes), IN_CONTEXT, count_live("host memory", 1), give(memory, std::malloc(bytes)))
FAKE_RELEASE(cuMemFreeHost, (void* memory), (count_live("host memory", -1), std::free(memory), 0))
FAKE(cuStreamSynchronize, (), IN_CONTEXT, 0)
FAKE(cuStreamIsCapturing, (Handle, int* status), IN_CONTEXT, give(status, int(std::getenv("FAKE_CAPTURE") && *std::getenv("FAKE_CAPTURE"))))
extern "C" int injection_kernels_run() { return kernels_run; }
FAKE(cuMemcpyDtoDAsync_v2, (Handle, Handle, size_t, Handle stream), IN_CONTEXT, check_stream(stream))
FAKE(cuMemcpy3DAsync_v2, (const void*, Handle stream), IN_CONTEXT, check_stream(stream))

FAKE(cuMemGetAllocationGranularity, (size_t* bytes), IN_CONTEXT, give(bytes, size_t(4096)))
FAKE(cuMemCreate, (Handle* allocation), IN_CONTEXT, create(allocation, "CUmemGenericAllocationHandle"))
FAKE_FREE(cuMemRelease, "CUmemGenericAllocationHandle")
FAKE(cuMemExportToShareableHandle, (int* fd, Handle allocation), IN_CONTEXT,
     note_export(*fd = new_descriptor(), Exported::Memory), check(allocation, "CUmemGenericAllocationHandle"))
// Unlike the imports below, this one leaves the descriptor to its caller.
FAKE(cuMemImportFromShareableHandle, (Handle* allocation, intptr_t fd), IN_CONTEXT,
     exported_as(fd) == Exported::Memory ? create(allocation, "CUmemGenericAllocationHandle") : UNKNOWN)
FAKE(cuMemAddressReserve, (Handle* address), IN_CONTEXT, create(address, "address range"))
FAKE_RELEASE(cuMemAddressFree, (Handle address), destroy(address, "address range"))
FAKE(cuMemMap, (Handle address, size_t, size_t, Handle allocation), IN_CONTEXT, count_live("mapped range", 1),
     check(address, "address range") | check(allocation, "CUmemGenericAllocationHandle"))
FAKE_RELEASE(cuMemUnmap, (Handle address), (count_live("mapped range", -1), check(address, "address range")))
FAKE(cuMemSetAccess, (Handle address), IN_CONTEXT, check(address, "address range"))

extern "C" int cudaImportExternalMemory(Handle* memory, const int* descriptor) {
    const int status = call("cudaImportExternalMemory", IN_CONTEXT, [&](auto&) {
        return import(memory, descriptor, Exported::Memory, "cudaExternalMemory_t");
    });
    // The real one closes the descriptor after some failures, and not after others.
    if (status == OUT_OF_MEMORY) close(descriptor[2]);
    return status;
}
FAKE_FREE(cudaDestroyExternalMemory, "cudaExternalMemory_t")
FAKE(cudaExternalMemoryGetMappedBuffer, (Handle* address, Handle memory, const uint64_t* range), IN_CONTEXT,
     range[1] % 4 ? INVALID_VALUE : check(memory, "cudaExternalMemory_t") | create(address, "mapped buffer", memory))
FAKE_FREE(cudaFree, "mapped buffer")
FAKE(cudaExternalMemoryGetMappedMipmappedArray, (Handle* array, Handle memory), IN_CONTEXT,
     check(memory, "cudaExternalMemory_t") | create(array, "cudaMipmappedArray_t", memory))
FAKE_FREE(cudaFreeMipmappedArray, "cudaMipmappedArray_t")
FAKE(cudaGetMipmappedArrayLevel, (Handle* array, Handle whole, unsigned level), IN_CONTEXT,
     check(whole, "cudaMipmappedArray_t") | give(array, whole + 1 + level))
FAKE(cudaCreateSurfaceObject, (Handle* surface, const Handle* resource), IN_CONTEXT,
     create_view(surface, "cudaSurfaceObject_t", resource))
FAKE_FREE(cudaDestroySurfaceObject, "cudaSurfaceObject_t")
FAKE(cudaCreateTextureObject, (Handle* texture, const Handle* resource), IN_CONTEXT,
     create_view(texture, "cudaTextureObject_t", resource))
FAKE_FREE(cudaDestroyTextureObject, "cudaTextureObject_t")

FAKE(cudaImportExternalSemaphore, (Handle* semaphore, const int* descriptor), IN_CONTEXT,
     import(semaphore, descriptor, Exported::Semaphore, "cudaExternalSemaphore_t"))
FAKE_FREE(cudaDestroyExternalSemaphore, "cudaExternalSemaphore_t")
FAKE(cudaWaitExternalSemaphoresAsync, (const Handle* semaphore, const uint64_t* value, unsigned, Handle stream),
     IN_CONTEXT,
     check(*semaphore, "cudaExternalSemaphore_t") || check_stream(stream) || wait_for(lock, *semaphore, *value))

extern "C" int cudaSignalExternalSemaphoresAsync(const Handle* semaphore, const uint64_t* value, unsigned, Handle stream) {
    std::lock_guard outer(alone);
    // After a fault the real one succeeds, and never signals.
    if (is_cuda_lost()) return 0;
    return call("cudaSignalExternalSemaphoresAsync", IN_CONTEXT, [&](auto&) -> int {
        if (check(*semaphore, "cudaExternalSemaphore_t") || check_stream(stream)) return INVALID_VALUE;
        signal_from_cuda(objects.at(*semaphore).file, *value);
        return 0;
    });
}

// These three fail only on a null pointer.
extern "C" int nvrtcVersion(int* major, int* minor) { return give(major, 13) | give(minor, 0); }
extern "C" int nvrtcGetNumSupportedArchs(int* count) { return give(count, 1); }
extern "C" int nvrtcGetSupportedArchs(int* architectures) { return give(architectures, 90); }

FAKE(nvrtcCreateProgram, (Handle* program), ANYWHERE, create(program, "nvrtcProgram"))
FAKE_RELEASE(nvrtcDestroyProgram, (Handle* program), destroy(*program, "nvrtcProgram"))
FAKE(nvrtcCompileProgram, (Handle program), ANYWHERE, check(program, "nvrtcProgram"))
FAKE(nvrtcAddNameExpression, (), ANYWHERE, 0)
FAKE(nvrtcGetLoweredName, (Handle, const char* name, const char** lowered), ANYWHERE, give(lowered, name))
FAKE(nvrtcGetProgramLogSize, (Handle, size_t* size), ANYWHERE, give(size, size_t(1)))
FAKE(nvrtcGetProgramLog, (Handle, char* log), ANYWHERE, give(log, '\0'))
FAKE(nvrtcGetCUBINSize, (Handle, size_t* size), ANYWHERE, give(size, sizeof CODE))
FAKE(nvrtcGetCUBIN, (Handle, char* code), ANYWHERE, !std::strcpy(code, CODE))
FAKE(nvrtcGetPTXSize, (Handle, size_t* size), ANYWHERE, give(size, sizeof CODE))
FAKE(nvrtcGetPTX, (Handle, char* code), ANYWHERE, !std::strcpy(code, CODE))
