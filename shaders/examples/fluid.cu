// An incompressible fluid, after Jos Stam's "Stable Fluids". Each kernel reads textures and writes one surface.
// Lengths are in heights of the picture, so the flow is the same at any size.

// A stroke that drags the fluid along and leaves dye in it.
struct Brush {
    float2 from, to;
    float hue, strength;
};

struct Step {
    Brush brushes[4];
    float seconds, aspect;
};

HELPER float coverage(const Brush& brush, float2 at, float aspect, float radius) {
    const float2 along = brush.to - brush.from, offset = float2{at.x * aspect, at.y} - brush.from;
    const float2 away = offset - along * __saturatef(dot(offset, along) / (dot(along, along) + 1e-9f));
    return brush.strength * smoothstep(radius * radius, 0, dot(away, away));
}

HELPER float2 velocityAt(cudaTextureObject_t velocity, float2 at) { return tex2D<float2>(velocity, at.x, at.y); }
HELPER float3 dyeAt(cudaTextureObject_t dye, float2 at) { return rgb(tex2D<float4>(dye, at.x, at.y)); }

// Where the fluid at `at` was one step ago. That lies between texels, and the texture unit blends them.
HELPER float2 upstream(cudaTextureObject_t velocity, float2 at, const Step& step) {
    const float2 back = {step.seconds / step.aspect, step.seconds};
    return at - velocityAt(velocity, at - velocityAt(velocity, at) * back * 0.5f) * back;
}

// A texel's four neighbours. The sampler clamps, so beyond a wall lies a copy of the texel itself.
template <class T> struct Around {
    T left, right, above, below;

    HELPER Around(cudaTextureObject_t field, Texel texel, uint2 size) {
        const auto at = [&](int x, int y) { return tex2D<T>(field, (x + 0.5f) / size.x, (y + 0.5f) / size.y); };
        left = at(texel.x - 1, texel.y), right = at(texel.x + 1, texel.y);
        above = at(texel.x, texel.y - 1), below = at(texel.x, texel.y + 1);
    }
};

// Measures how the flow spreads (x) and spins (y).
extern "C" __global__ void measure(cudaSurfaceObject_t out, uint2 size, cudaTextureObject_t velocity) {
    const Texel texel;
    if (texel.outside(size)) return;
    Around<float2> v(velocity, texel, size);
    // A wall reflects the flow.
    if (texel.x == 0) v.left.x = -v.left.x;
    if (texel.y == 0) v.above.y = -v.above.y;
    if (texel.x == size.x - 1) v.right.x = -v.right.x;
    if (texel.y == size.y - 1) v.below.y = -v.below.y;
    const float2 result = {v.right.x - v.left.x + v.below.y - v.above.y, v.right.y - v.left.y - v.below.x + v.above.x};
    vkcuda::write2D(out, texel.x, texel.y, result * 0.5f);
}

// Moves the velocity along itself, gives back the swirl that blending takes away, and applies the brushes.
extern "C" __global__ void stir(cudaSurfaceObject_t out, uint2 size, cudaTextureObject_t velocity,
                                cudaTextureObject_t measures, Step step) {
    const Texel texel;
    if (texel.outside(size)) return;
    const float2 at = texel.centre(size);
    float2 v = velocityAt(velocity, upstream(velocity, at, step)) * __expf(-0.3f * step.seconds);

    const Around<float2> m(measures, texel, size);
    const float2 round_eddy = {fabsf(m.below.y) - fabsf(m.above.y), fabsf(m.left.y) - fabsf(m.right.y)};
    v += round_eddy * (5 * step.seconds * tex2D<float2>(measures, at.x, at.y).y / (length(round_eddy) + 1e-3f));

    for (const Brush& brush : step.brushes)
        if (const float cover = coverage(brush, at, step.aspect, 0.07f))
            v = mix((brush.to - brush.from) * (1 / step.seconds), v, __expf(-30 * step.seconds * cover));
    vkcuda::write2D(out, texel.x, texel.y, v);
}

