// <cuComplex.h>, for the back ends that lack the toolkit.
#pragma once

#define VKCUDA_COMPLEX(T, Complex, F)                                                                          \
    typedef T##2 Complex;                                                                                      \
    __device__ inline Complex make_##Complex(T real, T imaginary) { return {real, imaginary}; }                \
    __device__ inline T cuCreal##F(Complex a) { return a.x; }                                                  \
    __device__ inline T cuCimag##F(Complex a) { return a.y; }                                                  \
    __device__ inline T cuCabs##F(Complex a) { return hypot##F(a.x, a.y); }                                    \
    __device__ inline Complex cuConj##F(Complex a) { return {a.x, -a.y}; }                                     \
    __device__ inline Complex cuCadd##F(Complex a, Complex b) { return {a.x + b.x, a.y + b.y}; }               \
    __device__ inline Complex cuCsub##F(Complex a, Complex b) { return {a.x - b.x, a.y - b.y}; }               \
    __device__ inline Complex cuCmul##F(Complex a, Complex b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
    __device__ inline Complex cuCfma##F(Complex a, Complex b, Complex c) { return cuCadd##F(cuCmul##F(a, b), c); } \
    __device__ inline Complex cuCdiv##F(Complex a, Complex b) {                                                \
        const T size = cuCabs##F(b);                                                                           \
        return cuCmul##F({a.x / size, a.y / size}, {b.x / size, -b.y / size});                                 \
    }
VKCUDA_COMPLEX(float, cuFloatComplex, f)
VKCUDA_COMPLEX(double, cuDoubleComplex, )
#undef VKCUDA_COMPLEX

typedef cuFloatComplex cuComplex;
__device__ inline cuComplex make_cuComplex(float real, float imaginary) { return {real, imaginary}; }
