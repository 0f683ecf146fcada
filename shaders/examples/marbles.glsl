// The scene of ash_engine: one marble in each cell of a square field, on a floor at y = 0.

const int REACH = 9;
const float CELL = 0.5;
// Depth is NEAR over the distance along the view, as in depth_of_field.cu.
const float NEAR = 0.05;

struct Marble {
    vec3 centre;
    float radius;
    vec3 colour;
    float glow;
};

Marble marbleIn(ivec2 cell) {
    uint seed = uint(cell.x + 64 * cell.y + 8191) * 0x9e3779b1u;
    seed = (seed ^ seed >> 15) * 0x9e3779b1u;
    vec4 chance = unpackUnorm4x8(seed ^ seed >> 13);

    bool isLamp = chance.w > 0.68 && cell != ivec2(0);
    float radius = cell == ivec2(0) ? 0.23 : isLamp ? 0.022 : mix(0.08, 0.2, chance.z);
    vec2 place = CELL * vec2(cell) + (chance.xy - 0.5) * (CELL - 2.0 * radius);
    float hue = fract(7.3 * chance.x + chance.z);
    vec3 paint = hue < 0.3 ? vec3(0.75, 0.05, 0.04) : hue < 0.55 ? vec3(0.02, 0.3, 0.45)
               : hue < 0.8 ? vec3(0.85, 0.8, 0.7) : vec3(0.9, 0.45, 0.04);
    vec3 light = hue < 0.65 ? vec3(1.0, 0.45, 0.12) : vec3(0.15, 0.6, 1.0);
    float height = isLamp ? mix(0.12, 0.4, chance.z) : radius;
    return Marble(vec3(place.x, height, place.y), radius, isLamp ? light : paint, float(isLamp));
}

vec3 eye() {
    return vec3(0.0, 0.15, 0.0) - camera.distance * cameraAxes()[2];
}
