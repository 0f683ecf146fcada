// Blends a user interface's triangles over a frame. It is a compute shader so that it runs in the present pass's own
// submit, whose queue may have no graphics. Rebuild with scripts/shaders.
// variant: floats
#version 450

// One workgroup draws one tile, of `TILE` in src/present/overlay/scene.rs.
layout(local_size_x = 16, local_size_y = 16) in;

// These follow src/present/overlay/mod.rs. Colours are bytes in sRGB, with alpha multiplied in.
const uint CLAMP = 0, REPEAT = 1, MIRROR = 2, WRAP_BITS = 3, NEAREST = 4;
struct Vertex { float x, y, u, v; uint colour; };
struct Triangle { Vertex vertices[3]; uint clip_from, clip_to, first_texel, texture_size, sampling; };

layout(push_constant) uniform Parameters { uint first_tile, tiles; } scene;

#ifdef FLOATS
layout(binding = 0, rgba32f) uniform image2D target;
#else
layout(binding = 0, rgba8) uniform image2D target;
#endif
// Two views of one buffer. A tile is three words: its place, and the range of words that number its triangles.
layout(binding = 1, std430) readonly buffer Triangles { Triangle triangles[]; };
layout(binding = 2, std430) readonly buffer Words { uint words[]; };
layout(binding = 3, std430) readonly buffer Texels { uint texels[]; };

ivec2 halves(uint word) {
    return ivec2(word & 0xffffu, word >> 16);
}

vec4 fetch(Triangle triangle, vec2 at) {
    ivec2 size = halves(triangle.texture_size);
    uint wrap = triangle.sampling & WRAP_BITS;
    if (wrap == REPEAT) at = mod(at, vec2(size));
    if (wrap == MIRROR) at = size - abs(mod(at, 2.0 * size) - size);
    ivec2 texel = clamp(ivec2(at), ivec2(0), size - 1);
    return unpackUnorm4x8(texels[triangle.first_texel + texel.y * size.x + texel.x]);
}

vec4 look_up(Triangle triangle, vec2 uv) {
    vec2 at = uv * vec2(halves(triangle.texture_size));
    if ((triangle.sampling & NEAREST) != 0) return fetch(triangle, at);
    vec2 corner = floor(at - 0.5) + 0.5, weight = at - corner;
    return mix(mix(fetch(triangle, corner), fetch(triangle, corner + vec2(1, 0)), weight.x),
               mix(fetch(triangle, corner + vec2(0, 1)), fetch(triangle, corner + 1), weight.x), weight.y);
}

// Twice the area between an edge and a point. Both triangles at an edge take its ends in the same order, and so get the
// same number and give a point that is on it to exactly one of them.
float edge(Vertex from, Vertex to, vec2 point, inout bool is_inside) {
    bool is_turned = from.y > to.y || (from.y == to.y && from.x < to.x);
    vec2 a = is_turned ? vec2(to.x, to.y) : vec2(from.x, from.y), b = is_turned ? vec2(from.x, from.y) : vec2(to.x, to.y);
    precise float area = (b.x - a.x) * (point.y - a.y) - (b.y - a.y) * (point.x - a.x);
    is_inside = is_inside && (area > 0.0) != is_turned;
    return abs(area);
}

void main() {
    uint number = gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
    if (number >= scene.tiles) return;
    uint tile = scene.first_tile + 3 * number;
    ivec2 at = halves(words[tile]) + ivec2(gl_LocalInvocationID.xy);
    if (any(greaterThanEqual(at, imageSize(target)))) return;

    vec2 centre = vec2(at) + 0.5;
    vec4 colour = imageLoad(target, at);
    for (uint entry = words[tile + 1], end = words[tile + 2]; entry < end; entry++) {
        Triangle triangle = triangles[words[entry]];
        Vertex a = triangle.vertices[0], b = triangle.vertices[1], c = triangle.vertices[2];
        bool is_inside = all(greaterThanEqual(at, halves(triangle.clip_from))) && all(lessThan(at, halves(triangle.clip_to)));
        vec3 weights = vec3(edge(b, c, centre, is_inside), edge(c, a, centre, is_inside), edge(a, b, centre, is_inside));
        float sum = weights.x + weights.y + weights.z;
        if (!is_inside || sum == 0.0) continue;
        weights /= sum;
        vec4 paint = mat3x4(unpackUnorm4x8(a.colour), unpackUnorm4x8(b.colour), unpackUnorm4x8(c.colour)) * weights;
        paint *= look_up(triangle, mat3x2(a.u, a.v, b.u, b.v, c.u, c.v) * weights);
        colour = min(paint + colour * (1.0 - paint.a), 1.0);
    }
    imageStore(target, at, colour);
}
