// Turns a picture into an oil painting with a Kuwahara filter: each pixel takes its colour from the calmest of eight
// sectors around it. Give it a photo with --input; without one it paints a landscape of its own.
#include <vkcuda_demo.cuh>
#include <vkcuda_math.cuh>

constexpr int BLOCK = 16, MOST_RADIUS = 12, TILE = BLOCK + 2 * MOST_RADIUS;

struct Demo {
    VKCUDA_SLIDER(int, radius, 7, 1, MOST_RADIUS);
    VKCUDA_SLIDER(float, hardness, 4, 0, 8);
    VKCUDA_SLIDER(float, relief, 0.5, 0, 2);
    VKCUDA_SLIDER(float, saturation, 1.2, 0, 2);
    VKCUDA_SLIDER(float, original, 0, 0, 1);  // the part of the width that is left as it was
    VKCUDA_CHECKBOX(canvas, true);
    VKCUDA_INPUT(photo, 0);
    VKCUDA_IMAGE(Rgba8Unorm, subject, vkcuda::window());
    VKCUDA_IMAGE(Rgba16Float, paint, vkcuda::window());
    VKCUDA_PASS(pose, vkcuda::window());
    VKCUDA_PASS(brush, vkcuda::grid(vkcuda::window()).block(BLOCK, BLOCK));
};
VKCUDA_DEMO(Demo);

__device__ int2 pixel() { return make_int2(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y); }

__device__ float noise(float2 at) {
    const float2 cell = floor(at), blend = smoothstep(0, 1, at - cell);
    const auto corner = [&](int x, int y) {
        const unsigned word = (int(cell.x) + x) * 0x9e3779b1u ^ (int(cell.y) + y) * 0x85ebca77u;
        return ((word ^ word >> 15) * 0x846ca68bu >> 8) / 16777216.0f;
    };
    return mix(mix(corner(0, 0), corner(1, 0), blend.x), mix(corner(0, 1), corner(1, 1), blend.x), blend.y);
}

__device__ float rough(float2 at) {
    float sum = 0, weight = 0.5f;
    for (int octave = 0; octave < 6; octave++, weight *= 0.56f, at = at * 2.03f + 7) sum += weight * noise(at);
    return sum;
}

// Hills at sunset, over a lake. The origin is the middle of the shore, and y goes up.
__device__ float3 landscape(float2 at) {
    const bool is_water = at.y < 0;
    if (is_water) at = float2{at.x, -at.y} + (rough(at * float2{7, 70}) - 0.55f) * float2{0.5f, 0.35f} * (0.04f - at.y);
    const float sun = distance(at, float2{0.28f, 0.25f}), cloud = rough(float2{2.2f * at.x + 3 * at.y, 8 * at.y});
    float3 colour = mix(float3{1, 0.66f, 0.3f}, float3{0.13f, 0.27f, 0.55f}, smoothstep(0.1f, 0.62f, at.y + 0.15f * sun));
    colour = mix(colour, mix(float3{1, 0.6f, 0.36f}, float3{0.5f, 0.24f, 0.42f}, saturate(sun + 3 * cloud - 1.9f)), smoothstep(0.52f, 0.64f, cloud));
    colour += float3{1, 0.8f, 0.45f} * (0.45f * __expf(-7 * sun) + smoothstep(0.05f, 0.04f, sun));
    for (int ridge = 0; ridge < 4; ridge++) {
        const float top = (0.36f - 0.085f * ridge) * rough(float2{(2.4f + ridge) * at.x, 9.0f * ridge}) + 0.16f * at.x * at.x - 0.02f;
        const float3 rock = mix(float3{0.56f, 0.34f, 0.5f}, float3{0.04f, 0.13f, 0.16f}, ridge / 3.0f);
        if (at.y < top) colour = rock + float3{0.6f, 0.32f, 0.08f} * saturate(2 * rough(at * float2{22, 30} + ridge) - 1);
    }
    return is_water ? colour * float3{0.68f, 0.76f, 0.86f} : colour;
}

