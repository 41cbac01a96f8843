/* What comes before a preprocessed transform on the CPU. */

#define STRUCTPIPE_FUNCTION(result, name, parameters, arguments) result name parameters;
#include "../libc/functions.h"
#undef STRUCTPIPE_FUNCTION

/* As on the GPU, -0 is less than 0. The C library leaves that open, and costs a call. */
#define STRUCTPIPE_PICK(real, name, first, second)                                                 \
	extern inline __attribute__((gnu_inline, always_inline)) real name(real x, real y)         \
	{                                                                                          \
		if (__builtin_expect(x == y, 0))                                                   \
			return __builtin_copysign(1, first) < 0 ? y : x;                           \
		return first > second || y != y ? x : y;                                           \
	}

STRUCTPIPE_PICK(double, fmax, x, y)
STRUCTPIPE_PICK(float, fmaxf, x, y)
STRUCTPIPE_PICK(double, fmin, y, x)
STRUCTPIPE_PICK(float, fminf, y, x)

/* Clang calls these for complex * and /. They are GCC's -fcx-fortran-rules: the plain product,
 * which vectorises, and Smith's quotient, with no second look at a NaN. */
#ifdef __clang__
#define STRUCTPIPE_COMPLEX_RULES(real, multiply, divide)                                           \
	static inline __attribute__((always_inline))                                               \
	real _Complex multiply(real a, real b, real c, real d)                                     \
	{                                                                                          \
		return __builtin_complex(a * c - b * d, a * d + b * c);                            \
	}                                                                                          \
	static inline __attribute__((always_inline))                                               \
	real _Complex divide(real a, real b, real c, real d)                                       \
	{                                                                                          \
		if (__builtin_fabs(c) < __builtin_fabs(d)) {                                       \
			real ratio = c / d;                                                        \
			return __builtin_complex(a * ratio + b, b * ratio - a) / (c * ratio + d);  \
		}                                                                                  \
		real ratio = d / c;                                                                \
		return __builtin_complex(b * ratio + a, b - a * ratio) / (d * ratio + c);          \
	}

STRUCTPIPE_COMPLEX_RULES(float, __mulsc3, __divsc3)
STRUCTPIPE_COMPLEX_RULES(double, __muldc3, __divdc3)
#endif

/* STRUCTPIPE_LIBMVEC is the minor version of glibc, where GCC may call its vector functions. */
#ifdef STRUCTPIPE_LIBMVEC
#define STRUCTPIPE_VECTOR(name)                                                                    \
	__typeof__(name) name __attribute__((const, simd("notinbranch")));                         \
	__typeof__(name##f) name##f __attribute__((const, simd("notinbranch")));

/* clang-format off */
STRUCTPIPE_VECTOR(sin) STRUCTPIPE_VECTOR(cos) STRUCTPIPE_VECTOR(exp) STRUCTPIPE_VECTOR(log)
STRUCTPIPE_VECTOR(pow)
#if STRUCTPIPE_LIBMVEC >= 35
STRUCTPIPE_VECTOR(tan) STRUCTPIPE_VECTOR(asin) STRUCTPIPE_VECTOR(acos) STRUCTPIPE_VECTOR(atan)
STRUCTPIPE_VECTOR(atan2) STRUCTPIPE_VECTOR(sinh) STRUCTPIPE_VECTOR(cosh) STRUCTPIPE_VECTOR(tanh)
STRUCTPIPE_VECTOR(asinh) STRUCTPIPE_VECTOR(acosh) STRUCTPIPE_VECTOR(atanh) STRUCTPIPE_VECTOR(exp2)
STRUCTPIPE_VECTOR(exp10) STRUCTPIPE_VECTOR(expm1) STRUCTPIPE_VECTOR(log2) STRUCTPIPE_VECTOR(log10)
STRUCTPIPE_VECTOR(log1p) STRUCTPIPE_VECTOR(cbrt) STRUCTPIPE_VECTOR(hypot) STRUCTPIPE_VECTOR(erf)
STRUCTPIPE_VECTOR(erfc)
#endif
/* clang-format on */
#endif
