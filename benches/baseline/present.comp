#version 450
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba8) uniform writeonly image2D target;

// Each invocation copies 2 by 4 pixels, and has all its loads in flight at once.
void main() {
    ivec2 size = imageSize(target);
    ivec2 first = ivec2(gl_WorkGroupID.xy) * ivec2(16, 32) + ivec2(gl_LocalInvocationID.xy);
    vec4 texels[8];
    for (int i = 0; i < 8; i++) texels[i] = texelFetch(source, min(first + 8 * ivec2(i % 2, i / 2), size - 1), 0);
    for (int i = 0; i < 8; i++) {
        ivec2 at = first + 8 * ivec2(i % 2, i / 2);
        if (all(lessThan(at, size))) imageStore(target, at, texels[i]);
    }
}
