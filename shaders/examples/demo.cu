// Northern lights over a mountain lake. The mouse draws the lights towards it, and a button makes them flare.
#include <vkcuda.cuh>
#include <vkcuda_math.cuh>

#define FN __device__ __forceinline__

using Rgb = float3;

// Lengths are in picture heights: x from the middle, y up from the far shore.
struct View {
    float time, pixel, pan;
    float mouse_x, mouse_y, pull, flare;
};

constexpr float SHORE = 0.27f, VALLEY = 0.25f;

FN float square(float x) { return x * x; }
FN float ease(float t) { return t * t * (3 - 2 * t); }
FN float ramp(float from, float to, float x) { return ease(__saturatef((x - from) * (1 / (to - from)))); }
// Close to exp(-x), and far cheaper on a CPU.
FN float fade(float x) { return 1 / (1 + x * (1 + x * (0.5f + 0.3f * x))); }

FN float hash(int x, int y = 0) {
    unsigned bits = x * 0x9e3779b1u + y * 0x7feb352du;
    bits = (bits ^ bits >> 15) * 0x846ca68bu;
    return int(bits >> 8) * 0x1p-24f;
}

FN float noise(float x) {
    const float cell = floorf(x);
    return mix(hash(cell), hash(int(cell) + 1), ease(x - cell));
}

FN float noise(float x, float y) {
    const float left = floorf(x), low = floorf(y), u = ease(x - left);
    const int i = left, j = low;
    return mix(mix(hash(i, j), hash(i + 1, j), u), mix(hash(i, j + 1), hash(i + 1, j + 1), u), ease(y - low));
}

// Noise with corners, for ridges.
FN float jagged(float x) {
    const float cell = floorf(x);
    return mix(hash(cell), hash(int(cell) + 1), x - cell);
}

// One sheet of light. Its hem is at `height` in the middle, and `slope` carries it into the distance.
FN Rgb curtain(const View& view, float x, float y, float height, float slope, float seed) {
    // Rays meet far overhead, and u is the same all along one.
    const float t = view.time, u = x * 2.4f / (2.7f - y);
    const float near_mouse = view.pull * square(square(__saturatef(1 - 2.5f * square(x - view.mouse_x))));
    const float line = height + slope * u, size = 0.25f + 1.3f * fmaxf(line, 0);
    const float above_line = (y - mix(line, view.mouse_y, 0.55f * near_mouse)) / size;
    if (above_line < -0.16f) return {};

    const float drift = __sinf(u * 4.7f - 0.33f * t + 2 * seed), pleat = u * 19 + 5 * seed + 1.1f * t + 1.8f * drift;
    const float fold = __sinf(pleat);
    const float up = above_line - 0.095f * __sinf(u * 3.1f + seed + 0.21f * t + 0.9f * drift) - 0.024f * fold;
    if (up < -0.035f) return {};

    // Where a pleat turns edge on, the sheet is brighter.
    const float broad = noise(u * 19 + 0.5f * fold - 0.9f * t + 9 * seed);
    const float fine = noise(u * 75 + 2.5f * drift + 1.7f * t + 31 * seed);
    const float surge = 0.2f + square(0.55f + 0.45f * __sinf(u * 2.6f - 0.45f * t + 5 * seed));
    const float hem = square(ramp(-0.035f, 0.025f, up - 0.012f * fine));
    const float power = (surge + near_mouse * view.flare) * (1 - 0.6f * fold) * hem;
    const float rise = fmaxf(up, 0) / (0.35f + 0.75f * broad + 0.3f * fine);
    const float green = fade(11 * rise) * (0.7f + 0.45f * fine);
    const float violet = __saturatef(4 * up - 0.3f) * square(fade(2.9f * rise)) * (0.4f + 0.4f * broad + 0.2f * fine);
    return (Rgb{0.02f + 0.3f * square(green), 1.9f, 0.62f} * green + Rgb{0.8f, 0.02f, 1.5f} * violet) * power;
}

FN Rgb stars(const View& view, float x, float y) {
    constexpr float CELLS = 46;
    const float u = (x + 0.002f * view.time) * CELLS, v = y * CELLS, left = floorf(u), low = floorf(v);
    const float luck = hash(left, low);
    if (luck < 0.6f) return {};
    const float tint = hash(low + 71, left), lift = hash(left + 33, low);
    const float distance2 = square(u - left - 0.25f - 0.5f * tint) + square(v - low - 0.25f - 0.5f * lift);
    // A star that is smaller than a pixel spreads its light over one.
    const float radius2 = fmaxf(square(0.035f), square(0.8f * CELLS * view.pixel));
    if (distance2 > 4 * radius2) return {};
    const float light = square(square(square(square(luck)))) * 2.2f + 0.07f * square(luck);
    const float twinkle = 1 + 0.35f * __sinf(view.time * (2 + 3 * tint) + 90 * luck);
    const float spot = square(square(1 - distance2 / (4 * radius2))) * square(0.035f) / radius2;
    return mix(Rgb{0.7f, 0.85f, 1.2f}, Rgb{1.2f, 0.95f, 0.75f}, tint) * (light * twinkle * spot);
}

FN Rgb sky(const View& view, float x, float y) {
    const float dusk = fade(y * 8 + 1.6f * square(x - VALLEY));
    const Rgb night = Rgb{0.001f, 0.005f, 0.018f} + Rgb{0.002f, 0.035f, 0.12f} * square(square(1 - y));
    const Rgb afterglow = Rgb{1.9f, 0.2f + 0.6f * dusk, 0.3f - 0.15f * dusk} * (square(dusk) * dusk);
    return night + afterglow + stars(view, x, y) + curtain(view, x, y, 0.41f, -0.2f, 0.4f) +
           curtain(view, x, y, 0.34f, 0.22f, 2.3f) * 0.8f + curtain(view, x, y, 0.19f, -0.05f, 5.1f) * 0.5f;
}

