// What a demo for `vkcuda run` can declare: parameters, buffers, images, inputs and passes.
//
//     struct Demo {
//         VKCUDA_SLIDER(float, speed, 1, 0, 4);
//         VKCUDA_BUFFER(float2, dots, 4096);
//         VKCUDA_PASS(move, 4096);
//     };
//     VKCUDA_DEMO(Demo);
//
// Each macro adds a description, and after it the member that kernels use. `vkcuda run` reads the descriptions from a
// constant copy of the struct, fills in the members, and passes the struct to each kernel.
#ifndef VKCUDA_DEMO_CUH
#define VKCUDA_DEMO_CUH

#include <vkcuda.cuh>

#define VKCUDA_FN __device__ __forceinline__
#define VKCUDA_CONST_FN __host__ __device__ constexpr

namespace vkcuda {

// Not part of the API. The layouts in this file follow src/bin/vkcuda/run/demo/declarations.rs.
namespace detail {

enum class Kind : unsigned short { Float, Int, Unsigned, Colour, CheckBox, Buffer, Image, Input, Keyboard, Pass, Start };

struct alignas(16) Description {
    unsigned mark;  // "vkd" and the version of these layouts
    unsigned line;
    Kind kind;
    unsigned short type;  // a hash of a buffer's type
    char name[36];
};

template <class T> struct Slider { static_assert(sizeof(T) == 0, "a slider is a float, an int or an unsigned"); };
template <> struct Slider<float> { static constexpr Kind kind = Kind::Float; };
template <> struct Slider<int> { static constexpr Kind kind = Kind::Int; };
template <> struct Slider<unsigned> { static constexpr Kind kind = Kind::Unsigned; };

VKCUDA_CONST_FN unsigned short hash(const char* text) { return *text ? (*text + 31 * hash(text + 1)) % 65521 : 0; }

// A number that is too large must stay so, to be refused.
VKCUDA_CONST_FN int narrow(long long n) { return int(n < 0 ? -1 : n > 0x7fffffff ? 0x7fffffff : n); }

VKCUDA_FN unsigned clamped(int at, unsigned side) { return within(at, 0, int(side) - 1); }
VKCUDA_FN unsigned wrapped(int at, unsigned side) {
    if (unsigned(at) < side) return at;
    const int rest = at % int(side);
    return rest < 0 ? rest + side : rest;
}

}  // namespace detail

/// How many elements, texels or threads there are. A plain count converts to one.
struct Size {
    int x, y, z, divisor;
    VKCUDA_CONST_FN Size(long long x, long long y = 1, long long z = 1, int divisor = 0)
        : x(detail::narrow(x)), y(detail::narrow(y)), z(detail::narrow(z)), divisor(divisor) {}
};

/// A fixed size in two or three dimensions.
VKCUDA_CONST_FN Size size(long long x, long long y, long long z = 1) { return Size(x, y, z); }

/// The window's size in pixels, divided and rounded up, in `depth` layers.
VKCUDA_CONST_FN Size window(int divisor = 1, long long depth = 1) { return Size(1, 1, depth, divisor > 0 ? divisor : -1); }

/// A pass's threads. There is at least one for each point of the size, so the kernel checks its bounds.
struct Grid {
    Size size;
    int threads[3], shared_bytes, repeats;

