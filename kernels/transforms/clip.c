/* A filter: keeps the points inside a box, its faces included. */
#include <math.h>
#include <stdbool.h>

struct point {
	float x, y, z;
};

struct params {
	float min[3], max[3];
};

void defaults(struct params *p)
{
	for (int k = 0; k < 3; k++) {
		p->min[k] = -INFINITY;
		p->max[k] = INFINITY;
	}
}

/* NaN fails both comparisons, so a point that has one is dropped. */
static bool within(float value, const struct params *p, int axis)
{
	return value >= p->min[axis] && value <= p->max[axis];
}

bool transform(const struct point *in, struct point *out, const struct params *p)
{
	*out = *in;
	return within(in->x, p, 0) && within(in->y, p, 1) && within(in->z, p, 2);
}
