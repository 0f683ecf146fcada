// Copies words from one address to another, last to first. Rebuild with scripts/shaders.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 1) in;
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Addresses { Words from, to; };

void main() {
    to.at[gl_WorkGroupID.x] = from.at[gl_NumWorkGroups.x - 1 - gl_WorkGroupID.x];
}
