// Rebuild with scripts/shaders.
#version 450

layout(binding = 0) uniform sampler2D cloth;
layout(location = 0) in vec3 surface;
layout(location = 0) out vec4 colour;

void main() {
    colour = vec4(texture(cloth, surface.xy).rgb * surface.z, 1.0);
}
