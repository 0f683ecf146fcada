// The camera of examples/common/orbit.rs, which looks at the origin.

layout(push_constant) uniform Camera {
    vec2 size;
    float yaw, pitch, distance;
} camera;

// The distance to a screen that is 2 high.
const float FOCAL_LENGTH = 2.4;

// Its columns point right, down and forwards.
mat3 cameraAxes() {
    vec3 forwards = -vec3(sin(camera.yaw) * cos(camera.pitch), sin(camera.pitch), cos(camera.yaw) * cos(camera.pitch));
    vec3 right = vec3(cos(camera.yaw), 0.0, -sin(camera.yaw));
    return mat3(right, cross(forwards, right), forwards);
}
