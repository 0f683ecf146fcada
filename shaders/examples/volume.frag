// Marches a ray through the image that volume.cu wrote. Rebuild with scripts/shaders.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "camera.glsl"

layout(binding = 0) uniform sampler3D volume;
layout(location = 0) out vec4 colour;

const vec3 HALF_BOX = vec3(1.0, 0.5, 1.0);

float hash(uvec3 cell) {
    uint seed = cell.x + 1021u * cell.y + 1048573u * cell.z;
    for (int round = 0; round < 3; round++) seed = (seed ^ seed >> 15) * 0x9e3779b1u;
    return float(seed >> 8) / 16777216.0;
}

vec3 sky(vec3 ray) {
    vec3 at = 70.0 * ray + 100.0;
    float star = pow(hash(uvec3(at)), 60.0) * smoothstep(0.16, 0.0, length(fract(at) - 0.5));
    return vec3(0.002, 0.003, 0.011) + star * vec3(1.6, 1.8, 2.4);
}

void main() {
    mat3 axes = cameraAxes();
    vec3 eye = -camera.distance * axes[2];
    vec3 ray = axes * normalize(vec3((2.0 * gl_FragCoord.xy - camera.size) / camera.size.y, FOCAL_LENGTH));

    vec3 middle = -eye / ray, reach = HALF_BOX / abs(ray), near = middle - reach, far = middle + reach;
    float enter = max(max(near.x, near.y), max(near.z, 0.0)), leave = min(min(far.x, far.y), far.z);
    float step = 2.0 / textureSize(volume, 0).x, to_star = dot(-eye, ray);

    vec3 light = vec3(0.0);
    float clear = 1.0, clear_to_star = 1.0;
    // Each ray starts a little further than its neighbours, which hides the steps.
    enter += step * fract(dot(gl_FragCoord.xy, vec2(0.7548777, 0.5698403)));
    for (float t = enter; t < leave && clear > 0.003; t += step) {
        vec4 voxel = textureLod(volume, (eye + t * ray) / (2.0 * HALF_BOX) + 0.5, 0.0);
        float stopped = 1.0 - exp(-voxel.a * step);
        light += clear * stopped * voxel.rgb / max(voxel.a, 1e-3);
        clear *= 1.0 - stopped;
        if (t < to_star) clear_to_star = clear;
    }

    float miss = length(eye + max(to_star, 0.0) * ray);
    vec3 glare = vec3(1.0, 0.5, 0.2) * 0.006 / (miss * miss + 1e-4) * exp(-2.0 * miss);
    colour = vec4(1.0 - exp(-light - clear * sky(ray) - mix(clear_to_star, 1.0, 0.1) * glare), 1.0);
}
