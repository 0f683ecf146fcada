// Particles leave a ring and drift in a smooth wind, which folds them into sheets like silk.

// Vulkan reads this as two vec4 attributes.
struct __align__(16) Particle {
    float3 position;
    float age;
    float4 light;
};

constexpr float LIFE = 5;

// No part of a wave depends on its own axis, so the wind neither gathers nor thins what it carries.
HELPER float3 wave(float3 p, float phase) {
    return {__sinf(p.y + phase) + __cosf(p.z - 0.7f * phase), __sinf(p.z + 1.3f * phase + 2) + __cosf(p.x + 0.6f * phase),
            __sinf(p.x - 0.9f * phase + 4) + __cosf(p.y + 1.1f * phase)};
}

HELPER float3 wind(float3 p, float time) {
    const float3 outwards = {0.16f * p.x, -0.32f * p.y, 0.16f * p.z}, swirl = float3{p.z, 0, -p.x} * (0.8f / (0.4f + dot(p, p)));
    return outwards + swirl + wave(p * 2.3f, 0.4f * time) * 0.17f + wave(p * 5.1f, 3 - 0.6f * time) * 0.085f +
           wave(p * 11.3f, time) * 0.025f;
}

extern "C" __global__ void drift(Particle* particles, unsigned count, float time, float seconds, float gust) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    Particle p = particles[index];

    // Each is born again every LIFE seconds, at its own moment and its own place on the ring.
    const float around = index * 2654435769u * 0x1p-32f, since_first = time - LIFE * index / count;
    if (since_first < 0) return;
    const float age = LIFE * fract(since_first / LIFE);
    if (p.age == 0 || age < p.age) {
        const float2 on_ring = onCircle(TAU * around) * 0.45f;
        p.position = {on_ring.x, 0.002f * hash(index), on_ring.y};
        seconds = age;
    }
    p.age = age;
    p.position += (wind(p.position, time) + p.position * (gust / (0.1f + dot(p.position, p.position)))) * seconds;

    const float3 colour = neon(0.13f * age - 0.03f + 0.05f * __sinf(TAU * around)) + float3{0.04f, 0.04f, 0.04f};
    const float threads = 1 + 0.6f * __sinf(TAU * 90 * around);
    p.light = rgba(colour * (threads * smoothstep(LIFE, 0.6f * LIFE, age) * (0.6f + 0.8f * age) / count));
    particles[index] = p;
}
