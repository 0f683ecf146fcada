// Particles stream from points on a ring, and a whirling wind combs the streams into threads of light.

// Vulkan reads this as two vec4 attributes.
struct __align__(16) Particle {
    float3 position;
    float age;
    float4 light;
};

constexpr float LIFE = 6;
constexpr unsigned THREADS = 384;

// No part of a wave depends on its own axis, so it neither gathers nor thins what it carries.
HELPER float3 wave(float3 p, float phase) {
    return {__sinf(p.y + phase) + __cosf(p.z - 0.7f * phase),
            __sinf(p.z + 1.3f * phase + 2) + __cosf(p.x + 0.6f * phase),
            __sinf(p.x - 0.9f * phase + 4) + __cosf(p.y + 1.1f * phase)};
}

HELPER float3 wind(float3 p, float time, float blast) {
    const float radius = length(p);
    const float3 outwards = p * ((0.13f + 0.1f * radius + blast) / radius) - float3{0, 0.5f * p.y, 0};
    const float3 whirl = float3{p.z, 0, -p.x} * (0.7f / (0.25f + radius * radius));
    const float3 gusts = wave(p * 4.3f, 0.5f * time) * 0.13f + wave(p * 10.1f, 3 - 0.7f * time) * 0.085f;
    return outwards + whirl + gusts * fminf(1.3f * radius * radius, 1);
}

extern "C" __global__ void drift(Particle* particles, unsigned count, float time, float blast) {
    const unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= count) return;
    Particle p = particles[index];

    // Each is born again every LIFE seconds, at its own moment. A new buffer is zero, so in the first frame all
    // are born, and catch up with their age.
    const float age = LIFE * fract(time / LIFE - float(index) / count);
    const unsigned thread = index % THREADS;
    const float around = float(thread) / THREADS, bunched = TAU * around + 0.3f * __sinf(3 * TAU * around);
    if (p.age == 0 || age < p.age) {
        const float2 on_ring = onCircle(bunched) * 0.03f;
        p = {{on_ring.x, 0.005f * __sinf(5 * TAU * around), on_ring.y}, 0};
    }
    while (p.age < age) {
        const float next = fminf(p.age + 0.1f, age), seconds = next - p.age, then = time - age + p.age + 0.5f * seconds;
        p.position += wind(p.position + wind(p.position, then, blast) * (0.5f * seconds), then, blast) * seconds;
        p.age = next;
    }

    // Threads differ in colour and brightness, and sparks run along them.
    const float random = hash(thread), spark = smoothstep(0.985f, 1, fract(0.7f * (time - age) + 97 * random));
    const float brightness = (0.15f + 3 * random * random * random * random + 14 * spark) * (0.7f + 0.8f * age);
    const float3 colour = neon(0.12f * age + 0.08f * hash(thread + THREADS) - 0.04f) + float3{0.02f, 0.02f, 0.02f};
    p.light = rgba(colour * (brightness * smoothstep(LIFE, 0.7f * LIFE, age) / count));
    particles[index] = p;
}
