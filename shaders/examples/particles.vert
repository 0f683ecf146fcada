// Draws each particle as one pixel of light. Rebuild with scripts/shaders.
#version 450
#extension GL_GOOGLE_include_directive : require
#include "camera.glsl"

layout(location = 0) in vec4 position_and_age;
layout(location = 1) in vec4 colour;
layout(location = 0) out vec3 light;

void main() {
    vec3 seen = position_and_age.xyz * cameraAxes() + vec3(0.0, 0.0, camera.distance);
    gl_Position = vec4(seen.xy * FOCAL_LENGTH * vec2(camera.size.y / camera.size.x, 1.0), seen.z - 0.05, seen.z);
    // Neighbours on a thread land a little apart, which smooths its edges.
    vec2 jitter = vec2(uvec2(gl_VertexIndex) * uvec2(3242174889u, 2447445414u)) / 4294967296.0 - 0.5;
    gl_Position.xy += 2.0 * jitter / camera.size * seen.z;
    gl_PointSize = 1.0;
    // The same light falls on more pixels when it is near, or the window is large.
    float pixels = camera.size.y / seen.z;
    light = 1.0 - exp(-colour.rgb * pixels * pixels);
}
