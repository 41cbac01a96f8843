/* Positions of vehicles become the moments at which one enters or leaves a polygon. */
#include <stdbool.h>
#include <stdint.h>

enum {
	CORNERS = 6
};

struct position {
	uint32_t vehicle;
	int64_t time_s;
	double longitude, latitude;
};

struct crossing {
	uint32_t vehicle;
	int64_t time_s;
	bool entered;
};

struct params {
	double corner[CORNERS][2]; /* Longitude and latitude. */
};

/* From inside, a line to the east crosses an odd number of edges. */
static bool is_inside(double x, double y, const struct params *p)
{
	bool inside = false;
	for (int k = 0; k < CORNERS; k++) {
		const double *a = p->corner[k], *b = p->corner[(k + 1) % CORNERS];
		if ((a[1] > y) != (b[1] > y) &&
		    x < a[0] + (b[0] - a[0]) * (y - a[1]) / (b[1] - a[1]))
			inside = !inside;
	}
	return inside;
}

bool cross(const struct position *in, bool *was_inside, struct crossing *out,
	   const struct params *p)
{
	bool inside = is_inside(in->longitude, in->latitude, p);
	bool crossed = inside != *was_inside;
	*was_inside = inside;
	*out = (struct crossing){in->vehicle, in->time_s, inside};
	return crossed;
}
