// Draws a frame on a target of 32 bits a pixel. Rebuild with scripts/shaders.
// variant: unformatted
// variant: floats
// variant: video
// variant: unformatted_video
// variant: floats_video
#version 450

#if defined(UNFORMATTED_VIDEO) || defined(FLOATS_VIDEO)
#define VIDEO
#endif

layout(local_size_x = 8, local_size_y = 8) in;
// Each invocation has this many loads in flight, which a pass bound by memory needs to reach full speed.
const ivec2 TEXELS = ivec2(2, 4);
const int COUNT = TEXELS.x * TEXELS.y;

// These follow `Steps` in src/present/steps.rs. With every constant at 0, the pass is a plain copy.
const uint UNSCALED = 0, NEAREST = 1, BILINEAR = 2, AVERAGE = 3;
const uint CLIP = 0, REINHARD = 1, ACES = 2;
layout(constant_id = 0) const uint SAMPLING = 0;
layout(constant_id = 1) const uint TONE_CURVE = 0;
layout(constant_id = 2) const bool MAP_RANGE = false;
layout(constant_id = 3) const bool GREY = false;
layout(constant_id = 4) const bool ENCODE_SRGB = false;
layout(constant_id = 5) const bool SWAP_RED_AND_BLUE = false;
layout(constant_id = 6) const bool OPAQUE = false;
layout(constant_id = 7) const bool PACK_TEN_BITS = false;

// `Placement` in src/present/scaling.rs, and then the exposure as a factor.
layout(push_constant) uniform Parameters {
    ivec2 origin, size;
    vec2 source_origin, texels_per_pixel;
    float gain;
#ifdef VIDEO
    // `VideoConversion` in src/types/video.rs.
    float luma_zero, chroma_zero, luma_gain, chroma_gain, red_weight, blue_weight;
#endif
} picture;

layout(binding = 0) uniform sampler2D source;
#if defined(UNFORMATTED) || defined(UNFORMATTED_VIDEO)
// GLSL has no name for BGRA, which most swapchains are.
layout(binding = 1) uniform writeonly image2D target;
#elif defined(FLOATS) || defined(FLOATS_VIDEO)
layout(binding = 1, rgba32f) uniform writeonly image2D target;
#else
layout(binding = 1, rgba8) uniform writeonly image2D target;
#endif

#ifdef VIDEO
layout(binding = 2) uniform sampler2D chroma;

// As `loadVideo` in the device header. The source is the luma.
vec4 read(ivec2 at) {
    vec2 weights = vec2(picture.blue_weight, picture.red_weight);
    float luma = (texelFetch(source, at, 0).r - picture.luma_zero) * picture.luma_gain;
    vec2 differences = (texelFetch(chroma, at >> 1, 0).rg - picture.chroma_zero) * picture.chroma_gain;
    vec2 blue_and_red = luma + 2.0 * (1.0 - weights) * differences;
    float green = (luma - dot(weights, blue_and_red)) / (1.0 - weights.x - weights.y);
    return clamp(vec4(blue_and_red.y, green, blue_and_red.x, 1.0), 0.0, 1.0);
}
#else
#define read(at) texelFetch(source, at, 0)
#endif

// Brings a texel into the range 0 to 1. This comes before filtering, so that an infinity stays in its own pixels.
vec4 map_range(vec4 texel) {
    if (!MAP_RANGE) return texel;
    // NaN and negative numbers have larger bits than infinity. What clamp() does with NaN differs between drivers.
    texel = mix(texel, vec4(0.0), greaterThan(floatBitsToUint(texel), uvec4(0x7f800000u)));
    vec3 light = texel.rgb * picture.gain;
    if (TONE_CURVE != CLIP) light = min(light, 65536.0);
    if (TONE_CURVE == REINHARD) light /= 1.0 + light;
    // Krzysztof Narkowicz's fit of the ACES film curve.
    if (TONE_CURVE == ACES) light = light * (2.51 * light + 0.03) / (light * (2.43 * light + 0.59) + 0.14);
    return min(vec4(light, texel.a), 1.0);
}

