/* A mesh deformer: lays each vertex on a sine wave along x, then applies a matrix. */
#include <math.h>

#include "matrix.h"

/* amplitude comes first, so that a 4-byte parameter frame can animate it. */
struct params {
	float amplitude, matrix[4][4];
};

void defaults(struct params *p)
{
	p->amplitude = 1.0f;
	matrix_set_identity(p->matrix);
}

void transform(const struct point *in, struct point *out, const struct params *p)
{
	struct point bent = *in;
	bent.y = p->amplitude * sinf((float)(2 * M_PI / 10) * (in->x + 10.0f));
	*out = matrix_apply(p->matrix, bent);
}
