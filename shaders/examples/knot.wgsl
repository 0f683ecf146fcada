// The mesh of wgpu_texture: a trefoil knot above a floor that runs far enough to need every mip level.

struct Scene { time: f32, aspect: f32 }
@group(0) @binding(0) var<uniform> scene: Scene;
@group(0) @binding(1) var cells: texture_2d<f32>;
@group(0) @binding(2) var smoothly: sampler;

const TAU = 6.2831853;
const QUADS = vec2u(320, 32);

struct Point {
    @builtin(position) clip: vec4f,
    @location(0) position: vec3f,
    @location(1) normal: vec3f,
    @location(2) uv: vec2f,
    @location(3) light: f32,
}

fn spine(t: f32) -> vec3f {
    return vec3f((1.0 + 0.45 * cos(3.0 * t)) * vec2f(sin(2.0 * t), cos(2.0 * t)), 0.55 * sin(3.0 * t));
}

fn project(position: vec3f, normal: vec3f, uv: vec2f, light: f32) -> Point {
    return Point(vec4f(2.5 * position.xy / vec2f(scene.aspect, 1), 0.5, position.z), position, normal, uv, light);
}

@vertex
fn place(@builtin(vertex_index) index: u32) -> Point {
    let quad = index / 6;
    // The x and y of a quad's six vertices, one bit each.
    let corner = vec2f((vec2u(0x16, 0x34) >> vec2u(index % 6)) & vec2u(1));
    if quad == QUADS.x * QUADS.y {
        let position = vec3f(120.0 * corner.x - 60.0, -1.95, 1.0 + 60.0 * corner.y);
        return project(position, vec3f(0, 1, 0), 0.2 * position.xz, 0.16);
    }
    let at = (vec2f(vec2u(quad / QUADS.y, quad % QUADS.y)) + corner) / vec2f(QUADS);
    let t = TAU * at.x;
    let along = normalize(spine(t + 0.01) - spine(t - 0.01));
    let side = normalize(cross(along, vec3f(0, 0, 1)));
    let angle = 0.5 * scene.time - 0.35;
    let spin = mat3x3f(cos(angle), 0, -sin(angle), 0, 1, 0, sin(angle), 0, cos(angle));
    let normal = spin * (cos(TAU * at.y) * side + sin(TAU * at.y) * cross(side, along));
    return project(spin * spine(t) + 0.33 * normal + vec3f(0, -0.1, 5.4), normal, at * vec2f(8, 1), 1.0);
}

@fragment
fn shade(point: Point) -> @location(0) vec4f {
    let normal = normalize(point.normal);
    let sun = normalize(vec3f(-0.5, 0.7, -0.5));
    let gloss = pow(max(dot(reflect(normalize(point.position), normal), sun), 0.0), 50.0);
    let lit = textureSample(cells, smoothly, point.uv).rgb * (0.12 + 1.1 * max(dot(normal, sun), 0.0)) + 0.6 * gloss;
    return vec4f(lit * point.light * exp(-0.14 * max(length(point.position) - 6.0, 0.0)), 1);
}
