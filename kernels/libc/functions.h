/* Every library function that a transform may call, as
 *
 *     STRUCTPIPE_FUNCTION(result, name, (parameters), (arguments))
 *
 * which the includer defines: the CPU declares each, the GPU wraps each, and the daemon refuses a
 * transform that needs any other. */

/* clang-format off */
#define STRUCTPIPE_MATH_1(name) \
	STRUCTPIPE_FUNCTION(double, name, (double x), (x)) \
	STRUCTPIPE_FUNCTION(float, name##f, (float x), (x))
#define STRUCTPIPE_MATH_2(name) \
	STRUCTPIPE_FUNCTION(double, name, (double x, double y), (x, y)) \
	STRUCTPIPE_FUNCTION(float, name##f, (float x, float y), (x, y))
#define STRUCTPIPE_MATH_TO(result, name) \
	STRUCTPIPE_FUNCTION(result, name, (double x), (x)) \
	STRUCTPIPE_FUNCTION(result, name##f, (float x), (x))
#define STRUCTPIPE_MATH_WITH(type, name) \
	STRUCTPIPE_FUNCTION(double, name, (double x, type y), (x, y)) \
	STRUCTPIPE_FUNCTION(float, name##f, (float x, type y), (x, y))

STRUCTPIPE_MATH_1(sin) STRUCTPIPE_MATH_1(cos) STRUCTPIPE_MATH_1(tan)
STRUCTPIPE_MATH_1(asin) STRUCTPIPE_MATH_1(acos) STRUCTPIPE_MATH_1(atan) STRUCTPIPE_MATH_2(atan2)
STRUCTPIPE_MATH_1(sinh) STRUCTPIPE_MATH_1(cosh) STRUCTPIPE_MATH_1(tanh)
STRUCTPIPE_MATH_1(asinh) STRUCTPIPE_MATH_1(acosh) STRUCTPIPE_MATH_1(atanh)
STRUCTPIPE_MATH_1(exp) STRUCTPIPE_MATH_1(exp2) STRUCTPIPE_MATH_1(exp10) STRUCTPIPE_MATH_1(expm1)
STRUCTPIPE_MATH_1(log) STRUCTPIPE_MATH_1(log2) STRUCTPIPE_MATH_1(log10) STRUCTPIPE_MATH_1(log1p)
STRUCTPIPE_MATH_1(sqrt) STRUCTPIPE_MATH_1(cbrt) STRUCTPIPE_MATH_2(pow) STRUCTPIPE_MATH_2(hypot)
STRUCTPIPE_MATH_1(erf) STRUCTPIPE_MATH_1(erfc) STRUCTPIPE_MATH_1(tgamma) STRUCTPIPE_MATH_1(lgamma)
STRUCTPIPE_MATH_1(floor) STRUCTPIPE_MATH_1(ceil) STRUCTPIPE_MATH_1(trunc) STRUCTPIPE_MATH_1(round)
STRUCTPIPE_MATH_1(rint) STRUCTPIPE_MATH_1(nearbyint) STRUCTPIPE_MATH_1(fabs) STRUCTPIPE_MATH_1(logb)
STRUCTPIPE_MATH_2(fmin) STRUCTPIPE_MATH_2(fmax) STRUCTPIPE_MATH_2(fdim) STRUCTPIPE_MATH_2(copysign)
STRUCTPIPE_MATH_2(fmod) STRUCTPIPE_MATH_2(remainder) STRUCTPIPE_MATH_2(nextafter)
STRUCTPIPE_MATH_TO(long, lrint) STRUCTPIPE_MATH_TO(long long, llrint)
STRUCTPIPE_MATH_TO(long, lround) STRUCTPIPE_MATH_TO(long long, llround)
STRUCTPIPE_MATH_TO(int, ilogb)
STRUCTPIPE_MATH_WITH(int, ldexp) STRUCTPIPE_MATH_WITH(int, scalbn)
STRUCTPIPE_MATH_WITH(int *, frexp)

STRUCTPIPE_FUNCTION(double, fma, (double x, double y, double z), (x, y, z))
STRUCTPIPE_FUNCTION(float, fmaf, (float x, float y, float z), (x, y, z))
STRUCTPIPE_FUNCTION(double, modf, (double x, double *whole), (x, whole))
STRUCTPIPE_FUNCTION(float, modff, (float x, float *whole), (x, whole))
STRUCTPIPE_FUNCTION(double, remquo, (double x, double y, int *low), (x, y, low))
STRUCTPIPE_FUNCTION(float, remquof, (float x, float y, int *low), (x, y, low))
STRUCTPIPE_FUNCTION(void, sincos, (double x, double *s, double *c), (x, s, c))
STRUCTPIPE_FUNCTION(void, sincosf, (float x, float *s, float *c), (x, s, c))
STRUCTPIPE_FUNCTION(double, nan, (const char *tag), (tag))
STRUCTPIPE_FUNCTION(float, nanf, (const char *tag), (tag))

STRUCTPIPE_FUNCTION(int, abs, (int x), (x))
STRUCTPIPE_FUNCTION(long, labs, (long x), (x))
STRUCTPIPE_FUNCTION(long long, llabs, (long long x), (x))
STRUCTPIPE_FUNCTION(void *, memcpy, (void *to, const void *from, unsigned long n), (to, from, n))
STRUCTPIPE_FUNCTION(void *, memmove, (void *to, const void *from, unsigned long n), (to, from, n))
STRUCTPIPE_FUNCTION(void *, memset, (void *to, int byte, unsigned long n), (to, byte, n))
STRUCTPIPE_FUNCTION(int, memcmp, (const void *a, const void *b, unsigned long n), (a, b, n))

#undef STRUCTPIPE_MATH_1
#undef STRUCTPIPE_MATH_2
#undef STRUCTPIPE_MATH_TO
#undef STRUCTPIPE_MATH_WITH
	/* clang-format on */
