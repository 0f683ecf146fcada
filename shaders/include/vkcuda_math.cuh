// Vector maths as in a shader, on CUDA's own float2, float3 and float4, and small matrices.
// It defines global operators, so a source takes either this or another such header, like helper_math.h.
#ifndef VKCUDA_MATH_CUH
#define VKCUDA_MATH_CUH

#define VKCUDA_FN __host__ __device__ inline

VKCUDA_FN float fract(float x) { return x - floorf(x); }
VKCUDA_FN float sign(float x) { return (x > 0) - (x < 0); }
VKCUDA_FN float saturate(float x) { return fminf(fmaxf(x, 0.0f), 1.0f); }
VKCUDA_FN float radians(float degrees) { return degrees * 0.017453292f; }
VKCUDA_FN float degrees(float radians) { return radians * 57.29578f; }
/// Has the sign of `y`, unlike fmodf.
VKCUDA_FN float mod(float x, float y) { return x - y * floorf(x / y); }
VKCUDA_FN float step(float edge, float x) { return x >= edge; }
VKCUDA_FN float mix(float a, float b, float t) { return a + (b - a) * t; }
VKCUDA_FN float smoothstep(float from, float to, float x) {
    const float t = saturate((x - from) / (to - from));
    return t * t * (3 - 2 * t);
}
/// The result has the type of `x`, so clamp(x, 0, 1) suits a float and an int alike.
template <class T, class Low, class High> VKCUDA_FN auto clamp(T x, Low low, High high) -> decltype(T(low), T(high), x < x, T()) {
    return x > T(high) ? T(high) : x > T(low) ? x : T(low);
}

// A macro of a component and of what follows it, once for each component.
#define VKCUDA_EACH2(expression, ...) {expression(x, __VA_ARGS__), expression(y, __VA_ARGS__)}
#define VKCUDA_EACH3(expression, ...) {expression(x, __VA_ARGS__), expression(y, __VA_ARGS__), expression(z, __VA_ARGS__)}
#define VKCUDA_EACH4(expression, ...) \
    {expression(x, __VA_ARGS__), expression(y, __VA_ARGS__), expression(z, __VA_ARGS__), expression(w, __VA_ARGS__)}
#define VKCUDA_SAME(c, value) value
#define VKCUDA_BETWEEN(c, sign) a.c sign b.c
#define VKCUDA_OF_ONE(c, function) function(a.c)
#define VKCUDA_OF_TWO(c, function) function(a.c, b.c)
#define VKCUDA_OF_THREE(c, function) function(a.c, b.c, t.c)

#define VKCUDA_OPERATOR(V, MAKE, EACH, sign)                                            \
    VKCUDA_FN V operator sign(V a, V b) { return EACH(VKCUDA_BETWEEN, sign); }    \
    VKCUDA_FN V operator sign(V a, float b) { return a sign MAKE(b); }        \
    VKCUDA_FN V operator sign(float a, V b) { return MAKE(a) sign b; }        \
    VKCUDA_FN V& operator sign##=(V& a, V b) { return a = a sign b; }             \
    VKCUDA_FN V& operator sign##=(V& a, float b) { return a = a sign b; }
#define VKCUDA_UNARY(V, EACH, name, function) VKCUDA_FN V name(V a) { return EACH(VKCUDA_OF_ONE, function); }
#define VKCUDA_BINARY(V, MAKE, EACH, name, function)                               \
    VKCUDA_FN V name(V a, V b) { return EACH(VKCUDA_OF_TWO, function); }     \
    VKCUDA_FN V name(V a, float b) { return name(a, MAKE(b)); }          \
    VKCUDA_FN V name(float a, V b) { return name(MAKE(a), b); }
