// cuRAND's default generator, XORWOW, for the back ends that lack NVIDIA's. It gives the same sequences.
#pragma once

#include <vkcuda/std/math.h>

struct curandStateXORWOW {
    unsigned d, v[5];
    int boxmuller_flag, boxmuller_flag_double;
    float boxmuller_extra;
    double boxmuller_extra_double;
};
typedef curandStateXORWOW curandStateXORWOW_t, curandState, curandState_t;

namespace vkcuda_curand {

// Five words: a generator's state, or a polynomial over GF(2) of a degree below 160.
struct Bits {
    unsigned word[5];

    __device__ bool operator[](int bit) const { return word[bit / 32] >> bit % 32 & 1; }
    __device__ void add(const Bits& other, bool is_wanted) {
        for (int at = 0; at < 5; at++) word[at] ^= other.word[at] & -unsigned(is_wanted);
    }
};

__device__ inline void step(unsigned (&v)[5]) {
    const unsigned mixed = v[0] ^ v[0] >> 2;
    for (int at = 0; at < 4; at++) v[at] = v[at + 1];
    v[4] ^= v[4] << 4 ^ mixed ^ mixed << 1;
}

// Modulo the characteristic polynomial of `step`, so that x to the power n stands for n steps.
__device__ inline Bits multiply(const Bits& a, const Bits& b) {
    constexpr Bits X_160 = {{0x60001, 0x8610030, 0x62121, 0xf3c0035, 0xf0e}};
    Bits product = {};
    for (int bit = 159; bit >= 0; bit--) {
        const bool overflows = product[159];
        for (int at = 4; at >= 0; at--) product.word[at] = product.word[at] << 1 | (at ? product.word[at - 1] >> 31 : 0);
        product.add(X_160, overflows);
        product.add(a, b[bit]);
    }
    return product;
}

// Takes `times` as many steps as `stride` stands for.
__device__ inline void jump(curandState* state, Bits stride, unsigned long long times) {
    if (!times) return;
    Bits steps = {{1}}, now, sum = {};
    for (; times; times /= 2, stride = multiply(stride, stride))
        if (times & 1) steps = multiply(steps, stride);
    __builtin_memcpy(&now, state->v, sizeof now);
    for (int bit = 0; bit < 160; bit++, step(now.word)) sum.add(now, steps[bit]);
    __builtin_memcpy(state->v, &sum, sizeof sum);
}

constexpr unsigned COUNTER_STEP = 362437;

}  // namespace vkcuda_curand

__device__ inline void skipahead(unsigned long long draws, curandState* state) {
    vkcuda_curand::jump(state, {{2}}, draws);
    state->d += vkcuda_curand::COUNTER_STEP * unsigned(draws);
}

// A sequence is 2^67 draws long.
__device__ inline void skipahead_sequence(unsigned long long sequences, curandState* state) {
    vkcuda_curand::jump(state, {{0x26294934, 0x77bbc248, 0x1a87dad0, 0x930052d4, 0x947e6dd2}}, sequences);
}

__device__ inline void curand_init(unsigned long long seed, unsigned long long sequence, unsigned long long offset,
                                   curandState* state) {
    const unsigned low = (unsigned(seed) ^ 0xaad26b49) * 1099087573, high = (unsigned(seed >> 32) ^ 0xf7dcefdd) * 2591861531u;
    *state = {6615241 + low + high, {123456789 + low, 362436069 ^ low, 521288629 + high, 88675123 ^ high, 5783321 + low}};
    skipahead_sequence(sequence, state);
    skipahead(offset, state);
}

__device__ inline unsigned curand(curandState* state) {
    vkcuda_curand::step(state->v);
    return state->v[4] + (state->d += vkcuda_curand::COUNTER_STEP);
}

__device__ inline float curand_uniform(curandState* state) { return curand(state) * 0x1p-32f + 0x1p-33f; }

__device__ inline double curand_uniform_double(curandState* state) {
    const unsigned long long low = curand(state), high = curand(state);
    return (low ^ high << 21) * 0x1p-53 + 0x1p-54;
}

__device__ inline float2 curand_normal2(curandState* state) {
    const float radius = sqrtf(-2 * logf(curand_uniform(state))), angle = curand_uniform(state) * float(2 * M_PI);
    return {radius * sinf(angle), radius * cosf(angle)};
}

__device__ inline double2 curand_normal2_double(curandState* state) {
    const double radius = sqrt(-2 * log(curand_uniform_double(state))), angle = curand_uniform_double(state) * 2 * M_PI;
    return {radius * sin(angle), radius * cos(angle)};
}

// Normal draws come in pairs, and the second is kept for the next call.
#define VKCUDA_NORMAL(T, suffix)                                                                      \
    __device__ inline T curand_normal##suffix(curandState* state) {                                   \
        if (!(state->boxmuller_flag##suffix ^= 1)) return state->boxmuller_extra##suffix;             \
        const auto pair = curand_normal2##suffix(state);                                              \
        return state->boxmuller_extra##suffix = pair.y, pair.x;                                       \
    }                                                                                                 \
    __device__ inline T curand_log_normal##suffix(curandState* state, T mean, T deviation) {          \
        return exp(mean + deviation * curand_normal##suffix(state));                                  \
    }
VKCUDA_NORMAL(float, )
VKCUDA_NORMAL(double, _double)
#undef VKCUDA_NORMAL
