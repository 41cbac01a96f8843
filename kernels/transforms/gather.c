/* Keeps every third float. */
#include <math.h>
#include <stdint.h>

struct point {
	float x, y, z;
};

struct sample {
	float value;
};

struct params {
	uint32_t component; /* 0, 1 or 2; anything else gives NaN. */
};

/* A parameter can arrive with a message, so it is never trusted as an index. */
void transform(const struct point *in, struct sample *out, const struct params *p)
{
	uint32_t k = p->component;
	out->value = k == 0 ? in->x : k == 1 ? in->y : k == 2 ? in->z : NAN;
}
