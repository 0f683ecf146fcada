// Paints a tile of neon tubes, blurs it into every mip level, and shows it through a lens with a shallow focus.

constexpr int CELLS = 8;

// Each cell holds two quarter circles, turned one way or the other, so that they join into loops.
extern "C" __global__ void paint(cudaSurfaceObject_t out, uint2 size, float time) {
    const Texel texel;
    if (texel.outside(size)) return;
    const float2 at = texel.centre(size), grid = at * CELLS;
    const int column = grid.x, row = grid.y;
    const bool is_turned = hash(column + CELLS * row + 300) < 0.5f;
    float2 p = {is_turned ? 1 - fract(grid.x) : fract(grid.x), fract(grid.y)};
    if (p.x + p.y > 1) p = float2{1, 1} - p;

    const float radius = length(p), off_tube = fabsf(radius - 0.5f), soft = float(CELLS) / size.x;
    const auto line = [&](float distance, float width) { return smoothstep(width + soft, width - soft, distance); };
    // Neighbouring cells count in opposite directions, so that sparks run on from one to the next.
    const float along = atan2f(p.y, p.x) * (4 / TAU) * ((column + row) % 2 ? 1 : -1);
    const float2 to_spark = {(fract(along + 0.4f * time) - 0.5f) * 0.785f, off_tube};

    const float hue = 0.3f + 0.24f * __sinf(TAU * at.x + 0.3f * time) + 0.2f * __cosf(TAU * at.y) + 0.02f * time;
    const float3 light = neon(hue) * (2.2f * line(off_tube, 0.022f) + 0.02f * line(off_tube, 0.15f) + 0.004f) +
                         neon(hue + 0.2f) * (0.35f * line(fabsf(off_tube - 0.15f), 0.006f)) +
                         (neon(hue) + float3{0.3f, 0.3f, 0.3f}) * (12 * line(length(to_spark), 0.04f));
    vkcuda::store2D(out, Format::Rgba16Float, texel.x, texel.y, rgba(light));
}

// Makes a level from the one above. The filter reaches past the edges, where `mode` decides what it finds.
extern "C" __global__ void shrink(cudaSurfaceObject_t out, uint2 size, cudaSurfaceObject_t above,
                                  cudaSurfaceBoundaryMode mode) {
    const Texel texel;
    if (texel.outside(size)) return;
    const float weights[] = {0.125f, 0.375f, 0.375f, 0.125f};
    float3 sum = {};
    for (int j = 0; j < 4; j++) {
        for (int i = 0; i < 4; i++) {
            int x = 2 * texel.x - 1 + i, y = 2 * texel.y - 1 + j;
            // The trap is for kernels that keep inside by themselves. Sides are powers of two, so this wraps round.
            if (mode == cudaBoundaryModeTrap) x &= 2 * size.x - 1, y &= 2 * size.y - 1;
            sum += rgb(vkcuda::load2D(above, Format::Rgba16Float, x, y, mode)) * (weights[i] * weights[j]);
        }
    }
    vkcuda::store2D(out, Format::Rgba16Float, texel.x, texel.y, rgba(sum));
}

// Four blends, half a texel of that level apart, hide the squares that one would show.
HELPER float3 blurred(cudaTextureObject_t tile, float side, float2 at, float lod) {
    const float reach = 0.5f * (exp2f(lod) - 1) / side;
    float3 sum = {};
    for (int i = 0; i < 4; i++)
        sum += rgb(tex2DLod<float4>(tile, at.x + (i & 1 ? reach : -reach), at.y + (i & 2 ? reach : -reach), lod));
    return sum * 0.25f;
}

// The tile lies on a floor. It is sharp in the row `focus`, and blurs towards the level `lod` above and below.
extern "C" __global__ void view(cudaSurfaceObject_t out, uint2 size, cudaTextureObject_t tile, unsigned levels,
                                float lod, float focus, float time) {
    const Texel texel;
    if (texel.outside(size)) return;
    const float2 at = texel.centre(size), screen = {(at.x - 0.5f) * size.x / size.y, at.y - 0.5f};
    const float side = 1 << (levels - 1), distance = 1 / (1 + 1.25f * screen.y);

    const float2 floor = screen * float2{0.85f, 1.2f} * distance, turn = onCircle(0.6f + 0.05f * time);
    const float2 on_tile = {0.5f + dot(floor, turn), 0.5f + floor.y * turn.x - floor.x * turn.y};
    const float far = __log2f(side * distance * distance / size.y);
    const float defocus = __log2f(1 + (exp2f(lod) - 1) * smoothstep(0.04f, 0.5f, fabsf(at.y - focus)));
    const float3 sharp = blurred(tile, side, on_tile, fmaxf(defocus, far - 0.5f));
    const float3 halo = blurred(tile, side, on_tile, fmaxf(defocus, levels - 6.0f));
    float3 light = (sharp + halo * 0.14f) * fminf(1.2f / (distance * distance), 1);

    // Along the bottom, every level by itself.
    const float pitch = fminf(0.125f, 0.9f * size.x / size.y / levels);
    const float slot = screen.x / pitch + 0.5f * levels;
    const float2 in_slot = float2{fract(slot) - 0.5f, (screen.y - 0.48f) / pitch + 0.5f} * 1.15f;
    const float edge = fmaxf(fabsf(in_slot.x), fabsf(in_slot.y));
    if (slot >= 0 && slot < levels && edge < 0.53f) {
        const float is_chosen = __saturatef(1 - fabsf(floorf(slot) - lod)), frame = 0.02f + 3 * is_chosen;
        light = edge > 0.5f ? float3{frame, frame, frame}
                            : rgb(tex2DLod<float4>(tile, in_slot.x + 0.5f, in_slot.y + 0.5f, floorf(slot)));
    }
    vkcuda::store2D(out, Format::Rgba8Unorm, texel.x, texel.y, expose(light));
}