// One Jacobi step towards the pressure that would stop the flow from spreading.
extern "C" __global__ void relax(cudaSurfaceObject_t out, uint2 size, cudaTextureObject_t pressure,
                                 cudaTextureObject_t measures) {
    const Texel texel;
    if (texel.outside(size)) return;
    const Around<float> p(pressure, texel, size);
    const float2 at = texel.centre(size);
    const float spread = tex2D<float2>(measures, at.x, at.y).x;
    // The slight leak stops an old solution from ringing on.
    vkcuda::write2D(out, texel.x, texel.y, 0.2495f * (p.left + p.right + p.above + p.below - spread));
}

extern "C" __global__ void project(cudaSurfaceObject_t out, uint2 size, cudaTextureObject_t velocity,
                                   cudaTextureObject_t pressure) {
    const Texel texel;
    if (texel.outside(size)) return;
    const Around<float> p(pressure, texel, size);
    const float2 push = {p.left - p.right, p.above - p.below};
    vkcuda::write2D(out, texel.x, texel.y, velocityAt(velocity, texel.centre(size)) + push * 0.5f);
}

// Moves the dye, which is finer than the velocity: filtering makes up for the difference.
extern "C" __global__ void carry(cudaSurfaceObject_t out, uint2 size, cudaTextureObject_t dye,
                                 cudaTextureObject_t velocity, Step step) {
    const Texel texel;
    if (texel.outside(size)) return;
    const float2 at = texel.centre(size), from = upstream(velocity, at, step);

    // Blending blurs most half-way between texels. Taking that much blur out again keeps thin threads alive.
    const float2 part = {fract(from.x * size.x - 0.5f), fract(from.y * size.y - 0.5f)};
    const float2 blur = part * (float2{1, 1} - part) * 0.42f, dx = {1.0f / size.x, 0}, dy = {0, 1.0f / size.y};
    float3 c = dyeAt(dye, from) * (1 + 2 * (blur.x + blur.y)) -
               (dyeAt(dye, from - dx) + dyeAt(dye, from + dx)) * blur.x -
               (dyeAt(dye, from - dy) + dyeAt(dye, from + dy)) * blur.y;
    c = float3{fmaxf(c.x, 0), fmaxf(c.y, 0), fmaxf(c.z, 0)} * __expf(-0.22f * step.seconds);

    for (const Brush& brush : step.brushes) {
        if (const float cover = coverage(brush, at, step.aspect, 0.075f)) {
            // The brush has bristles, which leave streaks for the flow to fold.
            const float2 offset = float2{at.x * step.aspect, at.y} - brush.to, along = brush.to - brush.from;
            const float aside = (offset.x * along.y - offset.y * along.x) / (length(along) + 1e-9f);
            const float bristle = smoothstep(-0.6f, 1, __cosf(420 * aside));
            c = mix(neon(brush.hue + 1.3f * aside) * (0.4f + 4.5f * bristle), c, __expf(-10 * step.seconds * cover));
        }
    }
    vkcuda::store2D(out, Format::Rgba16Float, texel.x, texel.y, rgba(c));
}

// Lights the dye as if it stood up from the page.
extern "C" __global__ void shade(cudaSurfaceObject_t out, uint2 size, cudaTextureObject_t dye) {
    const Texel texel;
    if (texel.outside(size)) return;
    const float2 at = texel.centre(size), to_lamp = {-0.002f * size.y / size.x, -0.002f};
    const float3 here = dyeAt(dye, at);
    const float depth = length(here), slope = (depth - length(dyeAt(dye, at + to_lamp))) / (depth + 0.1f);
    // Dyes mix towards grey, so most of that is taken out.
    const float grey = 0.8f * fminf(here.x, fminf(here.y, here.z));
    const float brightness = 1.3f * depth / (depth + 0.25f) * fmaxf(1 + 1.2f * slope, 0.3f);
    const float3 light = (here - float3{grey, grey, grey}) * brightness + float3{0.001f, 0.0015f, 0.005f};
    vkcuda::store2D(out, Format::Rgba8Unorm, texel.x, texel.y, expose(light));
}
