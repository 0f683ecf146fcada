// Rebuild with scripts/shaders.
#version 450

layout(location = 0) in vec4 position;
layout(location = 1) in vec4 place_and_light;
layout(location = 0) out vec3 surface;

void main() {
    gl_Position = position;
    surface = place_and_light.xyz;
}
