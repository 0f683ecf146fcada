#version 450
#extension GL_GOOGLE_include_directive : require
#include "camera.glsl"
#include "marbles.glsl"

layout(location = 0) in vec3 onSphere;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
layout(location = 2) flat out vec4 material;

void main() {
    int index = gl_InstanceIndex, side = 2 * REACH + 1;
    if (index == side * side) {
        // The floor is the sphere, flattened. It comes last, so that what is hidden of it is not shaded.
        position = onSphere * vec3(9.0, 0.0, 9.0);
        normal = vec3(0.0, 1.0, 0.0);
        material = vec4(0.2, 0.2, 0.23, 0.0);
    } else {
        Marble marble = marbleIn(ivec2(index % side, index / side) - REACH);
        position = marble.centre + marble.radius * onSphere;
        normal = onSphere;
        material = vec4(marble.colour, marble.glow);
    }
    vec3 seen = (position - eye()) * cameraAxes();
    gl_Position = vec4(FOCAL_LENGTH * seen.xy * vec2(camera.size.y / camera.size.x, 1.0), NEAR, seen.z);
}
