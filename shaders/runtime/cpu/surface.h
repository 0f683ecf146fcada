// Makes the pitched surface functions the CPU back end's own.

inline void vkcuda_pitched::trap(const char* reason) { vkcuda_cpu::trap(reason); }

using namespace vkcuda_pitched::functions;
