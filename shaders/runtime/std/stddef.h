// <stddef.h> and <cstddef>.
#ifndef VKCUDA_STDDEF_H
#define VKCUDA_STDDEF_H

// NVRTC has no __builtin_offsetof, but takes this form as a constant.
#ifdef VKCUDA_PITCHED
#define offsetof(Type, member) __builtin_offsetof(Type, member)
#else
#define offsetof(Type, member) ((size_t)__INTADDR__(&((Type*)0)->member))
#endif

namespace std {
using ::ptrdiff_t, ::size_t;
typedef decltype(nullptr) nullptr_t;
enum class byte : unsigned char {};
}

#endif
