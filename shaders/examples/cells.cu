// The texture of wgpu_texture: drifting panes of stained glass, which tile.

constexpr int CELLS = 6;

extern "C" __global__ void paint(cudaSurfaceObject_t texture, uint2 size, float time) {
    const Texel texel;
    if (texel.outside(size)) return;
    const float2 at = texel.centre(size) * CELLS;

    // Each cell of a grid has a wandering point. The texel belongs to the nearest, and a seam lies where two tie.
    float nearest = 9, second = 9, hue = 0;
    for (int index = 0; index < 9; index++) {
        const int x = int(at.x) + index % 3 - 1, y = int(at.y) + index / 3 - 1;
        const unsigned seed = 3 * ((x + CELLS) % CELLS + (y + CELLS) % CELLS * CELLS);
        const float angle = TAU * hash(seed) + time * (0.5f + hash(seed + 1));
        const float2 point = float2{x + 0.5f, y + 0.5f} + onCircle(angle) * 0.33f;
        const float apart = length(at - point);
        second = fminf(second, fmaxf(apart, nearest));
        if (apart < nearest) nearest = apart, hue = hash(seed + 2);
    }
    const float ripples = 0.8f + 0.2f * __sinf(55 * nearest - 4 * time);
    const float3 pane = neon(0.55f * hue + 0.04f * time) * (ripples * (1.05f - nearest));
    const float3 seam = mix(float3{1, 0.85f, 0.6f}, float3{}, smoothstep(0.02f, 0.04f, second - nearest));
    const float3 colour = seam + pane * smoothstep(0.02f, 0.2f, second - nearest);
    vkcuda::store2D(texture, Format::Rgba8Srgb, texel.x, texel.y, rgba(colour));
}