    /// Blocks have 256 threads along a count, and otherwise 32 by 8.
    VKCUDA_CONST_FN explicit Grid(Size size) : size(size), threads{32, 8, 1}, shared_bytes(0), repeats(1) {
        if (size.divisor == 0 && size.y == 1 && size.z == 1) threads[0] = 256, threads[1] = 1;
    }
    VKCUDA_CONST_FN Grid block(int x, int y = 1, int z = 1) const {
        Grid grid = *this;
        grid.threads[0] = x, grid.threads[1] = y, grid.threads[2] = z;
        return grid;
    }
    /// Gives each block this much dynamic shared memory.
    VKCUDA_CONST_FN Grid shared(long long bytes) const {
        Grid grid = *this;
        grid.shared_bytes = detail::narrow(bytes);
        return grid;
    }
    /// Launches the kernel this many times in a row. A last parameter of type `unsigned` counts them from 0.
    VKCUDA_CONST_FN Grid repeat(long long times) const {
        Grid grid = *this;
        grid.repeats = detail::narrow(times);
        return grid;
    }
};

VKCUDA_CONST_FN Grid grid(Size size) { return Grid(size); }
VKCUDA_CONST_FN Grid grid(Grid grid) { return grid; }

/// Memory that lasts from frame to frame, and starts as zeros. No index leads outside it, except through `data`.
template <class T> struct Buffer {
    T* data;
    unsigned count, width, height, depth;
    unsigned element_bytes;
    Size declared;

    /// An index that is outside gives the last element.
    VKCUDA_FN T& operator[](unsigned index) const { return data[index < count ? index : count - 1]; }
    /// Coordinates that are outside give the nearest element.
    VKCUDA_FN T& at(int x, int y, int z = 0) const {
        return data[detail::clamped(x, width) + width * (detail::clamped(y, height) + height * detail::clamped(z, depth))];
    }
    /// Coordinates that are outside come in again at the other side.
    VKCUDA_FN T& wrap(int x, int y, int z = 0) const {
        return data[detail::wrapped(x, width) + width * (detail::wrapped(y, height) + height * detail::wrapped(z, depth))];
    }
};

/// A 2D image that lasts from frame to frame, and starts as zeros. A pass sees what earlier passes have stored.
template <Format F> struct Image {
    cudaSurfaceObject_t surface;
    cudaTextureObject_t texture;
    unsigned width, height;
    Format format;
    Size declared;

    /// Outside the image, a load gives zero and a store does nothing.
    template <class T = float4> VKCUDA_FN T load(int x, int y) const { return vkcuda::load2D<T>(surface, F, x, y); }
    template <class T = float4> VKCUDA_FN void store(int x, int y, T value) const { vkcuda::store2D(surface, F, x, y, value); }
    /// Filters, with coordinates from 0 to 1 that wrap around. It is not for integer formats.
    VKCUDA_FN float4 sample(float u, float v) const {
        static_assert(!detail::isInteger(F), "integers cannot be filtered: use load");
        if (channelCount(F) == 1) return {tex2D<float>(texture, u, v), 0, 0, 1};
        if (channelCount(F) > 2) return vkcuda::swizzle(F, tex2D<float4>(texture, u, v));
        const float2 texel = tex2D<float2>(texture, u, v);
        return {texel.x, texel.y, 0, 1};
    }
};

/// A picture from `--input`. One that was not given is a single transparent pixel.
struct Input {
    cudaTextureObject_t texture;
    unsigned width, height, levels, is_given, number;

    /// Filters, with coordinates from 0 to 1 that are clamped.
    VKCUDA_FN float4 sample(float u, float v, float level = 0) const { return tex2DLod<float4>(texture, u, v, level); }
};

/// The keys that type nothing. The others are named by their character on a US keyboard, such as 'w' or ' '.
namespace key {
enum : unsigned { Left = 1, Right, Up, Down, Shift, Control, Alt, Backspace, Tab, Enter, Home, End, PageUp, PageDown, Insert, Delete };
}

/// Keys by their position, whatever the layout.
struct Keyboard {
    unsigned long long held_bits[2], pressed_bits[2];

    VKCUDA_FN bool held(unsigned key) const { return has(held_bits[0], held_bits[1], key); }
    /// Whether it has gone down since the frame before.
    VKCUDA_FN bool pressed(unsigned key) const { return has(pressed_bits[0], pressed_bits[1], key); }

    static VKCUDA_FN bool has(unsigned long long low, unsigned long long high, unsigned key) {
        if (key >= 'A' && key <= 'Z') key += 'a' - 'A';
        return key < 128 && ((key < 64 ? low : high) >> key % 64 & 1);
    }
};

}  // namespace vkcuda

