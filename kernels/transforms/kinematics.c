#include <stdint.h>

struct particle {
	double position[3], velocity[3], acceleration[3];
	int32_t id, dt_us;
};
struct point {
	double position[3];
};

void transform(const struct particle *in, struct point *out)
{
	double t = in->dt_us * 1e-6;
	for (int k = 0; k < 3; k++)
		out->position[k] =
			in->position[k] + t * (in->velocity[k] + 0.5 * t * in->acceleration[k]);
}
