// The Mandelbrot set, lit as a relief. Each pass adds one sample to every pixel's mean.

struct View {
    double centre[2];
    double pixel;  // the distance from one pixel to the next
};

HELPER float3 shade(double cx, double cy, double pixel) {
    // The largest two bulbs would take longest, and have formulas.
    const double q = (cx - 0.25) * (cx - 0.25) + cy * cy;
    if (q * (q + cx - 0.25) < 0.25 * cy * cy || (cx + 1) * (cx + 1) + cy * cy < 0.0625) return {};

    const int limit = 400 + 250 * fmaxf(-8 - __log2f(pixel), 0);
    double x = 0, y = 0;
    float2 z = {}, dz = {};  // the derivative is per pixel, so a float holds it at any depth
    float stripes = 0, stripes_before = 0;
    int n = 0;
    for (; dot(z, z) < 1e6f; n++) {
        if (n == limit) return {};
        dz = {2 * (z.x * dz.x - z.y * dz.y) + float(pixel), 2 * (z.x * dz.y + z.y * dz.x)};
        const double next_x = x * x - y * y + cx;
        y = 2 * x * y + cy, x = next_x;
        z = {float(x), float(y)};
        stripes_before = stripes;
        stripes = mix(stripes, 4 * z.x * z.y * (z.x * z.x - z.y * z.y) / (dot(z, z) * dot(z, z) + 1e-20f), 0.16f);
    }

    // How far the last step overshot, which makes everything continuous from one count to the next.
    const float log_z = 0.5f * __logf(dot(z, z)), part = 1 - __log2f(log_z / 6.9078f);
    const float pixels_away = fmaxf(length(z) * log_z / length(dz), 0), stripe = mix(stripes_before, stripes, part);
    const float2 downhill = {dot(z, dz), z.y * dz.x - z.x * dz.y};
    const float facing = fminf(fmaxf(dot(downhill, {-0.6f, 0.8f}) / length(downhill), -1), 1);

    const float depth = __log2f(n + part), gloss = __powf(0.5f + 0.5f * facing, 14);
    const float3 colour = neon(0.62f - 0.22f * fmaxf(depth - 3, 0) + 0.1f * stripe);
    const float glow = 0.008f + 1.3f * smoothstep(2.7f, 6, depth);
    const float3 lit = colour * ((0.7f + 0.5f * facing) * __expf(2.2f * stripe)) +
                       float3{1, 0.85f, 0.7f} * (0.3f * gloss);
    return lit * (glow * smoothstep(0, 0.25f, sqrtf(pixels_away) * 0.3f));
}

// One thread fills a square of `block` pixels a side. Sample 0 replaces what is there, and later ones join the mean.
extern "C" __global__ void refine(cudaSurfaceObject_t mean, uint2 size, View view, unsigned block, unsigned sample) {
    const Texel square;
    const int left = square.x * block, top = square.y * block;
    if (left >= size.x || top >= size.y) return;

    // Multiples of these two numbers spread evenly over a pixel, however many there are.
    const float2 jitter = float2{fract(0.5f + 0.7548777f * sample), fract(0.5f + 0.5698403f * sample)} * block;
    const float3 light = shade(view.centre[0] + (left - 0.5 * size.x + jitter.x) * view.pixel,
                               view.centre[1] - (top - 0.5 * size.y + jitter.y) * view.pixel, view.pixel);
    float3 colour = rgb(expose(light));
    if (sample > 0) colour = mix(rgb(vkcuda::read2D<float4>(mean, left, top)), colour, 1.0f / (sample + 1));
    // Writes beyond the edge are dropped.
    for (int y = top; y < top + block; y++)
        for (int x = left; x < left + block; x++) vkcuda::write2D(mean, x, y, rgba(colour));
}
