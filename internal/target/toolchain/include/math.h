// The <math.h> of linked files, which have no C library. Each function is Tenon's own, and is inlined.
#pragma once

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_E 2.71828182845904523536
#define M_LN2 0.69314718055994530942
#define M_PI 3.14159265358979323846
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define isfinite __builtin_isfinite
#define isinf __builtin_isinf
#define isnan __builtin_isnan
#define signbit __builtin_signbit
#define copysign __builtin_copysign
#define copysignf __builtin_copysignf

// The compiler writes each __tenon_OP_TYPE that is called as a kernel, of two scalars and a result.
#define TENON_FUNCTION(T, suffix, name, op, parameters, second)                             \
  __attribute__((always_inline)) void __tenon_##op##_##suffix(void **, void *, long long, long long); \
  __attribute__((always_inline)) static inline T name parameters {                          \
    T result;                                                                               \
    __tenon_##op##_##suffix((void *[]){&x, &second, &result}, 0, 0, 1);                     \
    return result;                                                                          \
  }
#define TENON_UNARY(name, op) \
  TENON_FUNCTION(float, f32, name##f, op, (float x), x) TENON_FUNCTION(double, f64, name, op, (double x), x)
#define TENON_BINARY(name, op) \
  TENON_FUNCTION(float, f32, name##f, op, (float x, float y), y) TENON_FUNCTION(double, f64, name, op, (double x, double y), y)

TENON_UNARY(sqrt, sqrt)
TENON_UNARY(fabs, abs)
TENON_UNARY(floor, floor)
TENON_UNARY(ceil, ceil)
TENON_UNARY(round, round_away)
TENON_UNARY(rint, round_even)
TENON_UNARY(cbrt, cbrt)
TENON_UNARY(exp, exp)
TENON_UNARY(expm1, expm1)
TENON_UNARY(log, log)
TENON_UNARY(log1p, log1p)
TENON_UNARY(sin, sin)
TENON_UNARY(cos, cos)
TENON_UNARY(tan, tan)
TENON_UNARY(tanh, tanh)
TENON_UNARY(erf, erf)
TENON_UNARY(erfc, erfc)
TENON_BINARY(atan2, atan2)
TENON_BINARY(fmod, rem)
TENON_BINARY(pow, pow)

static inline float fmaxf(float x, float y) { return x > y || y != y ? x : y; }
static inline float fminf(float x, float y) { return x < y || y != y ? x : y; }
static inline double fmax(double x, double y) { return x > y || y != y ? x : y; }
static inline double fmin(double x, double y) { return x < y || y != y ? x : y; }
