// Draws a frame over the whole of an 8-bit target. Rebuild with scripts/shaders.
// variant: unformatted
#version 450

layout(local_size_x = 8, local_size_y = 8) in;
// Each invocation has this many loads in flight, which a pass bound by memory needs to reach full speed.
const ivec2 TEXELS = ivec2(2, 4);
const int COUNT = TEXELS.x * TEXELS.y;

// In the order of `Steps` in src/present/pass.rs. With none set, the pass is a plain copy.
layout(constant_id = 0) const bool SCALE = false;
layout(constant_id = 1) const bool INTERPOLATE = false;
layout(constant_id = 2) const bool GREY = false;
layout(constant_id = 3) const bool ENCODE_SRGB = false;
layout(constant_id = 4) const bool SWAP_RED_AND_BLUE = false;
layout(constant_id = 5) const bool OPAQUE = false;

layout(binding = 0) uniform sampler2D source;
#ifdef UNFORMATTED
// GLSL has no name for BGRA, which most swapchains are.
layout(binding = 1) uniform writeonly image2D target;
#else
layout(binding = 1, rgba8) uniform writeonly image2D target;
#endif

vec4 fetch(ivec2 at, ivec2 size) {
    return texelFetch(source, clamp(at, ivec2(0), size - 1), 0);
}

// Filters by hand, because samplers need not filter 32-bit or depth formats.
vec4 resample(ivec2 at, ivec2 target_size) {
    ivec2 size = textureSize(source, 0);
    vec2 centre = (vec2(at) + 0.5) * vec2(size) / vec2(target_size);
    if (!INTERPOLATE) return fetch(ivec2(centre), size);
    ivec2 corner = ivec2(floor(centre - 0.5));
    vec2 weight = centre - 0.5 - vec2(corner);
    return mix(mix(fetch(corner, size), fetch(corner + ivec2(1, 0), size), weight.x),
               mix(fetch(corner + ivec2(0, 1), size), fetch(corner + 1, size), weight.x), weight.y);
}

vec4 convert(vec4 colour) {
    if (GREY) colour = colour.rrra;
    if (ENCODE_SRGB) {
        vec3 light = clamp(colour.rgb, 0.0, 1.0);
        colour.rgb = mix(12.92 * light, 1.055 * pow(light, vec3(1.0 / 2.4)) - 0.055, greaterThan(light, vec3(0.0031308)));
    }
    if (SWAP_RED_AND_BLUE) colour = colour.bgra;
    if (OPAQUE) colour.a = 1.0;
    return colour;
}

ivec2 place(int index) {
    ivec2 group = ivec2(gl_WorkGroupID.xy) * TEXELS + ivec2(index % TEXELS.x, index / TEXELS.x);
    return group * ivec2(gl_WorkGroupSize.xy) + ivec2(gl_LocalInvocationID.xy);
}

void main() {
    ivec2 size = imageSize(target);
    vec4 colours[COUNT];
    for (int index = 0; index < COUNT; index++) {
        ivec2 at = min(place(index), size - 1);
        colours[index] = SCALE ? resample(at, size) : texelFetch(source, at, 0);
    }
    for (int index = 0; index < COUNT; index++) {
        ivec2 at = place(index);
        if (all(lessThan(at, size))) imageStore(target, at, convert(colours[index]));
    }
}
