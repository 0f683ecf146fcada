// <cuda_runtime.h> and its companions. The compiler has their device side already. The host's calls are declared for
// the host functions of shared headers, and a kernel that reaches one does not link.
#ifndef VKCUDA_CUDA_RUNTIME_H
#define VKCUDA_CUDA_RUNTIME_H

#ifndef CUDA_VERSION
#define CUDA_VERSION CUDART_VERSION
#endif

#define VKCUDA_HOST(name) template <class... A> cudaError_t cuda##name(A...);
VKCUDA_HOST(Malloc) VKCUDA_HOST(MallocHost) VKCUDA_HOST(MallocManaged) VKCUDA_HOST(MallocPitch) VKCUDA_HOST(Free)
VKCUDA_HOST(FreeHost) VKCUDA_HOST(Memcpy) VKCUDA_HOST(MemcpyAsync) VKCUDA_HOST(Memcpy2D) VKCUDA_HOST(MemcpyToSymbol)
VKCUDA_HOST(MemcpyToSymbolAsync) VKCUDA_HOST(MemcpyFromSymbol) VKCUDA_HOST(Memset) VKCUDA_HOST(MemsetAsync)
VKCUDA_HOST(GetLastError) VKCUDA_HOST(PeekAtLastError) VKCUDA_HOST(DeviceSynchronize) VKCUDA_HOST(DeviceReset)
VKCUDA_HOST(StreamSynchronize) VKCUDA_HOST(GetDevice) VKCUDA_HOST(SetDevice) VKCUDA_HOST(GetDeviceCount)
#undef VKCUDA_HOST
template <class Status> const char* cudaGetErrorName(Status);
template <class Status> const char* cudaGetErrorString(Status);

#endif
