// A path tracer that refines its picture for as long as nothing changes. Drag to turn, and use the wheel to move in.
#include <vkcuda_demo.cuh>
#include <vkcuda_math.cuh>

constexpr int BALLS = 56;
enum Material { Paint, Metal, Glass, Lamp };
struct Ball { float3 centre; float radius; float3 colour; Material material; };
struct Camera { float yaw, pitch; float2 mouse; unsigned buttons; float signature; bool has_moved; };

struct Demo {
    VKCUDA_SLIDER(float, aperture, 0.09, 0, 0.4);
    VKCUDA_SLIDER(float, roughness, 0.06, 0, 1);
    VKCUDA_SLIDER(float, daylight, 0.4, 0, 2);
    VKCUDA_SLIDER(int, bounces, 8, 1, 16);
    VKCUDA_COLOUR(lamps, 1, 0.62, 0.3);
    VKCUDA_BUFFER(Ball, balls, BALLS);
    VKCUDA_BUFFER(Camera, camera, 1);
    VKCUDA_BUFFER(float4, sum, vkcuda::window());  // light, and the number of samples
    VKCUDA_START(build, BALLS);
    VKCUDA_PASS(steer, vkcuda::grid(1).block(1));
};
VKCUDA_DEMO(Demo);

__device__ float chance(unsigned& seed) {
    seed = seed * 747796405u + 2891336453u;
    const unsigned word = (seed >> ((seed >> 28) + 4) ^ seed) * 277803737u;
    return ((word >> 22 ^ word) >> 8) / 16777216.0f;
}

__device__ float3 any_direction(unsigned& seed) {
    const float y = 2 * chance(seed) - 1, turn = 6.2831853f * chance(seed), across = sqrtf(1 - y * y);
    return {across * __cosf(turn), y, across * __sinf(turn)};
}

// Three large balls, and small ones around them as the seeds of a sunflower lie.
__global__ void build(vkcuda::Frame, Demo demo) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= BALLS) return;
    const float radius = i < 3 ? 1 : 0.2f + 0.2f * fract(i * 0.755f), turn = i < 3 ? 2.094f * i + 0.35f : 2.39996f * i;
    const float away = i < 3 ? 1.25f : sqrtf(5.5f + 0.62f * i);
    const float3 hue = 0.5f + 0.47f * cos(i * 0.83f + float3{0, 2.1f, 3.9f});
    const Material material = i == 0 || i % 7 == 5 ? Glass : i == 1 || i % 7 == 3 ? Metal : i % 6 == 4 ? Lamp : Paint;
    const float3 colour = material == Metal ? float3{0.95f, 0.74f, 0.42f} : i == 2 ? float3{0.7f, 0.03f, 0.04f} : hue * hue;
    demo.balls[i] = {{away * cosf(turn), radius, away * sinf(turn)}, radius, colour, material};
}

__global__ void steer(vkcuda::Frame frame, Demo demo) {
    Camera& camera = demo.camera[0];
    const float2 mouse = {frame.mouse_x, frame.mouse_y}, drag = (mouse - camera.mouse) * (frame.buttons & camera.buttons & 1);
    const float signature = frame.wheel + 3 * demo.aperture + 5 * demo.roughness + 7 * demo.daylight + 0.1f * demo.bounces +
                            dot(demo.lamps, float3{1.1f, 1.3f, 1.7f});
    camera = {camera.yaw - 3 * drag.x / frame.height, clamp(camera.pitch + 2 * drag.y / frame.height, -0.3f, 1.2f), mouse,
              frame.buttons, signature, signature != camera.signature || length(drag) > 0};
}

__device__ float3 sky(float3 ray) {
    const float softbox = smoothstep(0.86f, 0.9f, dot(ray, float3{-0.62f, 0.74f, 0.26f}));
    return mix(float3{0.5f, 0.3f, 0.3f}, float3{0.05f, 0.12f, 0.3f}, sqrtf(saturate(ray.y))) + softbox * float3{9, 8.6f, 8};
}

__device__ float3 trace(const Demo& demo, float3 from, float3 ray, unsigned& seed) {
    float3 carried = {1, 1, 1};
    for (int bounce = 0; bounce <= demo.bounces; bounce++) {
        float nearest = ray.y < 0 ? -from.y / ray.y : 1e4f;
        int hit = -1;
        for (int i = 0; i < BALLS; i++) {
            const Ball& ball = demo.balls[i];
            const float3 to = ball.centre - from;
            const float along = dot(to, ray), square = along * along - dot(to, to) + ball.radius * ball.radius;
            if (square <= 0) continue;
            const float reach = sqrtf(square), distance = along - reach > 1e-3f ? along - reach : along + reach;
            if (distance > 1e-3f && distance < nearest) nearest = distance, hit = i;
        }
        if (nearest >= 1e4f) return carried * sky(ray) * demo.daylight;
        from += ray * nearest;
        const float tile = (int(floorf(from.x)) ^ int(floorf(from.z))) & 1 ? 0.07f : 0.2f;
        const Ball ball = hit < 0 ? Ball{from - float3{0, 1, 0}, 1, make_float3(tile), Paint} : demo.balls[hit];
        if (ball.material == Lamp) return carried * demo.lamps * demo.lamps * 7;

        float3 normal = normalize(from - ball.centre);
        const bool is_inside = dot(ray, normal) > 0;
        if (is_inside) normal = -normal;
        const float3 bent = refract(ray, normal, is_inside ? 1.5f : 1 / 1.5f), scatter = any_direction(seed);
        const float glancing = saturate(1 + dot(is_inside ? bent : ray, normal));
        const bool is_mirrored = ball.material == Metal || chance(seed) < 0.04f + 0.96f * __powf(glancing, 5);
        if (ball.material == Metal || (ball.material == Paint && !is_mirrored)) carried *= ball.colour;
        if (is_mirrored) ray = normalize(reflect(ray, normal) + scatter * (ball.material == Glass ? 0 : 0.99f * demo.roughness));
        else ray = ball.material == Glass ? bent : normalize(normal + 0.999f * scatter);
    }
    return {};
}

__global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame, Demo demo) {
    const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= frame.width || y >= frame.height) return;
    unsigned seed = (x * 1973 + y * 92837111u) ^ frame.index * 2654435761u;
    chance(seed);

    const Camera camera = demo.camera[0];
    const float3x3 view = rotation(float3{0, 1, 0}, camera.yaw) * rotation(float3{1, 0, 0}, -0.33f - camera.pitch);
    const float away = 2.6f + 7.4f * __expf(clamp(-0.1f * frame.wheel, -3, 1)), focus = away - 1.5f;
    const float2 pixel = {x + chance(seed) - 0.5f * frame.width, 0.5f * frame.height - y - chance(seed)};
    const float3 lens = make_float3(make_float2(any_direction(seed)) * demo.aperture * (away / 10), 0);
    const float3 eye = float3{0, 0.6f, 0} + view * (lens + float3{0, 0, away});
    const float3 light = trace(demo, eye, normalize(view * (make_float3(pixel * (0.5f / frame.height), -1) * focus - lens)), seed);

    float4& sum = demo.sum.at(x, y);
    sum = (camera.has_moved ? float4{} : sum) + make_float4(clamp(light, 0, 30), 1);
    const float3 mean = make_float3(sum) / sum.w, toned = mean * (2.51f * mean + 0.03f) / (mean * (2.43f * mean + 0.59f) + 0.14f);
    vkcuda::store2D(target, frame.format, x, y, vkcuda::linearToSrgb(make_float4(saturate(toned), 1)));
}
