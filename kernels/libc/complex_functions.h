/* The functions of <complex.h> in one precision; complex.h includes this once for each. They keep
 * to C's branch cuts, where the sign of a zero picks the side. The inverse functions and ctanh
 * follow Kahan, "Branch Cuts for Complex Elementary Functions". */

/* Short names, which the file may have macros of its own for. */
#pragma push_macro("F")
#pragma push_macro("REAL")
#pragma push_macro("PAIR")
#pragma push_macro("RE")
#pragma push_macro("IM")
#undef F
#undef REAL
#undef PAIR
#undef RE
#undef IM
#define F STRUCTPIPE_F
#define REAL STRUCTPIPE_REAL
#define PAIR(x, y) __builtin_complex((REAL)(x), (REAL)(y))
#define RE F(__builtin_creal)
#define IM F(__builtin_cimag)

STRUCTPIPE_INLINE REAL F(creal)(REAL complex z)
{
	return RE(z);
}

STRUCTPIPE_INLINE REAL F(cimag)(REAL complex z)
{
	return IM(z);
}

STRUCTPIPE_INLINE REAL complex F(conj)(REAL complex z)
{
	return PAIR(RE(z), -IM(z));
}

STRUCTPIPE_INLINE bool F(structpipe_is_infinite)(REAL complex z)
{
	return (F(fabs)(RE(z)) == INFINITY) | (F(fabs)(IM(z)) == INFINITY);
}

STRUCTPIPE_INLINE REAL complex F(cproj)(REAL complex z)
{
	return F(structpipe_is_infinite)(z) ? PAIR(INFINITY, F(copysign)(0, IM(z))) : z;
}

STRUCTPIPE_INLINE REAL F(carg)(REAL complex z)
{
	return F(atan2)(IM(z), RE(z));
}

/* A factor after which the parts can be squared. */
STRUCTPIPE_INLINE REAL F(structpipe_scale)(REAL complex z)
{
	REAL sum = F(fabs)(RE(z)) + F(fabs)(IM(z));
	REAL up = sum < 1 / STRUCTPIPE_LARGE ? STRUCTPIPE_STEP : 1;
	return sum > STRUCTPIPE_LARGE ? 1 / STRUCTPIPE_STEP : up;
}

STRUCTPIPE_INLINE REAL F(structpipe_length)(REAL complex z)
{
	return F(sqrt)(RE(z) * RE(z) + IM(z) * IM(z));
}

/* Unlike hypot, this vectorises and has the same bits on both targets. */
STRUCTPIPE_INLINE REAL F(cabs)(REAL complex z)
{
	REAL scale = F(structpipe_scale)(z);
	REAL length = F(structpipe_length)(z * scale) / scale;
	return F(structpipe_is_infinite)(z) ? INFINITY : length;
}

STRUCTPIPE_INLINE REAL complex F(csqrt)(REAL complex z)
{
	REAL x = RE(z), y = IM(z), scale = F(structpipe_scale)(z);
	if (F(fabs)(y) == INFINITY)
		return PAIR(INFINITY, y);
	REAL mean = (F(fabs)(x * scale) + F(structpipe_length)(z * scale)) / 2;
	REAL larger = F(sqrt)(mean) / F(sqrt)(scale);
	REAL smaller = larger == 0 ? 0 : F(fabs)(y) / (2 * larger);
	return PAIR(x < 0 ? smaller : larger, F(copysign)(x < 0 ? larger : smaller, y));
}

/* A product that stays zero when size has overflowed. */
STRUCTPIPE_INLINE REAL F(structpipe_times)(REAL size, REAL sine)
{
	return (sine == 0 ? F(copysign)(1, size) : size) * sine;
}

STRUCTPIPE_INLINE REAL complex F(cexp)(REAL complex z)
{
	REAL size = F(exp)(RE(z));
	return PAIR(size * F(cos)(IM(z)), F(structpipe_times)(size, F(sin)(IM(z))));
}

STRUCTPIPE_INLINE REAL complex F(clog)(REAL complex z)
{
	REAL a = F(fmax)(F(fabs)(RE(z)), F(fabs)(IM(z)));
	REAL b = F(fmin)(F(fabs)(RE(z)), F(fabs)(IM(z)));
	REAL scale = F(structpipe_scale)(z);
	REAL length = F(structpipe_length)(z * scale);
	/* Near the unit circle, the length has lost the digits that count. */
	if (scale == 1 && 2 * length > 1 && length < 2)
		return PAIR(F(log1p)((a - 1) * (a + 1) + b * b) / 2, F(carg)(z));
	return PAIR(F(log)(length) - F(log)(scale), F(carg)(z));
}

