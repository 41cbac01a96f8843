/* Moves, turns and scales points. */
#include "matrix.h"

struct params {
	float matrix[4][4];
};

void defaults(struct params *p)
{
	matrix_set_identity(p->matrix);
}

void transform(const struct point *in, struct point *out, const struct params *p)
{
	*out = matrix_apply(p->matrix, *in);
}
