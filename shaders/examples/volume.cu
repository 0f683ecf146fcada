// A ring of cloud that rolls round a star. One kernel makes its density, and another lights it.

struct Voxel : Texel {
    int z = blockIdx.z * blockDim.z + threadIdx.z;

    HELPER bool outside(uint3 size) const { return x >= size.x || y >= size.y || z >= size.z; }
    // The image is a box of 2 by 1 by 2 around the origin.
    HELPER float3 position(uint3 size) const {
        return {(2 * x + 1.0f) / size.x - 1, (y + 0.5f) / size.y - 0.5f, (2 * z + 1.0f) / size.z - 1};
    }
};

// The squared distance to the nearest of some scattered points, which makes round puffs with creases between.
HELPER float puffs(float3 p) {
    const int x = floorf(p.x), y = floorf(p.y), z = floorf(p.z);
    float nearest = 1;
    for (int corner = 0; corner < 8; corner++) {
        const int i = x + (corner & 1), j = y + (corner >> 1 & 1), k = z + (corner >> 2);
        const float random = hash(i + 97 * j + 9973 * k);
        const float3 point = {i + 0.6f * random, j + 0.6f * fract(61 * random), k + 0.6f * fract(3571 * random)};
        const float3 offset = point - p - float3{0.3f, 0.3f, 0.3f};
        nearest = fminf(nearest, dot(offset, offset));
    }
    return fminf(nearest, 0.6f) - 0.3f;
}

extern "C" __global__ void billow(cudaSurfaceObject_t out, uint3 size, float time) {
    const Voxel voxel;
    if (voxel.outside(size)) return;
    const float3 p = voxel.position(size);
    const float radius = length(float2{p.x, p.z}) + 1e-6f;
    const float2 in_tube = {radius - 0.62f, p.y}, turn = onCircle(0.35f * time);
    float depth = 0.17f - length(in_tube);
    if (depth > -0.16f) {
        // The pattern turns with the tube, as a smoke ring does.
        const float across = (0.62f + dot(in_tube, turn)) / radius;
        float3 q = float3{p.x * across, in_tube.y * turn.x - in_tube.x * turn.y, p.z * across} * 3.6f;
        for (float height = 0.27f; height > 0.02f; height *= 0.46f) {
            depth -= height * puffs(q);
            q = float3{q.y + 0.3f * q.z, q.z - 0.3f * q.y, q.x + 0.07f * time} * 2.1f;
        }
    }
    // An edge that is sharper than a voxel would show the grid.
    const float edge = 0.005f + 2.0f / size.x;
    vkcuda::store3D(out, Format::R16Float, voxel.x, voxel.y, voxel.z, float4{smoothstep(-edge, edge, depth - 0.01f)});
}

// How much cloud lies along `path` from `p`. The steps grow, because what is near matters most.
HELPER float thickness(cudaTextureObject_t density, float3 p, float3 path) {
    constexpr int STEPS = 10;
    float sum = 0;
    for (int step = 0; step < STEPS; step++) {
        const float t = (step + 0.7f) / STEPS;
        const float3 at = p + path * (t * t);
        sum += tex3D<float>(density, 0.5f * at.x + 0.5f, at.y + 0.5f, 0.5f * at.z + 0.5f) * 2 * t;
    }
    return sum * length(path) / STEPS;
}

// Writes the light that a voxel sends out for each unit of a ray's length, and in alpha the share that it stops.
extern "C" __global__ void illuminate(cudaSurfaceObject_t out, uint3 size, cudaTextureObject_t density) {
    const Voxel voxel;
    if (voxel.outside(size)) return;
    const float3 p = voxel.position(size);
    const float cloud = 70 * tex3D<float>(density, 0.5f * p.x + 0.5f, p.y + 0.5f, 0.5f * p.z + 0.5f);
    float3 light = {};
    if (cloud > 0) {
        // Red gets furthest, so thin edges glow like a sunset.
        const float3 star = exp3(float3{-11, -26, -32} * thickness(density, p, p * -0.7f)) * float3{1.1f, 0.55f, 0.2f};
        const float3 sky = exp3(float3{-42, -34, -22} * thickness(density, p, {-0.15f, 0.25f, 0.1f}));
        light = star * (1 / (0.05f + dot(p, p))) + sky * float3{0.1f, 0.3f, 0.75f} + float3{0.004f, 0.002f, 0.014f};
    }
    vkcuda::store3D(out, Format::Rgba16Float, voxel.x, voxel.y, voxel.z, rgba(light * cloud, cloud));
}
