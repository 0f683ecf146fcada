// cuda::std, for the back ends that lack NVIDIA's: the same as std.
#pragma once

#include <vkcuda/std/float.h>
#include <vkcuda/std/limits.h>
#include <vkcuda/std/math.h>
#include <vkcuda/std/numeric_limits.h>
#include <vkcuda/std/stdint.h>
#include <vkcuda/std/utility.h>

namespace cuda {

namespace std {
using namespace ::std;
}

template <class = void> struct minimum {
    template <class T> constexpr T operator()(const T& a, const T& b) const { return b < a ? b : a; }
};
template <class = void> struct maximum {
    template <class T> constexpr T operator()(const T& a, const T& b) const { return a < b ? b : a; }
};

}  // namespace cuda