vec4 fetch(ivec2 at) {
    return map_range(read(clamp(at, ivec2(0), textureSize(source, 0) - 1)));
}

// Filtering is by hand, because samplers need not filter 32-bit or depth formats.
vec4 interpolate(vec2 centre) {
    ivec2 corner = ivec2(floor(centre - 0.5));
    vec2 weight = centre - 0.5 - vec2(corner);
    return mix(mix(fetch(corner), fetch(corner + ivec2(1, 0)), weight.x),
               mix(fetch(corner + ivec2(0, 1)), fetch(corner + 1), weight.x), weight.y);
}

// Weighs each texel by the area that the pixel covers. Along an axis that is enlarged, that interpolates linearly.
vec4 average(vec2 centre) {
    vec2 reach = 0.5 * max(picture.texels_per_pixel, 1.0), low = centre - reach, high = centre + reach;
    ivec2 first = ivec2(floor(low)), end = ivec2(ceil(high));
    vec4 sum = vec4(0.0);
    for (int y = first.y; y < end.y; y++) {
        vec4 row = vec4(0.0);
        for (int x = first.x; x < end.x; x++) row += fetch(ivec2(x, y)) * (min(high.x, x + 1) - max(low.x, x));
        sum += row * (min(high.y, y + 1) - max(low.y, y));
    }
    return sum / ((high.x - low.x) * (high.y - low.y));
}

vec4 resample(ivec2 at) {
    at -= picture.origin;
    if (any(greaterThanEqual(uvec2(at), uvec2(picture.size)))) return vec4(0.0, 0.0, 0.0, 1.0);
    vec2 centre = picture.source_origin + (vec2(at) + 0.5) * picture.texels_per_pixel;
    if (SAMPLING == NEAREST) return fetch(ivec2(centre));
    return SAMPLING == BILINEAR ? interpolate(centre) : average(centre);
}

vec4 convert(vec4 colour) {
    if (GREY) colour = colour.rrra;
    if (ENCODE_SRGB) {
        vec3 light = colour.rgb;
        colour.rgb = mix(12.92 * light, 1.055 * pow(light, vec3(1.0 / 2.4)) - 0.055, greaterThan(light, vec3(0.0031308)));
    }
    if (SWAP_RED_AND_BLUE) colour = colour.bgra;
    if (OPAQUE) colour.a = 1.0;
    if (PACK_TEN_BITS) {
        uvec4 code = uvec4(colour * vec4(1023.0, 1023.0, 1023.0, 3.0) + 0.5);
        colour = unpackUnorm4x8(code.r | code.g << 10 | code.b << 20 | code.a << 30);
    }
    return colour;
}

ivec2 place(int index) {
    ivec2 group = ivec2(gl_WorkGroupID.xy) * TEXELS + ivec2(index % TEXELS.x, index / TEXELS.x);
    return group * ivec2(gl_WorkGroupSize.xy) + ivec2(gl_LocalInvocationID.xy);
}

void main() {
    ivec2 size = imageSize(target);
    if (SAMPLING == AVERAGE) {
        // One pixel is enough work for an invocation.
        ivec2 at = ivec2(gl_GlobalInvocationID.xy);
        if (all(lessThan(at, size))) imageStore(target, at, convert(resample(at)));
        return;
    }
    vec4 colours[COUNT];
    for (int index = 0; index < COUNT; index++) {
        ivec2 at = min(place(index), size - 1);
        colours[index] = SAMPLING == UNSCALED ? read(at) : resample(at);
    }
    for (int index = 0; index < COUNT; index++) {
        ivec2 at = place(index);
        vec4 colour = SAMPLING == UNSCALED ? map_range(colours[index]) : colours[index];
        if (all(lessThan(at, size))) imageStore(target, at, convert(colour));
    }
}