STRUCTPIPE_INLINE REAL complex F(cpow)(REAL complex z, REAL complex power)
{
	if (power == 0 || (z == 0 && RE(power) > 0))
		return power == 0;
	return F(cexp)(power * F(clog)(z));
}

STRUCTPIPE_INLINE REAL complex F(csinh)(REAL complex z)
{
	REAL x = RE(z), y = IM(z);
	return PAIR(F(sinh)(x) * F(cos)(y), F(structpipe_times)(F(cosh)(x), F(sin)(y)));
}

STRUCTPIPE_INLINE REAL complex F(ccosh)(REAL complex z)
{
	REAL x = RE(z), y = IM(z);
	return PAIR(F(cosh)(x) * F(cos)(y), F(structpipe_times)(F(sinh)(x), F(sin)(y)));
}

STRUCTPIPE_INLINE REAL complex F(ctanh)(REAL complex z)
{
	REAL x = RE(z), sine = F(sin)(IM(z)), cosine = F(cos)(IM(z));
	/* From here on tanh(x) rounds to 1. */
	if (F(fabs)(x) > 20)
		return PAIR(F(copysign)(1, x), 4 * sine * cosine * F(exp)(-2 * F(fabs)(x)));
	REAL s = F(sinh)(x);
	return PAIR(s * F(cosh)(x), sine * cosine) / (s * s + cosine * cosine);
}

/* The square root of 1 + z, or of 1 - z. */
STRUCTPIPE_INLINE REAL complex F(structpipe_root)(REAL sign, REAL complex z)
{
	return F(csqrt)(PAIR(1 + sign * RE(z), sign * IM(z)));
}

STRUCTPIPE_INLINE REAL complex F(casin)(REAL complex z)
{
	REAL complex a = F(structpipe_root)(-1, z), b = F(structpipe_root)(1, z);
	return PAIR(F(atan2)(RE(z), RE(a * b)), F(asinh)(IM(F(conj)(a) * b)));
}

STRUCTPIPE_INLINE REAL complex F(cacos)(REAL complex z)
{
	REAL complex a = F(structpipe_root)(-1, z), b = F(structpipe_root)(1, z);
	return PAIR(2 * F(atan2)(RE(a), RE(b)), F(asinh)(IM(a * F(conj)(b))));
}

STRUCTPIPE_INLINE REAL complex F(cacosh)(REAL complex z)
{
	REAL complex angle = F(cacos)(z);
	return PAIR(F(fabs)(IM(angle)), F(copysign)(RE(angle), IM(z)));
}

STRUCTPIPE_INLINE REAL complex F(catanh)(REAL complex z)
{
	REAL x = F(fabs)(RE(z)), y = IM(z);
	REAL distance = F(cabs)(PAIR(1 - x, y));
	REAL re = distance < 1 / STRUCTPIPE_LARGE ? F(log)(2) / 2 - F(log)(distance) / 2
						  : F(log1p)(x / distance / distance * 4) / 4;
	REAL im = distance > STRUCTPIPE_LARGE ? F(copysign)((REAL)M_PI, y)
					      : F(atan2)(2 * y, (1 - x) * (1 + x) - y * y);
	return PAIR(F(copysign)(re, RE(z)), im / 2);
}

/* Each of the rest is another function, mirrored in the diagonal. */
STRUCTPIPE_INLINE REAL complex F(structpipe_mirror)(REAL complex z)
{
	return PAIR(IM(z), RE(z));
}

STRUCTPIPE_INLINE REAL complex F(csin)(REAL complex z)
{
	return F(structpipe_mirror)(F(csinh)(F(structpipe_mirror)(z)));
}

STRUCTPIPE_INLINE REAL complex F(ccos)(REAL complex z)
{
	return F(conj)(F(ccosh)(F(structpipe_mirror)(z)));
}

STRUCTPIPE_INLINE REAL complex F(ctan)(REAL complex z)
{
	return F(structpipe_mirror)(F(ctanh)(F(structpipe_mirror)(z)));
}

STRUCTPIPE_INLINE REAL complex F(catan)(REAL complex z)
{
	return F(structpipe_mirror)(F(catanh)(F(structpipe_mirror)(z)));
}

STRUCTPIPE_INLINE REAL complex F(casinh)(REAL complex z)
{
	return F(structpipe_mirror)(F(casin)(F(structpipe_mirror)(z)));
}

#pragma pop_macro("F")
#pragma pop_macro("REAL")
#pragma pop_macro("PAIR")
#pragma pop_macro("RE")
#pragma pop_macro("IM")
#undef STRUCTPIPE_REAL
#undef STRUCTPIPE_F
#undef STRUCTPIPE_LARGE
#undef STRUCTPIPE_STEP
