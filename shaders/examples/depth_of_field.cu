// A lens for ash_engine: each point spreads over a disc that grows with its distance from the plane in focus.

// Depth is NEAR over the distance, as in marbles.glsl.
constexpr float NEAR = 0.05f;

extern "C" __global__ void focus(cudaTextureObject_t colour, cudaTextureObject_t depth, cudaSurfaceObject_t target,
                                 uint2 size, float distance, float aperture) {
    const Texel texel;
    if (texel.outside(size)) return;
    const float widest = aperture * fminf(0.02f * size.y, 24.0f);
    const auto radiusAt = [&](float z) { return widest * fminf(2.0f * fabsf(z * distance / NEAR - 1), 1.0f); };
    const float ownDepth = tex2D<float>(depth, texel.x + 0.5f, texel.y + 0.5f), ownRadius = radiusAt(ownDepth);

    // The taps lie on a sunflower's spiral. Each counts if its own disc reaches this texel.
    float3 sum = {};
    float weights = 0;
    const int taps = 1 + int(1.6f * widest * widest);
    float2 direction = {1, 0};
    for (int tap = 0; tap < taps; tap++) {
        const float apart = widest * sqrtf(float(tap) / taps);
        const float2 at = float2{texel.x + 0.5f, texel.y + 0.5f} + direction * apart;
        direction = {dot(direction, float2{-0.7373689f, -0.6754903f}), dot(direction, float2{0.6754903f, -0.7373689f})};

        const float tapDepth = tex2D<float>(depth, at.x, at.y);
        // What lies behind cannot spread over something sharper.
        const float radius = tapDepth < ownDepth ? fminf(radiusAt(tapDepth), 2 * ownRadius) : radiusAt(tapDepth);
        const float weight = __saturatef(radius - apart + 1) / (1 + radius * radius);
        if (weight == 0) continue;
        sum += rgb(tex2D<float4>(colour, at.x, at.y)) * weight;
        weights += weight;
    }
    vkcuda::store2D(target, Format::Rgba8Unorm, texel.x, texel.y, expose(sum * (1.4f / weights)));
}