// The mountains part for a valley.
FN float massif(float x) { return 0.04f + 0.16f * ramp(0, 0.65f, fabsf(x - VALLEY)); }
FN float peaks(float x) { return jagged(x * 5.3f + 23) + 0.45f * jagged(x * 13) + 0.16f * jagged(x * 37); }
FN float skyline(float x) { return massif(x) * (0.35f + 0.75f * peaks(x) + 0.04f * jagged(x * 101)); }

// How steeply `jagged` rises.
FN float steepness(float x) {
    const int cell = floorf(x);
    return hash(cell + 1) - hash(cell);
}

FN Rgb mountain(float x, float y, float top) {
    const float below = top - y, rough = noise(x * 42, y * 48);
    const float grain = 0.55f * noise(x * 120 + 3 * rough, y * 70) + 0.45f * noise(x * 330 + 6 * rough, y * 260);
    // Spurs run down from the peaks, and the faces that look to the valley catch the light.
    const float spur = x + below * (0.9f * rough - 0.45f + 0.7f * __sinf(x * 9)) * 0.6f;
    const float facing =
        0.6f * steepness(spur * 5.3f + 23) + 0.65f * steepness(spur * 13) + 0.5f * steepness(spur * 37);
    const float lit = ramp(-0.3f, 0.6f, facing * (2 * ramp(-0.1f, 0.1f, x - VALLEY) - 1) + 0.8f * (grain - 0.35f));
    const float snow = ramp(0.45f, 0.65f, y * 3.4f - 1.2f * below + 0.2f * rough + 0.45f * grain);
    const Rgb face = mix(Rgb{0.012f, 0.035f, 0.11f}, Rgb{0.13f, 0.33f, 0.38f}, lit) * (0.16f + 0.84f * snow);
    const Rgb mist = Rgb{0.015f, 0.06f, 0.13f} + Rgb{0.22f, 0.04f, 0.03f} * fade(12 * square(x - VALLEY));
    return mix(face, mist, 0.85f * fade(y * 26));
}

// How much of a pixel the firs on the shore cover.
FN float forest(const View& view, float x, float y) {
    const float tallest = 0.004f + 0.075f * ramp(0.12f, 1, fabsf(x - 0.2f));
    if (y > tallest + view.pixel) return 0;
    float depth = 0.22f * tallest - y;
    for (int row = 0; row < 3; row++) {
        const float u = x * (43 + 22 * row), cell = floorf(u), tree = hash(cell, row);
        const float boughs = 1 + 0.25f * __sinf(y * 1100 + 40 * tree);
        const float half_width = (tallest * (0.35f + 0.65f * tree) * (1 - 0.2f * row) - y) * 0.19f * boughs;
        depth = fmaxf(depth, half_width - fabsf(u - cell - 0.5f) / (43 + 22 * row));
    }
    return __saturatef(0.5f + depth / view.pixel);
}

FN Rgb landscape(const View& view, float x, float y) {
    const float far_x = x + 0.5f * view.pan, top = y < 1.65f * massif(far_x) ? skyline(far_x) : 0;
    const float rock = __saturatef(0.5f + 0.7f * (top - y) / view.pixel);
    Rgb colour = {};
    if (rock < 1) colour = sky(view, x, y) * (1 - rock);
    if (rock > 0) colour = colour + mountain(far_x, y, top) * rock;
    return mix(colour, Rgb{0.001f, 0.003f, 0.006f}, forest(view, x + view.pan, y));
}

// Rolls the highlights off, and applies a display's curve.
FN float develop(float light) {
    const float level = sqrtf(1 - fade(light));
    return mix(level, ease(level), 0.35f);
}

extern "C" __global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame) {
    const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    if (column >= frame.width || row >= frame.height) return;

    View view = {frame.time + 20, 1.0f / frame.height};
    view.mouse_x = (frame.mouse_x - 0.5f * frame.width) * view.pixel;
    view.mouse_y = fmaxf(1 - SHORE - frame.mouse_y * view.pixel, 0.1f);
    view.pull = frame.mouse_x != 0 || frame.mouse_y != 0;
    view.flare = frame.buttons ? 2.5f : 0.5f;
    view.pan = 0.08f * view.pull * view.mouse_x;

    float x = (column + 0.5f - 0.5f * frame.width) * view.pixel, y = 1 - SHORE - (row + 0.5f) * view.pixel;
    float light = 1 - 0.3f * __saturatef(x * x);
    if (y < 0) {
        // The lake mirrors the scene through ripples, which shrink with distance.
        const float near = -y, distance = 1 / (near + 0.035f), across = (x + view.pan) * distance;
        const float swell = noise(across * 0.9f + 0.1f * view.time, distance * 7 + 0.8f * view.time) - 0.5f;
        const float ripple = noise(across * 3.3f, distance * 26 - 1.3f * view.time) - 0.5f;
        x += near * (0.05f * swell + 0.04f * ripple);
        y = near * (1 + 2.2f * near + 0.3f * swell + 0.2f * ripple);
        light *= 0.7f - 1.3f * near;
    }
    const Rgb colour = landscape(view, x, y) * light;
    const float dither = (hash(column, row) - 0.5f) / 255;
    const Rgb shown = Rgb{develop(colour.x), develop(colour.y), develop(colour.z)} + dither;
    vkcuda::store2D(target, frame.format, column, row, make_float4(shown, 1));
}