#define VKCUDA_JOIN_NOW(a, b) a##b
#define VKCUDA_JOIN(a, b) VKCUDA_JOIN_NOW(a, b)
#define VKCUDA_DESCRIBE(id, kind, type, name) \
    ::vkcuda::detail::Description VKCUDA_JOIN(vkcuda_description_, id) = {0x31646b76, __LINE__, kind, type, name};
#define VKCUDA_DESCRIBE_AS(kind, name) VKCUDA_DESCRIBE(name, ::vkcuda::detail::Kind::kind, 0, #name)
// A kernel can be declared twice, and NVRTC has no __COUNTER__, so a pass goes by its line.
#define VKCUDA_LAUNCH(kind, name, ...)                               \
    VKCUDA_DESCRIBE(__LINE__, ::vkcuda::detail::Kind::kind, 0, name) \
    ::vkcuda::Grid VKCUDA_JOIN(vkcuda_grid_, __LINE__) = ::vkcuda::grid(__VA_ARGS__)

/// A `float`, `int` or `unsigned` with its default and its range.
#define VKCUDA_SLIDER(T, name, value, low, high)                       \
    VKCUDA_DESCRIBE(name, ::vkcuda::detail::Slider<T>::kind, 0, #name) \
    T name = T(value), vkcuda_low_##name = T(low), vkcuda_high_##name = T(high)
/// A `float3` with channels from 0 to 1, as they are shown.
#define VKCUDA_COLOUR(name, red, green, blue) \
    VKCUDA_DESCRIBE_AS(Colour, name) float3 name = {float(red), float(green), float(blue)}
#define VKCUDA_COLOR VKCUDA_COLOUR
/// A `bool`.
#define VKCUDA_CHECKBOX(name, value) VKCUDA_DESCRIBE_AS(CheckBox, name) bool name = bool(value)

/// A `Buffer<T>` of a count or a `Size`.
#define VKCUDA_BUFFER(T, name, ...)                                                          \
    VKCUDA_DESCRIBE(name, ::vkcuda::detail::Kind::Buffer, ::vkcuda::detail::hash(#T), #name) \
    ::vkcuda::Buffer<T> name = {nullptr, 0, 0, 0, 0, unsigned(::vkcuda::detail::narrow(sizeof(T))), ::vkcuda::Size(__VA_ARGS__)}
/// An `Image` of a format such as `Rgba16Float`, and of a `Size`.
#define VKCUDA_IMAGE(format, name, ...) \
    VKCUDA_DESCRIBE_AS(Image, name)     \
    ::vkcuda::Image<::vkcuda::Format::format> name = {0, 0, 0, 0, ::vkcuda::Format::format, ::vkcuda::Size(__VA_ARGS__)}
/// The picture of this number, from 0 to 3, in the order of the command line.
#define VKCUDA_INPUT(name, number) VKCUDA_DESCRIBE_AS(Input, name) ::vkcuda::Input name = {0, 0, 0, 0, 0, unsigned(number)}
#define VKCUDA_KEYBOARD(name) VKCUDA_DESCRIBE_AS(Keyboard, name) ::vkcuda::Keyboard name = {}

/// Launches a kernel in each frame, in the order of the declarations, over a size or a grid. Each needs its own line.
#define VKCUDA_PASS(kernel, ...) VKCUDA_LAUNCH(Pass, #kernel, __VA_ARGS__)
/// The same, but only to give buffers and images their first contents.
#define VKCUDA_START(kernel, ...) VKCUDA_LAUNCH(Start, #kernel, __VA_ARGS__)

/// Follows the struct that has the declarations.
#define VKCUDA_DEMO(Type) __constant__ Type vkcudaDemo = {}

#undef VKCUDA_CONST_FN
#undef VKCUDA_FN

#endif
