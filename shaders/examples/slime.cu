// Three species of slime mould. Each agent leaves a scent, follows that of its own kind and shuns the others'.
// Hold the left button to draw them to the mouse, and the right one to drive them off.
#include <vkcuda_demo.cuh>
#include <vkcuda_math.cuh>

struct Agent { float2 place; float heading; };

struct Demo {
    VKCUDA_SLIDER(float, speed, 1.4, 0.2, 4);
    VKCUDA_SLIDER(float, sight, 22, 2, 60);
    VKCUDA_SLIDER(float, field_of_view, 0.45, 0.1, 1.5);
    VKCUDA_SLIDER(float, turning, 0.3, 0, 1.5);
    VKCUDA_SLIDER(float, rivalry, 0.6, -1, 2);
    VKCUDA_SLIDER(float, fading, 0.06, 0.005, 0.3);
    VKCUDA_COLOUR(first, 1, 0.5, 0.16);
    VKCUDA_COLOUR(second, 0.16, 0.72, 0.95);
    VKCUDA_COLOUR(third, 0.85, 0.22, 0.6);

    // A layer for each species.
    VKCUDA_BUFFER(Agent, agents, vkcuda::window(2, 3));
    VKCUDA_BUFFER(unsigned, visits, vkcuda::window(1, 3));
    // A channel for each species.
    VKCUDA_IMAGE(Rgba16Float, scent, vkcuda::window());
    VKCUDA_IMAGE(Rgba16Float, spread, vkcuda::window());

    VKCUDA_START(scatter, vkcuda::window(2, 3));
    VKCUDA_PASS(crawl, vkcuda::window(2, 3));
    VKCUDA_PASS(diffuse, vkcuda::window());
    VKCUDA_PASS(deposit, vkcuda::window());
};
VKCUDA_DEMO(Demo);

__device__ int3 thread() {
    return make_int3(blockIdx.x * blockDim.x + threadIdx.x, blockIdx.y * blockDim.y + threadIdx.y, blockIdx.z);
}

// From 0 to 1.
__device__ float noise(int3 at, unsigned salt) {
    unsigned word = at.x * 0x9e3779b1u ^ at.y * 0x85ebca77u ^ at.z * 0xc2b2ae3du ^ salt * 0x27d4eb2fu;
    word = (word ^ word >> 16) * 0x7feb352du;
    word = (word ^ word >> 15) * 0x846ca68bu;
    return (word >> 8) / 16777216.0f;
}

__device__ float2 towards(float angle) { return {__cosf(angle), __sinf(angle)}; }

// Each species starts as a disc that bursts outwards.
__global__ void scatter(vkcuda::Frame frame, Demo demo) {
    const int3 at = thread();
    if (at.x >= demo.agents.width || at.y >= demo.agents.height) return;
    const float angle = 6.2831853f * noise(at, 1), radius = 0.3f * frame.height * sqrtf(noise(at, 2));
    const float2 centre = {frame.width * (0.2f + 0.3f * at.z), frame.height * (at.z == 1 ? 0.42f : 0.58f)};
    demo.agents.at(at.x, at.y, at.z) = {centre + radius * towards(angle), angle};
}

__global__ void crawl(vkcuda::Frame frame, Demo demo) {
    const int3 at = thread();
    if (at.x >= demo.agents.width || at.y >= demo.agents.height) return;
    Agent agent = demo.agents.at(at.x, at.y, at.z);
    const float2 size = make_float2(frame.width, frame.height);
    const float3 liking = mix(make_float3(-demo.rivalry), make_float3(1), make_float3(at.z == 0, at.z == 1, at.z == 2));
    // Agents that see further weave the wide veins, and the others the fine ones.
    const float sight = demo.sight * (0.25f + 1.5f * noise(at, 3) * noise(at, 4)) * sqrtf(size.y / 720);
    const auto smell = [&](float side) {
        const float2 nose = (agent.place + sight * towards(agent.heading + side * demo.field_of_view)) / size;
        const float3 scent = make_float3(demo.scent.sample(nose.x, nose.y));
        // A crowd is less inviting than a busy path, or all would end up in one.
        return dot(liking, scent / (1 + scent * scent * 0.004f));
    };
    const float left = smell(-1), ahead = smell(0), right = smell(1), whim = noise(at, frame.index + 5) - 0.5f;
    agent.heading += demo.turning * ((ahead >= fmaxf(left, right) ? 0 : sign(right - left)) + 0.5f * whim);

    const float2 to_mouse = float2{frame.mouse_x, frame.mouse_y} - agent.place;
    const float pull = float(frame.buttons & 1) - float(frame.buttons >> 1 & 1), nearness = 1 - 3 * length(to_mouse) / size.y;
    agent.heading += pull * saturate(nearness) * __sinf(atan2f(to_mouse.y, to_mouse.x) - agent.heading);

    agent = {mod(agent.place + demo.speed * towards(agent.heading), size), mod(agent.heading, 6.2831853f)};
    demo.agents.at(at.x, at.y, at.z) = agent;
    atomicAdd(&demo.visits.at(agent.place.x, agent.place.y, at.z), 1u);
}

// Four filtered reads between the texels blur three by three of them.
__global__ void diffuse(vkcuda::Frame frame, Demo demo) {
    const int3 at = thread();
    if (at.x >= frame.width || at.y >= frame.height) return;
    float4 sum = {};
    for (int i = 0; i < 4; i++) sum += demo.scent.sample(float(at.x + i % 2) / frame.width, float(at.y + i / 2) / frame.height);
    demo.spread.store(at.x, at.y, mix(demo.scent.load(at.x, at.y), sum / 4, 0.4f) * (1 - demo.fading));
}

__global__ void deposit(vkcuda::Frame frame, Demo demo) {
    const int3 at = thread();
    if (at.x >= frame.width || at.y >= frame.height) return;
    const auto take = [&](int species) {
        unsigned& visits = demo.visits.at(at.x, at.y, species);
        const float count = fminf(visits, 50);
        visits = 0;
        return count;
    };
    demo.scent.store(at.x, at.y, demo.spread.load(at.x, at.y) + 0.25f * float4{take(0), take(1), take(2), 0});
}

__global__ void render(cudaSurfaceObject_t target, vkcuda::Frame frame, Demo demo) {
    const int3 at = thread();
    if (at.x >= frame.width || at.y >= frame.height) return;
    const float4 scent = demo.scent.load(at.x, at.y) * demo.fading, amount = scent * sqrt(scent);
    const auto glow = [](float3 colour) { return colour * colour + 0.01f; };
    const float3 light = amount.x * glow(demo.first) + amount.y * glow(demo.second) + amount.z * glow(demo.third);
    vkcuda::store2D(target, frame.format, at.x, at.y, vkcuda::linearToSrgb(make_float4(1 - exp(-1.3f * light - 0.002f), 1)));
}