#define VKCUDA_VECTOR(V, MAKE, EACH)                                                                                      \
    VKCUDA_FN V MAKE(float all) { return EACH(VKCUDA_SAME, all); }                                              \
    VKCUDA_OPERATOR(V, MAKE, EACH, +) VKCUDA_OPERATOR(V, MAKE, EACH, -) VKCUDA_OPERATOR(V, MAKE, EACH, *) VKCUDA_OPERATOR(V, MAKE, EACH, /) \
    VKCUDA_UNARY(V, EACH, operator-, -) VKCUDA_UNARY(V, EACH, abs, fabsf) VKCUDA_UNARY(V, EACH, sign, sign)         \
    VKCUDA_UNARY(V, EACH, floor, floorf) VKCUDA_UNARY(V, EACH, ceil, ceilf) VKCUDA_UNARY(V, EACH, round, roundf)    \
    VKCUDA_UNARY(V, EACH, fract, fract) VKCUDA_UNARY(V, EACH, saturate, saturate) VKCUDA_UNARY(V, EACH, sqrt, sqrtf) \
    VKCUDA_UNARY(V, EACH, sin, sinf) VKCUDA_UNARY(V, EACH, cos, cosf) VKCUDA_UNARY(V, EACH, tanh, tanhf)            \
    VKCUDA_UNARY(V, EACH, exp, expf) VKCUDA_UNARY(V, EACH, exp2, exp2f) VKCUDA_UNARY(V, EACH, log, logf)            \
    VKCUDA_UNARY(V, EACH, log2, log2f) VKCUDA_BINARY(V, MAKE, EACH, min, fminf) VKCUDA_BINARY(V, MAKE, EACH, max, fmaxf)        \
    VKCUDA_BINARY(V, MAKE, EACH, pow, powf) VKCUDA_BINARY(V, MAKE, EACH, mod, mod) VKCUDA_BINARY(V, MAKE, EACH, step, step)           \
    VKCUDA_FN V mix(V a, V b, V t) { return a + (b - a) * t; }                                                      \
    VKCUDA_FN V mix(V a, V b, float t) { return a + (b - a) * t; }                                                  \
    VKCUDA_FN V clamp(V a, V low, V high) { return min(max(a, low), high); }                                        \
    VKCUDA_FN V clamp(V a, float low, float high) { return min(max(a, low), high); }                                \
    VKCUDA_FN V smoothstep(V a, V b, V t) { return EACH(VKCUDA_OF_THREE, smoothstep); }                             \
    VKCUDA_FN V smoothstep(float from, float to, V t) { return smoothstep(MAKE(from), MAKE(to), t); }       \
    VKCUDA_FN float length(V a) { return sqrtf(dot(a, a)); }                                                        \
    VKCUDA_FN float distance(V a, V b) { return length(a - b); }                                                    \
    VKCUDA_FN V normalize(V a) { return a * (1 / length(a)); }                                                      \
    VKCUDA_FN V reflect(V ray, V normal) { return ray - normal * (2 * dot(ray, normal)); }                          \
    /* Zero where all the light is reflected. */                                                                    \
    VKCUDA_FN V refract(V ray, V normal, float ratio) {                                                             \
        const float along = dot(ray, normal), square = 1 - ratio * ratio * (1 - along * along);                     \
        return square < 0 ? V{} : ray * ratio - normal * (ratio * along + sqrtf(square));                           \
    }

VKCUDA_FN float dot(float2 a, float2 b) { return a.x * b.x + a.y * b.y; }
VKCUDA_FN float dot(float3 a, float3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
VKCUDA_FN float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
VKCUDA_VECTOR(float2, make_float2, VKCUDA_EACH2)
VKCUDA_VECTOR(float3, make_float3, VKCUDA_EACH3)
VKCUDA_VECTOR(float4, make_float4, VKCUDA_EACH4)

VKCUDA_FN float3 cross(float3 a, float3 b) { return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x}; }
VKCUDA_FN float2 make_float2(float3 a) { return {a.x, a.y}; }
VKCUDA_FN float3 make_float3(float2 a, float z) { return {a.x, a.y, z}; }
VKCUDA_FN float3 make_float3(float4 a) { return {a.x, a.y, a.z}; }
VKCUDA_FN float4 make_float4(float3 a, float w) { return {a.x, a.y, a.z, w}; }

// Matrices are columns, as in GLSL: `matrix * vector` is the sum of each column times the vector's component.
struct float2x2 { float2 x, y; };
struct float3x3 { float3 x, y, z; };
struct float4x4 { float4 x, y, z, w; };