// Fills the window with the subject. A little grain gives the brush something to catch on.
__global__ void pose(vkcuda::Frame frame, Demo demo) {
    const int2 at = pixel();
    if (at.x >= frame.width || at.y >= frame.height) return;
    const float2 window = make_float2(frame.width, frame.height), photo = make_float2(demo.photo.width, demo.photo.height);
    const float2 centred = make_float2(at.x, at.y) + 0.5f - window / 2;
    const float texels = fminf(photo.x / window.x, photo.y / window.y);
    const float2 uv = centred * texels / photo + 0.5f;
    const float3 colour = demo.photo.is_given ? make_float3(demo.photo.sample(uv.x, uv.y, fmaxf(log2f(texels), 0)))
                                              : landscape(float2{centred.x, -centred.y} / window.y + float2{0, 0.13f});
    demo.subject.store(at.x, at.y, make_float4(colour, noise(centred * float2{0.13f, 0.3f})));
}

// A pixel looks at up to 441 others. Its block reads each of them once, into shared memory.
__global__ void brush(vkcuda::Frame frame, Demo demo) {
    __shared__ float3 tile[TILE][TILE];
    for (int i = threadIdx.y * BLOCK + threadIdx.x; i < TILE * TILE; i += BLOCK * BLOCK) {
        const int x = int(blockIdx.x) * BLOCK - MOST_RADIUS + i % TILE, y = int(blockIdx.y) * BLOCK - MOST_RADIUS + i / TILE;
        const float4 texel = demo.subject.load(clamp(x, 0, frame.width - 1), clamp(y, 0, frame.height - 1));
        tile[i / TILE][i % TILE] = make_float3(texel) * (0.9f + 0.2f * texel.w);
    }
    __syncthreads();

    const int radius = clamp(demo.radius, 1, MOST_RADIUS);
    float4 blend = {};
    for (int sector = 0; sector < 8; sector++) {
        // The sector is the wedge between an axis and a diagonal, mirrored by the bits of its number.
        float4 sum = {};
        float squares = 0;
        for (int along = 0; along <= radius; along++) {
            for (int across = 0; across <= along && along * along + across * across <= radius * radius; across++) {
                const int x = (sector & 4 ? along : across) * (sector & 1 ? 1 : -1);
                const int y = (sector & 4 ? across : along) * (sector & 2 ? 1 : -1);
                const float3 colour = tile[int(threadIdx.y) + MOST_RADIUS + y][int(threadIdx.x) + MOST_RADIUS + x];
                sum += make_float4(colour, 1), squares += dot(colour, colour);
            }
        }
        const float3 mean = make_float3(sum) / sum.w;
        blend += make_float4(mean, 1) * __powf(0.05f + 100 * fabsf(squares / sum.w - dot(mean, mean)), -demo.hardness);
    }
    demo.paint.store(pixel().x, pixel().y, blend / blend.w);
}

// Lights the paint from the top left, as if the bright parts were thicker.
__global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame, Demo demo) {
    const int2 at = pixel();
    if (at.x >= frame.width || at.y >= frame.height) return;
    const float3 grey = {0.3f, 0.59f, 0.11f}, paint = make_float3(demo.paint.load(at.x, at.y));
    const float3 beside = make_float3(demo.paint.load(max(at.x - 1, 0), max(at.y - 1, 0)));
    const float weave = demo.canvas ? 0.025f * (__sinf(1.7f * at.x) + __sinf(1.7f * at.y)) : 0;
    const float light = 1 + weave + demo.relief * clamp(8 * dot(paint - beside, grey), -0.3f, 0.3f);
    float3 colour = mix(make_float3(dot(paint, grey)), paint, demo.saturation) * light;
    if (at.x < demo.original * frame.width) colour = make_float3(demo.subject.load(at.x, at.y));
    vkcuda::store2D(target, frame.format, at.x, at.y, make_float4(colour, 1));
}
