// The kernels around cuFFT. A plane holds complex numbers. The glare is real, so a plane blurs its real and its imaginary
// parts apart, and two planes serve three colours.

// How one point of light spreads: a halo, and a streak to each side. The plane wraps round, with the point at its corner.
extern "C" __global__ void draw_glare(float2* glare, uint2 plane, uint2 picture) {
    const Texel at;
    if (at.outside(plane)) return;
    const float x = min(at.x, int(plane.x) - at.x) * 100.0f / picture.y;
    const float y = min(at.y, int(plane.y) - at.y) * 100.0f / picture.y;
    const float halo = 1 / (1 + (x * x + y * y) / 9), streak = __expf(-x / 40 - y * y);
    glare[at.y * plane.x + at.x] = {halo * halo + 0.4f * streak, 0};
}

// Takes the picture's highlights, and pads them with black so that no glare wraps round.
extern "C" __global__ void unpack(float2* red_green, float2* blue, uint2 plane, cudaSurfaceObject_t picture) {
    const Texel at;
    if (at.outside(plane)) return;
    const float3 light = rgb(vkcuda::load2D(picture, Format::Rgba16Float, at.x, at.y));
    red_green[at.y * plane.x + at.x] = {light.x * light.x, light.y * light.y};
    blue[at.y * plane.x + at.x] = {light.z * light.z, 0};
}

// A product of spectra is a convolution. The glare's first term is its sum, and cuFFT leaves the scaling to us.
extern "C" __global__ void multiply(float2* spectrum, const float2* glare, uint2 plane) {
    const Texel at;
    if (at.outside(plane)) return;
    const unsigned index = at.y * plane.x + at.x;
    const float2 a = spectrum[index], b = glare[index] / (glare[0].x * plane.x * plane.y);
    spectrum[index] = {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
}

extern "C" __global__ void add_bloom(cudaSurfaceObject_t picture, uint2 size, const float2* red_green, const float2* blue,
                                     uint2 plane, float strength) {
    const Texel at;
    if (at.outside(size)) return;
    const unsigned index = at.y * plane.x + at.x;
    const float3 bloom = {red_green[index].x, red_green[index].y, blue[index].x};
    const float3 light = rgb(vkcuda::load2D(picture, Format::Rgba16Float, at.x, at.y));
    vkcuda::store2D(picture, Format::Rgba16Float, at.x, at.y, rgba(light + bloom * strength));
}