VKCUDA_FN float2 operator*(float2x2 m, float2 v) { return m.x * v.x + m.y * v.y; }
VKCUDA_FN float3 operator*(float3x3 m, float3 v) { return m.x * v.x + m.y * v.y + m.z * v.z; }
VKCUDA_FN float4 operator*(float4x4 m, float4 v) { return m.x * v.x + m.y * v.y + m.z * v.z + m.w * v.w; }

#define VKCUDA_TIMES_COLUMN(c, left) left * b.c
#define VKCUDA_COLUMN_DOT(c, vector) dot(vector, b.c)
#define VKCUDA_MATRIX(M, V, EACH)                                                  \
    VKCUDA_FN V operator*(V a, M b) { return EACH(VKCUDA_COLUMN_DOT, a); }         \
    VKCUDA_FN M operator*(M a, M b) { return EACH(VKCUDA_TIMES_COLUMN, a); }       \
    VKCUDA_FN M operator*(M b, float a) { return EACH(VKCUDA_TIMES_COLUMN, a); }
VKCUDA_MATRIX(float2x2, float2, VKCUDA_EACH2)
VKCUDA_MATRIX(float3x3, float3, VKCUDA_EACH3)
VKCUDA_MATRIX(float4x4, float4, VKCUDA_EACH4)

VKCUDA_FN float2x2 transpose(float2x2 m) { return {{m.x.x, m.y.x}, {m.x.y, m.y.y}}; }
VKCUDA_FN float3x3 transpose(float3x3 m) { return {{m.x.x, m.y.x, m.z.x}, {m.x.y, m.y.y, m.z.y}, {m.x.z, m.y.z, m.z.z}}; }
VKCUDA_FN float4x4 transpose(float4x4 m) {
    return {{m.x.x, m.y.x, m.z.x, m.w.x}, {m.x.y, m.y.y, m.z.y, m.w.y}, {m.x.z, m.y.z, m.z.z, m.w.z}, {m.x.w, m.y.w, m.z.w, m.w.w}};
}
VKCUDA_FN float determinant(float2x2 m) { return m.x.x * m.y.y - m.y.x * m.x.y; }
VKCUDA_FN float determinant(float3x3 m) { return dot(m.x, cross(m.y, m.z)); }
VKCUDA_FN float2x2 inverse(float2x2 m) { return float2x2{{m.y.y, -m.x.y}, {-m.y.x, m.x.x}} * (1 / determinant(m)); }
VKCUDA_FN float3x3 inverse(float3x3 m) {
    return transpose(float3x3{cross(m.y, m.z), cross(m.z, m.x), cross(m.x, m.y)}) * (1 / determinant(m));
}

/// Turns x towards y by `angle` radians.
VKCUDA_FN float2x2 rotation(float angle) { return {{cosf(angle), sinf(angle)}, {-sinf(angle), cosf(angle)}}; }

/// Turns about a unit `axis` by `angle` radians, by the right-hand rule.
VKCUDA_FN float3x3 rotation(float3 axis, float angle) {
    const float c = cosf(angle);
    const float3 along = axis * (1 - c), s = axis * sinf(angle);
    return {along * axis.x + float3{c, s.z, -s.y}, along * axis.y + float3{-s.z, c, s.x}, along * axis.z + float3{s.y, -s.x, c}};
}

#undef VKCUDA_MATRIX
#undef VKCUDA_COLUMN_DOT
#undef VKCUDA_TIMES_COLUMN
#undef VKCUDA_VECTOR
#undef VKCUDA_BINARY
#undef VKCUDA_UNARY
#undef VKCUDA_OPERATOR
#undef VKCUDA_OF_THREE
#undef VKCUDA_OF_TWO
#undef VKCUDA_OF_ONE
#undef VKCUDA_BETWEEN
#undef VKCUDA_SAME
#undef VKCUDA_EACH4
#undef VKCUDA_EACH3
#undef VKCUDA_EACH2
#undef VKCUDA_FN

#endif
