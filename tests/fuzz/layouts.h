/* A transform, for the sake of its layouts: those that records.c reads files into. */
#include <stdbool.h>
#include <stdint.h>

struct mixed {
	double t;
	struct {
		int16_t u[2][2];
	} in;
	union {
		uint64_t id;
		struct {
			uint32_t a : 3, b : 21;
			char c;
		};
	};
	enum {
		OFF,
		ON
	} mode;
	int32_t bits : 5;
	bool ok;
	char tag[3];
};

struct point {
	float x, y, z;
};

void transform(const struct mixed *in, struct point *out)
{
	out->x = (float)in->t;
}
