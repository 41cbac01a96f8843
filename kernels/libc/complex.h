/* Stands in for <complex.h>. Its functions are compiled with the transform, for either target. */
#pragma once

#define complex _Complex
#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXF(x, y) __builtin_complex((float)(x), (float)(y))
#define _Complex_I CMPLXF(0, 1)
#define I _Complex_I

#define STRUCTPIPE_INLINE static inline __attribute__((always_inline))

/* A number above LARGE or below 1 / LARGE is brought within those by the factor STEP, whose square
 * root is exact. Then its square is a normal number. */
#define STRUCTPIPE_REAL float
#define STRUCTPIPE_F(name) name##f
#define STRUCTPIPE_LARGE 0x1p50f
#define STRUCTPIPE_STEP 0x1p100f
#include "complex_functions.h"

#define STRUCTPIPE_REAL double
#define STRUCTPIPE_F(name) name
#define STRUCTPIPE_LARGE 0x1p480
#define STRUCTPIPE_STEP 0x1p600
#include "complex_functions.h"
