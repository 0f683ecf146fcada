#version 450
layout(local_size_x = 16, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba8) uniform writeonly image2D target;

const int ROWS = 4;

void main() {
    ivec2 size = imageSize(target);
    ivec2 first = ivec2(gl_GlobalInvocationID.x, gl_WorkGroupID.y * 8 * ROWS + gl_LocalInvocationID.y);
    vec4 texels[ROWS];
    for (int i = 0; i < ROWS; i++) texels[i] = texelFetch(source, min(first + ivec2(0, 8 * i), size - 1), 0);
    for (int i = 0; i < ROWS; i++) {
        ivec2 at = first + ivec2(0, 8 * i);
        if (all(lessThan(at, size))) imageStore(target, at, texels[i]);
    }
}
