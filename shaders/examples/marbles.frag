#version 450
#extension GL_GOOGLE_include_directive : require
#include "camera.glsl"
#include "marbles.glsl"

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) flat in vec4 material;
layout(location = 0) out vec4 pixel;

const vec3 MOON = normalize(vec3(-0.5, 0.75, 0.35));

// Diffuse and glossy light from one direction.
vec3 shade(vec3 up, vec3 mirrored, vec3 toLight) {
    float facing = max(dot(up, toLight), 0.0), isMarble = float(position.y > 0.0);
    return facing * (material.rgb + isMarble * 9.0 * pow(max(dot(mirrored, toLight), 0.0), 150.0));
}

void main() {
    vec3 up = normalize(normal), view = normalize(position - eye()), mirrored = reflect(view, up), lamps = vec3(0.0);
    float open = 1.0, lit = 1.0;

    // The marbles nearby hide the sky and the moon, or shine. Each fades out before it leaves the cells looked at.
    ivec2 here = ivec2(round(position.xz / CELL));
    for (int index = 0; index < 25; index++) {
        ivec2 cell = here + ivec2(index % 5, index / 5) - 2;
        Marble other = marbleIn(cell);
        vec3 towards = other.centre - position;
        float apart = length(towards), fade = 1.0 - smoothstep(0.5 * CELL, 2.0 * CELL, length(towards.xz));
        if (any(greaterThan(abs(cell), ivec2(REACH))) || apart < other.radius * 1.001) continue;
        if (other.glow > 0.0) {
            lamps += other.colour * shade(up, mirrored, towards / apart) * fade * 0.16 / (apart * apart + 0.01);
        } else {
            open *= 1.0 - fade * max(dot(up, towards), 0.0) * other.radius * other.radius / (apart * apart * apart);
            float along = max(dot(towards, MOON), 0.0), missed = length(towards - along * MOON) - other.radius;
            lit *= smoothstep(-0.15, 0.15, missed / (along + 1e-3));
        }
    }
    float rim = pow(1.0 - max(dot(up, -view), 0.0), 4.0);
    vec3 sky = vec3(0.07, 0.11, 0.2) * (0.6 + 0.4 * up.y) * open * (material.rgb + 1.5 * rim);
    vec3 light = sky + vec3(0.5, 0.55, 0.65) * lit * shade(up, mirrored, MOON) + lamps;
    light *= 1.0 - smoothstep(1.0, 5.0, length(position.xz));
    pixel = vec4(light + 22.0 * material.a * material.rgb, 1.0);
}
